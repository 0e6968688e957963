"""The report of a run with no validation rows: predictions for unlabelled texts, and next steps."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from textsweep.classifier.saved_model import labels_of
from textsweep.records.layout import MODEL, POOL, published_path
from textsweep.records.prediction_tables import read_columns
from textsweep.records.result import RunResult
from textsweep.report import run_sheets
from textsweep.report.limits import limit_sentence
from textsweep.report.mistakes import find_mistakes
from textsweep.report.outcome import Outcome
from textsweep.report.pages import write_page
from textsweep.report.tables import TextTable, print_line, print_sheet
from textsweep.system.errors import listing
from textsweep.system.quoting import command_line

LABELS_FOR_A_SCORE = 385  # gives a 95% interval of ±5 points in the worst case, accuracy 0.5
_TYPICAL_PER_CLASS, _SHOWN_MISFITS, _PRINTED_CLASSES, _PRINTED_MISFITS = 3, 20, 15, 3
_LABELS_NEEDED = (
    f"{LABELS_FOR_A_SCORE} labelled rows, drawn at random, give its accuracy within ±5 points."
)


def unscored_verdict(result: RunResult) -> str:
    """Return the conclusion of a run with too few labels to validate, and any test score it has."""
    rows = result.metrics["data/train_rows"]
    cause = (
        f"{rows:,.0f} labelled rows are too few, or of too few classes,"
        if rows
        else "There are no labelled rows"
    )
    text = f"{cause} to choose among models, so this is the one recipe, uncalibrated."
    if not result.metrics["data/test_rows"]:
        text += limit_sentence(result)
    if result.metrics["data/test_rows"]:
        return f"{run_sheets.verdict(result)} {text}"
    return f"{text} It has no score: nobody knows yet how often it is right. {_LABELS_NEEDED}"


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
        verdict=unscored_verdict(result),
        shares=_shares_sheet(pool, labels, len(labels), with_texts=False),
        typical=_typical_sheet(pool),
        misfits=_misfits_sheet(pool, _SHOWN_MISFITS),
        commands=_suggest_commands(published_path(result.folder.absolute()) / MODEL),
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
    print_line(unscored_verdict(result), "bold")
    for purpose, command in _suggest_commands(folder / MODEL).items():
        print_line(f"{purpose}: {command}")


def _read_pool(result: RunResult, folder: Path) -> Mapping[str, list[str]]:
    has_texts = result.metrics.get("data/pool_rows")
    return read_columns(folder / POOL) if has_texts else {"text": [], "predicted": []}


def _suggest_commands(model: Path) -> dict[str, str]:
    start = ["textsweep", "suggest", str(model), "texts.csv"]
    at_random = ["--random", "-n", str(LABELS_FOR_A_SCORE), "-o", "test.csv"]
    return {
        "Rows to label for a score": command_line([*start, *at_random]),
        "Rows to label for a better model": command_line([*start, "-o", "to_label.csv"]),
    }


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
    sheet = TextTable(["class", "share", "texts", *["most typical"] * with_texts])
    for label, texts in list(texts_by_class.items())[:max_rows]:
        typical = [listing(texts[:1], 1, 45)] * with_texts
        sheet.rows.append([label, f"{len(texts) / total:.1%}", f"{len(texts):,}", *typical])
    sheet.caption = f"The model's guesses for {total:,} unlabelled texts. {POOL} has them all."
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
    return TextTable(["text", "given"], [[" ".join(text.split()), label] for text, label in worst])
