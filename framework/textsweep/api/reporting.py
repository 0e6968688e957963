"""Carries out a comparison or an estimate of class shares, for both the commands and Python."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from textsweep.analyses.compared_systems import read_systems
from textsweep.analyses.comparing import REQUIREMENTS, compare_systems
from textsweep.analyses.shares import ShareOptions, estimate_shares
from textsweep.api.models import Model, open_model
from textsweep.classifier.abstention import Abstention
from textsweep.classifier.answering import paid_meter, report_calls
from textsweep.classifier.asking import limit_calls
from textsweep.classifier.history import HISTORY_FILES, write_history
from textsweep.classifier.model_files import MANIFEST, PARTS
from textsweep.classifier.new_texts import FileFlags
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import save_predictor
from textsweep.evaluation.cascade import FEWEST_ROWS
from textsweep.records.layout import COMPARISON, EVALUATION, MODEL, RUN, SHARES, SWEEP, Layout
from textsweep.report.comparison import ComparedSystem, SystemComparison
from textsweep.report.comparison_report import print_comparison, write_comparison
from textsweep.report.shares_report import Shares, print_shares, write_shares
from textsweep.runs.evaluating import metric_of
from textsweep.system.errors import UserError
from textsweep.system.ledger import Ledger, refuse_inputs, refuse_obstacles
from textsweep.system.redaction import redact
from textsweep.system.terminal import progress, say
from textsweep.tracking.description import DESCRIPTION_FILES, describe_model

_MODEL_FILES = (MANIFEST, *PARTS, *DESCRIPTION_FILES, *HISTORY_FILES)


class ComparisonOptions(NamedTuple):
    """The options of a comparison.

    Attributes:
        metric: The metric to compare by, or None for the one that the models were chosen by.
        require: "better" or "no-worse": how the last model must compare with the first.
        margin: By how much the last model must be better, or may be worse.
        output: A folder for the report and the tables.
        command: The command or call, as the report shows it.
        force: Replace files that textsweep did not write, or that have changed since.
        assume_new: Treat the rows as new to a model with no record of its training rows.
        pass_on: The share of texts that a cascade is to pass on, or None to choose the best.
        max_calls: The limit on the calls of each paid model, or None for its own.
        target: Which target to compare, of the models or runs that have several.
    """

    metric: str | None
    require: str | None
    margin: float | None
    output: Path | None
    command: str
    force: bool
    assume_new: bool = False
    pass_on: float | None = None
    max_calls: int | None = None
    target: str | None = None


def compare_on(
    models: Sequence[Model],
    data: Any,
    flags: FileFlags,
    options: ComparisonOptions,
    cascade_folder: Path | None,
    tracking_uri: str | None,
    device: str,
) -> SystemComparison:
    """Score models on the same labelled rows, report the comparison, and perhaps save a cascade.

    Args:
        models: Anything that `open_model` takes. Each of the others is tested against the first.
        data: The labelled rows: a path or a `Frame`.
        flags: How to read `data`. Its `slice_columns` name the columns of other answers.
        options: What to compare by, what to require, and where to write.
        cascade_folder: Where to save the last model, changed to abstain where a column is better.
        tracking_uri: The MLflow store of a run id or model URI.
        device: The device to predict on.
    """
    if not models:
        raise UserError(
            "No model was given. Name at least one model to score on the labelled rows."
        )
    check_output(COMPARISON, options.output, [data], options.force)
    if cascade_folder:
        _check_cascade_folder(cascade_folder, models, options.force)
    predictors: dict[str, Predictor] = {}
    for number, model in enumerate(models, 1):
        name = (
            redact(os.fspath(model)) if isinstance(model, str | os.PathLike) else f"model {number}"
        )
        predictor = limit_calls(
            open_model(model, tracking_uri, device, options.target), options.max_calls
        )
        predictors[f"{name} [{number}]" if name in predictors else name] = predictor
    first = next(iter(predictors.values()))
    with_scores = [p for p in predictors.values() if not p.target.rule.gives_answers]
    last = (with_scores or [first])[-1]
    if cascade_folder or options.pass_on is not None:
        has_other = bool(flags.slice_columns) or len(with_scores) < len(predictors)
        _check_cascade(last, has_other, options.pass_on)
    if cascade_folder and last.scorer.exported:
        raise UserError(
            "--save-cascade cannot use an exported model. Give the original model that it was "
            "exported from."
        )
    if (cascade_folder or options.pass_on is not None) and not (last.history or options.assume_new):
        raise UserError(
            "The last model has no record of its training rows, so textsweep cannot check that "
            "these rows are new to it. A cascade threshold chosen on training rows would be wrong. "
            "If you know that the model was not trained on these rows, add --assume-new."
        )

    with progress("Scoring"):
        systems = read_systems(predictors, data, flags, cache(say))
    for meter in filter(None, (paid_meter(p.scorer) for p in predictors.values())):
        report_calls(meter, say)
    comparison = compare_and_report(
        systems, options._replace(metric=options.metric or metric_of(first))
    )
    if comparison.cascade is None and (cascade_folder or options.pass_on is not None):
        raise UserError(
            f"A cascade needs a model that predicts classes, and at least {FEWEST_ROWS} rows that "
            f"no model was trained on. This file has {comparison.evidence.is_valid.sum():,} such "
            "rows. No model was saved."
        )
    if cascade_folder:
        _save_cascade(last, comparison, cascade_folder, options.force)
    return comparison


def compare_and_report(
    systems: Sequence[ComparedSystem], options: ComparisonOptions
) -> SystemComparison:
    """Compare systems by `options.metric`, print the result, and write it to any output folder."""
    assert options.metric
    if options.require not in (None, *REQUIREMENTS):
        raise UserError(f"require must be {' or '.join(REQUIREMENTS)}.")
    if options.margin is not None and not (options.require and options.margin >= 0):
        raise UserError("--margin must be 0 or more, and can be used only with --require.")
    comparison = compare_systems(
        systems,
        options.metric,
        options.require,
        options.margin,
        options.assume_new,
        options.pass_on,
    )
    print_comparison(comparison)
    if options.output:
        with COMPARISON.ledger(options.output).replacing(
            COMPARISON.names, force=options.force
        ) as draft:
            write_comparison(comparison, options.command, draft, say)
        say(f"Wrote {options.output / 'report.html'} and leaderboard.csv")
    return comparison


def estimate_and_report_shares(
    predictor: Predictor,
    data: Any,
    flags: FileFlags,
    options: ShareOptions,
    output: Path | None,
    command: str,
    force: bool,
) -> Shares:
    """Estimate the class shares of unlabelled texts, print them, and write them to any `output`.

    Args:
        predictor: The model.
        data: The texts: a path, a list or a table.
        flags: How to read `data`.
        options: How to group the texts, and the labelled sample if there is one.
        output: A folder for the report and shares.csv, or None.
        command: The command or call, as the report shows it.
        force: Replace files that textsweep did not write, or that have changed since.
    """
    check_output(SHARES, output, [data, options.labelled], force)
    with progress("Reading the texts"):
        estimates = estimate_shares(predictor, data, flags, options, say)
    print_shares(estimates)
    if output:
        with SHARES.ledger(output).replacing(SHARES.names, force=force) as draft:
            write_shares(estimates, command, draft, say)
        say(f"Wrote {output / 'report.html'} and shares.csv")
    return estimates


def check_output(layout: Layout, folder: Path | None, inputs: Sequence[Any], force: bool) -> None:
    """Raise a `UserError` if writing to `folder` would replace something that must be kept.

    Args:
        layout: The files that will be written.
        folder: The output folder, or None if nothing will be written.
        inputs: What the command reads. Any paths among them are never replaced.
        force: Allow replacing files that textsweep did not write, or that have changed since.
    """
    if folder is None:
        return
    if folder.is_file() or any(
        (folder / kind.record).exists() for kind in (RUN, SWEEP, EVALUATION)
    ):
        raise UserError(f"{folder} is a file, or holds a run or a sweep. Name a new folder.")
    refuse_inputs(_paths_among(inputs), [folder / name for name in layout.names], layout.key)
    if not force:
        refuse_obstacles(layout.obstacles(folder), folder, layout.key)


def _paths_among(inputs: Sequence[Any]) -> list[Path]:
    return [Path(source).expanduser() for source in inputs if isinstance(source, str | os.PathLike)]


def _check_cascade(model: Predictor, has_other: bool, pass_on: float | None) -> None:
    if not has_other:
        raise UserError(
            "--save-cascade and --pass-on need a --column, which holds the predictions of the "
            "system that gets the model's low-confidence texts, or a saved LLM among the models."
        )
    model.target.require_scores("A cascade's first model")
    if pass_on is not None and not 0 <= pass_on <= 1:
        raise UserError("--pass-on must be a share from 0 to 1, such as 0.3 for 30% of the texts.")


def _check_cascade_folder(folder: Path, models: Sequence[Model], force: bool) -> None:
    manifests = [path / inner / MANIFEST for path in _paths_among(models) for inner in ("", MODEL)]
    refuse_inputs(manifests, [folder / name for name in _MODEL_FILES], "--save-cascade")
    if not force:
        refuse_obstacles(
            Ledger.beside(folder / MANIFEST).obstacles(_MODEL_FILES), folder, "--save-cascade"
        )


def _save_cascade(
    predictor: Predictor, comparison: SystemComparison, folder: Path, force: bool
) -> None:
    """Save a copy of the model that abstains below the cascade's confidence threshold."""
    assert comparison.cascade
    previous = predictor.abstention or Abstention(0, None, None)
    abstention = replace(
        previous, threshold=comparison.cascade.threshold, precision=None, level_thresholds=()
    )
    with Ledger.beside(folder / MANIFEST).replacing(_MODEL_FILES, force=force) as draft:
        save_predictor(replace(predictor, abstention=abstention), draft)
        describe_model(draft)
        if predictor.history:
            write_history(predictor.history, draft)
    say(
        f"Wrote the model to the folder {folder}. It abstains on the texts to pass on. To send "
        "those to another model, add --fallback to textsweep predict or textsweep serve."
    )
