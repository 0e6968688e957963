"""Turns saved models, and columns of other answers, into `Predictions` for one file's rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from textsweep.analyses.answer_columns import read_answers
from textsweep.classifier.answering import AnsweringPipeline
from textsweep.classifier.new_texts import FileFlags
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Label, Split
from textsweep.data.frames import Given
from textsweep.data.reading.table import Note
from textsweep.data.spelling import label_key
from textsweep.data.writing import without_formula_guard
from textsweep.report.comparison import ComparedSystem
from textsweep.runs.new_data import read_labelled
from textsweep.system.errors import UserError, listing
from textsweep.targets.kinds import kind_name
from textsweep.targets.predictions import Predictions, are_off_topic
from textsweep.text.documents import Documents


def read_systems(
    models: Mapping[str, Predictor], data: Given, flags: FileFlags, note: Note
) -> list[ComparedSystem]:
    """Read a labelled file, and return a system for each model and then each answer column.

    The answer columns are the `slice_columns` of `flags`. Labels take the first model's spelling,
    and off-topic rows are left out.
    """
    kinds = {kind_name(model.target) for model in models.values()}
    if len(kinds) > 1:
        raise UserError(
            f"These models predict different things ({listing(sorted(kinds))}), so they cannot be "
            "compared."
        )
    splits = [_read_rows(model, data, flags, note) for model in models.values()]
    if any(split.origins != splits[0].origins for split in splits):
        raise UserError(
            "These models disagree on which rows of the file are unlabelled, so they cannot be "
            "scored on the same rows. Remove the unlabelled rows from the file."
        )
    off_topic = {model.abstention.label for model in models.values() if model.abstention}
    is_off_topic = np.any(
        [are_off_topic(split, label) for split in splits for label in (None, *off_topic)], axis=0
    )
    if is_off_topic.any():
        note(f"Off-topic rows, which belong to no class, left out: {is_off_topic.sum():,}.")
    splits = [split.take(np.flatnonzero(~is_off_topic).tolist()) for split in splits]

    first, systems = next(iter(models.values())), list[ComparedSystem]()
    costs = next(
        (model.target.rule.costs for model in models.values() if model.target.rule.costs), None
    )
    spelling = {
        label_key(n): n for n in (*first.target.space.counts(splits[0]), *first.target.labels)
    }
    for (name, model), split in zip(models.items(), splits, strict=True):
        if model.target.space.counts(split).keys().isdisjoint(model.target.labels):
            raise UserError(
                f"No row has a label that {name} can predict. Its labels are "
                f"{listing(model.target.labels)}. Check --label-column"
            )
        documents = model.documents_of(split)
        predictions = _aligned(model.predict(documents), spelling, first, costs)
        systems.append(
            ComparedSystem(
                name,
                replace(predictions, rows=splits[0]),
                model.learned_from(split),
                knows_near_copies=bool(model.history and model.history.seen.is_complete),
                unanswered=_unanswered(model, documents),
            )
        )

    for column, cells in splits[0].slices.items():
        answers, unparsed = read_answers(cells, systems[0].predictions, spelling)
        unknown = Counter(without_formula_guard(c).strip() for c in compress(cells, unparsed))
        predictions = systems[0].predictions.instead(answers)
        systems.append(ComparedSystem(column, predictions, unknown=unknown, unanswered=unparsed))
    return systems


def _unanswered(model: Predictor, documents: Documents) -> list[bool]:
    """Return whether a model that has been asked about these texts gave each one no class."""
    unmapped = model.scorer.meter.unmapped if isinstance(model.scorer, AnsweringPipeline) else {}
    return [text in unmapped for text in documents.texts]


def _read_rows(model: Predictor, data: Given, flags: FileFlags, note: Note) -> Split:
    model.target.require("texts", "compare --on needs models that label whole texts.")
    without_slices = replace(model, source=replace(model.source, slice_columns=()))
    return read_labelled(data, without_slices, flags, note, option="--column ")


def _aligned(
    predictions: Predictions,
    spelling: Mapping[str, str],
    first: Predictor,
    costs: Mapping[str, Mapping[str, float]] | None,
) -> Predictions:
    """Give predictions the shared spelling and costs, and the first model's positive class."""
    model_target, known = predictions.target, {*spelling.values()}
    names = {n: n if n in known else spelling.get(label_key(n), n) for n in model_target.labels}

    def respelt(label: Label) -> Label:
        return (
            names.get(label, label)
            if isinstance(label, str)
            else tuple(sorted(map(names.__getitem__, label)))
        )

    space = replace(model_target.space, labels=list(names.values()))
    target = model_target.with_rule(space=space, positive=first.target.rule.positive, costs=costs)
    return replace(
        predictions, target=target, predicted=list(map(respelt, predictions.predicted_labels))
    )
