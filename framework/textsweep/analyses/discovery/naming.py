"""Finds the key phrases of each cluster of texts, and names the clusters after them."""

from collections.abc import Iterator, Sequence

import numpy as np
import regex
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from textsweep.analyses.discovery.clustering import Clusters
from textsweep.data.class_names import meaningless_labels
from textsweep.data.spelling import label_key
from textsweep.text.tokenizer import UNSPACED, Tokenizer

_PHRASES_PER_CLASS, _PHRASES_TO_CONSIDER = 5, 60
_WORDS_READ = 100
# By a phrase's number of words. Two words say more than one, although fewer texts have them.
_WEIGHT_BY_LENGTH = {1: 1.0, 2: 1.4, 3: 1.3}
_SPACE_BETWEEN_UNSPACED = regex.compile(rf"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")
# scikit-learn's list has some words that name topics, and lacks the stems of contractions.
_FUNCTION_WORDS = (ENGLISH_STOP_WORDS | {"did", "does", "ca", "wo", "just"}) - {
    *("amount", "bill", "call", "fire", "interest", "name", "system", "top"),
}
_PARTICLES = ("up", "out", "off", "down", "back")  # these may end a phrase, as in "top up"
_TOKENIZER = Tokenizer(punctuation="")


def key_phrases(texts: Sequence[str], clusters: Clusters) -> list[list[str]]:
    """Return each cluster's key phrases, with the best first.

    A phrase is scored by the F1 of the rule that a text with the phrase belongs to the cluster.
    """
    counter = CountVectorizer(analyzer=_phrases_in, binary=True, min_df=2, dtype=np.float32)
    try:
        has_phrase = counter.fit_transform(texts)
    except ValueError:  # no phrase occurs in two texts
        return [[] for _ in range(clusters.max() + 1)]
    phrases = counter.get_feature_names_out()
    weights = np.array([_WEIGHT_BY_LENGTH[phrase.count(" ") + 1] for phrase in phrases])
    totals = sparse.csr_array(has_phrase).sum(axis=0)

    result = []
    for cluster in range(clusters.max() + 1):
        members = sparse.csr_array(has_phrase[clusters == cluster])
        scores = weights * 2 * members.sum(axis=0) / (totals + members.shape[0])
        best = np.argsort(-scores, kind="stable")[:_PHRASES_TO_CONSIDER]
        kept = _without_repeats(phrases[best[scores[best] > 0]])
        result.append([_SPACE_BETWEEN_UNSPACED.sub("", phrase) for phrase in kept])
    return result


def distinct_class_names(phrases_by_class: Sequence[Sequence[str]]) -> list[str]:
    """Name each class by its best phrase, and add more phrases while that name is taken."""
    names, taken = [], set()
    for number, phrases in enumerate(phrases_by_class, 1):
        options = [" / ".join(phrases[:count]) for count in range(1, len(phrases) + 1)]
        options = [name for name in options if not meaningless_labels([name])]
        name = next((name for name in options if label_key(name) not in taken), f"topic {number}")
        names.append(name)
        taken.add(label_key(name))
    return names


def _phrases_in(text: str) -> Iterator[str]:
    """Yield the runs of one to three words that begin and end with a word of content."""
    words = _TOKENIZER.words(text)[:_WORDS_READ]
    has_content = [_has_content(word) for word in words]
    for length in _WEIGHT_BY_LENGTH:
        for start in range(len(words) - length + 1):
            last = start + length - 1
            if has_content[start] and (has_content[last] or words[last] in _PARTICLES):
                phrase = " ".join(words[start : start + length])
                yield phrase.replace(" '", "'").replace(" n't", "n't")


def _has_content(word: str) -> bool:
    return word[0].isalpha() and "'" not in word and "’" not in word and word not in _FUNCTION_WORDS


def _without_repeats(phrases: Sequence[str]) -> list[str]:
    """Return the first phrases that each add a word to those before them."""
    kept, seen_words = [], set[str]()
    for phrase in phrases:
        if not seen_words.issuperset(phrase.split()):
            kept.append(phrase)
            seen_words.update(phrase.split())
    return kept[:_PHRASES_PER_CLASS]
