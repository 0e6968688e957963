"""Each word of a sentence has a label, given the words around it."""

from collections.abc import Mapping
from typing import ClassVar

from textsweep.targets.one_label import OneLabel
from textsweep.targets.several_labels import SeveralLabels
from textsweep.targets.target import Items, Target
from textsweep.text.documents import Documents
from textsweep.text.word_task import split_words, word_contexts


class _OfWords(Target):
    """In training each row is a word already. New texts come as sentences."""

    item, own_fields = "words", tuple(word_contexts([], 0))
    item_columns: ClassVar[Mapping[str, type]] = {"position": int, "word": str}

    def items(self, documents: Documents) -> Items:
        sentences = list(map(split_words, documents.texts))
        owners = [row for row, words in enumerate(sentences) for _ in words]
        cells = [cell for words in sentences for cell in enumerate(words)]
        fields = {**documents.take(owners).fields, **word_contexts(sentences, self.window or 0)}
        words = Documents([word for _, word in cells], documents.tokenizer, fields)
        return Items(words, owners, cells)


class WordLabel(_OfWords, OneLabel):
    kind = "a label a word"


class SeveralWordLabels(_OfWords, SeveralLabels):
    kind = "several labels a word"
