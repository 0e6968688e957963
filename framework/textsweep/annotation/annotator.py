"""A model as the annotator of the labelling loop."""

from collections.abc import Sequence
from dataclasses import dataclass

from textsweep.annotation.label_file import LabelFile, Labels
from textsweep.annotation.loop import LabellingLoop
from textsweep.classifier.answering import rehearsing, total_of
from textsweep.classifier.asking import ask
from textsweep.classifier.predictor import Predictor
from textsweep.data.annotators import MODEL_PREFIX, model_named_in
from textsweep.data.corpus import NO_EXAMPLES, Corpus, Split, names_in
from textsweep.data.duplicates import normalised_text
from textsweep.plugin.calls import Quote
from textsweep.plugin.meter import Meter
from textsweep.system.errors import UserError
from textsweep.targets.kinds import make_target
from textsweep.targets.target import Target

# The learner is refitted after each batch. A batch is large enough for concurrent calls, and grows
# with the number of labels, since each answer then changes the learner less.
_MIN_BATCH_SIZE, _BATCHES_PER_DOUBLING = 16, 12
_TEXTS_TO_ESTIMATE_TOKENS = 200


@dataclass(frozen=True)
class ModelAnnotator:
    """Answers the loop's questions with a model, which may be any model.

    Attributes:
        name: The model's name in the column `labelled_by`.
        predictor: The model.
    """

    name: str
    predictor: Predictor

    def check(self, file: LabelFile) -> None:
        """Raise a `UserError` unless the model gives the kind of label that the file holds."""
        target = self.predictor.target
        target.require("texts", "An annotator must label whole texts.")
        if not target.space.has_classes or self.predictor.feature_columns:
            raise UserError(
                f"{self.name} cannot be an annotator, which must predict classes from the text "
                "alone. Use textsweep predict."
            )
        if self.predictor.source.is_pair:
            raise UserError(
                f"{self.name} compares pairs of texts, but label asks about one text at a time. "
                "Use textsweep predict."
            )
        if target.space.is_multilabel != file.is_multilabel:
            advice = "Add" if target.space.is_multilabel else "Leave out"
            raise UserError(
                f"{self.name} and {file.path} differ in whether a text may have several labels. "
                f"{advice} --multilabel, or name another file with -o."
            )

    def quote(self, texts: Sequence[str], meter: Meter, count: int) -> Quote:
        """Return the most that `count` calls will cost, by the tokens of a sample of the texts."""
        sample = texts[:: max(1, len(texts) // _TEXTS_TO_ESTIMATE_TOKENS)]
        with rehearsing(meter) as quotes:
            ask(self.predictor, self.predictor.bare_documents(sample))
        quote = total_of(quotes)
        if not quote.calls and len(sample) == len(texts):  # every reply is cached
            return quote
        return quote._replace(calls=count, tokens=quote.tokens * count // max(1, quote.calls))

    def label(self, loop: LabellingLoop, total: int) -> None:
        """Answer questions until the file holds `total` rows, or no text is left.

        A text to which the model gives no class is saved as skipped, so that it is not asked again.

        Raises:
            AnswersError: If the model cannot go on. Its answers so far are saved.
        """
        while True:
            count = len(loop.file.annotations)
            rows = loop.next_rows(min(total, _end_of_batch(count)) - count)
            if not rows:
                return
            documents = self.predictor.bare_documents([loop.texts[row] for row in rows])
            labels, error = ask(self.predictor, documents)
            answers: dict[int, Labels] = {}
            for row, label in zip(rows, labels, strict=True):
                if label is not None:
                    answers[row] = tuple(map(loop.file.spelling_of, names_in(label)))
                elif not error:
                    answers[row] = None
            loop.add_answers(answers, MODEL_PREFIX + self.name)
            if error:
                raise error
            loop.refit(with_curve=False)


def _end_of_batch(count: int) -> int:
    """Return the number of rows at which the batch ends that a file of `count` rows is in.

    The ends are fixed, so a command that was killed asks about the same texts when it is repeated,
    and finds their replies in the cache.
    """
    end = 0
    while end <= count:
        end += max(_MIN_BATCH_SIZE, end // _BATCHES_PER_DOUBLING)
    return end


def open_texts(file: LabelFile, texts: Sequence[str]) -> list[str]:
    """Return the distinct texts that have no answer yet."""
    distinct = {normalised_text(text): text for text in texts if text.strip()}
    for row in file.annotations:
        distinct.pop(normalised_text(texts[row]), None)
    return sorted(distinct.values())


def labelling_task(file: LabelFile, texts: Sequence[str]) -> tuple[Target, Corpus]:
    """Return what an untrained annotator is to predict, and the rows that it may take as examples.

    The examples are the rows that a person has labelled. The random rows are left out of them,
    because those rows measure the result.
    """
    if len(file.classes) < 2:
        raise UserError("An annotator needs two classes or more. Name them with --classes FILE")
    examples = {
        row: annotation.labels if file.is_multilabel else annotation.labels[0]
        for row, annotation in file.annotations.items()
        if annotation.labels is not None
        and not (annotation.is_random or model_named_in(annotation.labelled_by))
    }
    train = Split([texts[row] for row in examples], list(examples.values())) or NO_EXAMPLES
    target = make_target(
        "several labels" if file.is_multilabel else "one label", sorted(file.classes)
    )
    return target, Corpus(train, classes=file.classes, pool=texts)
