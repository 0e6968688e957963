"""Measures the latency and size of a model's export, which the `limit.*` options restrict."""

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
from textsweep.classifier.saved_targets import load_any, save_any
from textsweep.data.corpus import Split, shuffled
from textsweep.evaluation.metrics import measure
from textsweep.plugin.context import Context
from textsweep.records.result import LIMIT_USED
from textsweep.settings import LimitOptions
from textsweep.system.cores import limiting_threads
from textsweep.system.errors import UserError

_OVERHEAD_MEGABYTES = 1.25  # for textsweep's wheel and MLflow's description
_MAX_TIMED, _FEWEST_TIMED, _MAX_COMPARED = 200, 15, 40  # numbers of texts
_SECONDS_UNDER_A_LIMIT, _SECONDS_WITHOUT_A_LIMIT = 0.7, 0.02  # how long to measure latency for
# How far int8 may move a text's probability, on average. The loss in score is about its square.
_MAX_MEAN_CHANGE = 0.05


class ExportCosts(NamedTuple):
    """The costs of an exported model.

    Attributes:
        ms: The median time to answer one text, in milliseconds.
        megabytes: The size of the export.
        int8: Whether the export is quantised to int8.
    """

    ms: float
    megabytes: float
    int8: bool = False

    def metrics(self, limit: LimitOptions) -> dict[str, float]:
        """Return the `export/*` metrics, with the share of the limit that is used if one is set."""
        metrics = {f"export/{name}": float(value) for name, value in self._asdict().items()}
        return metrics | ({LIMIT_USED: limit.share_used(*self[:2])} if limit.is_asked else {})


def as_exported(predictor: Predictor, held_out: Split, limit: LimitOptions) -> ExportCosts:
    """Export the model to a temporary folder, and measure it on one thread.

    The export is in int8 if that hardly changes its outputs, and if the model either runs a
    network or would otherwise exceed the limit on size.
    """
    rows = shuffled(held_out, 0).take(range(min(len(held_out), _MAX_TIMED)))
    seconds = _SECONDS_UNDER_A_LIMIT if limit.is_asked else _SECONDS_WITHOUT_A_LIMIT

    def measured(int8: bool) -> ExportCosts | None:
        with limiting_threads(1), _exported(predictor, int8) as (exported, size):
            if int8 and not exported.scorer.exported:
                return None
            # Without a limit, the figures only inform, and no export is made by them.
            if int8 and limit.is_asked and not _outputs_agree(predictor, exported, rows):
                return None
            return ExportCosts(_median_ms(exported, rows, seconds), size, int8)

    if predictor.scorer.costly and (quantised := measured(int8=True)):
        return quantised
    unquantised = measured(int8=False)
    assert unquantised
    if predictor.scorer.costly or limit.share_used(*unquantised[:2]) <= 1:
        return unquantised
    is_too_large = limit.share_used(0, unquantised.megabytes) > 1
    return (is_too_large and measured(int8=True)) or unquantised


def measure_saved_model(predictor: Predictor, held_out: Split, folder: Path) -> ExportCosts:
    """Measure a model as saved in `folder`. Its export would differ only in having no history."""
    rows = held_out.take(range(min(len(held_out), _MAX_TIMED)))
    return ExportCosts(
        _median_ms(predictor, rows, _SECONDS_WITHOUT_A_LIMIT),
        megabytes_in(folder) + _OVERHEAD_MEGABYTES,
    )


def measure_export_of(predictor: Predictor, held_out: Split) -> ExportCosts:
    """Measure the export that `textsweep export` makes by default, on one thread."""
    rows, int8 = held_out.take(range(min(len(held_out), _MAX_TIMED))), predictor.needs_int8
    with limiting_threads(1), _exported(predictor, int8) as (exported, size):
        return ExportCosts(_median_ms(exported, rows, _SECONDS_UNDER_A_LIMIT), size, int8)


def score_in_int8(predictor: Predictor, test: Split, metric: str, context: Context) -> None:
    """Record the int8 export's test score, since the run's scores are of the unquantised model."""
    with _exported(predictor, int8=True) as (exported, _):
        if (score := measure(exported.best_guesses(test), [metric]).get(metric)) is not None:
            context.metrics[f"export/test_{metric}"] = score
            context.note(
                "The model will be quantised to int8 when it is exported. The quantised model's "
                f"test {metric} is {score:.3f}."
            )


@contextmanager
def _exported(predictor: Predictor, int8: bool) -> Iterator[tuple[Predictor, float]]:
    """Yield the exported model and its megabytes. If it cannot be exported, use its saved form."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "model")
        try:
            export_predictor(predictor, folder, int8)
        except UserError:
            save_any(predictor, folder)
        yield load_any(folder, "cpu"), megabytes_in(folder) + _OVERHEAD_MEGABYTES


def _outputs_agree(original: Predictor, exported: Predictor, rows: Split) -> bool:
    documents = original.documents_of(rows.take(range(min(len(rows), _MAX_COMPARED))))
    changes = abs(original.probabilities(documents) - exported.probabilities(documents))
    return bool(changes.max(axis=1).mean() <= _MAX_MEAN_CHANGE * original.target.space.output_scale)


def _median_ms(predictor: Predictor, rows: Split, seconds: float) -> float:
    """Return the median milliseconds from one raw text to its row of answers.

    The first call may build tables, so it is not counted.
    """
    times, documents = list[float](), predictor.documents_of(rows)
    for row in cycle(range(len(rows))):
        started, document = time.perf_counter(), documents.take([row])
        answer(predictor, document)
        times.append(time.perf_counter() - started)
        if len(times) > _FEWEST_TIMED and sum(times[1:]) > seconds:
            break
    return 1000 * median(times[1:])
