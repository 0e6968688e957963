"""Counts the paid calls that a run will make before it makes any, and reports them afterwards."""

from textsweep.classifier.answering import (
    approve,
    call_metrics,
    rehearsing,
    report_calls,
    total_of,
)
from textsweep.plugin.calls import Quote
from textsweep.plugin.context import Context, silent
from textsweep.runs.fitting import is_paid
from textsweep.runs.trainer import Trainer
from textsweep.runs.validation import validate_model
from textsweep.settings import Settings


def has_paid_model(settings: Settings) -> bool:
    """Return whether a run's model, or its teacher, costs money."""
    return is_paid((settings.teacher or settings).model)


def quote_run(trainer: Trainer, context: Context) -> Quote:
    """Return the cost of all the calls of a run that has a paid model.

    This goes through the steps that make the calls, so the count is exact with any folds or cache.
    """
    corpus, context = trainer.data.corpus, silent(context)
    with rehearsing(trainer.meter) as quotes:
        if trainer.settings.teacher:
            trainer.answers_of_teacher(context)
        elif trainer.data.is_unscored:
            trainer.fit(corpus, context).predict(corpus.test, context)
        else:
            final = validate_model(trainer, context).final(trainer, context, None)
            final.predict_test(corpus.test, context)
    return total_of(quotes)


def announce_calls(trainer: Trainer, context: Context) -> None:
    """Say what a run's calls will cost, or raise a `UserError` if they exceed the limit."""
    if has_paid_model(trainer.settings):
        is_teacher = trainer.settings.teacher is not None
        approve(quote_run(trainer, context), trainer.meter, is_teacher=is_teacher)
        trainer.meter.is_announced = True


def record_calls(trainer: Trainer, context: Context) -> None:
    """Add a run's calls, tokens, latency and unmapped replies to its metrics and notes."""
    context.metrics.update(call_metrics(trainer.meter))
    report_calls(trainer.meter, context.note)
