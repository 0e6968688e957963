"""`model=transformer`: fine-tunes a Hugging Face encoder with a linear head on raw text."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save

from textsweep import Context, Documents, Inputs, Token, Training, UserError, is_downloaded
from textsweep.epochs import seeded, train_epochs
from textsweep_plugins.encoder import REQUIREMENTS
from textsweep_plugins.encoder.hub import fetching, hub_revision, source_of
from textsweep_plugins.encoder.opening import open_encoder, quietly
from textsweep_plugins.encoder.pair_reader import PairReader
from textsweep_plugins.encoder.reader import Reader
from textsweep_plugins.encoder.store import make_room
from textsweep_plugins.encoder.tokenizer import tokenizer_from
from textsweep_plugins.encoder.windows import ALMOST_NONE, WINDOWS_OF_A_WHOLE_TEXT
from textsweep_plugins.losses import init_bias_from_label_rates
from textsweep_plugins.models import TransformerOptions
from textsweep_plugins.transformer.network import Network, layers_of, longest_input
from textsweep_plugins.transformer.packed import can_be_packed
from textsweep_plugins.transformer.packed_network import LowerStates, PackedNetwork
from textsweep_plugins.transformer.trainer import Examples, Schedule, Trainer

# Under epochs=null, train for enough epochs to make this many steps, within these bounds.
_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 400, 2, 20
_MIN_WIDTH_FOR_BFLOAT16 = 128  # a narrower encoder spends little time in matrix products


@dataclass
class Transformer:
    """A fine-tuned encoder with its linear head and its tokenizer.

    Attributes:
        tokenizer: The tokenizer from the package transformers, which is saved with the encoder.
        reader: Converts texts to token ids with that tokenizer.
        network: The encoder and its head.
        precision: "bfloat16" to predict in that type on a CPU that supports it, or "float32". None
            for a model that an earlier version saved.
    """

    tokenizer: Any
    reader: Reader
    network: Network
    precision: str | None = None

    @staticmethod
    def prepare(options: TransformerOptions, context: Context) -> None:
        """Download the pretrained encoder, unless it is already on this machine."""
        if not is_downloaded(options.name):
            with fetching(options.name, context):
                _open_pretrained(options.name)

    @classmethod
    def fit(cls, options: TransformerOptions, data: Training, context: Context) -> Self:
        """Load the pretrained encoder, add a linear head, and fine-tune them on the training rows.

        Raises:
            UserError: If the encoder cannot be loaded, or the GPU has too little memory for it.
        """
        with seeded(context.seed):  # the head's first weights, and any that the checkpoint lacks
            encoder, tokenizer = _open_pretrained(options.name)
            _cut(encoder, options.depth)
            max_tokens = min(options.max_tokens, longest_input(encoder, tokenizer))
            reader = _reader(tokenizer, max_tokens, is_pair=data.train.documents.tokenizer.is_pair)
            is_wide = encoder.config.hidden_size >= _MIN_WIDTH_FOR_BFLOAT16
            rounds = options.mixed_precision and is_wide and _has_bfloat16(context.device)
            precision = "bfloat16" if rounds else "float32"
            frozen = _freeze_all_but(options.layers, encoder)
            classes = len(data.labels)
            network = _network(encoder, classes, tokenizer, precision, context.device, frozen)
            network.separator_id = _separator_id(encoder, reader)
        context.tags.update(hub_revision(options.name))
        init_bias_from_label_rates(network.head, data.train.targets)
        _settle_long_texts(reader, data.train.documents, context)
        try:
            _train(network, reader, options, data, context, frozen)
        except torch.OutOfMemoryError as error:
            raise UserError(
                f"The GPU has too little memory for {options.name}, even one text at a time. "
                "Choose a smaller model.name, lower model.max_tokens, or set device=cpu"
            ) from error
        context.metrics["model/parameters"] = sum(p.numel() for p in network.parameters())
        return cls(tokenizer, reader, network, precision)

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return the raw scores, (texts, classes)."""

        def read(texts: Sequence[str]) -> NDArray[np.float64]:
            return self.network.predict(self.reader.encode(texts))

        return self.reader.mean_over_windows(inputs.documents.texts, read)

    @property
    def rounds(self) -> bool:
        """Whether the model may compute in lower precision than its 32-bit export."""
        return self.precision == "bfloat16"

    def too_long(self, documents: Documents) -> list[bool]:
        """Return whether each text is longer than one window."""
        return self.reader.are_longer(documents.texts)

    def differentiable(
        self, documents: Documents, row: int
    ) -> tuple[list[Token], torch.Tensor, torch.Tensor, Callable[[torch.Tensor], torch.Tensor]]:
        """Expose one document's scores as a function of its words, for gradient explainers.

        Each word is represented by one number. At 1 its subword pieces have their own embeddings,
        and at 0 they have the unknown token's. So a word's attribution covers all of its pieces,
        however the tokenizer has split it.

        Returns:
            The words that are read; a column of ones; the baseline, which is zero; and a function
            from such columns (copies, words, 1) to scores (copies, classes).

        Raises:
            UserError: If the tokenizer gives no character offsets.
        """
        if not self.reader.tokenizer.has_offsets:
            raise UserError(
                "This encoder's tokenizer gives no character offsets, which integrated gradients "
                "need. Use the explainer occlusion."
            )
        ids, offsets = self.reader.encode_with_offsets(documents.texts[row])
        tokens, shares = _shares(documents.tokens(row), offsets)
        network = self.network.eval()
        with torch.no_grad():
            table = network.encoder.get_input_embeddings()
            vectors = table(torch.tensor([self.reader.unknown_id, *ids], device=network.device))
        unknown, given = vectors[0], vectors[1:]  # (dimensions,) and (pieces, dimensions)

        def scores(kept: torch.Tensor) -> Any:
            removed = (shares @ (1 - kept)).to(network.device)  # (copies, pieces, 1)
            return network.from_vectors(torch.lerp(given, unknown, removed), ids).cpu()

        return tokens, torch.ones(len(tokens), 1), torch.zeros(1), scores

    def save(self, folder: Path) -> None:
        """Write the encoder, its tokenizer, the head and the reader's settings to `folder`."""
        with quietly():
            self.network.encoder.save_pretrained(folder / "encoder")
        self.tokenizer.save_pretrained(folder / "encoder")
        head = {name: w.to("cpu", copy=True) for name, w in self.network.head.state_dict().items()}
        (folder / "head.safetensors").write_bytes(save(head))
        self._save_reader(folder, max_tokens=self.reader.max_tokens, precision=self.precision)

    def export(self, folder: Path, int8: bool) -> Sequence[str]:
        """Write the encoder as a graph and the head as arrays, and return the packages needed."""
        from textsweep_plugins.encoder.quantising import write_in_int8

        if int8:
            write_in_int8(self._convert, folder)
        else:
            self._convert(folder)
        for name, weights in self.network.head.state_dict().items():
            np.save(folder / f"{name}.npy", weights.cpu().numpy())
        self._save_reader(folder, unknown_id=self.reader.unknown_id)
        return REQUIREMENTS

    def _save_reader(self, folder: Path, **settings: object) -> None:
        settings |= {"windows": self.reader.windows, "is_pair": isinstance(self.reader, PairReader)}
        (folder / "reader.json").write_text(json.dumps(settings))

    def _convert(self, folder: Path) -> None:
        """Write the encoder as a float32 ONNX graph, and check it against the original."""
        from textsweep_plugins.encoder import converting

        encoder = converting.on_cpu(self.network.encoder)

        def forward(ids: torch.Tensor) -> list[torch.Tensor]:
            inputs = {"attention_mask": torch.ones_like(ids), **self.network.token_types(ids)}
            states = encoder(input_ids=ids, **inputs).last_hidden_state
            return [states.mean(1)]

        converting.write_graph(encoder, forward, self.tokenizer, self.reader, folder)
        reader = converting.trial_reader(self.reader.tokenizer, self.reader.max_tokens)
        with torch.no_grad():
            texts = reader.encode(converting.TRIAL_TEXTS)
            expected = [forward(torch.tensor([ids]))[0] for ids in texts]
        converting.check_graph(folder, reader, torch.cat(expected).numpy())

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        """Read what `save` wrote."""
        make_room()
        encoder, tokenizer = open_encoder(str(folder / "encoder"), saved=True)
        described = json.loads((folder / "reader.json").read_bytes())
        precision, reader = described.pop("precision", None), _reader(tokenizer, **described)
        head = load_file(folder / "head.safetensors")
        network = _network(encoder, len(head["bias"]), tokenizer, precision, device)
        network.head.load_state_dict(head)
        network.separator_id = _separator_id(encoder, reader)
        return cls(tokenizer, reader, network.to(device), precision)


def _reader(tokenizer: Any, max_tokens: int, windows: int = 1, is_pair: bool = False) -> Reader:
    stand_ins = (tokenizer.unk_token_id, tokenizer.mask_token_id, tokenizer.pad_token_id, 0)
    unknown_id = next(token for token in stand_ins if token is not None)
    kind = PairReader if is_pair else Reader
    return kind(tokenizer_from(tokenizer), max_tokens, windows, unknown_id=unknown_id)


def _separator_id(encoder: Any, reader: Reader) -> int | None:
    """Return the token that ends a pair's first text, if the encoder has a second token type."""
    if not isinstance(reader, PairReader) or getattr(encoder.config, "type_vocab_size", 0) < 2:
        return None
    template = reader.tokenizer.pair_template
    return template.between[-1] if template.has_segments else None


def _has_bfloat16(device: str) -> bool:
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _network(
    encoder: Any, classes: int, tokenizer: Any, precision: str | None, device: str, frozen: int = 0
) -> Network:
    """Return a `PackedNetwork` on a CPU if the encoder supports it, or else a plain `Network`."""
    pad_id = tokenizer.pad_token_id or 0  # padding is masked, so any id will do
    if not (precision and device == "cpu" and can_be_packed(encoder)):
        return Network(encoder, classes, pad_id)
    dtype = torch.bfloat16 if precision == "bfloat16" and _has_bfloat16(device) else torch.float32
    return PackedNetwork(encoder, classes, pad_id, dtype, frozen)


def _cut(encoder: Any, depth: int | None) -> None:
    """Keep only the encoder's first `depth` layers, in place. None keeps them all."""
    layers, config = layers_of(encoder), encoder.config
    if depth is None or depth >= config.num_hidden_layers:
        return
    if len(layers) != config.num_hidden_layers:
        raise UserError(
            "This encoder's layers share their weights, so it cannot be truncated. Remove "
            "model.depth."
        )
    del layers[depth:]
    config.num_hidden_layers = depth
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:depth]


def _freeze_all_but(upper: int | None, encoder: Any) -> int:
    """Freeze all but the top `upper` layers, and return the number of frozen layers."""
    layers = layers_of(encoder)
    if upper is None or upper >= len(layers):
        return 0
    encoder.requires_grad_(False)
    layers[-upper:].requires_grad_(True)
    return len(layers) - upper


@lru_cache(maxsize=1)
def _lower_states(
    name: str, frozen: int, mixed_precision: bool, sample: float, separator_id: int | None
) -> LowerStates:
    """Return the cache of the frozen layers' outputs, which the fits of one run share.

    The arguments are only the cache key. `sample` is a sum of some weights, so that the key changes
    if the encoder's folder does.
    """
    return LowerStates()


def _open_pretrained(name: str) -> tuple[Any, Any]:
    """Return a pretrained encoder and its tokenizer, or raise a `UserError` that says why not."""
    make_room()
    try:
        return open_encoder(source_of(name))
    except Exception as error:  # the hub's client and each kind of network raise different errors
        if "trust_remote_code" in str(error):
            raise UserError(
                f"'{name}' needs code of its own, and textsweep does not run code from the Hugging "
                "Face Hub. Set model.name to an encoder that the package transformers supports "
                "directly."
            ) from error
        cause = str(error).partition("\n")[0][:300]
        raise UserError(
            f"Cannot load the encoder '{name}' ({cause}). Check model.name and your network "
            "connection, or set model.name to a folder that holds the model."
        ) from error


def _train(
    network: Network,
    reader: Reader,
    options: TransformerOptions,
    data: Training,
    context: Context,
    frozen: int,
) -> None:
    """Fine-tune the network in place, leaving it with the weights of its best epoch."""
    train, dev = (
        Examples(reader.encode(part.documents.texts), part.targets, part.weights)
        for part in (data.train, data.dev)
    )
    steps_an_epoch = math.ceil(len(train.texts) / options.batch_size)
    enough = min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, math.ceil(_STEPS / steps_an_epoch)))
    # The usual rates: 1e-4 for an encoder that is 384 wide, about 3e-5 at 768 and 2e-5 at 1,024.
    usual_rate = 1e-4 * min(1, 384 / network.head.in_features) ** 1.6
    schedule = Schedule(
        # A refit stops at `data.epochs`, but its rate follows the plan of the fits before it.
        max(options.epochs or enough, data.epochs or 0),
        options.batch_size,
        options.learning_rate or usual_rate,
        options.warmup,
        options.weight_decay,
        options.freeze_embedding,
        options.mixed_precision,
    )
    trainer = Trainer(network.to(context.device), schedule, train)
    tokens_a_pass = network.tokens_a_pass
    layers = layers_of(network.encoder)
    if frozen and isinstance(network, PackedNetwork):
        sample = sum(float(weights.sum()) for weights in layers[frozen - 1].parameters())
        network.kept = _lower_states(
            options.name, frozen, options.mixed_precision, sample, network.separator_id
        )
    train_epochs(
        torch.nn.ModuleList([*layers[frozen:], network.head]) if frozen else network,
        trainer.train_epoch,
        partial(trainer.validate, dev),
        data,
        context,
        epochs=schedule.epochs,
        patience=options.patience,
        state={"trainer": trainer},
    )
    network.eval().weights_changed()
    if data.final and isinstance(network, PackedNetwork):
        network.kept = None
        _lower_states.cache_clear()
    network.zero_grad()  # which frees as much memory as the weights take
    if network.tokens_a_pass < tokens_a_pass:
        context.note(
            f"GPU memory ran out, so each batch was processed {network.tokens_a_pass:,} tokens at "
            "a time."
        )


def _settle_long_texts(reader: Reader, train: Documents, context: Context) -> None:
    """Report how many training texts are truncated. If almost none are, read long texts whole."""
    share = float(np.mean(reader.are_longer(train.texts)))
    context.metrics["model/truncated_documents"] = share
    if share <= ALMOST_NONE and reader.tokenizer.has_offsets and not train.tokenizer.is_pair:
        reader.windows = WINDOWS_OF_A_WHOLE_TEXT
    if share:
        context.note(
            f"{share:.1%} of the training texts are cut at {reader.max_tokens} tokens "
            "(model.max_tokens, or the encoder's own limit)."
        )


def _shares(
    tokens: list[Token], offsets: list[tuple[int, int]]
) -> tuple[list[Token], torch.Tensor]:
    """Return the words that are read, and each word's share of each subword, (pieces, words)."""
    read_up_to = max((end for _, end in offsets), default=0)
    tokens = [token for token in tokens if token.start < read_up_to]
    pieces = torch.tensor(offsets).reshape(-1, 1, 2)
    words = torch.tensor([(token.start, token.end) for token in tokens]).reshape(1, -1, 2)
    starts = torch.maximum(pieces[..., 0], words[..., 0])
    overlaps = (torch.minimum(pieces[..., 1], words[..., 1]) - starts).clamp(min=0).float()
    return tokens, overlaps / overlaps.sum(1, keepdim=True).clamp(min=1)
