"""The report of a run with no validation rows: predictions for unlabelled texts, and next steps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from textsweep.classifier.saved_model import labels_of
from textsweep.records.layout import MODEL, POOL
from textsweep.records.prediction_tables import read_columns
from textsweep.records.result import RunResult, Tag
from textsweep.report import run_sheets
from textsweep.report.commands import NextStep, model_step, unlabelled_file
from textsweep.report.limits import limit_sentence
from textsweep.report.mistakes import find_mistakes
from textsweep.report.outcome import Outcome
from textsweep.report.pages import write_page
from textsweep.report.run_verdict import run_conclusion
from textsweep.report.tables import Conclusion, TextTable, print_line, print_sheet
from textsweep.report.titles import model_overrides
from textsweep.system.errors import listing

LABELS_FOR_A_SCORE = 385  # gives a 95% interval of ±5 points in the worst case, accuracy 0.5
_TYPICAL_PER_CLASS, _SHOWN_MISFITS, _PRINTED_CLASSES, _PRINTED_MISFITS = 3, 20, 15, 3


def unscored_conclusion(result: RunResult) -> Conclusion:
    """Return the conclusion of a run with too few labels to validate, and any test score it has."""
    rows = result.metrics["data/train_rows"]
    cause = "There are no labelled rows"
    if rows:
        cause = f"The {rows:,.0f} labelled rows are too few, or cover too few classes,"
    caveat = (
        f"{cause} to compare models or to calibrate probabilities. So one model was fitted, with "
        "default settings unless you set others, and its probabilities are only a rough guide."
    )
    if Tag.ANSWERS_ONLY in result.tags:
        caveat = f"{cause} for validation, so this model cannot be ranked against others."
    if result.metrics["data/test_rows"]:
        scored = run_conclusion(result)
        return scored._replace(attention=[*scored.attention, caveat])
    answer = (
        "The model is trained, but its accuracy is unknown, because there are no labelled test "
        f"rows. Labelling {LABELS_FOR_A_SCORE} random rows would measure it to within ±5 points."
    )
    return Conclusion(answer, [caveat], limit_sentence(result))


def write_pool_page(
    result: RunResult, outcome: Outcome | None, labels: Sequence[str], folder: Path
) -> None:
    """Write the report.html of a run with no validation rows.

    Args:
        result: The run's record.
        outcome: The results on test, or None if the run has no test rows.
        labels: The model's classes.
        folder: The folder that holds the run's pool.csv, and gets the page.
    """
    pool = _read_pool(result, folder)
    write_page(
        folder / "report.html",
        "pool.html",
        result=result,
        gives_answers=Tag.ANSWERS_ONLY in result.tags,
        overrides=model_overrides(result),
        conclusion=unscored_conclusion(result),
        shares=_shares_sheet(pool, labels, len(labels), with_texts=False),
        typical=_typical_sheet(pool),
        misfits=_misfits_sheet(pool, _SHOWN_MISFITS),
        steps=_labelling_steps(result, result.folder),
        scores=outcome and run_sheets.scores_sheet(result),
        classes=outcome and run_sheets.classes_sheet(outcome.classes, outcome.test.target, 500),
        mistakes=outcome and find_mistakes(outcome.test, outcome.classes),
    )


def print_pool(result: RunResult, folder: Path) -> None:
    """Print the predicted class shares, the texts that fit no class, the verdict and next steps."""
    pool = _read_pool(result, folder)
    print_line("")
    if pool["text"]:
        print_sheet(
            _shares_sheet(pool, labels_of(folder / MODEL), _PRINTED_CLASSES, with_texts=True)
        )
        print_line("Texts that fit no class well:")
        for text, _ in _misfits_sheet(pool, _PRINTED_MISFITS).rows:
            print_line(f"  {listing([text], 1, 100)}")
    print_line(unscored_conclusion(result).text, "bold")
    for step in _labelling_steps(result, folder):
        print_line(f"{step.purpose}\n  {step.command}")


def _read_pool(result: RunResult, folder: Path) -> Mapping[str, list[str]]:
    has_texts = result.metrics.get("data/pool_rows") and Tag.ANSWERS_ONLY not in result.tags
    return read_columns(folder / POOL) if has_texts else {"text": [], "predicted": []}


def _labelling_steps(result: RunResult, folder: Path) -> list[NextStep]:
    """Return the commands that pick rows to label, if the run has unlabelled texts."""
    if not result.metrics.get("data/pool_rows"):
        return []
    texts = unlabelled_file(result, folder)
    if Tag.ANSWERS_ONLY in result.tags:
        purpose = "The unlabelled texts were not sent to the model. To label them all, run:"
        return [model_step(purpose, "predict", result, folder, texts, "-o", "labelled.csv")]
    arguments_by_purpose = {
        "To measure the model's accuracy, draw a random sample to label:": (
            *("--random", "-n", LABELS_FOR_A_SCORE, "-o", "test.csv"),
        ),
        "To improve the model, pick the rows that are most worth labelling:": (
            "-o",
            "to_label.csv",
        ),
    }
    return [
        model_step(purpose, "suggest", result, folder, texts, *arguments)
        for purpose, arguments in arguments_by_purpose.items()
    ]


def _by_class(pool: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Group texts by predicted class: the largest class first, and its most typical text first."""
    texts_by_class = defaultdict(list)
    for text, label in zip(pool["text"], pool["predicted"], strict=True):
        texts_by_class[label].append(" ".join(text.split()))
    return dict(sorted(texts_by_class.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def _shares_sheet(
    pool: Mapping[str, list[str]], labels: Sequence[str], max_rows: int, *, with_texts: bool
) -> TextTable:
    texts_by_class, total = _by_class(pool), len(pool["text"])
    texts_by_class |= {label: [] for label in labels if total and label not in texts_by_class}
    sheet = TextTable(["class", "share", "texts", *["most typical text"] * with_texts])
    for label, texts in list(texts_by_class.items())[:max_rows]:
        typical = [listing(texts[:1], 1, 45)] * with_texts
        sheet.rows.append([label, f"{len(texts) / total:.1%}", f"{len(texts):,}", *typical])
    sheet.caption = (
        f"These are the model's predictions for {total:,} unlabelled texts. "
        f"The file {POOL} has them all."
    )
    return sheet


def _typical_sheet(pool: Mapping[str, list[str]]) -> TextTable:
    sheet = TextTable(["class", "text"])
    for label, texts in _by_class(pool).items():
        sheet.rows += [
            ["" if index else label, text] for index, text in enumerate(texts[:_TYPICAL_PER_CLASS])
        ]
    return sheet


def _misfits_sheet(pool: Mapping[str, list[str]], max_rows: int) -> TextTable:
    """Return a table of the texts that fit their class worst, which are the last in pool.csv."""
    worst = list(zip(pool["text"], pool["predicted"], strict=True))[::-1][:max_rows]
    return TextTable(
        ["text", "predicted class"], [[" ".join(text.split()), label] for text, label in worst]
    )
