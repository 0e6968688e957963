"""Saved models, and columns of other people's answers, as Predictions for the rows of one file."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from textsweep.analyses.answer_columns import read_answers
from textsweep.classifier.new_texts import FileFlags
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Label, Split
from textsweep.data.frames import Given
from textsweep.data.reading.table import Note
from textsweep.data.spelling import identity
from textsweep.report.duel import Entrant
from textsweep.runs.new_data import read_labelled
from textsweep.system.errors import UserError, listing
from textsweep.targets.kinds import kind_name
from textsweep.targets.predictions import Predictions, are_off_topic


def read_entrants(
    models: Mapping[str, Predictor], given: Given, flags: FileFlags, note: Note
) -> list[Entrant]:
    """The columns are the `slice_columns` of `flags`. Labels get the first model's spelling."""
    kinds = {kind_name(model.target) for model in models.values()}
    if len(kinds) > 1:
        raise UserError(f"These models predict different things: {listing(sorted(kinds))}.")
    read = [_rows(model, given, flags, note) for model in models.values()]
    if any(own.origins != read[0].origins for own in read):
        raise UserError(
            "These models take different rows of the file for unlabelled. Remove those."
        )
    off_topic = {model.abstention.label for model in models.values() if model.abstention}
    is_off = np.any(
        [are_off_topic(own, label) for own in read for label in (None, *off_topic)], axis=0
    )
    if is_off.any():
        note(f"Off-topic rows, which no class fits, left out: {is_off.sum():,}.")
    read = [own.take(np.flatnonzero(~is_off).tolist()) for own in read]

    first, entrants = next(iter(models.values())), list[Entrant]()
    costs = next(
        (model.target.rule.costs for model in models.values() if model.target.rule.costs), None
    )
    spelling = {identity(n): n for n in (*first.target.space.counts(read[0]), *first.target.labels)}
    for (name, model), own in zip(models.items(), read, strict=True):
        if model.target.space.counts(own).keys().isdisjoint(model.target.labels):
            raise UserError(
                f"No row has a label of {name}: {listing(model.target.labels)}. "
                "Check --label-column"
            )
        found = _respelt(model.predict(model.documents_of(own)), spelling, first, costs)
        entrants.append(
            Entrant(
                name,
                replace(found, rows=read[0]),
                model.learned_from(own),
                knows_near_copies=bool(model.history and model.history.seen.is_complete),
            )
        )

    for column, cells in read[0].slices.items():
        answers, unknown = read_answers(cells, entrants[0].found, spelling)
        entrants.append(Entrant(column, entrants[0].found.instead(answers), unknown=unknown))
    return entrants


def _rows(model: Predictor, given: Given, flags: FileFlags, note: Note) -> Split:
    model.target.require("texts", "compare --on is for models that label texts.")
    plain = replace(model, source=replace(model.source, slice_columns=()))
    return read_labelled(given, plain, flags, note, option="--column ")


def _respelt(
    found: Predictions,
    spelling: Mapping[str, str],
    first: Predictor,
    costs: Mapping[str, Mapping[str, float]] | None,
) -> Predictions:
    """Every model is scored alike: by the first one's positive class, and by the same costs."""
    own, known = found.target, {*spelling.values()}
    names = {n: n if n in known else spelling.get(identity(n), n) for n in own.labels}

    def respelt(label: Label) -> Label:
        return (
            names.get(label, label)
            if isinstance(label, str)
            else tuple(sorted(map(names.__getitem__, label)))
        )

    space = replace(own.space, labels=list(names.values()))
    target = own.with_rule(space=space, positive=first.target.rule.positive, costs=costs)
    return replace(found, target=target, predicted=list(map(respelt, found.predicted_labels)))
