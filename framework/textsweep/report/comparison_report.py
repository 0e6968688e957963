"""What `textsweep compare --on` writes and prints."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from textsweep.data.annotators import agreement_warning, votes_warning
from textsweep.data.corpus import Place, Split, names_in, places
from textsweep.data.evidence import ONLY_SELECTED_ROWS
from textsweep.data.writing import write_table
from textsweep.evaluation.cascade import Cascade
from textsweep.evaluation.changes import BROKEN, FIXED, STILL_WRONG
from textsweep.evaluation.target_metrics import metrics_of
from textsweep.evaluation.verdict import Verdict
from textsweep.records.layout import CHANGES, LEADERBOARD, TRAINED_ROWS
from textsweep.report.agreement import as_measured
from textsweep.report.commands import NextStep
from textsweep.report.comparison import Pair, Requirement, SystemComparison, cascade_sides
from textsweep.report.figures import COLOURS, GREY, figure
from textsweep.report.mistakes import place_of
from textsweep.report.pages import write_page
from textsweep.report.run_sheets import changes_sheet
from textsweep.report.run_verdict import failing_classes_sentence
from textsweep.report.sweep_verdict import AGAINST
from textsweep.report.tables import (
    ONE_GROUP,
    Conclusion,
    TextTable,
    interval,
    number,
    p_phrase,
    p_value,
    print_line,
    print_sheet,
    with_interval,
)
from textsweep.system.errors import counted, listing
from textsweep.system.extras import extra

_MAX_EXAMPLES, _MAX_UNKNOWN_ANSWERS = 100, 10


def comparison_conclusion(comparison: SystemComparison) -> Conclusion:
    """Return the comparison's conclusion: each system against the first, and any caveats.

    If there is a requirement, the answer is whether it is met.
    """
    first, metric = comparison.scored[0], comparison.metric
    rows = first.system.predictions.rows
    text = (
        f"On {len(rows):,} rows, the {as_measured(metric, rows)} of {first.system.name} is "
        f"{with_interval(first.scores, metric)}."
    )
    for system, scores, p, outcome in comparison.scored[1:]:
        text += f" {system.name} scores {scores[metric]:.3f}"
        if outcome == Verdict.UNTESTED:
            text += "."
        else:
            text += f", which is {AGAINST[outcome]} {first.system.name} ({p_phrase(p)})."
    if comparison.pair and (worse_classes := failing_classes_sentence(comparison.pair.classes)):
        old, new = comparison.pair.old, comparison.pair.new
        text = f"With {new.name} in place of {old.name}: {worse_classes} {text}"
    caveats = list(filter(None, [agreement_warning(rows, "rows"), votes_warning(rows, "rows")]))
    if rows.votes and any(entry.system.is_column for entry in comparison.scored):
        caveats.append("A column that is one of those votes scores too well against them.")
    if not comparison.evidence.is_valid.any():
        caveats.append(
            "Every row was in the training data of one of the models, so these scores are too "
            "optimistic to compare."
        )
    elif f"{metric}_low" not in first.scores:
        caveats.append(ONE_GROUP)
    if comparison.requirement and comparison.pair:
        requirement = _requirement_sentence(comparison.requirement, comparison.pair, metric)
        return Conclusion(requirement, caveats, text)
    return Conclusion(text, caveats)


def _next_steps(comparison: SystemComparison, command: str) -> list[NextStep]:
    """Return what the user may add to the command. A call from Python has no such steps."""
    steps: list[NextStep] = []
    if not command.startswith("textsweep compare "):
        return steps
    if comparison.cascade and "--save-cascade" not in command:
        purpose = (
            "In a cascade, the model answers only when it is confident, and your other system "
            "answers the remaining texts. To save a copy of the model that abstains on those "
            "texts, run:"
        )
        steps.append(NextStep(purpose, f"{command} --save-cascade cascade"))
    elif comparison.pair and not (comparison.requirement or comparison.cascade):
        purpose = (
            "Before you switch models, read the answers that became wrong, below. To let a script "
            f"decide, run this command, which fails if {comparison.pair.new.name} may be worse:"
        )
        steps.append(NextStep(purpose, f"{command} --require no-worse"))
    return steps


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
    print_line(comparison_conclusion(comparison).text, "bold")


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
            _plot_cascade(comparison.cascade, comparison.rows, folder / "plots/cascade.png")
    with extra("The report", note):
        write_page(
            folder / "report.html",
            "comparison.html",
            folder=folder,
            command_line=command,
            comparison=comparison,
            conclusion=comparison_conclusion(comparison),
            steps=_next_steps(comparison, command),
            scores=_scores_sheet(comparison),
            remarks=list(_remarks(comparison)),
            changes=_changes_sentence(comparison),
            classes=pair and changes_sheet(pair.classes, pair.old.name, pair.new.name, "sign test"),
            examples=pair
            and {change: _examples_sheet(pair, change) for change in (BROKEN, FIXED, STILL_WRONG)},
            cascade=_cascade_sentence(comparison),
        )


def _requirement_sentence(required: Requirement, pair: Pair, metric: str) -> str:
    gain, low, high = required.gain
    goal = f"better than {pair.old.name} by at least {required.margin:.3g}"
    if required.name != "better":
        goal = f"no worse than {pair.old.name}, within a margin of {required.margin:.3g}"
    if required.is_unverified:
        return (
            f"Failed: {pair.new.name} has no record of its training rows, so it may have been "
            "trained on these. If it is an export, compare the model that it came from. If you "
            "know that the rows are new to it, add --assume-new."
        )
    has_records = not (pair.old.lacks_training_record or pair.new.lacks_training_record)
    evidence = (
        f"On {required.rows:,} rows{' that neither was trained on' if has_records else ''}, its "
        f"gain in {as_measured(metric, pair.new.predictions.rows)} is {gain:+.3f}, and the 95% "
        f"lower confidence bound is {low:+.3f}."
    )
    if required.is_met:
        return f"Passed: {pair.new.name} is {goal}. {evidence}"
    if high < required.needed:
        return (
            f"Failed: {pair.new.name} is not shown to be {goal}, and more rows would not help. "
            f"{evidence}"
        )
    evidence = (
        evidence if required.rows else "Every row was in the training data of one of the models."
    )
    return f"Failed: there are too few rows to tell whether {pair.new.name} is {goal}. {evidence}"


def _scores_sheet(comparison: SystemComparison) -> TextTable:
    target = comparison.scored[0].system.predictions.target
    other_metrics = [name for name in metrics_of(target) if name != comparison.metric][:4]
    header = ["model or column", comparison.metric, "95% interval", "p", "verdict", *other_metrics]
    sheet = TextTable([as_measured(title, comparison.rows) for title in header])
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
    sheet.caption = (
        "The columns p and verdict compare each model or column with the reference, "
        f"{comparison.scored[0].system.name} (paired permutation test, with Holm's correction)."
    )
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
        yield (
            f"{evidence.is_selected.sum():,} rows were selected for labelling and not drawn at "
            "random (sampling=selected), so they are left out of every score."
        )
    for system in systems:
        if system.unknown:
            cells = (
                f"{repr(cell) if cell else 'empty'} ({n:,})"
                for cell, n in system.unknown.most_common()
            )
            yield (
                f"{system.unknown.total():,} answers in the column {system.name} are empty or "
                "match no class, and count as mistakes: "
                f"{listing(cells, _MAX_UNKNOWN_ANSWERS, 80)}."
            )
        if system.is_column:
            continue
        if extra_labels := sorted(set(system.predictions.target.labels) - shared_labels):
            yield (
                f"{system.name} knows classes that another model does not: {listing(extra_labels)}."
            )
        if system.trained is None:
            yield (
                f"{system.name} has no record of its training data, so it may have been trained on "
                "these rows."
            )
        elif system.trained.any():
            yield (
                f"{system.name} was trained on {system.trained.sum():,} of these rows, or on "
                "near-copies of them."
                f"{' They are left out of every score.' if has_evidence else ''}"
            )
        if system.trained is not None and not system.knows_near_copies:
            yield (
                f"{system.name} was saved by an earlier version of textsweep, so only exact copies "
                "of its training texts can be left out. Retrain it to leave out near-copies too."
            )
        if system.predictions.least_confidence is not None:
            yield (
                f"{system.name} answers {system.predictions.answered.mean():.1%} of the texts, and "
                "abstains on the rest. Its scores count its best guess for every text."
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
        f"{pair.new.name} and {pair.old.name} disagree on {counted(counts.total(), 'row')}: "
        f"only {pair.new.name} is correct on {counts[FIXED]:,}, and only {pair.old.name} is "
        f"correct on {counts[BROKEN]:,}."
    )
    for side in ("worse", "better"):
        if labels := [change.label for change in pair.classes if change.verdict == side]:
            text += f" Classes that are significantly {side}: {listing(labels)}."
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
        f"These are {_MAX_EXAMPLES} of {len(rows):,}. The file {CHANGES} has them all."
        if rows[_MAX_EXAMPLES:]
        else ""
    )
    return sheet


def _cascade_sentence(comparison: SystemComparison) -> str:
    if not (cascade := comparison.cascade):
        return ""
    sides = cascade_sides([scored.system for scored in comparison.scored])
    assert sides
    model, column = (system.name for system in sides)
    method = " or to choose the threshold"
    if cascade.is_for_a_share:
        method = ". Their labels were not used to choose the threshold"
    bounds = " (95% interval {:.3f} to {:.3f})".format(*cascade.bounds) if cascade.bounds else ""
    return (
        f"In a cascade, {model} answers the {1 - cascade.passed_on:.1%} of the texts on which its "
        f"confidence is at least {cascade.threshold:.3g}, and passes the rest on to {column}. "
        f"The cascade's {as_measured(cascade.metric, comparison.rows)} "
        f"is {cascade.score:.3f}{bounds}, against {cascade.curve_scores[-1]:.3f} "
        f"for the model alone and {cascade.curve_scores[0]:.3f} for {column} alone. This is "
        f"measured on {cascade.rows:,} rows that were not used to train the model{method}."
    )


def _plot_cascade(cascade: Cascade, rows: Split, path: Path) -> None:
    with figure(path, 6, 4.2) as drawing:
        axes = drawing.subplots()
        axes.plot(cascade.curve_passed_on, cascade.curve_scores, color=COLOURS[0])
        axes.plot(cascade.passed_on, cascade.score, "o", color=COLOURS[1], label="chosen threshold")
        axes.axhline(
            cascade.curve_scores[0], linestyle=":", color=GREY, label="passing on every text"
        )
        axes.set(xlabel="Share of texts passed on, the least confident first")
        axes.set(ylabel=as_measured(cascade.metric, rows), title="The cascade", xlim=(-0.02, 1.02))
        axes.legend()
