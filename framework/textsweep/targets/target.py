"""`Target`: what a model predicts, as a label space, a link and a decision rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from textsweep.data.corpus import Corpus, Split, names_in
from textsweep.plugin.context import Context
from textsweep.settings import ImbalanceOptions
from textsweep.system.errors import UserError
from textsweep.targets.arrays import Matrix
from textsweep.targets.decision_rule import DecisionRule
from textsweep.targets.label_paths import LabelPaths
from textsweep.targets.label_spaces import LabelSpace, Prediction
from textsweep.targets.links import Link
from textsweep.text.documents import Documents
from textsweep.text.word_task import split_words, word_contexts


class Items(NamedTuple):
    """What gets an answer in some new texts: each text itself, or each of its words."""

    documents: Documents
    owners: Sequence[int]  # the position of the text that each item is from
    cells: Sequence[Sequence[object]]  # each item's values under `Target.item_columns`

    @classmethod
    def whole(cls, documents: Documents) -> Self:
        """Return each text as one item."""
        return cls(documents, range(len(documents)), [()] * len(documents))


@dataclass(frozen=True)
class Target:
    """What a model predicts. `kinds.py` makes one from data, or from a saved model.

        scores --link--> outputs (probabilities, or a number) --rule--> answers in the space

    Attributes:
        rule: The decision rule. It holds the label space, and chooses the link.
        window: None if whole texts are labelled. Otherwise a word's context on each side, in words.
    """

    rule: DecisionRule
    window: int | None = None

    @property
    def space(self) -> LabelSpace:
        """The values that a label can take."""
        return self.rule.space

    @property
    def link(self) -> Link:
        """The function from a model's scores to its outputs."""
        return self.rule.link

    @property
    def labels(self) -> Sequence[str]:
        """The names of a model's output columns."""
        return self.rule.space.labels

    @property
    def has_probabilities(self) -> bool:
        """Whether the outputs are probabilities, and not a number or a model's bare answers."""
        return self.space.has_classes and not self.rule.gives_answers

    @cached_property
    def paths(self) -> LabelPaths:
        """The coarse classes above `labels`. It has no levels unless the labels are paths."""
        return LabelPaths(self.labels, getattr(self.space, "coarse_levels", None) or ())

    def with_rule(self, **changes: Any) -> Self:
        """Return the target with these attributes of its rule replaced."""
        return replace(self, rule=replace(self.rule, **changes))

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Return the target of a model that has these output columns."""
        return replace(self, rule=self.rule.with_labels(labels))

    def fitted_to(self, corpus: Corpus) -> Self:
        """Return the target with the labels that a corpus teaches."""
        return self.with_rule(space=self.space.fitted_to(corpus))

    def tuned(
        self, rows: Split, outputs: Matrix, options: ImbalanceOptions, context: Context
    ) -> Self:
        """Return the target with its rule tuned on these held-out rows."""
        return replace(self, rule=self.rule.tuned(rows, outputs, options, context))

    def explained_labels(self, answer: Prediction) -> Sequence[str]:
        """Return those of `labels` that an explanation of this answer is about."""
        return self.labels if isinstance(answer, float) else names_in(answer)

    # Texts or words.

    @property
    def labels_words(self) -> bool:
        """Whether each word gets a label. In training, each row is then one word."""
        return self.window is not None

    @property
    def item_columns(self) -> Mapping[str, type]:
        """The columns that come before each answer in a table."""
        return {"position": int, "word": str} if self.labels_words else {}

    @property
    def item_fields(self) -> Sequence[str]:
        """The context fields that `items` makes."""
        return tuple(word_contexts([], 0)) if self.labels_words else ()

    def items(self, documents: Documents) -> Items:
        """Return what gets an answer in some new texts."""
        if self.window is None:
            return Items.whole(documents)
        sentences = list(map(split_words, documents.texts))
        owners = [row for row, words in enumerate(sentences) for _ in words]
        cells = [cell for words in sentences for cell in enumerate(words)]
        fields = {**documents.take(owners).fields, **word_contexts(sentences, self.window)}
        words = Documents([word for _, word in cells], documents.tokenizer, fields)
        return Items(words, owners, cells)

    # Refusing features that do not suit it.

    def require(self, item: str, fix: str) -> None:
        """Raise a `UserError` that ends in `fix`, unless this labels `item`: "texts" or "words"."""
        labelled = "words" if self.labels_words else "texts"
        if labelled != item:
            raise UserError(f"This model labels {labelled}, not {item}. {fix}")

    def require_scores(self, feature: str) -> None:
        """Raise a `UserError` if a feature needs a model's scores, and this gives only answers."""
        if self.rule.gives_answers:
            raise UserError(
                f"{feature} needs probabilities, but this model gives only answers. Use a model "
                "that is trained on those answers, which textsweep label --annotator collects."
            )

    def require_classes(self, feature: str) -> None:
        """Raise a `UserError` if a feature needs probabilities, and this model gives none."""
        self.require_scores(feature)
        if not self.space.has_classes:
            raise UserError(
                f"{feature} is for classes, but this model predicts a number. The model's "
                "prediction interval shows its uncertainty."
            )

    def top_count(self, asked: int) -> int:
        """Return how many of the likeliest labels can be named, of those that are asked for."""
        if asked < 0:
            raise UserError("The number of likeliest labels must be 0 or more.")
        if asked:
            self.require_classes("A list of the likeliest labels")
        return min(asked, len(self.labels))
