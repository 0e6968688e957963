"""What each kind of run does, step by step, once it has read its data.

The kinds are described in `records/job.py`. A search's trial is not among these functions, since
it is only validated: see `sweeps/search/worker_tasks.py`.
"""

from textsweep.plugin.context import merge_process_report
from textsweep.records.job import Ensemble, Finalist, SearchEnsemble, UntriedCandidate
from textsweep.records.layout import job_results
from textsweep.records.leaderboard import comparable_groups, dev_rank
from textsweep.records.result import is_losing_ensemble
from textsweep.report.outcome import Outcome
from textsweep.runs import steps
from textsweep.runs.active_run import ActiveRun
from textsweep.runs.ensemble import validate_ensemble
from textsweep.runs.paid_calls import announce_calls
from textsweep.runs.trainer import stage
from textsweep.runs.trial import Trial
from textsweep.runs.unscored import run_unscored
from textsweep.runs.validation import validate_model


def run_by_kind(run: ActiveRun, trial: Trial | None) -> Outcome | None:
    """Do the work of a run.

    Args:
        run: The run, which has read its data.
        trial: For a search's finalist, the validation that the search has made.

    Returns:
        What the report shows, or None if there were no rows to test on.
    """
    if run.trainer.data.is_unscored:
        return run_unscored(run)
    match run.job.kind:
        case Finalist() as finalist:
            assert trial is not None
            return _run_finalist(run, finalist, trial)
        case Ensemble() | SearchEnsemble() as ensemble:
            return _run_ensemble(run, ensemble)
        case _:
            return _run_single_model(run)


def _run_single_model(run: ActiveRun) -> Outcome:
    """Validate one model on dev or in folds, then fit, save, test and explain it."""
    run.trainer.prepare(run.training_context)
    announce_calls(run.trainer, run.training_context)
    trial = validate_model(run.trainer, run.training_context, run.checkpoint)

    saved = steps.save_final_model(run, trial)
    outcome = steps.score(run, saved, trial)
    steps.measure_costs(run, saved, outcome)
    if _explains_every_job(run) or _is_worth_explaining(run):
        steps.explain(run, saved, outcome)
        steps.add_learning_curve(run, saved, outcome)
    steps.measure_exported_model(run, saved, trial)
    steps.write_report(run, outcome)
    return outcome


def _run_finalist(run: ActiveRun, finalist: Finalist, trial: Trial) -> Outcome:
    """Fit, save, test and explain a model that a search has already validated."""
    run.trainer.prepare(run.training_context)
    merge_process_report(finalist.trial_record.metrics, finalist.trial_record.notes, run.context)

    saved = steps.save_final_model(run, trial)
    outcome = steps.score(run, saved, trial)
    steps.measure_costs(run, saved, outcome)
    if _explains_every_job(run) or finalist.is_winner:
        steps.explain(run, saved, outcome)
        steps.add_learning_curve(run, saved, outcome)
    steps.measure_exported_model(run, saved, trial)
    steps.write_report(run, outcome, earlier_seconds=trial.seconds)
    return outcome


def _run_ensemble(run: ActiveRun, ensemble: Ensemble | SearchEnsemble) -> Outcome:
    """Blend finished jobs, from the predictions and models that they saved. Nothing is trained."""
    with stage("fit", "Building the ensemble", run.training_context):
        trial = validate_ensemble(ensemble, run.trainer, run.training_context)

    saved = steps.save_final_model(run, trial)
    outcome = steps.score(run, saved, trial, members=ensemble.candidates)
    steps.measure_costs(run, saved, outcome)
    if _explains_every_job(run) or not is_losing_ensemble(run.result):
        steps.explain(run, saved, outcome)
    steps.measure_exported_model(run, saved, trial)
    steps.write_report(run, outcome)
    return outcome


def _explains_every_job(run: ActiveRun) -> bool:
    """Return False in a sweep that saves time by explaining only the jobs that may win it."""
    return not (run.job.sweep_folder and run.settings.host.explain.leaders_only)


def _is_worth_explaining(run: ActiveRun) -> bool:
    """Return whether a search asked for it, or the model leads its sweep on dev so far."""
    job, result = run.job, run.result
    if isinstance(job.kind, UntriedCandidate):
        return job.kind.is_explained
    assert job.sweep_folder
    jobs = job_results(job.sweep_folder, job.parent_id)
    finished = [other for other in jobs if other.status == "FINISHED"]
    rivals = comparable_groups([result, *finished])[0]
    rank = dev_rank([result], result.metric)
    return all(rank <= dev_rank([rival], result.metric) for rival in rivals)
