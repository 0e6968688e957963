"""The Stanford Sentiment Treebank (Socher et al. 2013): film reviews with every phrase labelled."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nltk.tree import Tree

from textsweep import Context, Corpus, Split, UserError, decode, open_file, word_contexts
from textsweep_plugins.datasets import SstOptions, SstTask

_CLASSES = {
    SstTask.binary: ("negative", "negative", None, "positive", "positive"),
    SstTask.fine: ("very negative", "negative", "neutral", "positive", "very positive"),
    SstTask.rare_words: ("strong", "other", "other", "other", "strong"),
}
# The treebank's escapes, and the characters that they stand for.
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "``": '"', "''": '"', "`": "'"}
_TOKEN_PATTERN = r"[^ \t()]+"  # nltk's own pattern splits the words that hold a no-break space


class Phrase(NamedTuple):
    """A span of a sentence, with its sentiment rating."""

    start: int  # in words
    end: int
    rating: int  # from 0, very negative, to 4


class Sentence(NamedTuple):
    """A parsed tree: its words and all its rated phrases."""

    words: list[str]
    # in post-order, so single words are in order and the whole sentence is last
    phrases: list[Phrase]
    origin: tuple[str, int]  # its file and line


def load(options: SstOptions, context: Context) -> Corpus:
    """Return the treebank's standard splits for the chosen task, downloading it if necessary."""
    by_word, is_ordered = options.task == SstTask.rare_words, options.target == "ordered"
    if by_word and is_ordered:
        raise UserError("The task rare_words has no ordered grades. Remove dataset.target.")
    options = replace(options, task=SstTask.fine) if is_ordered else options
    if by_word and options.phrases:
        raise UserError(
            "dataset.phrases applies only to the tasks binary and fine. Remove the option."
        )
    hint = "You can also fetch it yourself and set dataset.path to it."
    path = Path(
        options.path or context.download(options.url, sha256=options.sha256, otherwise=hint)
    ).expanduser()
    splits, all_sentences = {}, []
    for name in ("train", "dev", "test"):
        sentences = list(parse(*_read(path, f"{name}.txt")))
        all_sentences += sentences
        if by_word:
            splits[name] = _word_split(sentences, options.window)
        else:
            phrases = options.phrases and name == "train"
            splits[name] = _text_split(name, sentences, options.task, phrases, context)
    train, dev, test = splits["train"], splits["dev"], splits["test"]
    if by_word:
        return Corpus(train, dev, test, window=options.window)
    corpus = Corpus(train, dev, test, rationales=_rationales(all_sentences, options.task))
    grades = list(map(str, _CLASSES[SstTask.fine]))
    return replace(corpus, target="ordered", order=grades) if is_ordered else corpus


def _rationales(sentences: Sequence[Sentence], task: SstTask) -> dict[str, frozenset[str]]:
    """Return, for each positive or negative class, the words rated with the same polarity."""
    rated = {
        (s.words[p.start], p.rating) for s in sentences for p in s.phrases if p.end - p.start == 1
    }
    return {
        str(_CLASSES[task][rating]): frozenset(
            word for word, word_rating in rated if word_rating in polarity
        )
        for polarity in ((0, 1), (3, 4))
        for rating in polarity
    }


def parse(text: str, place: str) -> Iterator[Sentence]:
    """Yield the sentences of a file with one tree on each line, such as (3 (2 It) (4 shines)).

    Args:
        text: The file's contents.
        place: The file's name, for error messages and the sentences' origins.
    """
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if line.strip():
            sentence = Sentence([], [], (place, number))
            try:
                _walk(
                    Tree.fromstring(
                        line.strip(), node_pattern=_TOKEN_PATTERN, leaf_pattern=_TOKEN_PATTERN
                    ),
                    sentence,
                )
            except (ValueError, RecursionError) as error:
                cause = str(error).partition("\n")[0].removeprefix("Tree.read(): ")
                raise UserError(
                    f"{place}, line {number} is not a sentiment tree such as "
                    f"(3 (2 It) (4 shines)): {cause}. Fix or remove the line."
                ) from None
            yield sentence


def _walk(tree: Tree, sentence: Sentence) -> None:
    """Append a tree's words and phrases to `sentence`."""
    if tree.label() not in ("0", "1", "2", "3", "4"):
        raise ValueError(f"the label '{tree.label()}' is not from 0 to 4")
    start = len(sentence.words)
    if len(tree) == 1 and isinstance(word := tree[0], str):
        sentence.words.append(_ESCAPES.get(word) or re.sub(r"\\([/*])", r"\1", word))
    elif len(tree) > 1 and all(isinstance(branch, Tree) for branch in tree):
        for branch in tree:
            _walk(branch, sentence)
    else:
        raise ValueError("a bracket must hold one word, or two brackets or more")
    sentence.phrases.append(Phrase(start, len(sentence.words), int(tree.label())))


def _word_split(sentences: Sequence[Sentence], window: int) -> Split:
    """Return a row for each word, grouped by sentence, with its neighbours as context fields."""
    classes = _CLASSES[SstTask.rare_words]
    return Split(
        [word for sentence in sentences for word in sentence.words],
        [str(classes[p.rating]) for s in sentences for p in s.phrases if p.end - p.start == 1],
        groups=[text for s in sentences for text in [" ".join(s.words)] * len(s.words)],
        fields=word_contexts((sentence.words for sentence in sentences), window),
    ).with_origins(sentence.origin for sentence in sentences for _ in sentence.words)


def _text_split(
    name: str, sentences: Sequence[Sentence], task: SstTask, phrases: bool, context: Context
) -> Split:
    """Return a row for each sentence or distinct phrase, except those that have no class."""
    rows = [
        (" ".join(sentence.words[start:end]), _CLASSES[task][rating], sentence.origin)
        for sentence in sentences
        for start, end, rating in (sentence.phrases if phrases else sentence.phrases[-1:])
    ]
    if phrases:  # a phrase that recurs counts once
        rows = list({row[:2]: row for row in rows}.values())
    kept = [(text, label, origin) for text, label, origin in rows if label]
    if len(kept) < len(rows):
        unit = "distinct phrases" if phrases else "sentences"
        context.note(f"Neutral {unit} left out of {name}: {len(rows) - len(kept):,}.")
    split = Split([text for text, _, _ in kept], [label for _, label, _ in kept])
    return split.with_origins(origin for _, _, origin in kept)


def _read(path: Path, name: str) -> tuple[str, str]:
    """Return the text and location of the only file with this name in a folder or zip archive."""
    if path.is_dir():
        match = _only_match([str(file) for file in path.rglob(name)], name, path)
        with open_file(match) as file:
            return decode(file.read())[0], match
    try:
        with open_file(path) as file, zipfile.ZipFile(file) as archive:
            match = _only_match([n for n in archive.namelist() if Path(n).name == name], name, path)
            return decode(archive.read(match))[0], f"{path}: {match}"
    except (zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"{path} is not a complete zip archive ({error}). "
            "Set dataset.path to trainDevTestTrees_PTB.zip, or to the folder of its files."
        ) from error


def _only_match(matches: list[str], name: str, path: Path) -> str:
    if len(matches) != 1:
        raise UserError(
            f"{path} holds {len(matches)} files named {name}. Set dataset.path to "
            "trainDevTestTrees_PTB.zip, or to a folder with train.txt, dev.txt and test.txt."
        )
    return matches[0]
