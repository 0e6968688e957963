"""A run's result, and `run.json`, the file that stores it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from textsweep.data.annotators import annotating_models
from textsweep.data.corpus import Split
from textsweep.data.writing import without_formula_guard
from textsweep.system.atomic import atomic_path
from textsweep.system.errors import UserError
from textsweep.system.ledger import Ledger
from textsweep.targets.kinds import kind_name, make_target
from textsweep.targets.target import Target

RECORD, LABEL_ISSUES = "run.json", "label_issues.csv"
# The metric for the share of the tightest `limit.*` that a model uses. Above 1, it exceeds a limit.
LIMIT_USED = "export/share_of_limit"
# Format 3 describes a number without bounds, a log scale or intervals that vary in width.
# Format 2 has no ledger, no `row` in its tables, and does not name its target. Format 1 has no
# `file` and `line` either, and no held-out predictions.
RECORD_FORMAT = 4
Status = Literal["RUNNING", "TRIED", "FINISHED", "FAILED", "KILLED", "SKIPPED"]


class Tag:
    """The keys of `RunResult.tags` that the host reads back. Saved runs store these strings."""

    # A hash of everything that the job's results depend on. `resume` finds a run by it.
    KEY = "job.key"
    # A hash of the test rows, which shows whether two runs were tested on the same rows.
    TEST = "data.test_digest"
    # The positive class, or "" if the target has none.
    POSITIVE = "data.positive"
    # The kind of target, as `kind_name` gives it.
    TARGET = "data.target"
    # Present if the model has several targets: their columns, as a JSON list.
    TARGETS = "data.targets"
    # A hash of the rows that the `dev/*` metrics are scored on.
    HELD_OUT = "data.held_out_digest"
    # Present if the run had too few labels to hold any out.
    UNSCORED = "data.unscored"
    # On an ensemble: "true" if it improves enough on the best single job, or else "false".
    ENSEMBLE_WINS = "ensemble.earns_its_cost"
    # On an ensemble: the `KEY` of the single job that it had to beat.
    RIVAL = "ensemble.rival"
    # The value of `abstain.label`, as the data spells it.
    OFF_TOPIC = "data.off_topic"
    # Present if the labels came as numbers or booleans.
    TYPED = "data.typed_labels"
    # In MLflow, on a run whose upload was interrupted: how to send the remaining files.
    MISSING = "files_missing"
    # Present if the run's texts must not be sent to any MLflow store, now or later.
    NO_TEXTS = "tracking.no_texts"
    # For "dev" or "test": the models that labelled any of the rows behind those scores.
    ANNOTATORS = "data.{}_annotators"
    # Present if the model gives answers and no probabilities.
    ANSWERS_ONLY = "model.answers_only"
    # Present if the saved model holds training texts.
    STORES_TEXTS = "model.stores_texts"
    # On an evaluation: the user's name for the model that was evaluated.
    EVALUATED = "evaluated.model"
    # When the run started, in UTC and ISO 8601 format.
    STARTED = "started"
    # Present on a trial that its search went on to finish.
    FINALIST = "search.finalist"
    # On a trial: the seconds from the start of its search to the end of its validation.
    TRIAL_ENDED = "search.trial_ended"
    # The run's model in words, such as "Linear SVM on TF-IDF".
    TITLE = "model.title"
    # The value of the `candidate` override, for filtering in MLflow.
    CANDIDATE = "candidate"
    # In MLflow: "true" on the best run of a sweep.
    WINNER = "winner"
    # On a search: what it left out and why it stopped, with one line for each.
    PLAN = "plan"
    # In MLflow, on a run: one tag for each later sweep that reused it, with that sweep's run id.
    REUSED = "reused_by.{}"


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """The record of a run. `textsweep.load(result.folder)` opens its model.

    Attributes:
        folder: The run's output folder.
        name: The name that reports and leaderboards show.
        run_id: The run's id in MLflow, or "" if MLflow could not be reached.
        parent_id: The MLflow run id of its sweep, or None for a single run.
        status: "RUNNING", "FINISHED", "FAILED", "KILLED", "SKIPPED", or "TRIED" for a search's
            trial that was only validated.
        overrides: The overrides that repeat the run.
        config: Every setting, under the key that would override it.
        tags: Facts about the run, such as its device and the digests of its data.
        metric: The name of the validation metric that models are selected by.
        metrics: Every score and measurement, under keys such as "test/accuracy".
        epochs: For a model that trains in epochs, the metrics of each epoch.
        notes: The messages that were shown to the user during the run.
        error: Why the run did not finish, or None.
        warnings: The notes that say why a score could be misleading.

    Example:
        >>> result = textsweep.run(["model=svm"])
        >>> result.status, result.metrics[f"test/{result.metric}"]
        ('FINISHED', 0.9)
    """

    folder: Path
    name: str
    run_id: str = ""  # the id in MLflow; empty if MLflow could not be reached
    parent_id: str | None = None  # the MLflow run of its sweep
    status: Status = "RUNNING"
    overrides: Sequence[str] = ()
    config: Mapping[str, Any] = field(default_factory=dict)  # flat, with the overrides' keys
    tags: Mapping[str, str] = field(default_factory=dict)
    metric: str = ""  # the score that runs are chosen by, on dev
    metrics: Mapping[str, float] = field(default_factory=dict)
    epochs: Sequence[Mapping[str, float]] = ()  # each epoch's metrics, `epoch` and `timestamp`
    notes: Sequence[str] = ()
    error: str | None = None
    warnings: Sequence[str] = ()  # the notes that say why a score could be misleading

    @property
    def label_issues(self) -> Any:
        """A DataFrame of the held-out rows, with the labels most likely to be wrong first.

        Raises:
            UserError: If the folder has no label_issues.csv, as with an older run.
        """
        import pandas as pd

        if not (path := self.folder / LABEL_ISSUES).exists():
            raise UserError(
                f"There is no {path}. Training writes this file, and `evaluate` does not. If the "
                "run was made by an earlier version of textsweep, repeat the run."
            )
        table = pd.read_csv(path, dtype=str, keep_default_na=False).map(without_formula_guard)
        if Tag.TARGETS not in self.tags:  # several targets' labels differ in type, and stay strings
            space, is_typed = target_in(self).space, Tag.TYPED in self.tags
            for name in ("label", "suggested"):
                table[name] = table[name].map(
                    lambda cell: space.as_python(space.from_run_cell(cell), is_typed)
                )
        numbers = [name for name in ("line", "row", "score") if name in table]
        return table.assign(**{name: pd.to_numeric(table[name]) for name in numbers})


def target_in(run: RunResult) -> Target:
    """Return the target of a run that has read its data. The target has no labels."""
    positive, gives_answers = run.tags.get(Tag.POSITIVE) or None, Tag.ANSWERS_ONLY in run.tags
    return make_target(run.tags[Tag.TARGET], positive=positive, gives_answers=gives_answers)


def target_tags(target: Target) -> dict[str, str]:
    """Return the tags from which `target_in` rebuilds this target."""
    tags = {Tag.TARGET: kind_name(target), Tag.POSITIVE: target.rule.positive or ""}
    return tags | ({Tag.ANSWERS_ONLY: "true"} if target.rule.gives_answers else {})


def annotator_tags(scored_rows: Mapping[str, Split]) -> dict[str, str]:
    """Return the tags that name the models which labelled the rows scored as "dev" or "test"."""
    models = {split: annotating_models(rows) for split, rows in scored_rows.items()}
    return {Tag.ANNOTATORS.format(split): names for split, names in models.items() if names}


def is_ensemble(run: RunResult) -> bool:
    """Return whether the run blends other runs. Its overrides are then those of the whole sweep."""
    return Tag.ENSEMBLE_WINS in run.tags


def is_losing_ensemble(run: RunResult) -> bool:
    """Return whether the run is an ensemble that did not improve enough on the best single job."""
    return run.tags.get(Tag.ENSEMBLE_WINS) == "false"


def is_unscored(run: RunResult) -> bool:
    """Return whether the run had too few labels to hold any out, and so has no dev scores."""
    return Tag.UNSCORED in run.tags


def write_record(result: RunResult, name: str = RECORD) -> None:
    """Write the result atomically to the file `name` in its folder, and note it in the ledger."""
    record = {"format": RECORD_FORMAT, **asdict(result)}
    del record["folder"]  # so that the folder can be moved
    with atomic_path(result.folder / name) as draft:
        draft.write_text(json.dumps(record, indent=2, default=str), encoding="utf-8")
        Ledger.beside(result.folder / name).note(name, draft)


def read_record(folder: Path, name: str = RECORD) -> RunResult:
    """Read the record in the file `name` of a folder, in the current format or an earlier one.

    Raises:
        UserError: If the file is absent or damaged, or a later textsweep wrote it.
    """
    try:
        record = json.loads((folder / name).read_text(encoding="utf-8"))
        if record.pop("format") > RECORD_FORMAT:
            raise UserError(
                f"{folder} was written by a later version of textsweep. Upgrade textsweep."
            )
        if Tag.TARGET not in record["tags"] and Tag.POSITIVE in record["tags"]:
            is_multilabel = "test/f1_micro" in record["metrics"]
            record["tags"][Tag.TARGET] = "several labels" if is_multilabel else "one label"
        return RunResult(folder=folder, **record)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UserError(
            f"{folder / name} is missing or damaged. Name the folder of a complete run."
        ) from error
