"""Word-level tasks: every word is an example, with the words around it as its context."""

from collections.abc import Iterable, Sequence

import regex

# Words follow the Penn Treebank: "does", "n't", "well-made" and "," are each a word.
# Saved word-level models depend on this pattern: a change to it needs a new model format.
_CLITIC = r"['’](?:s|re|ve|ll|d|m)\b"
_WORD = regex.compile(
    rf"n['’]t\b|{_CLITIC}|\b\w{{1,6}}(?=n['’]t\b)"
    rf"|\w+(?:(?:[-/&]|(?<=\d)[.,:](?=\d)|(?!{_CLITIC})['’])\w+)*|\.+|-+|\X",
    regex.IGNORECASE,
)


def split_words(sentence: str) -> list[str]:
    """Split an ordinarily written sentence into its words and punctuation marks."""
    return [word for run in sentence.split() for word in _WORD.findall(run)]


def word_contexts(sentences: Iterable[Sequence[str]], window: int) -> dict[str, list[str]]:
    """Make the context fields of a word-level dataset.

    Args:
        sentences: The sentences, each as a sequence of words.
        window: The maximum number of context words on each side, within the sentence.

    Returns:
        The fields "left" and "right", with a value for every word of every sentence.

    Example:
        >>> word_contexts([["a", "fine", "film"]], 1)
        {'left': ['', 'a', 'fine'], 'right': ['fine', 'film', '']}
    """
    left, right = [], []
    for words in sentences:
        left += [" ".join(words[max(0, i - window) : i]) for i in range(len(words))]
        right += [" ".join(words[i + 1 : i + 1 + window]) for i in range(len(words))]
    return {"left": left, "right": right}
