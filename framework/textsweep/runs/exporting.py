"""A model's speed and size as exported, which is what `limit.*` is about."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import NamedTuple

from textsweep.classifier.answer_rows import answer
from textsweep.classifier.exported_model import export_predictor
from textsweep.classifier.model_files import megabytes_in
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import load_predictor, save_predictor
from textsweep.data.corpus import Split, shuffled
from textsweep.evaluation.metrics import measure
from textsweep.plugin.context import Context
from textsweep.records.result import LIMIT_USED
from textsweep.settings import LimitOptions
from textsweep.system.cores import limiting_threads
from textsweep.system.errors import UserError

_BESIDE = 0.85  # MB, for textsweep's wheel and MLflow's description
_MOST_TIMED, _FEWEST_TIMED, _COMPARED = 200, 15, 40  # texts
_SECONDS_UNDER_A_LIMIT, _SECONDS = 0.7, 0.02  # of timing
_MOST_CHANGE = 0.05  # of an answer's probability on average, which costs about its square


class Shipped(NamedTuple):
    ms: float
    megabytes: float
    int8: bool = False

    def metrics(self, limit: LimitOptions) -> dict[str, float]:
        found = {f"export/{name}": float(value) for name, value in self._asdict().items()}
        return found | ({LIMIT_USED: limit.share_used(*self[:2])} if limit.is_asked else {})


def as_exported(predictor: Predictor, held_out: Split, limit: LimitOptions) -> Shipped:
    """In int8 if that keeps its answers, and it runs a network or would break a limit."""
    rows = shuffled(held_out, 0).take(range(min(len(held_out), _MOST_TIMED)))
    seconds = _SECONDS_UNDER_A_LIMIT if limit.is_asked else _SECONDS

    def measured(int8: bool) -> Shipped | None:
        with limiting_threads(1), _exported(predictor, int8) as (exported, size):
            if int8 and not (exported.scorer.exported and _agree(predictor, exported, rows)):
                return None
            return Shipped(_median_ms(exported, rows, seconds), size, int8)

    if predictor.scorer.costly and (small := measured(int8=True)):
        return small
    exact = measured(int8=False)
    assert exact
    if predictor.scorer.costly or limit.share_used(*exact[:2]) <= 1:
        return exact
    is_too_large = limit.share_used(0, exact.megabytes) > 1
    return (is_too_large and measured(int8=True)) or exact


def as_it_is(predictor: Predictor, held_out: Split, folder: Path) -> Shipped:
    """For a model whose export is what it has saved, but for its history."""
    rows = held_out.take(range(min(len(held_out), _MOST_TIMED)))
    return Shipped(_median_ms(predictor, rows, _SECONDS), megabytes_in(folder) + _BESIDE)


def score_in_int8(predictor: Predictor, test: Split, metric: str, context: Context) -> None:
    """The scores of a run are of the model that it saves, and this one ships in another form."""
    with _exported(predictor, int8=True) as (exported, _):
        if (score := measure(exported.best_guesses(test), [metric]).get(metric)) is not None:
            context.metrics[f"export/test_{metric}"] = score
            context.note(f"It is exported in int8, and then its {metric} on test is {score:.3f}.")


@contextmanager
def _exported(predictor: Predictor, int8: bool) -> Iterator[tuple[Predictor, float]]:
    """With its megabytes. One that cannot be exported ships as it is saved."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "model")
        try:
            export_predictor(predictor, folder, int8)
        except UserError:
            save_predictor(predictor, folder)
        yield load_predictor(folder, "cpu"), megabytes_in(folder) + _BESIDE


def _agree(original: Predictor, exported: Predictor, rows: Split) -> bool:
    documents = original.documents_of(rows.take(range(min(len(rows), _COMPARED))))
    changes = abs(original.probabilities(documents) - exported.probabilities(documents))
    return bool(changes.max(axis=1).mean() <= _MOST_CHANGE * original.target.space.output_scale)


def _median_ms(predictor: Predictor, rows: Split, seconds: float) -> float:
    """From one raw text to its row of answers. The first builds tables, and does not count."""
    times, every = list[float](), predictor.documents_of(rows)
    for row in cycle(range(len(rows))):
        started, one = time.perf_counter(), every.take([row])
        answer(predictor, one)
        times.append(time.perf_counter() - started)
        if len(times) > _FEWEST_TIMED and sum(times[1:]) > seconds:
            break
    return 1000 * median(times[1:])
