"""The rules that docs/architecture.md gives for the core."""

import ast
import math
import re
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import numpy as np
import pytest

import samples
import textsweep
from samples import QUICK
from textsweep.config.plan import make_plan
from textsweep.data.corpus import Split
from textsweep.records.leaderboard import signed_run_score
from textsweep.runs.cache import Cache
from textsweep.runs.loading import Data
from textsweep.runs.trainer import Trainer
from textsweep.runs.validation import validate_model
from textsweep.splits.audit import Audit
from textsweep.sweeps.ranking import rank
from textsweep.targets.kinds import KINDS
from textsweep.testing.rig import topics

HOST = Path(textsweep.__file__).parent


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("textsweep", "textsweep_plugins", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 300


def test_no_host_code_outside_targets_asks_which_target_it_has():
    """It asks the label space a question, such as `has_classes`.

    `Numbers` alone may be named, to reach the attributes that only numbers have.
    """
    parts = [part.__name__ for kind in KINDS.values() for part in kind]
    kinds = "|".join(name for name in parts if name != "Numbers")
    asks = re.compile(
        rf"isinstance\(.*\b({kinds})\b|kind_name\([\w.]*\) ([!=]=|in) |targets\.ndim"
        r"|(rule\.thresholds|target\.window) is "
        r"|(if|not) [\w.]*(rule\.thresholds|target\.window)\b"
    )
    offending_lines = [
        f"{path.relative_to(HOST)}: {line.strip()}"
        for path in HOST.rglob("*.py")
        if path.parent.name != "targets"
        for line in ast.unparse(ast.parse(path.read_text("utf-8"))).splitlines()
        if asks.search(line)
    ]
    assert offending_lines == []


@pytest.mark.parametrize("how", [(), ("folds=3",), ("refit=true",)])
def test_trying_writes_nothing_and_never_sees_test(how, context):
    plan, corpus = make_plan([*how, *QUICK]), topics(3)
    held_out = []
    for test in (corpus.test, Split(["Unheard of"], ["stranger"])):
        data = Data(replace(corpus, test=test), {}, {}, Audit(), "")
        trainer = Trainer.for_data(plan.settings(plan.overrides), data, Cache(Path(), 0), context)
        held_out.append(validate_model(trainer, context).held_out)
    assert np.array_equal(held_out[0].outputs, held_out[1].outputs)
    assert list(Path().iterdir()) == []


def test_runs_are_ranked_the_way_that_the_metric_goes():
    runs = textsweep.sweep([*samples.table(), *QUICK, "model.C=0.001,1,0.03"]).runs
    losses = [one.runs[0].metrics["dev/log_loss"] for one in rank(runs, "log_loss").standings]
    assert losses == sorted(set(losses))
    assert signed_run_score(replace(runs[0], metrics={}), "dev", "log_loss") == -math.inf
