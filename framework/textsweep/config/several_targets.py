"""Trains `dataset.target_columns`: an ordinary run or sweep for each, and then one model of all."""

import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from textsweep.config.multirun import launch_sweep
from textsweep.config.overrides import key_of
from textsweep.config.plan import Plan
from textsweep.config.single_run import launch_run, run_folder
from textsweep.config.target_plans import (
    naming_the_target,
    overrides_by_target,
    plan_for_target,
    refuse_answering_models,
    settings_of_data,
)
from textsweep.plugin.registry import Registry
from textsweep.records.job import Job
from textsweep.records.layout import BEST, RUN, SWEEP, check_inputs, published_path
from textsweep.records.leaderboard import Leaderboard, is_within_limits
from textsweep.records.ownership import claimed
from textsweep.records.result import RunResult
from textsweep.records.targets import TARGETS, target_folders
from textsweep.runs.combining import Combined, combine
from textsweep.runs.goal import define_goal
from textsweep.runs.identity import input_paths, names_a_pipe
from textsweep.runs.job import job_workspace
from textsweep.runs.loading import Data, DataSource
from textsweep.runs.recording import Recording, recording
from textsweep.runs.trained_target import TrainedTarget
from textsweep.settings import AbstainOptions, LimitOptions, Settings
from textsweep.sweeps.search.encoder_pass import EncoderPass, budget_ratio
from textsweep.sweeps.several_targets import conclude_targets
from textsweep.system.errors import FailedJobsError, UserError
from textsweep.system.terminal import progress, say
from textsweep.targets.kinds import target_of

_SHARE_FOR_COMBINING = 0.03  # of the budget
# The search that embeds the texts is offered this many times the time of a later one.
_SHARES_TO_EMBED = 9
_DEFAULT_BUDGET = 540  # of `experiment=auto`, for one target


class TrainedTargets(NamedTuple):
    """The result of `launch_targets`.

    Attributes:
        folder: The folder of the whole run or sweep.
        result: The record of the combined run, whose folder holds the model.
        combined: What its report shows.
        boards: For a sweep, each target's leaderboard, with the folder of that target's sweep.
        failure: If some jobs of a sweep failed, the error to raise once the result is shown.
    """

    folder: Path
    result: RunResult
    combined: Combined
    boards: Mapping[str, tuple[Leaderboard, Path]]
    failure: FailedJobsError | None = None


@dataclass(frozen=True)
class _Target:
    """A target that is ready to be trained."""

    column: str
    plan: Plan
    values: Mapping[str, object]  # the settings of its data and its goal, by key
    data: Data


def launch_targets(
    plan: Plan, columns: Sequence[str], started: float, *, is_sweep: bool, own_logging: bool
) -> TrainedTargets:
    """Train each target in a folder of its own, and save their models as one.

    Args:
        plan: The checked overrides.
        columns: The targets, from `target_columns_of`.
        started: When the command began, as `time.time()`. The budget counts from then.
        is_sweep: Whether each target gets a sweep or a search, and not a single run.
        own_logging: Let Hydra set up logging. If false, the caller's logging stays as it is.
    """
    # `abspath` folds "..", which `Path.absolute` does not.
    home = Path(os.path.abspath(plan.config.hydra.sweep.dir)) if is_sweep else run_folder(plan)  # noqa: PTH100
    overrides = [*plan.loader.overrides_to_repeat(plan.overrides), *plan.target_overrides]
    flags = [*plan.flags, *(["-m"] if is_sweep else [])]
    job = Job(home, overrides, plan.tracking, flags, plan.force, plan.tables)
    plan = _with_time_for_each_target(plan, len(columns))
    limit = _whole_limit(plan)
    targets = _prepare(plan, columns, job, limit, is_sweep=is_sweep)
    name = f"targets {', '.join(columns)}"
    if not is_sweep:
        return _run_each(targets, job, name, limit, own_logging=own_logging)
    end = started + (1 - _SHARE_FOR_COMBINING) * (plan.config.budget or math.inf)
    return _sweep_each(
        targets, job, name, limit, _Sweeps(end, own_logging, EncoderPass(len(targets)))
    )


def _with_time_for_each_target(plan: Plan, count: int) -> Plan:
    """Raise the default budget, so that the first search can afford a single search's encoder."""
    typed_keys = map(key_of, plan.loader.overrides_to_repeat(plan.overrides))
    if plan.config.budget != _DEFAULT_BUDGET or "budget" in typed_keys:
        return plan
    longer = plan.with_overrides([f"budget={round(_DEFAULT_BUDGET * budget_ratio(count))}"])
    return replace(longer, target_overrides=plan.target_overrides)


def _prepare(
    plan: Plan, columns: Sequence[str], job: Job, limit: LimitOptions, *, is_sweep: bool
) -> list[_Target]:
    """Plan each target and read its data, so that a mistake stops the command before it trains."""
    typed, folders = overrides_by_target(plan, columns), target_folders(job.folder, columns)
    shares = {f"limit.{name}": value / len(columns) for name, value in vars(limit).items() if value}
    if shares:
        listed = " and ".join(f"{key}={value:.3g}" for key, value in shares.items())
        say(f"The limits are for the whole model, so each target must meet {listed}.")

    targets = []
    for column in columns:
        values = {SWEEP.key if is_sweep else RUN.key: folders[column], **shares}
        with _as_error_of(column), progress(f"Reading the labels of {column}"):
            target_plan = plan_for_target(plan, column, typed[column], values)
            settings = settings_of_data(target_plan)
            if is_sweep:  # its jobs' models are checked once the jobs are known
                check_inputs(input_paths(settings), replace(job, sweep_folder=job.folder))
            else:
                refuse_answering_models(target_plan, [target_plan.overrides])
            data = _read_data(settings, job, plan.registry)
            if settings.host.abstain.is_asked and not target_of(data.corpus).space.has_classes:
                say(f"{column} is a number, so it has a prediction interval and never abstains.")
                values |= dict.fromkeys(f"abstain.{name}" for name in vars(AbstainOptions()))
                target_plan = plan_for_target(plan, column, typed[column], values)
                settings = settings_of_data(target_plan)
            define_goal(data.corpus, settings.host)
        targets.append(_Target(column, target_plan, settings.flat, data))
    return targets


def _read_data(settings: Settings, job: Job, registry: Registry) -> Data:
    """Return a target's data. Its notes are not shown, since the target's own run shows them."""
    if names_a_pipe(settings.dataset):
        raise UserError(
            "The data is read once for each target, but a pipe can be read only once. Save the "
            "data as a file."
        )
    with job_workspace(settings, job, registry, quiet=True) as (context, cache):
        return DataSource(settings, cache, job).read(context)


def _whole_limit(plan: Plan) -> LimitOptions:
    if any(key_of(line).startswith("limit.") and "," in line for line in plan.overrides):
        raise UserError("With several targets, give each limit.* option a single value.")
    return LimitOptions(plan.config.limit.ms, plan.config.limit.megabytes)


def _run_each(
    targets: Sequence[_Target], job: Job, name: str, limit: LimitOptions, *, own_logging: bool
) -> TrainedTargets:
    """Make one run for each target, and combine the runs in the job's folder."""
    with claimed(job.folder, RUN, force=job.force) as claim:
        with recording(replace(job, folder=claim.folder), name) as run:
            trained = []
            for position, target in enumerate(targets, 1):
                say(f"Target {position} of {len(targets)}: {target.column}", "bold")
                with _as_error_of(target.column, job.folder if position > 1 else None):
                    result = launch_run(target.plan, own_logging=own_logging).result
                run.tracked.add_child(result.run_id)
                trained.append(TrainedTarget(target.column, result, target.data))
            combined = combine(trained, limit, run)
        claim.publish()
    return TrainedTargets(job.folder, replace(run.result, folder=job.folder), combined, {})


def _sweep_each(
    targets: Sequence[_Target], job: Job, name: str, limit: LimitOptions, sweeps: "_Sweeps"
) -> TrainedTargets:
    """Run a sweep for each target, and combine their best models in the folder `best/`."""
    with claimed(job.folder, SWEEP, force=job.force) as claim:
        with recording(replace(job, folder=claim.folder), f"sweep {name}", SWEEP.record) as parent:
            # A target with nearly all the rows goes first, so that its pass serves the others.
            most_rows = max(map(_row_count, targets))
            by_size = sorted(targets, key=lambda target: _row_count(target) < 0.9 * most_rows)
            for position, target in enumerate(by_size):
                say(f"Target {position + 1} of {len(targets)}: {target.column}", "bold")
                with _as_error_of(target.column, job.folder if position else None):
                    sweeps.run(target, by_size[position + 1 :], parent)

            trained = [sweeps.best_of(target) for target in targets]
            boards = {target.column: sweeps.boards[target.column] for target in targets}
            best = replace(job, folder=claim.folder / BEST, parent_id=parent.result.run_id)
            with recording(best, name) as run:
                combined = combine(trained, limit, run)
            conclude_targets(parent, run.result, combined, [path for _, path in boards.values()])
        if sweeps.is_incomplete:
            claim.keep_earlier()
        claim.publish()
    folder = published_path(claim.folder) if claim.published else claim.folder
    result = replace(run.result, folder=folder / BEST)
    return TrainedTargets(folder, result, combined, boards, sweeps.failure)


@dataclass
class _Sweeps:
    """The targets' sweeps, which run in turn and share one budget and one encoder pass.

    Attributes:
        end: The moment by which the last sweep should end.
        own_logging: Whether Hydra sets up logging.
        encoder_pass: What the searches so far have embedded.
        boards: The leaderboard and the folder of each sweep that has ended, by its target.
        failure: The error of the last sweep in which some jobs failed.
        is_incomplete: Whether a job has failed, or a search has ended early.
    """

    end: float
    own_logging: bool
    encoder_pass: EncoderPass
    boards: dict[str, tuple[Leaderboard, Path]] = field(default_factory=dict)
    failure: FailedJobsError | None = None
    is_incomplete: bool = False

    def run(self, target: _Target, later: Sequence[_Target], parent: Recording) -> None:
        """Run a target's sweep in its share of the time. Time that it leaves goes to the others."""

        def keep(board: Leaderboard, folder: Path, _ui_command: str) -> None:
            if board.best and is_within_limits(board.best):
                self.boards[target.column] = board, folder
                parent.tracked.add_child(board.best.parent_id or "")

        must_embed = target.plan.config.plan.enabled and not self.encoder_pass.encoders
        started, shares = time.time(), max(_SHARES_TO_EMBED, len(later)) if must_embed else 1
        seconds = max(1, (self.end - started) * shares / (shares + len(later)))
        differences = [
            {key: value for key, value in other.values.items() if value != target.values[key]}
            for other in later
        ]
        try:
            state = launch_sweep(
                target.plan,
                started,
                keep,
                own_logging=self.own_logging,
                seconds=seconds,
                encoder_pass=replace(self.encoder_pass, later_targets=differences),
            )
        except FailedJobsError as error:
            if target.column not in self.boards:
                raise
            self.failure = FailedJobsError(f"Target '{target.column}': {error}")
            self.is_incomplete = True
            return
        assert state
        self.encoder_pass = state.encoder_pass or self.encoder_pass
        self.end += state.base.budget.started - started  # downloads and queues do not count
        self.is_incomplete |= state.is_interrupted or state.is_cut_short
        if state.is_interrupted and later:
            say("The remaining targets get only the quickest model. Press Ctrl-C to stop at once.")
            self.end = time.time()

    def best_of(self, target: _Target) -> TrainedTarget:
        """Return the winner of a target's sweep."""
        board, folder = self.boards[target.column]
        assert board.best
        return TrainedTarget(target.column, replace(board.best, folder=folder / BEST), target.data)


def _row_count(target: _Target) -> int:
    return len(target.data.corpus.train) + len(target.data.corpus.dev)


@contextmanager
def _as_error_of(column: str, home: Path | None = None) -> Iterator[None]:
    """Name the target in any `UserError`. `home` is given if it has other targets' new results."""
    try:
        yield
    except UserError as error:
        if home:
            say(
                f"The targets before {column} are finished, and have replaced their folders in "
                f"{home / TARGETS}. To reuse them, repeat the command with resume=true."
            )
        raise naming_the_target(error, column) from error
