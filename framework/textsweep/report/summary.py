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
        console.print(_classes(test))
    else:
        scores = (f"{s} {_number(result, f'{s}/{result.metric}')}" for s in ("dev", "test"))
        console.print(f"{result.metric}: {', '.join(scores)}")
    for name, explanation in explanations.items():
        _print_words(console, name, explanation)
    if not brief:
        _print_places(console, result.folder, result.folder, f"run {result.run_id}", ui_command)


def print_sweep(results: Sequence[RunResult], folder: Path, ui_command: str) -> None:
    """`results` come best first."""
    console = output()
    finished = [result for result in results if result.status == "FINISHED"]
    metric = finished[0].metric if finished else "score"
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
    baselines = {
        tuple(_number(result, f"{split}/majority_{metric}") for split in ("dev", "test"))
        for result in finished
    }
    if len(baselines) == 1:
        table.add_row("majority class", *baselines.pop(), style="dim")
    console.print("\nThe sweep, best on dev first", style="bold")
    console.print(table)
    for result in results:
        if result.error:
            console.print(printable(f"{result.name}: {result.error}"), soft_wrap=True)
    if finished:
        _print_places(console, folder, finished[0].folder, "a parent run and its jobs", ui_command)


def _scores(result: RunResult, positive: str | None) -> Table:
    table = _table("score", "dev", "test", "majority class, on test")
    for name in ("accuracy", "balanced_accuracy", "f1_macro", *TWO_CLASS_METRICS, "log_loss"):
        if f"test/{name}" in result.metrics:
            title = f"{name} ({printable(positive or '')})" if name in TWO_CLASS_METRICS else name
            keys = (f"dev/{name}", f"test/{name}", f"test/majority_{name}")
            table.add_row(title, *(_number(result, key) for key in keys))
    return table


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
