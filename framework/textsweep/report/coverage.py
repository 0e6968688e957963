"""What a report says of a model that abstains: a sentence, a table and a plot."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from textsweep.evaluation.selective import ClassAbstention, Promise
from textsweep.report.figures import COLOURS, GREY, figure
from textsweep.report.tables import Sheet, interval, number, with_interval
from textsweep.system.errors import listing
from textsweep.targets.predictions import Predictions
from textsweep.targets.promises import answers_by_threshold

_SCORES = (
    *("coverage", "answered_accuracy", "off_topic_precision", "off_topic_recall", "off_topic_f1"),
    "off_topic_auc",
)


def broken_promise(scores: Mapping[str, float]) -> str:
    """What a verdict opens with, if test disproves a promised precision. Otherwise empty."""
    for key, name in (("promised_precision", "answered_accuracy"), ("min_precision", "precision")):
        promised = scores.get(f"model/{key}", 0)
        if scores.get(f"test/{name}_high", 1) < promised:
            return (
                f"The promise of precision {promised:g} is not kept on test: it is "
                f"{with_interval(scores, f'test/{name}')}. "
            )
    return ""


def abstention_sentence(scores: Mapping[str, float]) -> str:
    """Empty for a model that always answers."""
    if "test/coverage" not in scores:
        return ""
    text = " That is for its best guesses"
    if off_topic := scores.get("test/off_topic_rows"):
        text += f", without the {off_topic:,.0f} off-topic texts"
    if not scores["test/coverage"]:
        return f"{text}. It abstains on every text."
    text += (
        f". It answers {scores['test/coverage']:.1%} of all the texts, and the accuracy of those "
        f"answers is {with_interval(scores, 'test/answered_accuracy')}."
    )
    if failing := scores.get("test/failing_classes"):
        text += f" Classes that fare much worse than that: {failing:,.0f} (see the warnings)."
    return text


def class_warnings(classes: Sequence[ClassAbstention], precision: float | None) -> list[str]:
    """Name the classes that the totals of an abstaining model hide."""
    warnings = []
    if imprecise := [scores for scores in classes if scores.is_imprecise]:
        imprecise.sort(key=lambda scores: scores.correct / scores.answers)
        named = (f"{s.label} ({s.correct:,} of {s.answers:,} answers correct)" for s in imprecise)
        warnings.append(
            f"The precision of {precision:g} is promised over all answers. These classes fall "
            f"short of it: {listing(named, 8, 120)}."
        )
    if rare := [scores for scores in classes if scores.is_rarely_answered]:
        named = (f"{s.label} ({s.answered:,} of {s.rows:,} rows answered)" for s in rare)
        warnings.append(
            f"The model abstains far more often on these classes: {listing(named, 8, 120)}."
        )
    return warnings


def classes_abstention_sheet(classes: Sequence[ClassAbstention], most: int) -> Sheet:
    """The classes with a warning come first."""

    def share(part: int, whole: int) -> str:
        return f"{part / whole:.1%}" if whole else ""

    ordered = sorted(classes, key=lambda s: not (s.is_imprecise or s.is_rarely_answered))
    sheet = Sheet(["class", "examples", "of those, answered", "answers", "of those, correct"])
    for label, rows, answered, answers, correct, *_ in ordered[:most]:
        cells = [f"{rows:,}", share(answered, rows), f"{answers:,}", share(correct, answers)]
        sheet.rows.append([label, *cells])
    sheet.caption = "classes.csv has the other classes." if ordered[most:] else ""
    return sheet


def abstention_sheet(scores: Mapping[str, float], before: str) -> Sheet:
    """`before` is the prefix of the scores to show beside test's."""
    sheet = Sheet(["when it may abstain", before, "test", "95% interval"])
    for name in (name for name in _SCORES if f"test/{name}" in scores):
        own = (number(scores.get(f"{split}/{name}")) for split in (before, "test"))
        sheet.rows.append([name, *own, interval(scores, f"test/{name}")])
    if promised := scores.get("model/promised_precision"):
        sheet.caption = (
            f"The promise of {promised:g} holds only for data like dev. With more off-topic or "
            "harder texts than dev has, fewer answers are right."
        )
    return sheet


def promises_sheet(promises: Sequence[Promise]) -> Sheet:
    sheet = Sheet(["abstain.precision", "share of test answered", "of those, right"])
    for precision, answered, right in promises:
        sheet.rows.append(
            [f"{precision:g}", f"{answered:.1%}", "" if right is None else f"{right:.1%}"]
        )
    sheet.caption = (
        "What this model would do if it were trained with that option. It answers only as far as "
        "its held-out rows assure the precision, which is less far than a curve suggests."
    )
    return sheet


def plot_coverage(by_split: Mapping[str, Predictions], promised: float | None, path: Path) -> None:
    with figure(path, 6, 4.2) as drawing:
        axes, lowest = drawing.subplots(), promised or 1.0
        for split, own in by_split.items():
            colour = COLOURS[0] if split == "test" else COLOURS[1]
            _, answered, hits = answers_by_threshold(own.confidence, own.right)
            axes.plot(answered / len(own.right), hits / answered, color=colour, label=split)
            lowest = min(lowest, own.right.mean())
            if own.answered.any():
                axes.plot(own.answered.mean(), own.right[own.answered].mean(), "o", color=colour)
        if promised:
            axes.axhline(promised, linestyle=":", color=GREY, label="promised")
        axes.set(xlabel="Coverage: the share of texts answered", ylabel="Share of answers right")
        axes.set(xlim=(0, 1.01), ylim=(lowest - 0.02, 1.005))
        axes.set_title("Accuracy against coverage; a dot is the threshold")
        axes.legend(loc="upper right")
