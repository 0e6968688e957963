"""Combines the finished runs of several targets into one run, with one model and one report."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from textsweep.classifier.answer_rows import prediction_columns, prediction_rows
from textsweep.classifier.multi_target import MultiTargetPredictor, side_by_side
from textsweep.classifier.saved_targets import save_any
from textsweep.data.corpus import SPLIT_WORDS, digest
from textsweep.data.writing import write_table
from textsweep.evaluation.label_issues import LabelIssue
from textsweep.records import layout
from textsweep.records.result import LABEL_ISSUES, LIMIT_USED, Tag
from textsweep.records.targets import FoundHierarchy, TargetResult, scores_by_target, warnings_of
from textsweep.report.targets_report import hierarchy_sentences, write_targets_page
from textsweep.runs.costs import megabytes
from textsweep.runs.exporting import measure_export_of
from textsweep.runs.joint_decoding import decoded_jointly, find_hierarchies
from textsweep.runs.outputs import write_metrics
from textsweep.runs.recording import Recording
from textsweep.runs.trained_target import RowKey, TrainedTarget, row_keys
from textsweep.settings import LimitOptions
from textsweep.system.extras import extra
from textsweep.system.terminal import progress, say
from textsweep.tracking.description import describe_model

_MAX_ISSUES_OF_A_TARGET = 100  # its own folder has them all


class Combined(NamedTuple):
    """What the report of a run with several targets shows."""

    targets: list[TargetResult]
    hierarchies: list[FoundHierarchy]


def combine(targets: Sequence[TrainedTarget], limit: LimitOptions, run: Recording) -> Combined:
    """Save the targets' models as one, write the results, and mark the run as finished.

    Args:
        targets: The trained targets, in the order that the user listed them.
        limit: The limits on the whole model.
        run: The record of the combined run, whose folder is written to.
    """
    folder, warnings = run.result.folder, list[str]()
    with progress("Saving the targets as one model"):
        predictor, combined = _with_hierarchies(targets, find_hierarchies(targets, warnings.append))
        with layout.RUN.ledger(folder).adding() as draft:
            save_any(predictor, draft / layout.MODEL)
            describe_model(draft / layout.MODEL)

    metrics = _metrics(targets, combined) | {"model/megabytes": megabytes(folder / layout.MODEL)}
    warnings += warnings_of(combined.targets)
    if limit.is_asked:
        costs = measure_export_of(predictor, targets[0].held_out.rows)
        metrics |= costs.metrics(limit)
        if metrics[LIMIT_USED] > 1:
            warnings.append(
                f"The whole model exceeds its limit: it takes {costs.ms:,.1f} ms for a text, and "
                f"its export has {costs.megabytes:,.1f} MB."
            )
    run.update(
        _tags(targets),
        config=_common_settings([each.run.config for each in targets]),
        metrics=metrics | {"time/total": run.seconds},
        notes=hierarchy_sentences(combined.hierarchies),
        warnings=warnings,
    )
    with layout.RUN.ledger(folder).adding() as draft:
        _write_predictions(combined.targets, draft / layout.PREDICTIONS)
        issues = _label_issues(targets, combined.hierarchies)
        write_table(draft / LABEL_ISSUES, ["target", "reason", *LabelIssue._fields], issues)
        write_metrics(run.result.metrics, draft)
        with extra("Writing the report", say):
            write_targets_page(run.result, *combined, folder, draft)
    run.update(status="FINISHED")
    return combined


def _with_hierarchies(
    targets: Sequence[TrainedTarget], hierarchies: list[FoundHierarchy]
) -> tuple[MultiTargetPredictor, Combined]:
    """Return the whole model and each target's scores, with each hierarchy decoded jointly."""
    by_column = {each.column: each for each in targets}
    models = {each.column: each.model for each in targets}
    results = {each.column: TargetResult(each.column, each.run, each.test) for each in targets}
    for hierarchy, _ in hierarchies:
        for column in hierarchy.columns:
            models[column], results[column] = decoded_jointly(
                by_column[column], hierarchy, by_column
            )
    predictor = MultiTargetPredictor.of(models, [hierarchy for hierarchy, _ in hierarchies])
    return predictor, Combined(list(results.values()), hierarchies)


def _metrics(targets: Sequence[TrainedTarget], combined: Combined) -> dict[str, float]:
    metrics = scores_by_target([each.column for each in targets], combined.targets)
    for name in SPLIT_WORDS:
        rows = {key for each in targets for key in row_keys(each.data.corpus.splits[name])}
        metrics[f"data/{name}_rows"] = len(rows)
    if combined.hierarchies:
        metrics["data/inconsistent_rows"] = sum(
            len(rows) for found in combined.hierarchies for rows in found.inconsistent.values()
        )
    return metrics


def _tags(targets: Sequence[TrainedTarget]) -> dict[str, str]:
    digests = {
        f"data.digest.{name}": digest(*(each.data.corpus.splits[name] for each in targets))
        for name in SPLIT_WORDS
    }
    return digests | {Tag.TARGETS: json.dumps([each.column for each in targets])}


def _common_settings(configs: Sequence[Mapping[str, object]]) -> dict[str, object]:
    first, *others = configs
    return {
        key: value
        for key, value in first.items()
        if all(key in other and other[key] == value for other in others)
    }


def _write_predictions(targets: Sequence[TargetResult], path: Path) -> None:
    """Write a row for each test text. A target's cells are blank where the row has no label."""
    rows: dict[RowKey, dict[tuple[str, str], object]] = {}  # by target and column; "" is no target
    cell_keys = {}
    for each in targets:
        test, split = each.test, each.test.rows
        names = prediction_columns(test.target, abstains=test.least_confidence is not None)
        cell_keys[each.column] = {name: (each.column, name) for name in names}
        for row, (key, cells) in enumerate(
            zip(row_keys(split), prediction_rows(test), strict=True)
        ):
            row_id = split.ids[row] if split.ids else None
            shared = zip(
                ("text", "id", "file", "line", "row"), (split.texts[row], row_id, *key), strict=True
            )
            rows.setdefault(key, {("", name): value for name, value in shared})
            rows[key] |= zip(cell_keys[each.column].values(), cells, strict=True)
            rows[key][each.column, "label"] = split.labels[row]

    has_ids = any(each.test.rows.ids for each in targets)
    trailing = {name: ("", name) for name in ("id", "file", "line", "row")[0 if has_ids else 1 :]}
    outputs = side_by_side(cell_keys) | trailing
    labels = {
        f"label_{column}" if column in ("text", "id", *outputs) else column: (column, "label")
        for column in cell_keys
    }
    header = {"text": ("", "text")} | labels | outputs
    write_table(path, list(header), (list(map(row.get, header.values())) for row in rows.values()))


def _label_issues(
    targets: Sequence[TrainedTarget], hierarchies: Sequence[FoundHierarchy]
) -> Iterator[Sequence[object]]:
    """Yield the rows that contradict a hierarchy, and then each target's most suspect labels."""
    for found in hierarchies:
        for column, issues in found.inconsistent.items():
            yield from ((column, "contradicts the hierarchy", *issue) for issue in issues)
    for each in targets:
        count = min(_MAX_ISSUES_OF_A_TARGET, int(each.run.metrics["dev/wrong_labels"]))
        with (each.run.folder / LABEL_ISSUES).open(encoding="utf-8", newline="") as file:
            for row in islice(csv.DictReader(file), count):
                yield each.column, "the model disagrees", *map(row.get, LabelIssue._fields)
