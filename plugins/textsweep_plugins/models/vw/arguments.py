"""What VW is told: its labels and arguments, and those that a model file may repeat."""

import re
import struct

from textsweep import Labelled, Training, UserError
from textsweep_plugins.models import VwOptions
from textsweep_plugins.models.vw.engine import EXAMPLES, MODEL
from textsweep_plugins.models.vw.examples import TEXT, Format

_STORED = re.compile(
    r"( +--(affix|hash|hash_seed|interactions|link|loss_function|ngram|oaa|indexing)"
    r"( (?!--|-\D)\S+)?)* *"
)


def labels_of(part: Labelled, classes: int) -> list[str]:
    """Each example's class and weight. Two classes are -1 and 1; more count from 1."""
    if part.has_numbers:
        return [f"{y:.9g} {w:.9g} " for y, w in zip(part.targets, part.weights, strict=True)]
    names = ["-1", "1"] if classes == 2 else [str(at + 1) for at in range(classes)]
    pairs = list(zip(part.targets.tolist(), part.weights.tolist(), strict=True))
    written = {(target, weight): f"{names[target]} {weight:.9g} " for target, weight in set(pairs)}
    return [written[pair] for pair in pairs]


def training_arguments(options: VwOptions, form: Format, bits: int, data: Training) -> list[str]:
    values: dict[str, object] = {
        "--data": EXAMPLES,
        "--final_regressor": MODEL,
        "--hash": "all",  # or "007" is the feature "7"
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
    crossed = [f"--interactions={_letters(product, form)}" for product in options.interactions]
    flags = ["--cache", "--kill_cache", "--predict_only_model"]
    flags += ["--holdout_off"] if data.epochs else []
    return [*(f"{name}={value}" for name, value in values.items()), *crossed, *flags]


def _letters(product: str, form: Format) -> str:
    names = product.split("*")
    if len(names) < 2 or not set(names) <= set(form.namespaces):
        raise UserError(
            f"'{product}' in model.interactions must join namespaces by *, and they are: "
            f"{', '.join(form.namespaces)}. Try 'model.interactions=[{TEXT}*{TEXT}]'"
        )
    return "".join(form.namespaces[name][0] for name in names)


def check_header(file: bytes) -> None:
    """VW obeys the arguments in a model's header, and some of its arguments write files."""
    at = 0
    # Five lists, each after its length: the version, the model's id, then after some fixed fields
    # the n-grams and skips, of three bytes each, and last the arguments.
    for fixed, width in ((0, 1), (0, 1), (17, 3), (0, 3), (0, 1)):
        (size,) = struct.unpack_from("<I", file, at + fixed)
        at += fixed + 4 + size * width
    if not _STORED.fullmatch(arguments := file[at - size : at].rstrip(b"\0").decode()):
        raise ValueError(f"{MODEL} has arguments that textsweep does not write: {arguments[:200]}")
