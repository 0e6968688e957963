"""The table of scores for each level, when the labels are paths."""

from textsweep.records.result import RunResult
from textsweep.report.agreement import as_measured
from textsweep.report.tables import SPLIT_TITLES, TextTable, interval, number
from textsweep.targets.target import Target


def levels_sheet(result: RunResult, target: Target, other_split: str) -> TextTable:
    """Return the scores at each level of the paths. The table is empty for other labels.

    Args:
        result: The run's record.
        target: What the model predicts.
        other_split: The prefix of the scores to show beside those on test: "dev" or "saved".
    """
    scores, where = (
        result.metrics,
        "in validation" if other_split == "dev" else SPLIT_TITLES[other_split],
    )
    titles = (
        as_measured(f"accuracy {where}", result, other_split),
        as_measured("test accuracy", result),
    )
    sheet = TextTable(
        ["level", "classes", *titles, "95% interval", "test f1_macro"],
        caption=(
            "The labels are paths. An answer is correct at a level if the predicted path and the "
            "true path are the same up to that level."
        ),
    )
    paths = target.paths
    if not paths.levels:
        return sheet
    rows = [
        (str(level), f"level{level}_", {paths.ancestor(label, level) for label in target.labels})
        for level in paths.levels
    ]
    for name, prefix, classes in [*rows, ("whole path", "", set(target.labels))]:
        sheet.rows.append(
            [
                name,
                f"{len(classes):,}",
                number(scores.get(f"{other_split}/{prefix}accuracy")),
                number(scores.get(f"test/{prefix}accuracy")),
                interval(scores, f"test/{prefix}accuracy"),
                number(scores.get(f"test/{prefix}f1_macro")),
            ]
        )
    return sheet
