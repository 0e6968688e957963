"""The tables of a run's report."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from statistics import fmean
from typing import cast

from textsweep.data.corpus import Place, Time, names_in
from textsweep.evaluation.changes import ClassChange
from textsweep.evaluation.label_issues import LabelIssues
from textsweep.evaluation.periods import Period
from textsweep.evaluation.scoring import ClassScore, optional_class_columns
from textsweep.evaluation.slices import FEWEST_TO_TEST, Slice
from textsweep.evaluation.target_metrics import (
    TWO_CLASS_METRICS,
    common_metric,
    metrics_of,
)
from textsweep.plugin.explanation import Explanation, WordScore
from textsweep.records.result import RunResult, Tag, target_in
from textsweep.report.agreement import as_measured, validation_title
from textsweep.report.mistakes import named_place
from textsweep.report.run_plots import top_words
from textsweep.report.tables import (
    SPLIT_TITLES,
    TextTable,
    interval,
    number,
)
from textsweep.report.target_terms import terms_for
from textsweep.system.errors import listing
from textsweep.targets.label_spaces import NO_ANSWER
from textsweep.targets.predictions import Predictions
from textsweep.targets.target import Target

_MIN_LOOKUP_GAIN = 0.02  # in macro F1, of the look-up baseline over the majority class
_BASELINE_TITLES = {"mean": "mean", "plain": "most probable class", "constant": "best constant"}
_MIN_ISSUES, _MAX_ISSUES = 8, 500
_MAX_MATRIX_CLASSES = 10
_FAITHFULNESS_MEASURES = ("comprehensiveness", "sufficiency", "agreement")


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
            f"{1 - unseen / scores['data/test_rows']:.0%} of the test texts are also in the "
            "training data. The column 'look-up' copies their labels from there, with no model. "
            f"The column 'unseen texts' is the model's score on the other {unseen:,.0f} texts."
        )
    if 0 < (trained := scores.get("data/trained_rows", 0)) < scores.get("data/test_rows", 0):
        caption = (
            f"{caption} The column 'test' is for all {scores['data/test_rows']:,.0f} rows, "
            f"including the {trained:,.0f} that the model was trained on. The headline score "
            "leaves those rows out."
        ).strip()
    other_split = reference_split(result)
    other_title = SPLIT_TITLES[other_split]
    if "cv/folds" in scores:
        other_title = f"{scores['cv/folds']:.0f}-fold validation"
    sheet = TextTable(
        ["metric", validation_title(other_title, result), "test", "95% interval", *baselines],
        caption=caption,
    )
    for name in dict.fromkeys(["cost", *metrics_of(target), "top3_accuracy"]):
        if f"test/{name}" in scores:
            model_cells = [number(scores.get(f"{split}/{name}")) for split in (other_split, "test")]
            baseline_cells = [
                number(scores.get(f"test/{prefix}_{name}")) for prefix in baselines.values()
            ]
            sheet.rows.append(
                [
                    metric_title(result, name),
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
        f"These are the {max_rows} classes with the lowest F1, of {len(classes):,}. The file "
        "classes.csv has them all."
        if ordered[max_rows:]
        else ""
    )
    extra_columns = [name.replace("_", " ") for name in optional_class_columns(target)]
    header = [
        f"{terms_for(target).label} (test rows)",
        "precision",
        "recall",
        "f1",
        "rows",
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
    columns = [*labels, NO_ANSWER] if NO_ANSWER in test.predicted else labels
    rows = [[truth, *(f"{pairs[truth, predicted]:,}" for predicted in columns)] for truth in labels]
    return TextTable(["true ↓, predicted →", *(name or "(no answer)" for name in columns)], [*rows])


def with_rows_counted(sheet: TextTable, scores: Mapping[str, float]) -> TextTable:
    """Add to a table's caption that it counts abstentions and trained-on rows, if there are any."""
    sentences = [sheet.caption]
    if "test/coverage" in scores:
        sentences.append("This table counts the model's best guess even where it would abstain.")
    if trained := scores.get("data/trained_rows"):
        sentences.append(
            f"The figures are for all {scores['data/test_rows']:,.0f} rows, including the "
            f"{trained:,.0f} that the model was trained on."
        )
    return replace(sheet, caption=" ".join(filter(None, sentences)))


def changes_sheet(
    changes: Sequence[ClassChange],
    before: str,
    after: str,
    test: str = "Fisher's exact test of recall and precision",
    max_rows: int | None = None,
) -> TextTable:
    """Return a table of each class's change in F1.

    `before` and `after` are the columns' titles, and `test` names the significance test.
    """
    shown = changes[:max_rows]
    if any(change.verdict for change in shown):
        finding = "The last column marks a change that is statistically significant"
    elif any(change.verdict for change in changes):
        finding = "F1 changed significantly only for classes that are not shown here"
    else:
        finding = "No class's F1 changed significantly"
    caption = (
        f"The class whose F1 fell most comes first. {finding} ({test}, corrected for the number "
        "of classes)."
    )
    sheet = TextTable(["class", "rows", f"F1: {before}", f"F1: {after}", "change"], caption=caption)
    for change in shown:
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
    sheet = TextTable(["slice", "rows", metric, "95% interval", "against other rows"])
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
    has_marks = any(data_slice.verdict for data_slice in slices)
    subject = "The last column marks a slice that" if has_marks else "No slice"
    sheet.caption = (
        f"The slice with the worst score comes first. {subject} scores "
        "significantly differently from other rows with the same labels (permutation test, "
        f"corrected for the number of slices). Slices with fewer than {FEWEST_TO_TEST} rows are "
        "not tested, and come last. Near-duplicates, and rows of the same group, count as one row. "
        "To slice by more columns, set dataset.slice_columns. "
        "The file slices.csv has the p-values."
    )
    return sheet


def periods_sheet(periods: Sequence[Period], metric: str) -> TextTable:
    """Return a table of the score in each period of time."""

    def format_time(time: Time) -> str:
        if not isinstance(time, datetime):
            return f"{time:.15g}"
        span = cast(datetime, periods[-1].end) - cast(datetime, periods[0].start)
        return f"{time:%Y-%m-%d}" if span > timedelta(days=30) else f"{time:%Y-%m-%d %H:%M}"

    sheet = TextTable(["split", "from", "to", "rows", metric, "95% interval"])
    for period in periods:
        bounds = "" if math.isnan(period.low) else f"{period.low:.3f} to {period.high:.3f}"
        scores = [number(period.score), bounds]
        sheet.rows.append(
            [
                SPLIT_TITLES[period.split],
                format_time(period.start),
                format_time(period.end),
                f"{period.rows:,}",
                *scores,
            ]
        )
    return sheet


def label_issues_sentence(issues: LabelIssues) -> str:
    """Return the estimated number of wrong labels in words, or say that there is no estimate."""
    if not issues.is_credible:
        return (
            "The model disagrees most with these labels. textsweep does not estimate how many are "
            "wrong, because the model matches too few labels exactly, so its own mistakes would "
            "dominate the count."
        )
    if not issues.estimate:
        return (
            "The model disagrees most with these labels, but it is not confident enough in "
            "another answer for textsweep to count any label as wrong."
        )
    return (
        f"About {issues.estimate:,} of the {len(issues.ranked):,} labels that textsweep checked "
        "may be wrong. The file label_issues.csv lists the most suspect first."
    )


def label_issues_sheet(issues: LabelIssues) -> TextTable:
    """Return a table of the most suspect labels, each with the label that the model suggests."""
    sheet = TextTable(["text", "label", "suggested label", "suspicion", "row"])
    count = min(max(issues.estimate, _MIN_ISSUES), _MAX_ISSUES)
    for issue in [issue for issue in issues.ranked if issue.suggested != issue.label][:count]:
        labels = (listing(names_in(label)) or "(none)" for label in (issue.label, issue.suggested))
        place = named_place(Place(issue.file, issue.line, issue.row, issue.id))
        sheet.rows.append([listing([issue.text], 1, 300), *labels, number(issue.score), place])
    sheet.caption = (
        "Suspicion is 1 minus the probability of the row's label, from a model that was not "
        "trained on that row. Some of these texts are labelled correctly, and are merely difficult."
    )
    if issues.estimate > _MAX_ISSUES:
        sheet.caption += f" Only the first {_MAX_ISSUES} are shown here."
    return sheet


def words_sheet(name: str, explanation: Explanation, max_rows: int) -> TextTable:
    """Return a table of each class's ten top words, according to the explainer called `name`."""

    def format_word(entry: WordScore) -> str:
        if entry.occurrences_in_label is None:
            return entry.word
        return f"{entry.word} ({entry.occurrences_in_label}/{entry.occurrences})"

    ranked = list(top_words(explanation, 10).items())[:max_rows]
    caption = f"The file explanations/{name}.csv has more words."
    if explanation.words[0].occurrences_in_label is not None:
        caption = (
            "In brackets is how often the word occurs in this class's training texts, and in all "
            f"training texts. {caption}"
        )
    rows = [[label, ", ".join(map(format_word, words))] for label, words in ranked]
    return TextTable(
        ["class", f"top words, by {explanation.measure} ({name} explainer)"], [*rows], caption
    )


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
        "A column's effect is how much the predicted label's log-odds change when its value is "
        "replaced by a typical one. It is measured on the test texts that were explained.",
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
        "Comprehensiveness is how much the prediction falls when the tokens that an explainer "
        "ranks highest are removed, so higher is better. Sufficiency is how much it falls when "
        "only those tokens are kept, so lower is better. The row 'random' ranks tokens at random. "
        f"These are means over {scores.get('faithfulness/texts', 0):.0f} test texts, with 95% "
        "intervals."
    )
    if "agreement" in measures:
        sheet.caption += (
            " Agreement compares the ranking with people's ratings of the words, and is 0.5 by "
            "chance."
        )
    return sheet


def metric_title(result: RunResult, name: str) -> str:
    """Return a metric's name, followed by the positive class if the metric depends on that."""
    positive = result.tags[Tag.POSITIVE]
    return (
        f"{name} ({positive})"
        if positive and name in TWO_CLASS_METRICS
        else as_measured(name, result)
    )
