"""`textsweep.export`: writes a model for serving, and checks it against the original."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textsweep.api.models import Model, open_any_model, texts_tested
from textsweep.classifier.exported_model import (
    TOLERANCE,
    Agreement,
    compare,
    export_predictor,
    synthetic_texts,
)
from textsweep.classifier.history import HISTORY_FILES
from textsweep.classifier.model_files import MANIFEST, PARTS
from textsweep.classifier.multi_target import each_target, retokenized
from textsweep.classifier.new_texts import FileFlags, open_texts
from textsweep.classifier.packaging import WHEELS, write_requirements
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_targets import load_any
from textsweep.records.layout import MODEL
from textsweep.system.errors import UserError
from textsweep.system.ledger import Ledger, refuse_inputs, refuse_obstacles
from textsweep.system.randomness import preserving_random_state
from textsweep.system.terminal import progress, say
from textsweep.text.documents import Documents

# For a part that computes in fewer bits than its 32-bit export (its attribute `rounds` is true).
# The tolerance can be loose, because the part's plugin checks the exported network in 32 bits.
_LOW_PRECISION_TOLERANCE = 0.25
_MAX_COMPARED_TEXTS = 1_000


def export(
    model: Model,
    output: str | os.PathLike[str],
    *,
    int8: bool | None = None,
    texts: Any = None,
    tracking_uri: str | None = None,
    force: bool = False,
) -> Agreement:
    """Export a model that can predict and serve without training's packages, such as torch.

    Args:
        model: Anything that `load` takes, or a Classifier.
        output: The folder to write to. An earlier export in it is replaced.
        int8: Quantise the encoders and linear weights to 8 bits, which makes them smaller and
            changes a few predictions. By default this is done only if the model needs it to meet
            its `limit.*` options.
        texts: A file, a table or a list. The export is compared with the original on the first
            1,000 of them. By default they are the test texts of the model's run, or else synthetic
            texts.
        tracking_uri: As for `load`.
        force: Overwrite files in `output` that textsweep did not write, or that were edited since.

    Returns:
        `(texts, same_answers, largest_difference)`: how many texts were compared, the share that
        get the same prediction, and the largest difference in a probability. For a regression
        model, that difference is in the label's units. With several targets, these are the
        worst figures of any target.

    Raises:
        UserError: If a part cannot be exported, or if the outputs would change without `int8`.

    Example:
        >>> textsweep.export("best/model", "served", int8=True).same_answers
        0.993
    """
    from textsweep.tracking.description import DESCRIPTION_FILES, describe_model

    folder = Path(output).expanduser()
    ledger = Ledger.beside(folder / MANIFEST)
    names = (MANIFEST, *PARTS, WHEELS, *DESCRIPTION_FILES, *HISTORY_FILES)
    _check_folder(ledger, names, [model, texts], force)
    original = open_any_model(model, tracking_uri, "cpu")
    original.target.require_scores("An export")
    if original.scorer.exported:
        raise UserError(
            "This model is exported already. To export it again, give the original model."
        )
    int8 = original.needs_int8 if int8 is None else int8
    sample, source = _texts_to_compare_on(original, model, texts)
    replacing = ledger.replacing(names, force=force)
    with preserving_random_state(), progress("Exporting"), replacing as draft:
        requirements = write_requirements(export_predictor(original, draft, int8), draft)
        exported = each_target(load_any(draft, "cpu"))
        checks = {
            column: _check_export(predictor, exported[column], sample, int8)
            for column, predictor in each_target(original).items()
        }
        describe_model(draft, requirements)
    for column, (agreement, sentence) in checks.items():
        say(f"{column and f'{column}: '}On {agreement.texts:,} {source}, {sentence}")
    agreements = [agreement for agreement, _ in checks.values()]
    return Agreement(
        len(sample),
        min(agreement.same_answers for agreement in agreements),
        max(agreement.largest_difference for agreement in agreements),
    )


def _check_export(
    original: Predictor, exported: Predictor, sample: Documents, int8: bool
) -> tuple[Agreement, str]:
    """Return how well one target's export agrees with the original, as figures and in words.

    Raises:
        UserError: If the outputs have changed, although the export is not quantised.
    """
    agreement, mean_difference = compare(original, exported, retokenized(original, sample))
    parts = (
        part
        for pipeline in original.scorer.pipelines()
        for part in (pipeline.embedder, pipeline.model)
    )
    is_low_precision = any(getattr(part, "rounds", False) for part in parts)
    scale = original.target.space.output_scale
    tolerance = (_LOW_PRECISION_TOLERANCE if is_low_precision else TOLERANCE) * scale
    if not int8 and not agreement.largest_difference <= tolerance:
        raise UserError(
            "This model cannot be exported faithfully: an output would change by "
            f"{agreement.largest_difference:.2g}. Serve the original model instead, which "
            "`textsweep serve` also accepts."
        )
    if not original.target.space.has_classes:
        return agreement, (
            f"the predictions change by {mean_difference:.2g} on average and by at most "
            f"{agreement.largest_difference:.2g}, in the label's units. The labels' standard "
            f"deviation is {scale:.3g}."
        )
    return agreement, (
        f"{agreement.same_answers:.1%} of the answers are the same as the original model's, and "
        f"the probabilities differ by at most {agreement.largest_difference:.2g}."
    )


def _check_folder(
    ledger: Ledger, names: Sequence[str], sources: Sequence[Any], force: bool
) -> None:
    """Refuse an output folder where writing would replace an input, or a file of the user's."""
    folder = ledger.folder
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Name a folder.")
    inputs = [
        Path(source).expanduser() for source in sources if isinstance(source, str | os.PathLike)
    ]
    # A model may be named by its own folder, or by its run's.
    inputs += [path / inner / MANIFEST for path in inputs for inner in ("", MODEL)]
    refuse_inputs(inputs, [folder / name for name in names], "--output")
    if not force:
        refuse_obstacles(ledger.obstacles(names), folder, "--output")


def _texts_to_compare_on(
    predictor: Predictor, model: Model, user_texts: Any
) -> tuple[Documents, str]:
    """Return the texts on which to compare the two models, and a phrase that describes them."""
    if user_texts is not None:
        with open_texts(user_texts, predictor, FileFlags(), say) as (_, batches):
            documents = next(batches).documents
        if not len(documents):
            raise UserError(
                "There are no texts on which to compare the export with the original model. Check "
                "the texts that you gave."
            )
        return documents.take(range(min(len(documents), _MAX_COMPARED_TEXTS))), "of your texts"
    texts, source = synthetic_texts(predictor), "synthetic texts"
    if test_texts := sorted(set(texts_tested(model)), key=_shuffle_key):
        # Keep the first two synthetic texts: an empty one and a very long one.
        texts, source = (
            [*texts[:2], *test_texts][:_MAX_COMPARED_TEXTS],
            "texts from the model's run",
        )
    return predictor.bare_documents(texts), source


def _shuffle_key(text: str) -> int:
    """Return a sort key that is unrelated to the file's order, which may be sorted by label."""
    return zlib.crc32(text.encode())
