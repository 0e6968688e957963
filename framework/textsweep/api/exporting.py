"""`textsweep export`."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textsweep.api.models import Model, open_model, texts_tested
from textsweep.classifier.exported_model import (
    TOLERANCE,
    Agreement,
    compare,
    export_predictor,
    synthetic_texts,
)
from textsweep.classifier.history import HISTORY_FILES
from textsweep.classifier.model_files import MANIFEST, PARTS
from textsweep.classifier.new_texts import FileFlags, open_texts
from textsweep.classifier.packaging import WHEELS, write_requirements
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import load_predictor
from textsweep.records.layout import MODEL
from textsweep.system.errors import UserError
from textsweep.system.ledger import Ledger, refuse_inputs, refuse_obstacles
from textsweep.system.randomness import preserving_random_state
from textsweep.system.terminal import progress, say
from textsweep.text.documents import Documents

_TOLERANCE_IF_IT_ROUNDS = 0.25  # an export has 32 bits, which its plugin checks the network in
_MOST_TEXTS = 1_000


def export(
    model: Model,
    output: str | os.PathLike[str],
    *,
    int8: bool | None = None,
    texts: Any = None,
    tracking_uri: str | None = None,
    force: bool = False,
) -> Agreement:
    """Write a model that predicts and serves without torch, Hydra or the rest of training.

    Args:
        model: What `load` takes, or a Classifier.
        output: A folder. An earlier export in it is replaced.
        int8: Make its encoders and linear weights smaller, for a few changed answers. By default
            only a model that needs it for its `limit.*` is.
        texts: A file, a table or a list, on whose first 1,000 the result is compared with the
            original. By default they are the test texts of the model's run, or else made up.
        tracking_uri: As for `load`.
        force: Replace files in `output` that textsweep did not write, or that have changed since.

    Returns:
        `(texts, same_answers, largest_difference)`: how many texts were compared, the share that
        get the same answer, and the largest difference in a probability. For a model of numbers,
        that difference is in the label's units.

    Raises:
        UserError: If a part cannot be exported, or without `int8` it would give other answers.

    Example:
        >>> textsweep.export("best/model", "served", int8=True).same_answers
        0.993
    """
    from textsweep.tracking.description import DESCRIPTION_FILES, describe_model

    folder = Path(output).expanduser()
    ledger = Ledger.beside(folder / MANIFEST)
    names = (MANIFEST, *PARTS, WHEELS, *DESCRIPTION_FILES, *HISTORY_FILES)
    _check_folder(ledger, names, [model, texts], force)
    original = open_model(model, tracking_uri, "cpu")
    if original.scorer.exported:
        raise UserError("This model is exported already. Export the one that it came from.")
    int8 = original.needs_int8 if int8 is None else int8
    sample, source = _sample(original, model, texts)
    replacing = ledger.replacing(names, force=force)
    with preserving_random_state(), progress("Exporting"), replacing as draft:
        requirements = write_requirements(export_predictor(original, draft, int8), draft)
        agreement, mean_difference = compare(original, load_predictor(draft, "cpu"), sample)
        parts = (part for own in original.scorer.pipelines() for part in (own.embedder, own.model))
        rounds = any(getattr(part, "rounds", False) for part in parts)
        tolerance = (
            _TOLERANCE_IF_IT_ROUNDS if rounds else TOLERANCE
        ) * original.target.space.output_scale
        if not int8 and not agreement.largest_difference <= tolerance:
            raise UserError(
                "This model cannot be exported faithfully: an output would change by "
                f"{agreement.largest_difference:.2g}. Serve it as it is."
            )
        describe_model(draft, requirements)
    if not original.target.space.has_classes:
        say(
            f"On {agreement.texts:,} {source}, the predictions change by {mean_difference:.2g} on "
            f"average and by at most {agreement.largest_difference:.2g}, in the label's units. "
            f"The labels' standard deviation is {original.target.space.output_scale:.3g}."
        )
    else:
        say(
            f"On {agreement.texts:,} {source}, {agreement.same_answers:.1%} of the answers are the "
            f"same, and an output differs by at most {agreement.largest_difference:.2g}."
        )
    return agreement


def _check_folder(ledger: Ledger, names: Sequence[str], read: Sequence[Any], force: bool) -> None:
    folder = ledger.folder
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder.")
    inputs = [Path(one).expanduser() for one in read if isinstance(one, str | os.PathLike)]
    # A model may be named by its own folder, or by its run's.
    inputs += [path / inner / MANIFEST for path in inputs for inner in ("", MODEL)]
    refuse_inputs(inputs, [folder / name for name in names], "--output")
    if not force:
        refuse_obstacles(ledger.obstacles(names), folder, "--output")


def _sample(predictor: Predictor, model: Model, given: Any) -> tuple[Documents, str]:
    if given is not None:
        with open_texts(given, predictor, FileFlags(), say) as (_, batches):
            documents = next(batches).documents
        if not len(documents):
            raise UserError("There are no texts to compare the two models on.")
        return documents.take(range(min(len(documents), _MOST_TEXTS))), "of your texts"
    texts, source = synthetic_texts(predictor), "made-up texts"
    if tested := sorted(set(texts_tested(model)), key=_mixed):
        # An empty text and a very long one go with them.
        texts, source = [*texts[:2], *tested][:_MOST_TEXTS], "texts of its run"
    return predictor.bare_documents(texts), source


def _mixed(text: str) -> int:
    """An order that has nothing to do with the file's, which may be by label."""
    return zlib.crc32(text.encode())
