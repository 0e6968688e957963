"""The parts of a report about a model that abstains: sentences, tables and a plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from textsweep.evaluation.selective import ClassAbstention, PrecisionGuarantee
from textsweep.records.result import RunResult
from textsweep.report.agreement import as_measured, validation_title
from textsweep.report.figures import COLOURS, GREY, figure
from textsweep.report.tables import SPLIT_TITLES, TextTable, interval, number, with_interval
from textsweep.system.errors import listing
from textsweep.targets.precision_guarantees import answers_by_threshold
from textsweep.targets.predictions import Predictions

_ABSTENTION_METRICS = (
    *("coverage", "answered_accuracy", "any_level_coverage", "any_level_accuracy"),
    *("off_topic_precision", "off_topic_recall", "off_topic_f1", "off_topic_auc"),
)


def broken_guarantee_sentence(scores: Mapping[str, float]) -> str:
    """Return a verdict's opening sentence if test disproves a precision guarantee, or else "".

    A guarantee is disproved if the whole confidence interval on test lies below it.
    """
    for key, name in (
        ("promised_precision", "answered_accuracy"),
        ("promised_precision", "any_level_accuracy"),
        ("min_precision", "precision"),
    ):
        promised = scores.get(f"model/{key}", 0)
        if scores.get(f"test/{name}_high", 1) < promised:
            return (
                f"The model was trained to reach a precision of {promised:g}, but on the test rows "
                f"its precision is only {with_interval(scores, f'test/{name}')}."
            )
    return ""


def abstention_sentence(scores: Mapping[str, float]) -> str:
    """Return a verdict's sentences on coverage and accuracy, or "" if the model never abstains."""
    if "test/coverage" not in scores:
        return ""
    text = "That score counts the model's best guess even where it would abstain"
    if off_topic := scores.get("test/off_topic_rows"):
        text += f", and leaves out the {off_topic:,.0f} off-topic texts"
    coarse = ""
    if scores.get("test/any_level_coverage", 0) > scores["test/coverage"]:
        coarse = (
            " Counting its answers at a coarser level too, the model answers "
            f"{scores['test/any_level_coverage']:.1%} of the texts, with an accuracy of "
            f"{with_interval(scores, 'test/any_level_accuracy')}."
        )
    if not scores["test/coverage"]:
        scope = "the whole path of " if coarse else ""
        return f"{text}. The model abstains on {scope}every text.{coarse}"
    # An evaluation leaves out the rows that the model was trained on, unless there are no others.
    has_both = 0 < scores.get("data/trained_rows", 0) < scores.get("data/test_rows", 0)
    texts = "the test texts that it was not trained on" if has_both else "all the test texts"
    text += (
        f". The model answers {scores['test/coverage']:.1%} of {texts}, and the accuracy of "
        f"those answers is {with_interval(scores, 'test/answered_accuracy')}."
    )
    if failing := scores.get("test/failing_classes"):
        classes = "1 class does" if failing == 1 else f"{failing:,.0f} classes do"
        text += f" {classes} much worse than that, as the warnings say."
    return text + coarse


def class_warnings(classes: Sequence[ClassAbstention], precision: float | None) -> list[str]:
    """Return warnings for the classes that miss the guaranteed precision or are rarely answered.

    The totals over all classes can hide both problems.
    """
    warnings = []
    if imprecise := [scores for scores in classes if scores.is_imprecise]:
        imprecise.sort(key=lambda scores: scores.correct / scores.answers)
        named = (f"{s.label} ({s.correct:,} of {s.answers:,} answers correct)" for s in imprecise)
        warnings.append(
            f"The target precision of {precision:g} applies to all answers together. These classes "
            f"fall short of it: {listing(named, 8, 120)}."
        )
    if rare := [scores for scores in classes if scores.is_rarely_answered]:
        named = (f"{s.label} ({s.answered:,} of {s.rows:,} rows answered)" for s in rare)
        warnings.append(
            f"The model abstains far more often on these classes: {listing(named, 8, 120)}."
        )
    return warnings


def classes_abstention_sheet(classes: Sequence[ClassAbstention], max_rows: int) -> TextTable:
    """Return a table of coverage and precision by class. Classes with a warning come first."""

    def share(part: int, whole: int) -> str:
        return f"{part / whole:.1%}" if whole else ""

    ordered = sorted(classes, key=lambda s: not (s.is_imprecise or s.is_rarely_answered))
    sheet = TextTable(["class", "test rows", "share answered", "times predicted", "precision"])
    for label, rows, answered, answers, correct, *_ in ordered[:max_rows]:
        cells = [f"{rows:,}", share(answered, rows), f"{answers:,}", share(correct, answers)]
        sheet.rows.append([label, *cells])
    sheet.caption = (
        "The columns 'times predicted' and 'precision' count only the texts that the model answers."
    )
    if ordered[max_rows:]:
        sheet.caption += " The file classes.csv has the other classes."
    return sheet


def abstention_sheet(result: RunResult, other_split: str) -> TextTable:
    """Return a table of the abstention metrics, which has no rows if the model never abstains.

    Args:
        result: The run's record.
        other_split: The prefix of the scores to show beside those on test: "dev" or "saved".
    """
    scores, other_title = result.metrics, validation_title(SPLIT_TITLES[other_split], result)
    sheet = TextTable(["metric", other_title, "test", "95% interval"])
    for name in (name for name in _ABSTENTION_METRICS if f"test/{name}" in scores):
        cells = (number(scores.get(f"{split}/{name}")) for split in (other_split, "test"))
        sheet.rows.append([as_measured(name, result), *cells, interval(scores, f"test/{name}")])
    sheet.caption = as_measured(
        "Coverage is the share of texts that the model answers, and answered_accuracy is the share "
        "of those answers that match their labels.",
        result,
    )
    if "test/any_level_coverage" in scores:
        sheet.caption += (
            " Those two are about whole paths. The any_level metrics also count the answers that "
            "stop at a coarser level."
        )
    if promised := scores.get("model/promised_precision"):
        sheet.caption += (
            f" The target precision of {promised:g} holds only for data like the validation rows. "
            "If new texts are harder, or more often off topic, the precision will be lower."
        )
    return sheet


def promises_sheet(promises: Sequence[PrecisionGuarantee], result: RunResult) -> TextTable:
    """Return a table of the test coverage and accuracy that each `abstain.precision` would give."""
    sheet = TextTable(
        [
            "abstain.precision",
            "share of test rows answered",
            as_measured("accuracy of the answers", result),
        ]
    )
    for precision, answered, accuracy in promises:
        sheet.rows.append(
            [f"{precision:g}", f"{answered:.1%}", "" if accuracy is None else f"{accuracy:.1%}"]
        )
    sheet.caption = as_measured(
        "Each row shows what would happen if you trained this model with that value of "
        "abstain.precision. The confidence threshold is chosen on the validation rows with a "
        "safety margin, so the accuracy of the answers is usually above the value that you "
        "ask for.",
        result,
    )
    return sheet


def plot_coverage(
    by_split: Mapping[str, Predictions], promised_precision: float | None, path: Path
) -> None:
    """Plot accuracy against coverage for each split, with a dot at the model's threshold."""
    measure = as_measured("Accuracy", by_split["test"].rows)
    with figure(path, 6, 4.2) as drawing:
        axes, lowest = drawing.subplots(), promised_precision or 1.0
        for split, predictions in by_split.items():
            colour = COLOURS[0] if split == "test" else COLOURS[1]
            _, answered, hits = answers_by_threshold(predictions.confidence, predictions.right)
            axes.plot(
                answered / len(predictions.right),
                hits / answered,
                color=colour,
                label=SPLIT_TITLES[split],
            )
            lowest = min(lowest, predictions.right.mean())
            if predictions.answered.any():
                axes.plot(
                    predictions.answered.mean(),
                    predictions.right[predictions.answered].mean(),
                    "o",
                    color=colour,
                )
        if promised_precision:
            axes.axhline(promised_precision, linestyle=":", color=GREY, label="target precision")
        axes.set(xlabel="Coverage: the share of texts answered", ylabel=f"{measure} of the answers")
        axes.set(xlim=(0, 1.01), ylim=(lowest - 0.02, 1.005))
        axes.set_title(f"{measure} against coverage (dots mark the chosen threshold)")
        axes.legend(loc="upper right")
