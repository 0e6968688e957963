"""Carries out a comparison or an estimate of shares, for the command and for Python alike."""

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

_OF_A_MODEL = (MANIFEST, *PARTS, *DESCRIPTION_FILES, *HISTORY_FILES)


class Judging(NamedTuple):
    metric: str | None
    require: str | None
    margin: float | None
    output: Path | None
    command: str
    force: bool
    assume_new: bool = False


def compare_on(
    models: Sequence[Model],
    given: Any,
    flags: FileFlags,
    asked: Judging,
    cascade_folder: Path | None,
    tracking_uri: str | None,
    device: str,
) -> SystemComparison:
    if not models:
        raise UserError("Name a model to score on that file.")
    check_output(COMPARISON, asked.output, [given], asked.force)
    if cascade_folder:
        _check_cascade_folder(cascade_folder, models, flags, asked.force)
    opened: dict[str, Predictor] = {}
    for at, model in enumerate(models, 1):
        name = redact(os.fspath(model)) if isinstance(model, str | os.PathLike) else f"model {at}"
        opened[f"{name} [{at}]" if name in opened else name] = open_model(
            model, tracking_uri, device
        )
    first, last = next(iter(opened.values())), [*opened.values()][-1]
    if cascade_folder and last.scorer.exported:
        raise UserError("--save-cascade needs the model that this one was exported from.")
    if cascade_folder and not (last.history or asked.assume_new):
        raise UserError(
            "This model has no record of its training rows, and a threshold that was chosen on "
            "them would be wrong. If you know that the rows are new to it, add --assume-new."
        )

    with progress("Scoring"):
        systems = read_systems(opened, given, flags, cache(say))
    comparison = judge_and_report(systems, asked._replace(metric=asked.metric or metric_of(first)))
    if cascade_folder:
        _save_cascade(last, comparison, cascade_folder, asked.force)
    return comparison


def judge_and_report(systems: Sequence[ComparedSystem], asked: Judging) -> SystemComparison:
    assert asked.metric
    if asked.require not in (None, *REQUIREMENTS):
        raise UserError(f"require must be {' or '.join(REQUIREMENTS)}.")
    if asked.margin is not None and not (asked.require and asked.margin >= 0):
        raise UserError("--margin is a number from 0, and goes with --require.")
    comparison = compare_systems(
        systems, asked.metric, asked.require, asked.margin, asked.assume_new
    )
    print_comparison(comparison)
    if asked.output:
        with COMPARISON.ledger(asked.output).replacing(
            COMPARISON.names, force=asked.force
        ) as draft:
            write_comparison(comparison, asked.command, draft, say)
        say(f"Wrote {asked.output / 'report.html'} and leaderboard.csv")
    return comparison


def shares_of(
    predictor: Predictor,
    given: Any,
    flags: FileFlags,
    asked: ShareOptions,
    output: Path | None,
    command: str,
    force: bool,
) -> Shares:
    check_output(SHARES, output, [given, asked.labelled], force)
    with progress("Reading the texts"):
        found = estimate_shares(predictor, given, flags, asked, say)
    print_shares(found)
    if output:
        with SHARES.ledger(output).replacing(SHARES.names, force=force) as draft:
            write_shares(found, command, draft, say)
        say(f"Wrote {output / 'report.html'} and shares.csv")
    return found


def check_output(layout: Layout, folder: Path | None, read: Sequence[Any], force: bool) -> None:
    if folder is None:
        return
    if folder.is_file() or any((folder / own.record).exists() for own in (RUN, SWEEP, EVALUATION)):
        raise UserError(f"{folder} is a file, or holds a run or a sweep. Name a new folder.")
    refuse_inputs(_paths(read), [folder / name for name in layout.names], layout.key)
    if not force:
        refuse_obstacles(layout.obstacles(folder), folder, layout.key)


def _paths(read: Sequence[Any]) -> list[Path]:
    return [Path(one).expanduser() for one in read if isinstance(one, str | os.PathLike)]


def _check_cascade_folder(
    folder: Path, models: Sequence[Model], flags: FileFlags, force: bool
) -> None:
    if not flags.slice_columns:
        raise UserError("--save-cascade needs a --column to pass texts on to.")
    manifests = [path / inner / MANIFEST for path in _paths(models) for inner in ("", MODEL)]
    refuse_inputs(manifests, [folder / name for name in _OF_A_MODEL], "--save-cascade")
    if not force:
        refuse_obstacles(
            Ledger.beside(folder / MANIFEST).obstacles(_OF_A_MODEL), folder, "--save-cascade"
        )


def _save_cascade(
    predictor: Predictor, comparison: SystemComparison, folder: Path, force: bool
) -> None:
    if comparison.cascade is None:
        raise UserError(
            f"A cascade needs classes, and at least {FEWEST_ROWS} rows that no model was trained "
            f"on. This file has {comparison.evidence.is_valid.sum():,} such rows. "
            "No model was saved."
        )
    before = predictor.abstention or Abstention(0, None, None)
    abstention = replace(before, threshold=comparison.cascade.threshold, precision=None)
    with Ledger.beside(folder / MANIFEST).replacing(_OF_A_MODEL, force=force) as draft:
        save_predictor(replace(predictor, abstention=abstention), draft)
        describe_model(draft)
        if predictor.history:
            write_history(predictor.history, draft)
    say(f"Wrote {folder}. Pass on the texts for which its column `abstained` is true.")
