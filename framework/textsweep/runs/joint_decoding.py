"""Finds the hierarchies among several targets, and scores their levels under joint decoding."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Split, joined, places
from textsweep.evaluation.label_issues import LabelIssue
from textsweep.evaluation.scoring import prefixed, scores_on_dev, scores_on_test
from textsweep.evaluation.selective import abstention_scores
from textsweep.records.targets import FoundHierarchy, TargetResult
from textsweep.runs.abstaining import choose_threshold
from textsweep.runs.trained_target import RowKey, TrainedTarget, row_keys
from textsweep.runs.training_history import with_test_scores
from textsweep.targets.hierarchy import find_hierarchy
from textsweep.targets.levels import with_level_thresholds
from textsweep.targets.predictions import Predictions
from textsweep.targets.target_hierarchy import Nesting, TargetHierarchy, arranged

Note = Callable[[str], None]


def find_hierarchies(targets: Sequence[TrainedTarget], warn: Note) -> list[FoundHierarchy]:
    """Return the groups of targets in which each class of one belongs to one class of another.

    Only the labels of the training and validation rows decide this.
    """
    by_column = {each.column: each for each in targets if each.model.target.space.is_single_choice}
    labels = {
        column: _labels_by_row(joined([each.data.corpus.train, each.data.corpus.dev]))
        for column, each in by_column.items()
    }
    coarsest_first = sorted(labels, key=lambda column: (len(set(labels[column].values())), column))
    nestings = []
    for distance in range(1, len(coarsest_first)):
        for coarse, fine in zip(coarsest_first, coarsest_first[distance:], strict=False):
            coarse_labels = list(map(labels[coarse].get, labels[fine]))
            if found := find_hierarchy(coarse_labels, list(labels[fine].values())):
                nestings.append(Nesting(coarse, fine, found.parents))

    hierarchies = arranged(nestings)
    for coarse, fine, _ in nestings:
        if not any(hierarchy.implies(coarse, fine) for hierarchy in hierarchies):
            warn(
                f"Each class of {fine} belongs to one class of {coarse}, but other hierarchies "
                "already decide both answers, so these two answers may contradict each other."
            )
    return [FoundHierarchy(each, _inconsistent_by_column(each, by_column)) for each in hierarchies]


def decoded_jointly(
    target: TrainedTarget, hierarchy: TargetHierarchy, targets: Mapping[str, TrainedTarget]
) -> tuple[Predictor, TargetResult]:
    """Return a level's model and scores as they are under joint decoding.

    Joint decoding changes the probabilities, so the threshold for abstaining is chosen again.
    """
    model, run, data = target.model, target.run, target.data
    if target.column == hierarchy.columns[0] and model.target.rule.threshold is not None:
        # Such a level keeps its own answers.
        return model, TargetResult(target.column, run, target.test, run)

    others = [targets[column] for column in hierarchy.columns if column != target.column]
    # Leave out a row that another level was trained on, and has no held-out prediction for.
    learned = set[RowKey]().union(
        *({*row_keys(other.train_and_dev)} - {*row_keys(other.held_out.rows)} for other in others)
    )
    keys = row_keys(target.held_out.rows)
    held_out = target.held_out.take(row for row, key in enumerate(keys) if key not in learned)
    held_out = _decoded(target, held_out, hierarchy, [(other, other.held_out) for other in others])
    test = _decoded(target, target.test, hierarchy, [(other, other.test) for other in others])

    scores = scores_on_dev(held_out.on_topic()) | scores_on_test(test.on_topic(), data.audit.leaked)
    notes: list[str] = []
    if abstention := model.abstention:
        under_folds = "cv/folds" in run.metrics
        threshold = choose_threshold(held_out, abstention.precision, under_folds, notes.append)
        held_out = replace(held_out, least_confidence=threshold, level_thresholds=())
        if abstention.precision:
            held_out = with_level_thresholds(held_out, abstention.precision)
        by_level = held_out.level_thresholds
        abstention = replace(abstention, threshold=threshold, level_thresholds=by_level)
        model = replace(model, abstention=abstention)
        test = replace(test, least_confidence=threshold, level_thresholds=by_level)
        scores |= prefixed("dev/", abstention_scores(held_out))
        scores |= prefixed("test/", abstention_scores(test)) | {"model/min_confidence": threshold}

    # A model that now answers no row has no score on its answers.
    metrics = {
        name: value
        for name, value in run.metrics.items()
        if "/answered_" not in name and "/any_level_" not in name
    }
    if model.history:
        history = with_test_scores(model.history, test.on_topic(), scores, data.audit.leaked)
        model = replace(model, history=history)
    rescored = replace(run, metrics=metrics | scores, notes=notes)
    return model, TargetResult(target.column, rescored, test, run)


def _decoded(
    target: TrainedTarget,
    separate: Predictions,
    hierarchy: TargetHierarchy,
    others: Sequence[tuple[TrainedTarget, Predictions]],
) -> Predictions:
    """Decode a level's predictions with what the other levels have predicted for the same rows."""
    levels = {target.column: separate.with_labels(target.model.target.labels)}
    for other, stored in others:
        levels[other.column] = _predictions_for(separate.rows, other.model, stored)
    return hierarchy.decode(levels)[target.column]


def _predictions_for(rows: Split, model: Predictor, stored: Predictions) -> Predictions:
    """Return a model's stored predictions for these rows, and new ones for the rows that it lacks.

    It lacks the rows that have no label for its target, so it was not trained on them.
    """
    position_of = {key: position for position, key in enumerate(row_keys(stored.rows))}
    positions = np.array([position_of.get(key, -1) for key in row_keys(rows)], np.intp)
    outputs = stored.with_labels(model.target.labels).outputs[positions]
    missing = np.flatnonzero(positions < 0)
    outputs[missing] = model.best_guesses(rows.take(missing.tolist())).outputs
    return Predictions.of(model.target, outputs)


def _inconsistent_by_column(
    hierarchy: TargetHierarchy, targets: Mapping[str, TrainedTarget]
) -> dict[str, list[LabelIssue]]:
    issues: dict[str, list[LabelIssue]] = {}
    for coarse, fine, parents in hierarchy.nestings:
        rows = [*issues.get(coarse, ()), *_inconsistent(targets[coarse], targets[fine], parents)]
        issues[coarse] = list(dict.fromkeys(rows))
    return issues


def _inconsistent(
    coarse: TrainedTarget, fine: TrainedTarget, parents: Mapping[str, str]
) -> list[LabelIssue]:
    """Return the rows of any split whose coarse label is not the parent of their fine label."""
    issues = []
    for name, rows in coarse.data.corpus.splits.items():
        fine_labels = _labels_by_row(fine.data.corpus.splits[name])
        for text, label, key, place in zip(
            rows.texts, rows.labels, row_keys(rows), places(rows), strict=True
        ):
            parent = parents.get(fine_labels.get(key, ""), label)
            if parent != label:
                issues.append(
                    LabelIssue(place.line, text, label, parent, 1, place.file, place.id, place.row)
                )
    return sorted(issues, key=lambda issue: (issue.file, issue.row or 0))


def _labels_by_row(rows: Split) -> dict[RowKey, str]:
    return dict(zip(row_keys(rows), rows.labels, strict=True))
