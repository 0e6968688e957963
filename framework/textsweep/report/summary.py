"""What a run or a sweep prints when it ends."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from textsweep.evaluation.scoring import TWO_CLASS_METRICS, Evaluation
from textsweep.pipeline.result import RunResult
from textsweep.plugin.explanation import Explanation
from textsweep.report.word_plots import top_words
from textsweep.terminal import output, printable

_MOST_CLASSES = 15
_TELLING_GAIN = 0.02  # in macro F1, of remembering the training texts over the majority class


def print_run(
    result: RunResult,
    test: Evaluation,
    explanations: Mapping[str, Explanation],
    ui_command: str,
    *,
    brief: bool,
) -> None:
    console = output()
    if not brief:
        sizes = (f"{result.metrics[f'data/{s}_rows']:,.0f} {s}" for s in ("train", "dev", "test"))
        console.print(f"\n{result.name}: {', '.join(sizes)} examples", style="bold")
        console.print(_scores(result, test.positive))
        if _lookup_is_telling(result):
            console.print(_explain_lookup(result))
        console.print(_classes(test))
    else:
        scores = (f"{s} {_number(result, f'{s}/{result.metric}')}" for s in ("dev", "test"))
        console.print(f"{result.metric}: {', '.join(scores)}")
    for name, explanation in explanations.items():
        _print_words(console, name, explanation)
    if not brief:
        _print_places(console, result.folder, result.folder, f"run {result.run_id}", ui_command)


def print_sweep(results: Sequence[RunResult], metric: str, folder: Path, ui_command: str) -> None:
    """`results` come best first."""
    console = output()
    finished = [result for result in results if result.status == "FINISHED"]
    table = _table("job", f"dev {metric}", f"test {metric}", "seconds", "folder")
    for result in results:
        cells = [_number(result, f"{split}/{metric}") for split in ("dev", "test")]
        cells.append(_number(result, "time/total", 1))
        place = str(result.folder.relative_to(folder))
        table.add_row(
            printable(result.name),
            *(cells if result in finished else [result.status, "", ""]),
            place,
        )
    baselines = {"majority": "majority class"}
    if any(map(_lookup_is_telling, finished)):
        baselines["lookup"] = "look-up of the training texts"
    for prefix, title in baselines.items():
        keys = [f"{split}/{prefix}_{metric}" for split in ("dev", "test")]
        scores = {tuple(_number(result, key) for key in keys) for result in finished}
        if len(scores) == 1:
            table.add_row(title, *scores.pop(), style="dim")
    console.print("\nThe sweep, best on dev first", style="bold")
    console.print(table)
    for result in results:
        if result.error:
            console.print(printable(f"{result.name}: {result.error}"), soft_wrap=True)
    if finished:
        _print_places(console, folder, finished[0].folder, "a parent run and its jobs", ui_command)


def _scores(result: RunResult, positive: str | None) -> Table:
    columns = {"dev": "dev/", "test": "test/", "majority class": "test/majority_"}
    if _lookup_is_telling(result):
        columns |= {"look-up": "test/lookup_", "unseen texts": "test/unseen_"}
    table = _table("score", *columns)
    for name in ("accuracy", "balanced_accuracy", "f1_macro", *TWO_CLASS_METRICS, "log_loss"):
        if f"test/{name}" in result.metrics:
            title = f"{name} ({printable(positive or '')})" if name in TWO_CLASS_METRICS else name
            table.add_row(title, *(_number(result, prefix + name) for prefix in columns.values()))
    return table


def _lookup_is_telling(result: RunResult) -> bool:
    scores = result.metrics
    return scores["test/lookup_f1_macro"] > scores["test/majority_f1_macro"] + _TELLING_GAIN


def _explain_lookup(result: RunResult) -> str:
    rows, unseen = result.metrics["data/test_rows"], result.metrics["test/unseen_rows"]
    return (
        f"{1 - unseen / rows:.0%} of the test texts are also in train. 'look-up' remembers their "
        f"labels, with no model; 'unseen texts' is the model on the other {unseen:,.0f}."
    )


def _classes(test: Evaluation) -> Table:
    classes, title = test.classes, "class, on test"
    if len(classes) > _MOST_CLASSES:
        title = f"the weakest of {len(classes)} classes (all: classes.csv)"
        classes = sorted(classes, key=lambda scored: scored.f1)[:_MOST_CLASSES]
    table = _table(title, "precision", "recall", "f1", "examples")
    for label, *shares, support in classes:
        table.add_row(printable(label), *(f"{share:.3f}" for share in shares), f"{support:,}")
    return table


def _print_words(console: Console, name: str, explanation: Explanation) -> None:
    ranked = list(top_words(explanation, 8).items())
    if not ranked:
        return
    shown = ranked if len(ranked) <= _MOST_CLASSES else ranked[:5]
    console.print(f"Typical words, by {explanation.measure} (all: explanations/{name}.csv)")
    for label, words in [*shown, ("(nearest the boundary)", explanation.boundary[:8])]:
        if words:
            line = f"  {label}: {', '.join(entry.word for entry in words)}"
            console.print(printable(line), soft_wrap=True)
    if explanation.texts:
        console.print(f"  Texts with their words shaded: explanations/{name}.html")


def _print_places(console: Console, folder: Path, best: Path, run: str, ui_command: str) -> None:
    model = shlex.quote(str(_near(best / "model")))
    console.print(
        f"\nResults  {_near(folder)}\n"
        f"MLflow   {run}: {ui_command}\n"
        f"Predict  textsweep predict {model} texts.csv",
        soft_wrap=True,
    )


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _table(first: str, *numeric: str) -> Table:
    columns = (Column(title, justify="right") for title in numeric)
    return Table(Column(first, overflow="fold"), *columns, box=box.SIMPLE_HEAD)


def _number(result: RunResult, key: str, digits: int = 3) -> str:
    return f"{result.metrics[key]:.{digits}f}" if key in result.metrics else ""
