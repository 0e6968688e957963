"""The conclusion of a run or an evaluation, in words."""

from collections.abc import Iterator, Sequence

from textsweep.data.evidence import ONLY_SELECTED_ROWS
from textsweep.evaluation.changes import ClassChange, compare_with_saved
from textsweep.evaluation.target_metrics import LOWER_IS_BETTER, metrics_of
from textsweep.evaluation.verdict import Verdict
from textsweep.records.leaderboard import beats_baseline
from textsweep.records.result import RunResult, Tag, target_in
from textsweep.report.agreement import as_measured, with_annotators
from textsweep.report.coverage import abstention_sentence, broken_guarantee_sentence
from textsweep.report.limits import limit_sentence
from textsweep.report.run_sheets import lookup_is_useful, metric_title
from textsweep.report.tables import ONE_GROUP, Conclusion, p_phrase, with_interval
from textsweep.report.target_terms import terms_for
from textsweep.system.errors import counted, listing

_CHANGE_PHRASES = {
    Verdict.WORSE: "significantly worse than",
    Verdict.BETTER: "significantly better than",
    Verdict.UNCLEAR: "not significantly different from",
}


def run_conclusion(result: RunResult, changes: Sequence[ClassChange] = ()) -> Conclusion:
    """Return the conclusion of a run or an evaluation: its test score, caveats and baselines.

    Args:
        result: The record of the run or the evaluation.
        changes: For an evaluation, how each class's F1 has changed since training.
    """
    scores = result.metrics
    is_scored = f"test/{result.metric}" in scores
    metric = result.metric if is_scored else next(iter(metrics_of(target_in(result))))
    title, rows = with_annotators(metric_title(result, metric), result), scores["data/test_rows"]
    score = f"On {rows:,.0f} test rows, {title} is {with_interval(scores, f'test/{metric}')}."
    context = list(_baseline_sentences(result, metric))
    if scores.get("data/trained_rows") and (key := f"test/leak_free_{metric}") in scores:
        context.insert(
            0,
            f"On all {rows:,.0f} rows, including those that the model was trained on, {title} is "
            f"{with_interval(scores, f'test/{metric}')}.",
        )
        score = (
            f"On the {rows - scores['data/trained_rows']:,.0f} rows that the model was not trained "
            f"on, {title} is {with_interval(scores, key)}."
        )
    answer = [broken_guarantee_sentence(scores), *_change_sentences(result, metric, changes)]
    if f"test/{metric}_low" in scores and not beats_baseline(result, metric):
        answer.append("The model is not significantly better than a constant prediction.")
    answer += [score, as_measured(abstention_sentence(scores), result)]
    return Conclusion(
        " ".join(filter(None, answer)),
        list(_caveats(result, metric)),
        " ".join(filter(None, [*context, limit_sentence(result)])),
    )


def has_become_worse(result: RunResult, changes: Sequence[ClassChange]) -> bool:
    """Return whether an evaluation found a worse score, a worse class or a broken guarantee."""
    against = compare_with_saved(result.metrics, result.metric, result.metric in LOWER_IS_BETTER)
    return bool(
        (against and against[0] == Verdict.WORSE)
        or failing_classes_sentence(changes)
        or broken_guarantee_sentence(result.metrics)
    )


def _change_sentences(result: RunResult, metric: str, changes: Sequence[ClassChange]) -> list[str]:
    """Return how an evaluated model compares with its test scores at training, the worst first."""
    classes = failing_classes_sentence(changes)
    if not (against := compare_with_saved(result.metrics, metric, metric in LOWER_IS_BETTER)):
        return [classes]
    verdict, p = against
    change = f"is {_CHANGE_PHRASES[verdict]} its test score at training ({p_phrase(p)})."
    if verdict == Verdict.WORSE or not classes:
        return [f"The model's score {change}", classes]
    return [classes, f"Over all classes, the model's score {change}"]


def _baseline_sentences(result: RunResult, metric: str) -> Iterator[str]:
    scores, constant = result.metrics, terms_for(target_in(result)).constant_phrase
    has_leaks = "data/trained_rows" not in scores
    for prefix, phrase, is_shown in (
        ("plain", "Predicting the most probable class, whatever the costs, gives", True),
        ("constant", "The best constant prediction gives", True),
        ("majority", f"Always predicting {constant} gives", metric != "cost"),
        ("lookup", "Looking each text up in the training data gives", lookup_is_useful(result)),
        (
            "leak_free",
            "Without the test rows that have a copy in training, the model scores",
            has_leaks,
        ),
    ):
        if is_shown and (key := f"test/{prefix}_{metric}") in scores:
            yield f"{phrase} {scores[key]:.3f}."
    if (saved := f"saved/{metric}") in scores:
        yield f"At training, the model's test score was {with_interval(scores, saved)}."


def _caveats(result: RunResult, metric: str) -> Iterator[str]:
    scores = result.metrics
    leaked = scores.get("data/leaked_test_rows") or scores.get("data/trained_rows")
    if leaked == scores["data/test_rows"]:
        yield "Every test row has a copy in the training data, so this score is too optimistic."
    if Tag.ANSWERS_ONLY in result.tags and (unmapped := scores.get("calls/unmapped")):
        yield (
            f"The model gave none of the classes for {counted(int(unmapped), 'distinct text')}. "
            "Each row with such a text is scored as a mistake, and the notes list the replies."
        )
    if scores.get("data/selected_test_rows"):
        yield ONLY_SELECTED_ROWS
    if f"test/{metric}_low" not in scores:
        yield ONE_GROUP


def failing_classes_sentence(changes: Sequence[ClassChange]) -> str:
    """Return sentences naming the classes whose F1 fell, which an overall score can hide, or ""."""

    def named(fallen: Sequence[ClassChange]) -> str:
        falls = (f"{c.label} (F1 from {c.before or 0:.2f} to {c.after or 0:.2f})" for c in fallen)
        return listing(falls, 5, 120)

    sentences = []
    if worse := [change for change in changes if change.verdict == Verdict.WORSE]:
        subject = "One class is" if len(worse) == 1 else f"{len(worse):,} classes are"
        sentences.append(f"{subject} significantly worse: {named(worse)}.")
    if suspects := [change for change in changes if change.is_suspect]:
        sentences.append(
            "These classes look much worse, but have too few rows for a significant result: "
            f"{named(suspects)}."
        )
    return " ".join(sentences)
