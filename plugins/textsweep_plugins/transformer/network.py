"""The network that is fine-tuned: an encoder, mean pooling and a linear head."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from textsweep_plugins.encoder import NO_LIMIT
from textsweep_plugins.encoder.tokenizer import Ids
from textsweep_plugins.transformer.padding import padded, pieces

T = TypeVar("T")

_TOKENS_A_PASS = {"cpu": 1_024, "gpu": 32_768}


class Network(nn.Module):
    """An encoder whose mean-pooled token states feed a linear head.

    The head is always new, so a classification head in the checkpoint is ignored.

    Args:
        encoder: A model of the package transformers.
        classes: The number of scores for each text.
        pad_id: The token id that pads a batch.

    Attributes:
        separator_id: For pairs, the token after which the second text's token type begins. None if
            all tokens have one type.
    """

    def __init__(self, encoder: Any, classes: int, pad_id: int) -> None:
        super().__init__()
        self.encoder, self.pad_id = encoder, pad_id
        self.head = nn.Linear(encoder.config.hidden_size, classes)
        self.separator_id: int | None = None
        self._halvings = 0  # how often `tokens_a_pass` was halved as memory ran out

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return self.head.weight.device

    @property
    def tokens_a_pass(self) -> int:
        """The most tokens, including padding, that one forward pass may take."""
        return _TOKENS_A_PASS["cpu" if self.device.type == "cpu" else "gpu"] >> self._halvings

    def forward(self, texts: Sequence[Ids]) -> Tensor:
        """Return the scores, (texts, classes), for one batch of token ids."""
        ids, mask = (part.to(self.device) for part in padded(texts, self.pad_id))
        return self._scores(mask, input_ids=ids, **self.token_types(ids))

    def from_vectors(self, vectors: Tensor, ids: Ids) -> Tensor:
        """Return the scores for versions of one text's embeddings, (copies, tokens, dimensions)."""
        mask = torch.ones(vectors.shape[:2], dtype=torch.long, device=self.device)
        types = self.token_types(torch.tensor([ids], device=self.device).expand_as(mask))
        return self._scores(mask, inputs_embeds=vectors, **types)

    def token_types(self, ids: Tensor) -> dict[str, Tensor]:
        """Return the encoder's argument that tells a pair's texts apart, if it takes one."""
        if self.separator_id is None:
            return {}
        is_separator = (ids == self.separator_id).long()
        return {"token_type_ids": (is_separator.cumsum(1) - is_separator > 0).long()}

    def predict(self, texts: Sequence[Ids]) -> NDArray[np.float64]:
        """Return the scores for any number of texts, in full precision and without dropout."""
        lengths = np.array([len(ids) for ids in texts], np.intp)
        scores = np.empty((len(texts), self.head.out_features))

        def fill() -> None:
            for rows in pieces(np.arange(len(texts)), lengths, self.tokens_a_pass):
                scores[rows] = self([texts[row] for row in rows]).cpu().numpy()

        self.eval()
        with torch.inference_mode():
            self.within_memory(fill)
        return scores

    def weights_changed(self) -> None:
        """Discard anything cached from the weights. Call this between training and `predict`."""

    def within_memory(self, work: Callable[[], T]) -> T:
        """Return `work()`. If GPU memory runs out, halve `tokens_a_pass` and try again."""
        while True:
            try:
                return work()
            except RuntimeError as error:  # MPS has no class of its own for it
                if "out of memory" not in str(error) or self.tokens_a_pass <= 1:
                    raise
            self._halvings += 1
            torch.cuda.empty_cache()  # here, where the error no longer holds the tensors

    def _scores(self, mask: Tensor, **inputs: Tensor) -> Tensor:
        states = self.encoder(attention_mask=mask, **inputs).last_hidden_state
        mean = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)  # (texts, hidden)
        scores: Tensor = self.head(mean)
        return scores


def layers_of(encoder: Any) -> nn.ModuleList:
    """Return an encoder's layers. Their name varies, so take its longest `ModuleList`."""
    lists = [module for module in encoder.modules() if isinstance(module, nn.ModuleList)]
    return max(lists, key=len, default=nn.ModuleList())


def longest_input(encoder: Any, tokenizer: Any) -> int:
    """Return the most tokens that the encoder can read."""
    positions = getattr(encoder.config, "max_position_embeddings", None) or NO_LIMIT
    table = getattr(getattr(encoder, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:  # RoBERTa counts from past its pad id
        positions -= getattr(table, "padding_idx", 0) + 1
    return int(min(positions if positions > 0 else NO_LIMIT, tokenizer.model_max_length))
