"""A run's verdict and tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from statistics import fmean
from typing import cast

from textsweep.data.corpus import Place, Time, names_in
from textsweep.data.evidence import ONLY_SELECTED_ROWS
from textsweep.evaluation.changes import ClassChange, compare_with_saved
from textsweep.evaluation.label_issues import LabelIssues
from textsweep.evaluation.periods import Period
from textsweep.evaluation.scoring import ClassScore, optional_class_columns
from textsweep.evaluation.slices import FEWEST_TO_TEST, Slice
from textsweep.evaluation.target_metrics import (
    LOWER_IS_BETTER,
    TWO_CLASS_METRICS,
    common_metric,
    metrics_of,
)
from textsweep.evaluation.verdict import Verdict
from textsweep.plugin.explanation import Explanation, WordScore
from textsweep.records.leaderboard import beats_baseline
from textsweep.records.result import RunResult, Tag, target_in
from textsweep.report.coverage import abstention_sentence, broken_guarantee_sentence
from textsweep.report.limits import limit_sentence
from textsweep.report.mistakes import named_place
from textsweep.report.run_plots import top_words
from textsweep.report.tables import ONE_GROUP, TextTable, interval, number, p_value, with_interval
from textsweep.report.target_terms import terms_for
from textsweep.system.errors import listing
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target

_MIN_LOOKUP_GAIN = 0.02  # in macro F1, of the look-up baseline over the majority class
BASELINE_BY_LUCK = "the trivial baseline on held-out rows by more than luck"
_BASELINE_TITLES = {"mean": "mean", "plain": "likeliest class", "constant": "best constant"}
_CHANGE_PHRASES = {
    Verdict.WORSE: "worse than",
    Verdict.BETTER: "better than",
    Verdict.UNCLEAR: "not measurably worse than",
}
_MIN_ISSUES, _MAX_ISSUES = 8, 500
_MAX_MATRIX_CLASSES = 10
_FAITHFULNESS_MEASURES = ("comprehensiveness", "sufficiency", "agreement")


def verdict(result: RunResult, changes: Sequence[ClassChange] = ()) -> str:
    """Return the conclusion of a run or an evaluation: its test score, baselines and caveats.

    Args:
        result: The record of the run or the evaluation.
        changes: For an evaluation, how each class's F1 has changed since training.
    """
    scores, target = result.metrics, target_in(result)
    name = result.metric if f"test/{result.metric}" in scores else next(iter(metrics_of(target)))
    text = (
        f"On {scores['data/test_rows']:,.0f} test examples, {_metric_title(result, name)} is "
        f"{with_interval(scores, f'test/{name}')}."
    )
    if scores.get("data/trained_rows") and (key := f"test/leak_free_{name}") in scores:
        unseen = scores["data/test_rows"] - scores["data/trained_rows"]
        text = (
            f"On the {unseen:,.0f} examples that it was not trained on, "
            f"{_metric_title(result, name)} is {with_interval(scores, key)}. {text}"
        )
    for prefix, phrase, is_shown in (
        ("plain", "Answering the likeliest class gives", True),
        ("constant", "The best constant answer gives", True),
        ("majority", f"Always answering {terms_for(target).constant_phrase} gives", name != "cost"),
        ("lookup", "Remembering the training texts gives", lookup_is_useful(result)),
        ("leak_free", "Without the test rows that leak, it is", "data/trained_rows" not in scores),
    ):
        if is_shown and (key := f"test/{prefix}_{name}") in scores:
            text += f" {phrase} {scores[key]:.3f}."
    leaked = scores.get("data/leaked_test_rows") or scores.get("data/trained_rows")
    if leaked == scores["data/test_rows"]:
        text += " Every test row leaks, so there is no score without leaks."
    if scores.get("data/selected_test_rows"):
        text += f" {ONLY_SELECTED_ROWS}"
    if (saved := f"saved/{name}") in scores:
        text += f" On its own test rows it had {with_interval(scores, saved)}."
    if f"test/{name}_low" not in scores:
        text += f" {ONE_GROUP}"
    elif not beats_baseline(result, name):
        text = f"The model does not beat {BASELINE_BY_LUCK}. {text}"
    opening = [failing_classes_sentence(changes)]
    if against := compare_with_saved(scores, name, name in LOWER_IS_BETTER):
        change_phrase = f"is {_CHANGE_PHRASES[against[0]]} at training (p {p_value(against[1])})."
        if against[0] == Verdict.WORSE or not opening[0]:
            opening.insert(0, f"The model {change_phrase}")
        else:
            opening.append(f"Over all classes, the model {change_phrase}")
    text = " ".join(filter(None, [*opening, text]))
    return (
        broken_guarantee_sentence(scores)
        + text
        + abstention_sentence(scores)
        + limit_sentence(result)
    )


def failing_classes_sentence(changes: Sequence[ClassChange]) -> str:
    """Return sentences naming the classes whose F1 fell, which an overall score can hide, or ""."""

    def named(fallen: Sequence[ClassChange]) -> str:
        falls = (f"{c.label} (F1 {c.before or 0:.2f} to {c.after or 0:.2f})" for c in fallen)
        return listing(falls, 5, 120)

    sentences = []
    if worse := [change for change in changes if change.verdict == Verdict.WORSE]:
        subject = "One class is" if len(worse) == 1 else f"{len(worse):,} classes are"
        sentences.append(f"{subject} significantly worse: {named(worse)}.")
    if suspects := [change for change in changes if change.is_suspect]:
        sentences.append(f"Much worse, though on too few rows to be sure: {named(suspects)}.")
    return " ".join(sentences)


def reference_split(result: RunResult) -> str:
    """Return the prefix of the scores to show beside those on test.

    This is "dev" for a run. For an evaluation it is "saved": the model's test scores at training.
    """
    return "dev" if "data/dev_rows" in result.metrics else "saved"


def lookup_is_useful(result: RunResult) -> bool:
    """Return whether looking texts up in the training data clearly beats the majority class."""
    scores = result.metrics
    return (
        scores.get("test/lookup_f1_macro", 0)
        > scores.get("test/majority_f1_macro", 0) + _MIN_LOOKUP_GAIN
    )


def scores_sheet(result: RunResult) -> TextTable:
    """Return a table of each metric on dev and test, with its interval and the baselines."""
    scores, target = result.metrics, target_in(result)
    baselines, caption = {terms_for(target).constant_title: "majority"}, ""
    baselines |= {
        title: prefix
        for prefix, title in _BASELINE_TITLES.items()
        if f"test/{prefix}_{common_metric(target)}" in scores
    }
    if lookup_is_useful(result):
        baselines |= {"look-up": "lookup", "unseen texts": "unseen"}
        unseen = scores["test/unseen_rows"]
        caption = (
            f"{1 - unseen / scores['data/test_rows']:.0%} of the test texts are also in train. "
            "'look-up' remembers their labels, with no model; 'unseen texts' is the model on the "
            f"other {unseen:,.0f}."
        )
    other_split = reference_split(result)
    other_title = f"{scores['cv/folds']:.0f} folds" if "cv/folds" in scores else other_split
    sheet = TextTable(["score", other_title, "test", "95% interval", *baselines], caption=caption)
    for name in dict.fromkeys(["cost", *metrics_of(target), "top3_accuracy"]):
        if f"test/{name}" in scores:
            model_cells = [number(scores.get(f"{split}/{name}")) for split in (other_split, "test")]
            baseline_cells = [
                number(scores.get(f"test/{prefix}_{name}")) for prefix in baselines.values()
            ]
            sheet.rows.append(
                [
                    _metric_title(result, name),
                    *model_cells,
                    interval(scores, f"test/{name}"),
                    *baseline_cells,
                ]
            )
    return sheet


def classes_sheet(classes: Sequence[ClassScore], target: Target, max_rows: int) -> TextTable:
    """Return a table of each class's test scores. With over ten classes, the weakest come first."""
    ordered = sorted(classes, key=lambda scored: scored.f1) if len(classes) > 10 else classes
    caption = (
        f"The weakest {max_rows} of {len(classes):,}; classes.csv has all."
        if ordered[max_rows:]
        else ""
    )
    extra_columns = [name.replace("_", " ") for name in optional_class_columns(target)]
    header = [
        f"{terms_for(target).label}, on test",
        "precision",
        "recall",
        "f1",
        "examples",
        *extra_columns,
    ]
    sheet = TextTable(header, [], caption)
    for scored in ordered[:max_rows]:
        cells = [scored.label, *map(number, scored[1:4]), f"{scored.support:,}"]
        sheet.rows.append(
            [*cells, *(number(getattr(scored, n)) for n in optional_class_columns(target))]
        )
    return sheet


def matrix_sheet(test: Predictions, classes: Sequence[ClassScore]) -> TextTable:
    """Return the confusion matrix. It is empty unless each text has one of at most ten classes."""
    labels = [scored.label for scored in classes]
    if not test.target.space.is_single_choice or len(labels) > _MAX_MATRIX_CLASSES:
        return TextTable([])
    pairs = Counter(zip(test.truth, test.predicted, strict=True))
    rows = [[truth, *(f"{pairs[truth, predicted]:,}" for predicted in labels)] for truth in labels]
    return TextTable(["label ↓, predicted →", *labels], [*rows])


def changes_sheet(changes: Sequence[ClassChange], before: str, after: str) -> TextTable:
    """Return a table of each class's change in F1. `before` and `after` are the columns' titles."""
    caption = (
        "The largest fall comes first. A class is marked if its change is significant, corrected "
        "for the number of classes."
    )
    sheet = TextTable(["F1", "examples", before, after, ""], caption=caption)
    for change in changes:
        sheet.rows.append(
            [
                change.label,
                f"{change.rows:,}",
                number(change.before),
                number(change.after),
                change.verdict,
            ]
        )
    return sheet


def slices_sheet(slices: Sequence[Slice], metric: str) -> TextTable:
    """Return a table of each slice's score, and whether it differs from the other rows'."""
    sheet = TextTable(["slice", "examples", metric, "95% interval", "against the others"])
    for data_slice in slices:
        bounds = "" if data_slice.low is None else f"{data_slice.low:.3f} to {data_slice.high:.3f}"
        sheet.rows.append(
            [
                f"{data_slice.column}: {data_slice.value}",
                f"{data_slice.rows:,}",
                number(data_slice.score),
                bounds,
                data_slice.verdict,
            ]
        )
    sheet.caption = (
        "The weakest slice comes first. A slice is marked if it differs significantly from other "
        "rows with the same labels (permutation test, corrected for the number of slices). Slices "
        f"of under {FEWEST_TO_TEST} independent rows come last, and are not tested. "
        "dataset.slice_columns adds columns, and slices.csv has the p-values."
    )
    return sheet


def periods_sheet(periods: Sequence[Period], metric: str) -> TextTable:
    """Return a table of the score in each period of time."""

    def format_time(time: Time) -> str:
        if not isinstance(time, datetime):
            return f"{time:.15g}"
        span = cast(datetime, periods[-1].end) - cast(datetime, periods[0].start)
        return f"{time:%Y-%m-%d}" if span > timedelta(days=30) else f"{time:%Y-%m-%d %H:%M}"

    sheet = TextTable(["split", "from", "to", "examples", metric, "95% interval"])
    for period in periods:
        bounds = "" if math.isnan(period.low) else f"{period.low:.3f} to {period.high:.3f}"
        scores = [number(period.score), bounds]
        sheet.rows.append(
            [
                period.split,
                format_time(period.start),
                format_time(period.end),
                f"{period.rows:,}",
                *scores,
            ]
        )
    return sheet


def label_issues_sentence(issues: LabelIssues) -> str:
    """Return the estimated number of wrong labels in words, or say that there is no estimate."""
    if not (issues.is_credible and issues.estimate):
        return "These labels fit the model least. It cannot tell how many are wrong."
    return (
        f"Labels that may be wrong: about {issues.estimate:,} of the {len(issues.ranked):,} "
        "held-out rows. label_issues.csv has the most suspect first."
    )


def label_issues_sheet(issues: LabelIssues) -> TextTable:
    """Return a table of the most suspect labels, each with the label that the model suggests."""
    sheet = TextTable(["text", "label", "suggested", "score", "row"])
    count = min(max(issues.estimate, _MIN_ISSUES), _MAX_ISSUES)
    for issue in [issue for issue in issues.ranked if issue.suggested != issue.label][:count]:
        labels = (listing(names_in(label)) or "(none)" for label in (issue.label, issue.suggested))
        place = named_place(Place(issue.file, issue.line, issue.row, issue.id))
        sheet.rows.append([listing([issue.text], 1, 300), *labels, number(issue.score), place])
    sheet.caption = (
        "The score is 1 less the probability that a model which never saw the row gives its label. "
        "Some of these texts are only hard."
    )
    if issues.estimate > _MAX_ISSUES:
        sheet.caption += f" label_issues.csv has those after the first {_MAX_ISSUES}."
    return sheet


def words_sheet(name: str, explanation: Explanation, max_rows: int) -> TextTable:
    """Return a table of each class's ten top words, according to the explainer called `name`."""

    def format_word(entry: WordScore) -> str:
        if entry.occurrences_in_label is None:
            return entry.word
        return f"{entry.word} ({entry.occurrences_in_label}/{entry.occurrences})"

    ranked = list(top_words(explanation, 10).items())[:max_rows]
    caption = f"More: explanations/{name}.csv."
    if explanation.words[0].occurrences_in_label is not None:
        caption = f"In brackets: its occurrences in this class of train, and in all. {caption}"
    rows = [[label, ", ".join(map(format_word, words))] for label, words in ranked]
    return TextTable(["class", f"{name}: by {explanation.measure}"], [*rows], caption)


def features_sheet(explanations: Iterable[Explanation]) -> TextTable:
    """Return a table of how much each feature column affects the explained texts' predictions."""
    texts = next((explanation.texts for explanation in explanations if explanation.texts), ())
    effects = defaultdict(list)
    for feature in (feature for text in texts for feature in text.features):
        effects[feature.column].append(abs(feature.score))
    ranked = sorted(effects, key=lambda column: -fmean(effects[column]))
    return TextTable(
        ["feature column", "mean effect", "largest effect"],
        [[name, number(fmean(effects[name])), number(max(effects[name]))] for name in ranked],
        "On the test texts that were explained: how far the predicted label's log-odds move when "
        "the column is given its typical value.",
    )


def faithfulness_sheet(scores: Mapping[str, float]) -> TextTable:
    """Return a table of each explainer's faithfulness scores, with their intervals."""
    key_parts = [key.split("/")[1:] for key in scores if key.startswith("faithfulness/")]
    pairs = [parts for parts in key_parts if len(parts) == 2]
    measures = [measure for measure in _FAITHFULNESS_MEASURES if ["random", measure] in pairs]
    sheet = TextTable(["explainer", *measures])
    for name in dict.fromkeys(name for name, _ in pairs):
        keys = [f"faithfulness/{name}/{measure}" for measure in measures]
        sheet.rows.append(
            [name, *(f"{number(scores.get(k))} ({interval(scores, k)})" for k in keys)]
        )
    sheet.caption = (
        f"On {scores.get('faithfulness/texts', 0):.0f} test texts: how far the answer's "
        "probability or number falls when the top tokens are removed (comprehensiveness; more is "
        "better) and when they alone are kept (sufficiency; less is better)."
    )
    if "agreement" in measures:
        sheet.caption += " Agreement is with people's labels of words; chance is 0.5."
    return sheet


def _metric_title(result: RunResult, name: str) -> str:
    """Return a metric's name, followed by the positive class if the metric depends on that."""
    positive = result.tags[Tag.POSITIVE]
    return f"{name} ({positive})" if positive and name in TWO_CLASS_METRICS else name
