"""Asks any model for its answers, as an annotator or a fallback, whether or not it charges."""

from pathlib import Path

from textsweep.classifier.answering import AnsweringPipeline, paid_meter
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Label
from textsweep.plugin.calls import AnswersError
from textsweep.plugin.meter import CallCount
from textsweep.text.documents import Documents


def ask(
    predictor: Predictor, documents: Documents
) -> tuple[list[Label | None], AnswersError | None]:
    """Return each text's label, or None where the model gives none or abstains.

    The second result is the error that stopped the model before the last text, if one did. The
    caller must have told the user of any paid calls.
    """
    scorer = predictor.scorer
    if isinstance(scorer, AnsweringPipeline):
        return scorer.answers_so_far(scorer.inputs(documents))
    predictions = predictor.predict(documents)
    pairs = zip(predictions.predicted_labels, predictions.answered, strict=True)
    return [label if is_answered else None for label, is_answered in pairs], None


def limit_calls(predictor: Predictor, max_calls: int | None) -> Predictor:
    """Give a paid model the limit of `--max-calls`, if that is set, and return the model."""
    if (meter := paid_meter(predictor.scorer)) and max_calls is not None:
        meter.max_calls = max_calls
    return predictor


def limit_calls_hourly(predictor: Predictor, count_file: Path | None = None) -> Predictor:
    """Make a paid model's limit apply to each hour, for a service, and return the model.

    Args:
        predictor: The model.
        count_file: A file in which the service's processes count their calls together.
    """
    if meter := paid_meter(predictor.scorer):
        meter.count = CallCount(count_file, is_hourly=True)
    return predictor
