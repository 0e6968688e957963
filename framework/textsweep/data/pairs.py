"""Pairs of texts: which pairs are copies, and which column names suggest a pair.

A pair is stored as one joined text. It must not be compared with others as such a text, since two
answers to one long question would be near-copies, while a pair and its reverse would not.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from textsweep.data.corpus import Corpus, Split
from textsweep.data.duplicates import normalised_text
from textsweep.text.tokenizer import pair_of

_ENDINGS = (("1", "2"), ("a", "b"), ("left", "right"), ("first", "second"))
_USUAL_NAMES = (
    ("premise", "hypothesis"),
    ("claim", "evidence"),
    ("question", "answer|passage|sentence"),
    ("query", "document|passage|result"),
    ("reference", "candidate"),
)


def unpaired(corpus: Corpus) -> Corpus:
    """Return a corpus of the pairs' single texts, in which each text has its pair's label."""
    splits = {
        name: Split(
            [part for text in split.texts for part in pair_of(text)],
            [label for label in split.labels for _ in range(2)],
        )
        for name, split in corpus.splits.items()
    }
    return replace(corpus.with_splits(splits), source=replace(corpus.source, is_pair=False))


def families_of_pairs(pairs: Iterable[str], text_families: Mapping[str, str]) -> dict[str, str]:
    """Group the pairs whose two texts are both copies, in the same order or reversed.

    Args:
        pairs: The joined texts.
        text_families: The families of the single texts. Without any, only exact copies count.

    Returns:
        The families, in the form that `find_families` gives.
    """
    pairs_by_texts = defaultdict(set)
    for pair in set(pairs):
        keys = (text_families.get(key, key) for key in map(normalised_text, pair_of(pair)))
        pairs_by_texts[tuple(sorted(keys))].add(normalised_text(pair))
    families = sorted(sorted(family) for family in pairs_by_texts.values() if len(family) > 1)
    return {pair: family[0] for family in families for pair in family}


def are_named_as_a_pair(first: str, second: str) -> bool:
    """Return whether two columns have names such as sentence1 and sentence2, or text_a and text_b.

    Names such as subject and body, or comment and comment2, are those of the parts of one text.
    """
    words = [re.findall(r"[^\W\d_]+|\d+", name.lower()) for name in (first, second)]
    differing = [sorted(set(these) - set(those)) for these, those in (words, words[::-1])]
    if len(differing[0]) != 1 or len(differing[1]) != 1:
        return False
    (left,), (right,) = differing
    return any(
        (left == one and re.fullmatch(other, right)) or (right == one and re.fullmatch(other, left))
        for one, other in (*_ENDINGS, *_USUAL_NAMES)
    )
