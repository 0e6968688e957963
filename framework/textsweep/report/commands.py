"""The commands that reports show. Each names real files, so that it works when it is pasted."""

from pathlib import Path
from typing import NamedTuple

from textsweep.plugin.files import plugin_files
from textsweep.records.layout import MODEL, POOL, PREDICTIONS, published_path
from textsweep.records.result import RunResult
from textsweep.system.quoting import command_line


class NextStep(NamedTuple):
    """A command for a page to show, with a sentence that says what it is for.

    Attributes:
        purpose: The sentence.
        command: The command.
        in_mlflow: The command to show instead when the page is opened inside MLflow, if it differs.
    """

    purpose: str
    command: str
    in_mlflow: str = ""


def command(name: str, *arguments: object) -> str:
    """Return a subcommand's command line, with the `--plugin` files of the current command."""
    plugins = [part for file in plugin_files() for part in ("--plugin", str(file))]
    return command_line(["textsweep", name, *map(str, arguments), *plugins])


def model_step(
    purpose: str, name: str, run: RunResult, folder: Path, *arguments: object
) -> NextStep:
    """Return a command that takes a run's model, which is in `folder` or else only in MLflow."""
    has_model = (folder / MODEL).is_dir()
    model = published_path(folder.absolute()) / MODEL if has_model else run.run_id
    in_mlflow = command(name, run.run_id or model, *arguments)
    return NextStep(purpose, command(name, model, *arguments), in_mlflow)


def predict_step(run: RunResult, folder: Path) -> NextStep:
    """Return the command that labels a file with a run's model."""
    texts = _example_file(run, folder)
    purpose = f"To label new texts, run this command with your own file in place of {texts.name}:"
    return model_step(purpose, "predict", run, folder, texts, "-o", "labelled.csv")


def explain_step(run: RunResult) -> NextStep:
    """Return the command that explains a run's predictions for a file."""
    texts = _example_file(run, run.folder)
    purpose = f"To explain other texts, run this command with your file in place of {texts.name}:"
    return model_step(purpose, "explain", run, run.folder, texts, "-o", "explained.html")


def _example_file(run: RunResult, folder: Path) -> Path:
    """Return a file that a run's model can read: its own data, or else its test predictions."""
    return _data_file(run, "test_path", "path") or published_path(folder.absolute()) / PREDICTIONS


def unlabelled_file(run: RunResult, folder: Path) -> Path:
    """Return the file of a run's unlabelled texts, or else the run's own copy of those texts."""
    return _data_file(run, "pool_path", "path") or published_path(folder.absolute()) / POOL


def _data_file(run: RunResult, *options: str) -> Path | None:
    """Return the first of these dataset options that names a table in a file."""
    if "dataset.text_column" not in run.config:  # not a table of the user's
        return None
    for option in options:
        value = run.config.get(f"dataset.{option}")
        if isinstance(value, str) and Path(value).expanduser().is_file():
            return Path(value).expanduser().absolute()
    return None
