"""Builds VW's labels and command-line arguments, and checks the arguments in a model file."""

import re
import struct

from textsweep import Labelled, Training, UserError
from textsweep_plugins.models import VwOptions
from textsweep_plugins.models.vw.engine import EXAMPLES, MODEL
from textsweep_plugins.models.vw.examples import TEXT, Format

_ALLOWED_ARGUMENTS = re.compile(
    r"( +--(affix|hash|hash_seed|interactions|link|loss_function|ngram|oaa|indexing)"
    r"( (?!--|-\D)\S+)?)* *"
)


def labels_of(part: Labelled, classes: int) -> list[str]:
    """Return each example's label and weight in VW's format.

    Two classes are written as -1 and 1. More classes are numbered from 1.
    """
    if part.has_numbers:
        return [f"{y:.9g} {w:.9g} " for y, w in zip(part.targets, part.weights, strict=True)]
    names = ["-1", "1"] if classes == 2 else [str(index + 1) for index in range(classes)]
    pairs = list(zip(part.targets.tolist(), part.weights.tolist(), strict=True))
    written = {(target, weight): f"{names[target]} {weight:.9g} " for target, weight in set(pairs)}
    return [written[pair] for pair in pairs]


def training_arguments(options: VwOptions, form: Format, bits: int, data: Training) -> list[str]:
    """Return VW's command-line arguments for training.

    Args:
        options: The model's options.
        form: The namespaces of the examples.
        bits: The size of the feature hash.
        data: If `data.epochs` is set, VW makes that many passes. Otherwise it stops early on dev.
    """
    values: dict[str, object] = {
        "--data": EXAMPLES,
        "--final_regressor": MODEL,
        "--hash": "all",  # otherwise "007" and "7" would be one feature
        "--bit_precision": bits,
        "--loss_function": "squared" if data.train.has_numbers else options.loss,
        "--learning_rate": options.learning_rate,
        "--l1": options.l1,
        "--l2": options.l2,
        "--passes": data.epochs or options.passes,
    }
    if not data.epochs:  # dev follows train in the file
        values |= {
            "--holdout_after": len(data.train.targets),
            "--early_terminate": options.patience,
        }
    if len(data.labels) > 2:
        values["--oaa"] = len(data.labels)
    if options.ngrams > 1:
        values["--ngram"] = f"t{options.ngrams}"
    if options.affixes:
        values["--affix"] = ",".join(f"{size:+}t" for size in options.affixes)
    crossed = [
        f"--interactions={_interaction_letters(interaction, form)}"
        for interaction in options.interactions
    ]
    flags = ["--cache", "--kill_cache", "--predict_only_model"]
    flags += ["--holdout_off"] if data.epochs else []
    return [*(f"{name}={value}" for name, value in values.items()), *crossed, *flags]


def _interaction_letters(interaction: str, form: Format) -> str:
    """Convert an interaction such as "text*left" to VW's notation, a letter for each namespace."""
    names = interaction.split("*")
    if len(names) < 2 or not set(names) <= set(form.namespaces):
        raise UserError(
            f"'{interaction}' in model.interactions must join two or more namespaces with *. The "
            "namespaces are: "
            f"{', '.join(form.namespaces)}. Try 'model.interactions=[{TEXT}*{TEXT}]'"
        )
    return "".join(form.namespaces[name][0] for name in names)


def check_header(file: bytes) -> None:
    """Raise ValueError if a model file's header has arguments that textsweep does not write.

    VW obeys the arguments in a header, and some of its arguments write files.
    """
    offset = 0
    # The header has five length-prefixed lists: the version; the model's id; after some fixed
    # fields, the n-grams and the skips, with three bytes an item; and last the arguments.
    for fixed, width in ((0, 1), (0, 1), (17, 3), (0, 3), (0, 1)):
        (size,) = struct.unpack_from("<I", file, offset + fixed)
        offset += fixed + 4 + size * width
    if not _ALLOWED_ARGUMENTS.fullmatch(
        arguments := file[offset - size : offset].rstrip(b"\0").decode()
    ):
        raise ValueError(f"{MODEL} has arguments that textsweep does not write: {arguments[:200]}")
