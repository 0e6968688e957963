"""`evaluate` for a model with several targets: an ordinary evaluation of each, and a summary."""

import json
import os
from dataclasses import replace
from pathlib import Path

from textsweep.classifier.multi_target import MultiTargetPredictor
from textsweep.classifier.new_texts import FileFlags, open_new_table
from textsweep.data.columns import has_column
from textsweep.data.files import STDIN
from textsweep.data.frames import Given
from textsweep.records.job import Job
from textsweep.records.layout import EVALUATION
from textsweep.records.ownership import claimed
from textsweep.records.result import RunResult, Tag
from textsweep.records.targets import TargetResult, scores_by_target, target_folders, warnings_of
from textsweep.report.targets_report import write_targets_page
from textsweep.runs.evaluating import evaluate_model
from textsweep.runs.outputs import write_metrics
from textsweep.runs.recording import recording
from textsweep.system.errors import UserError, listing
from textsweep.system.ledger import refuse_inputs
from textsweep.system.terminal import say


def evaluate_targets(
    predictor: MultiTargetPredictor, model: str, data: Given, flags: FileFlags, job: Job
) -> tuple[RunResult, list[TargetResult]]:
    """Score each target that the rows have a column for, and record a summary of the scores.

    The arguments are those of `evaluate_model`.

    Returns:
        The summary's record, and each target's results.
    """
    columns = _labelled_targets(predictor, data, flags)
    inputs = [Path(data).expanduser()] if isinstance(data, str | os.PathLike) else []
    refuse_inputs(inputs, [job.folder / name for name in EVALUATION.names], EVALUATION.key)
    folders, targets = target_folders(job.folder, list(predictor.members)), []

    with claimed(job.folder, EVALUATION, force=job.force) as claim:
        with recording(replace(job, folder=claim.folder), job.name, EVALUATION.record) as run:
            for column in columns:
                say(f"Target: {column}", "bold")
                target_job = replace(job, folder=folders[column], name=f"{job.name} {column}")
                try:
                    result, outcome = evaluate_model(
                        predictor.only(column), model, data, flags, target_job
                    )
                except UserError as error:
                    raise UserError(f"Target '{column}': {error}") from error
                run.tracked.add_child(result.run_id)
                targets.append(TargetResult(column, result, outcome.test))
            run.update(
                {Tag.EVALUATED: model, Tag.TARGETS: json.dumps(list(predictor.members))},
                metrics=scores_by_target(list(predictor.members), targets),
                warnings=warnings_of(targets),
            )
            with EVALUATION.ledger(claim.folder).replacing(EVALUATION.outputs) as draft:
                write_metrics(run.result.metrics, draft)
                write_targets_page(run.result, targets, (), job.folder, draft)
            run.update(status="FINISHED")
        claim.publish()
    return replace(run.result, folder=job.folder), targets


def _labelled_targets(predictor: MultiTargetPredictor, data: Given, flags: FileFlags) -> list[str]:
    """Return the targets whose columns the rows have, and say which they lack."""
    if flags.label_columns:
        raise UserError(
            "--label-column names the labels of one target. Add --target COLUMN to choose that "
            "target, or give the file's columns the names that they had in training."
        )
    is_path = isinstance(data, str | os.PathLike)
    if is_path and (data is STDIN or Path(data).is_fifo() or Path(data).is_char_device()):
        raise UserError(
            "The rows are read once for each target, but a pipe can be read only once. Save the "
            "rows as a file, or choose one target with --target COLUMN."
        )
    expecting = replace(flags, label_columns=list(predictor.members))
    with open_new_table(data, predictor, expecting, lambda _: None, labelled=True) as table:
        absent = [column for column in predictor.members if not has_column(table, column)]
    if len(absent) == len(predictor.members):
        raise UserError(
            f"{table.path} has no column for any of the model's targets ({listing(absent)}). Name "
            "the columns as in training, or add --target COLUMN --label-column NAME."
        )
    if absent:
        say(f"These targets are not scored, since {table.path} lacks them: {listing(absent)}.")
    return [column for column in predictor.members if column not in absent]
