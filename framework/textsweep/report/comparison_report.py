"""What `textsweep compare --on` writes and prints."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from textsweep.data.corpus import Place, names_in, places
from textsweep.data.evidence import ONLY_SELECTED_ROWS
from textsweep.data.writing import write_table
from textsweep.evaluation.cascade import Cascade
from textsweep.evaluation.changes import BROKEN, FIXED, STILL_WRONG
from textsweep.evaluation.target_metrics import metrics_of
from textsweep.evaluation.verdict import Verdict
from textsweep.records.layout import CHANGES, LEADERBOARD, TRAINED_ROWS
from textsweep.report.comparison import Pair, Requirement, SystemComparison
from textsweep.report.figures import COLOURS, GREY, figure
from textsweep.report.mistakes import place_of
from textsweep.report.pages import write_page
from textsweep.report.run_sheets import changes_sheet, failing_classes_sentence
from textsweep.report.sweep_verdict import AGAINST
from textsweep.report.tables import (
    ONE_GROUP,
    TextTable,
    interval,
    number,
    p_value,
    print_line,
    print_sheet,
    with_interval,
)
from textsweep.system.errors import listing
from textsweep.system.extras import extra

_MAX_EXAMPLES, _MAX_UNKNOWN_ANSWERS = 100, 10


def verdict(comparison: SystemComparison) -> str:
    """Return the comparison's conclusion: each system against the first, and any caveats.

    If there is a requirement, the first line says whether it is met.
    """
    first, metric = comparison.scored[0], comparison.metric
    text = (
        f"On {len(first.system.predictions):,} rows, {first.system.name} has {metric} "
        f"{with_interval(first.scores, metric)}."
    )
    for system, scores, p, outcome in comparison.scored[1:]:
        if outcome == Verdict.UNTESTED:
            text += f" {system.name} has {scores[metric]:.3f}."
        else:
            text += (
                f" {system.name} is {AGAINST[outcome]} it, with {scores[metric]:.3f} "
                f"(p {p_value(p)})."
            )
    if not comparison.evidence.is_valid.any():
        text += " A model was trained on every row, so these scores are too high to compare."
    elif f"{metric}_low" not in first.scores:
        text += f" {ONE_GROUP}"
    for model in (
        scored.system for scored in comparison.scored if scored.system.lacks_training_record
    ):
        text += f" {model.name} cannot tell whether it was trained on these rows."
    if comparison.pair and (worse_classes := failing_classes_sentence(comparison.pair.classes)):
        old, new = comparison.pair.old, comparison.pair.new
        text = f"With {new.name} in place of {old.name}: {worse_classes} {text}"
    if comparison.requirement and comparison.pair:
        return f"{_requirement_sentence(comparison.requirement, comparison.pair, metric)}\n{text}"
    return text


def leaderboard(comparison: SystemComparison) -> tuple[list[str], list[Sequence[object]]]:
    """Return the header and the rows of a comparison's leaderboard.csv, the best system first."""
    metric_names = list(
        dict.fromkeys(
            [comparison.metric, *sorted(n for scored in comparison.scored for n in scored.scores)]
        )
    )
    rows: list[Sequence[object]] = []
    for system, scores, *outcome in comparison.ranked:
        kind = "column" if system.is_column else "model"
        rows.append(
            [system.name, kind, *outcome, *map(scores.get, metric_names), system.unknown.total()]
        )
    return [
        "name",
        "kind",
        "p_value",
        "verdict",
        *(f"test/{n}" for n in metric_names),
        "unknown_answers",
    ], rows


def print_comparison(comparison: SystemComparison) -> None:
    """Print a comparison's table of scores, its remarks and its verdict."""
    print_sheet(_scores_sheet(comparison))
    for line in (
        *_remarks(comparison),
        _changes_sentence(comparison),
        _cascade_sentence(comparison),
    ):
        if line:
            print_line(line)
    print_line(verdict(comparison), "bold")


def write_comparison(
    comparison: SystemComparison, command: str, folder: Path, note: Callable[[str], None]
) -> None:
    """Write a comparison's CSV tables, its plot and its report.html.

    Args:
        comparison: The systems and their scores.
        command: The command line that made it, to show on the page.
        folder: Where to write.
        note: Called with a message if the plot or the page fails, which is not an error.
    """
    write_table(folder / LEADERBOARD, *leaderboard(comparison))
    if pair := comparison.pair:
        rows, origins = pair.old.predictions.rows, places(pair.old.predictions.rows)
        changed = (
            [
                change,
                rows.texts[row],
                rows.labels[row],
                pair.old.predictions.predicted_labels[row],
                pair.new.predictions.predicted_labels[row],
                *origins[row],
            ]
            for row, change in pair.changes.items()
        )
        write_table(
            folder / CHANGES, ["change", "text", "label", "old", "new", *Place._fields], changed
        )
    if len(seen := comparison.evidence.is_seen.nonzero()[0]):
        rows = comparison.rows.take(seen.tolist())
        trained = ([text, *place] for text, place in zip(rows.texts, places(rows), strict=True))
        write_table(folder / TRAINED_ROWS, ["text", *Place._fields], trained)
    if comparison.cascade:
        with extra("Plotting the cascade", note):
            _plot_cascade(comparison.cascade, folder / "plots/cascade.png")
    with extra("The report", note):
        write_page(
            folder / "report.html",
            "comparison.html",
            folder=folder,
            command_line=command,
            comparison=comparison,
            verdict=verdict(comparison),
            scores=_scores_sheet(comparison),
            remarks=list(_remarks(comparison)),
            changes=_changes_sentence(comparison),
            classes=pair and changes_sheet(pair.classes, pair.old.name, pair.new.name),
            examples=pair
            and {change: _examples_sheet(pair, change) for change in (BROKEN, FIXED, STILL_WRONG)},
            cascade=_cascade_sentence(comparison),
        )


def _requirement_sentence(required: Requirement, pair: Pair, metric: str) -> str:
    gain, low, high = required.gain
    goal = (
        f"better than {pair.old.name}"
        if required.name == "better"
        else f"no worse than {pair.old.name}"
    )
    goal += f" by a margin of {required.margin:.3g}"
    if required.is_unverified:
        return (
            f"Failed: {pair.new.name} has no record of its training rows, so it may have been "
            "trained on these. If it is an export, compare the model that it came from. If you "
            "know that the rows are new to it, add --assume-new."
        )
    has_records = not (pair.old.lacks_training_record or pair.new.lacks_training_record)
    evidence = (
        f"On {required.rows:,} rows{' that neither was trained on' if has_records else ''}, it "
        f"gains {gain:+.3f} in {metric}, and with 95% confidence at least {low:+.3f}."
    )
    if required.is_met:
        return f"Passed: {pair.new.name} is {goal}. {evidence}"
    if high < required.needed:
        return (
            f"Failed: {pair.new.name} is not shown to be {goal}, and more rows would not help. "
            f"{evidence}"
        )
    evidence = evidence if required.rows else "A model was trained on every one."
    return f"Failed: the rows are too few to tell whether {pair.new.name} is {goal}. {evidence}"


def _scores_sheet(comparison: SystemComparison) -> TextTable:
    target = comparison.scored[0].system.predictions.target
    other_metrics = [name for name in metrics_of(target) if name != comparison.metric][:4]
    sheet = TextTable(["", comparison.metric, "95% interval", "p", "verdict", *other_metrics])
    for system, scores, p, outcome in comparison.ranked:
        cells = [
            number(scores[comparison.metric]),
            interval(scores, comparison.metric),
            p_value(p),
            outcome,
        ]
        sheet.rows.append(
            [system.name, *cells, *(number(scores.get(name)) for name in other_metrics)]
        )
    sheet.caption = "p is from a paired test against the reference, corrected for their number."
    return sheet


def _remarks(comparison: SystemComparison) -> Iterator[str]:
    """Yield the caveats: rows left out, unknown answers, and overlap with training data."""
    systems = [scored.system for scored in comparison.scored]
    models = [system for system in systems if not system.is_column]
    shared_labels = set(models[0].predictions.target.labels).intersection(
        *(m.predictions.target.labels for m in models)
    )
    evidence, has_evidence = comparison.evidence, comparison.evidence.is_valid.any()
    if evidence.rests_on_selected_rows:
        yield ONLY_SELECTED_ROWS
    elif has_evidence and evidence.is_selected.any():
        yield f"Selected rows, which are left out of every score: {evidence.is_selected.sum():,}."
    for system in systems:
        if system.unknown:
            cells = (
                f"{repr(cell) if cell else 'empty'} ({n:,})"
                for cell, n in system.unknown.most_common()
            )
            yield (
                f"Answers of {system.name} that are empty or unknown, and count as mistakes: "
                f"{system.unknown.total():,}. They are {listing(cells, _MAX_UNKNOWN_ANSWERS, 80)}."
            )
        if system.is_column:
            continue
        if extra_labels := sorted(set(system.predictions.target.labels) - shared_labels):
            yield (
                f"{system.name} knows classes that another model does not: {listing(extra_labels)}."
            )
        if system.trained is None:
            yield f"{system.name} has no record of its data, so it may have seen these rows."
        elif system.trained.any():
            yield (
                f"{system.name} was trained on {system.trained.sum():,} of these rows, or on "
                "near-copies of them."
                f"{' They are left out of every score.' if has_evidence else ''}"
            )
        if system.trained is not None and not system.knows_near_copies:
            yield (
                f"{system.name} is from an earlier version, and recognises only exact copies of "
                "its labelled texts. Train it again to rule out near-copies and a teacher's texts."
            )
        if system.predictions.least_confidence is not None:
            yield (
                f"{system.name} is scored by its best guesses. "
                f"It answers {system.predictions.answered.mean():.1%}."
            )


def _changes_sentence(comparison: SystemComparison) -> str:
    if not (pair := comparison.pair):
        return ""
    counts = Counter(pair.changes.values())
    if not pair.old.predictions.target.space.has_classes:
        old, new = (
            side.predictions.target.space.values(side.predictions.predicted) for side in pair[:2]
        )
        return (
            f"From {pair.old.name} to {pair.new.name}, the predictions move by "
            f"{abs(new - old).mean():.3g} on average, and by at most {abs(new - old).max():.3g}."
        )
    text = (
        f"From {pair.old.name} to {pair.new.name}, {counts.total():,} answers changed: "
        f"{counts[FIXED]:,} became right, and {counts[BROKEN]:,} wrong."
    )
    for side in ("worse", "better"):
        if labels := [change.label for change in pair.classes if change.verdict == side]:
            text += f" Significantly {side}: {listing(labels)}."
    return text


def _examples_sheet(pair: Pair, change: str) -> TextTable:
    """Return a table of the rows with this kind of change, with the old and the new answers."""
    old, new = pair.old.predictions, pair.new.predictions
    sheet = TextTable(["text", "label", pair.old.name, pair.new.name, "row"])
    rows = [row for row, kind in pair.changes.items() if kind == change]
    for row in rows[:_MAX_EXAMPLES]:
        labels = (
            listing(names_in(column[row])) or "(none)"
            for column in (old.truth, old.predicted_labels, new.predicted_labels)
        )
        sheet.rows.append(
            [listing([old.rows.texts[row]], 1, 300), *labels, place_of(old.rows, row)]
        )
    sheet.caption = (
        f"These are {_MAX_EXAMPLES} of {len(rows):,}. {CHANGES} has all."
        if rows[_MAX_EXAMPLES:]
        else ""
    )
    return sheet


def _cascade_sentence(comparison: SystemComparison) -> str:
    if not (cascade := comparison.cascade):
        return ""
    model = [scored.system.name for scored in comparison.scored if not scored.system.is_column][-1]
    column = next(scored.system.name for scored in comparison.scored if scored.system.is_column)
    bounds = " (95% interval {:.3f} to {:.3f})".format(*cascade.bounds) if cascade.bounds else ""
    return (
        f"The cascade: {model} answers from confidence {cascade.threshold:.3g}, and passes "
        f"{cascade.passed_on:.1%} of the texts on to {column}. On {cascade.rows:,} rows that had "
        f"no part in training or in that choice, its {cascade.metric} is {cascade.score:.3f}"
        f"{bounds}, against {cascade.curve_scores[-1]:.3f} for the model alone and "
        f"{cascade.curve_scores[0]:.3f} for {column}."
    )


def _plot_cascade(cascade: Cascade, path: Path) -> None:
    with figure(path, 6, 4.2) as drawing:
        axes = drawing.subplots()
        axes.plot(cascade.curve_passed_on, cascade.curve_scores, color=COLOURS[0])
        axes.plot(
            cascade.passed_on, cascade.score, "o", color=COLOURS[1], label="chosen on other rows"
        )
        axes.axhline(cascade.curve_scores[0], linestyle=":", color=GREY, label="the column alone")
        axes.set(xlabel="Share of texts passed on, the least confident first")
        axes.set(ylabel=cascade.metric, title="The cascade", xlim=(-0.02, 1.02))
        axes.legend()
