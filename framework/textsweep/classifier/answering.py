"""The pipeline of a model that gives answers and no scores, and that may charge for each one."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median
from typing import Self

from textsweep.classifier.pipeline import Pipeline
from textsweep.data.answer_sets import map_answer_set
from textsweep.data.answers import map_answer
from textsweep.data.corpus import Label
from textsweep.plugin.calls import AnswersError, NoAnswer, Quote
from textsweep.plugin.meter import Meter
from textsweep.plugin.protocols import Inputs
from textsweep.system.errors import UserError, counted, listing
from textsweep.system.terminal import printable, say
from textsweep.targets.arrays import Matrix
from textsweep.targets.label_spaces import LabelSpace

_LISTED_REPLIES = 10


@dataclass(frozen=True, kw_only=True)
class AnsweringPipeline(Pipeline):
    """A model that provides "answers". Whatever it replies becomes a label of `space`, or None."""

    space: LabelSpace
    meter: Meter

    @classmethod
    def of(cls, pipeline: Pipeline, space: LabelSpace, meter: Meter) -> Self:
        """Return the answering form of a pipeline, and give the meter the model's limit."""
        if pipeline.is_paid:
            meter.max_calls = pipeline.model.max_calls
        return cls(**vars(pipeline), space=space, meter=meter)

    def scores(self, inputs: Inputs) -> Matrix:
        """Return 1 for each label that the model gives a text, and 0 for the others."""
        labels = self.answers(inputs)
        return self.space.indicators([label or () for label in labels]).astype(float)

    def answers(self, inputs: Inputs) -> list[Label | None]:
        """Return each text's label, or None where the reply gives none.

        Raises:
            UserError: If the texts need more calls than are allowed, or the model cannot answer.
        """
        if self.is_paid and not self.meter.is_announced and self.meter.quotes is None:
            approve(self.model.quote(inputs, self.meter), self.meter)
        labels, error = self.answers_so_far(inputs)
        if error:
            raise error
        return labels

    def answers_so_far(self, inputs: Inputs) -> tuple[list[Label | None], AnswersError | None]:
        """Return the labels that the model gives before anything stops it, and what stopped it.

        The caller must have told the user of the calls.
        """
        texts = inputs.documents.texts
        if self.meter.quotes is not None:
            self.meter.quotes.append(self.model.quote(inputs, self.meter))
            return [None] * len(texts), None
        error = None
        try:
            replies = self.model.answers(inputs, self.meter)
        except AnswersError as stopped:
            replies, error = stopped.answers or [NoAnswer("not asked")] * len(texts), stopped
        labels = list(map(self._label_in, replies))
        for text, reply, label in zip(texts, replies, labels, strict=True):
            is_interrupted = error and isinstance(reply, NoAnswer)
            if label is None and not (is_interrupted or self.meter.is_in_a_service):
                self.meter.unmapped[text] = _shown(reply)
        return labels, error

    def _label_in(self, reply: str | NoAnswer) -> Label | None:
        if isinstance(reply, NoAnswer):
            return None
        if self.space.is_multilabel:
            return map_answer_set(reply, self.space.labels)
        return map_answer(reply, self.space.labels)


def _shown(reply: str | NoAnswer) -> str:
    if isinstance(reply, NoAnswer):
        return f"[{reply.reason}]"
    return repr(listing([" ".join(reply.split())], 1, 60))


def paid_meter(pipeline: Pipeline) -> Meter | None:
    """Return the meter of a pipeline whose predictions cost money, or None if they are free."""
    return pipeline.meter if isinstance(pipeline, AnsweringPipeline) and pipeline.is_paid else None


@contextmanager
def rehearsing(meter: Meter) -> Iterator[list[Quote]]:
    """Make no call within the block. Every text goes unanswered, and the list gets the quotes."""
    meter.quotes = []
    try:
        yield meter.quotes
    finally:
        meter.quotes = None


def total_of(quotes: Sequence[Quote]) -> Quote:
    """Return the sum of one or more quotes from the same model."""
    calls, tokens = sum(quote.calls for quote in quotes), sum(quote.tokens for quote in quotes)
    example = next((quote.example for quote in quotes if quote.example), "")
    return Quote(quotes[0].recipient, calls, tokens, example)


def cost_sentence(quote: Quote, bound: str = "") -> str:
    """Return what the calls will cost. `bound` is "up to " if their number is not known exactly."""
    if not quote.calls:
        return f"No call to {quote.recipient} is needed."
    return (
        f"This makes {bound}{counted(quote.calls, 'call')} to {quote.recipient}, with about "
        f"{quote.tokens:,} input tokens in all. Each call sends one of your texts."
    )


def approve(quote: Quote, meter: Meter, bound: str = "", *, is_teacher: bool = False) -> None:
    """Tell the user what some calls will cost, or raise a `UserError` if they are too many."""
    made = meter.count.value()
    if quote.calls and (needed := made + quote.calls) > meter.max_calls:
        earlier = f", and {made:,} have been made" if made else ""
        where = f", or for a saved model add --max-calls {needed} (max_calls in textsweep.load)"
        if is_teacher:
            where = " inside the quotes of teacher='...'"
        raise UserError(
            f"This needs {bound}{counted(quote.calls, 'call')} to {quote.recipient}, but the limit "
            f"is {meter.max_calls:,}{earlier}. To allow them, set model.max_calls={needed}{where}"
        )
    if quote.calls:
        say(cost_sentence(quote, bound))


def show_dry_run(quote: Quote, meter: Meter, bound: str = "") -> None:
    """Print what `--dry-run` shows: the cost of the calls, and one request."""
    print(cost_sentence(quote, bound))
    if quote.calls > meter.max_calls:
        print(f"That is more than the limit of {meter.max_calls:,} calls (model.max_calls).")
    if quote.example:
        print(f"\nOne of the prompts:\n\n{printable(quote.example)}\n")
    print("This was a dry run, so nothing was sent or written.")


def call_metrics(meter: Meter) -> dict[str, float]:
    """Return what the replies cost when they were first received, whether or not they are new."""
    usage = list(meter.usage.values())
    if not usage:
        return {}
    return {
        "calls/total": len(usage),
        "calls/new": sum(reply.is_new for reply in usage),
        "calls/input_tokens": sum(reply.input_tokens for reply in usage),
        "calls/output_tokens": sum(reply.output_tokens for reply in usage),
        "calls/ms": 1000 * median(reply.seconds for reply in usage),
        "calls/unmapped": len(meter.unmapped),
    }


def report_calls(meter: Meter, note: Callable[[str], object]) -> None:
    """Tell the user how many calls were made, and which replies gave no class."""
    if metrics := call_metrics(meter):
        total, new = metrics["calls/total"], metrics["calls/new"]
        note(
            f"Replies used: {total:,} ({new:,} from new calls, {total - new:,} from the cache). "
            f"When first received, they took {metrics['calls/input_tokens']:,} input tokens and "
            f"{metrics['calls/output_tokens']:,} output tokens, and the median call took "
            f"{metrics['calls/ms']:,.0f} ms."
        )
    if meter.unmapped:
        counts = Counter(sorted(meter.unmapped.values())).most_common()
        replies = listing((f"{reply} ({count:,})" for reply, count in counts), _LISTED_REPLIES, 90)
        note(
            f"Unmapped replies, which give none of the classes: {len(meter.unmapped):,}, counting "
            f"a repeated text once. The replies were: {replies}."
        )
