"""Tells the user what a paid model or fallback will cost, before `predict` or `serve` calls it."""

import uuid
from collections.abc import Sequence

from textsweep.classifier.answering import approve, cost_sentence, rehearsing, total_of
from textsweep.classifier.asking import ask
from textsweep.classifier.fallback import WithFallback, last_model
from textsweep.classifier.predictor import Predictor
from textsweep.plugin.calls import Quote
from textsweep.plugin.meter import Meter
from textsweep.serving.labelling import Output
from textsweep.serving.parallel_prediction import Piece
from textsweep.system.terminal import say


def quote_pieces(
    pieces: Sequence[Piece], output: Output, predictor: Predictor, meter: Meter
) -> Quote:
    """Return the cost of the calls that predicting a whole input will make."""
    with rehearsing(meter) as quotes:
        ask(last_model(predictor), predictor.bare_documents([]))  # for if no text is passed on
        for piece in pieces:
            output.lines(predictor, *piece)
    return total_of(quotes)


def announce_prediction(quote: Quote, predictor: Predictor, meter: Meter) -> None:
    """Say what the calls will cost. If they exceed the limit, only a fallback may go ahead."""
    meter.is_announced = True
    if not isinstance(predictor, WithFallback) or quote.calls <= meter.max_calls:
        approve(quote, meter)
        return
    tokens = quote.tokens * meter.max_calls // quote.calls
    say(
        f"The fallback needs {quote.calls:,} calls, but the limit is {meter.max_calls:,}, so the "
        f"other texts will keep the model's own guess. To allow them all, add --max-calls "
        f"{quote.calls}. {cost_sentence(quote._replace(calls=meter.max_calls, tokens=tokens))}",
        "yellow",
    )


def announce_service(predictor: Predictor, meter: Meter) -> None:
    """Say who will get the texts of a server's requests, and at what cost."""
    paid = last_model(predictor)
    with rehearsing(meter) as quotes:
        ask(paid, paid.bare_documents([uuid.uuid4().hex]))  # a text whose reply is not cached
    texts = "Each text" if paid is predictor else "Each text on which the model abstains"
    say(
        f"{texts} is sent to {quotes[0].recipient}, in up to {meter.max_calls:,} calls an hour. A "
        f"call has about {quotes[0].tokens:,} input tokens besides its text."
    )
