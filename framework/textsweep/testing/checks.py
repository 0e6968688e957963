"""The rules that each kind of plugin is held to."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from textsweep.classifier.classifier import Classifier, attributor
from textsweep.classifier.predictor import Predictor
from textsweep.classifier.saved_model import load_predictor, save_predictor
from textsweep.data.corpus import Corpus, Split, digest
from textsweep.plugin.protocols import Labelled
from textsweep.plugin.registry import Registry
from textsweep.splits.labels import check_classes
from textsweep.testing.rig import AWKWARD, TOPICS, Rig, dense, mixed_topics, rig, topics
from textsweep.text.documents import Documents


def check_dataset(name: str, overrides: Sequence[str] = ()) -> None:
    """Check that a dataset gives a Corpus of strings, with classes to learn, and the same twice.

    Args:
        name: The dataset's name.
        overrides: As for `textsweep.run`.

    Raises:
        AssertionError: With the rule that it breaks.

    Example:
        >>> check_dataset("table", ["dataset.path=my.csv"])
    """
    with rig("dataset", name, overrides) as on:
        choice = on.settings.dataset
        first, second = (choice.implementation()(choice.options, on.context()) for _ in range(2))
        on.require(isinstance(first, Corpus), "it returns a Corpus")
        splits = [split for split in first.splits.values() if split]
        texts = (text for split in splits for text in split.texts)
        on.require(all(isinstance(text, str) for text in texts), "every text is a string")
        on.require(len({frozenset(s.fields) for s in splits}) < 2, "splits have the same fields")
        check_classes(first)
        same = digest(*first.splits.values()) == digest(*second.splits.values())
        on.require(same, "the same options give the same examples")


def check_embedder(name: str, overrides: Sequence[str] = ()) -> None:
    """Check that an embedder's vectors are finite, repeat, ignore the batch and survive saving.

    Args:
        name: The embedder's name.
        overrides: As for `textsweep.run`.

    Raises:
        AssertionError: With the rule that it breaks.

    Example:
        >>> check_embedder("tfidf", ["embedder.ngrams=1"])
    """
    provides = Registry(quiet=True).get("embedder", name).provides
    takers = Registry(quiet=True).of_kind("model").values()
    model = next(m.name for m in takers if m.needs and set(m.needs) <= set(provides))
    with rig("embedder", name, [f"model={model}", *overrides]) as on:
        choice, corpus = on.settings.embedder, topics(3)
        assert choice
        kind, train = choice.implementation(), Documents(corpus.train.texts)
        first, second = (kind.fit(choice.options, train, on.context()) for _ in range(2))
        if "word_vectors" in provides:
            words, vectors = first.word_vectors.words, first.word_vectors.vectors
            whole = vectors.ndim == 2 and len(vectors) == len(set(words)) == len(words)
            on.require(whole and np.isfinite(vectors).all(), "each word has one finite vector")
            on.require_equal(vectors, second.word_vectors.vectors, "a seed repeats")
        if "document_vectors" not in provides:
            return
        texts = [*corpus.test.texts, *AWKWARD]
        vectors = _check_rows(on, lambda part: first.embed(Documents(part)), texts)
        on.require(np.ptp(vectors, axis=0).any(), "different texts get different vectors")
        on.require_equal(vectors, second.embed(Documents(texts)), "a seed repeats")
        first.save(folder := on.folder())
        on.require_no_pickle(folder)
        loaded = kind.load(folder).embed(Documents(texts))
        on.require_equal(vectors, loaded, "saving and loading change nothing")
        if "token_parts" in provides:
            # A symbol that is no token may add to the vector too.
            plain = Documents([re.sub(r"[^\w\s]", " ", text) for text in texts])
            sums = [dense(part).sum(axis=0) for part in first.token_vectors(plain)]
            on.require_equal(
                first.embed(plain), sums, "a text's token vectors add up to its vector"
            )


def check_model(name: str, overrides: Sequence[str] = ()) -> None:
    """Check that a model learns two classes and three, obeys weights, and takes an empty text.

    Its scores must also ignore the batch, repeat with the seed, and survive saving. One that
    provides "several_labels" must learn those too, and likewise for "numbers".

    Args:
        name: The model's name.
        overrides: As for `textsweep.run`.

    Raises:
        AssertionError: With the rule that it breaks.

    Example:
        >>> check_model("svm", ["model.C=0.5"])
    """
    with rig("model", name, overrides) as on:
        for corpus in (topics(2), topics(3)):
            predictor, test = on.fit(corpus).predictor, corpus.test
            texts = [*test.texts, *AWKWARD]
            scores = _check_rows(on, _scorer(predictor), texts)
            on.require(scores.shape[1] == len(predictor.target.labels), "every label gets a score")
            right = predictor.best_guesses(test).right.mean()
            on.require(right >= 0.9, f"it learns a separable set (its accuracy is {right:.2f})")
            save_predictor(predictor, folder := on.folder())
            on.require_no_pickle(folder)
            loaded = _scorer(load_predictor(folder))(texts)
            on.require_equal(scores, loaded, "saving and loading change nothing")
        on.require_equal(scores, _scorer(on.fit(corpus).predictor)(texts), "a seed repeats")
        _check_weights(on)
        if "several_labels" in on.settings.model.registration.provides:
            _check_several_labels(on)
        if "numbers" in on.settings.model.registration.provides:
            _check_numbers(on)


def check_explainer(name: str, overrides: Sequence[str] = ()) -> None:
    """Check that an explainer finds the words that make the classes, at their right offsets.

    Args:
        name: The explainer's name.
        overrides: As for `textsweep.run`. Name a model that it fits, unless the default one does.

    Raises:
        AssertionError: With the rule that it breaks.

    Example:
        >>> check_explainer("weights", ["model=svm"])
    """
    with rig("explainer", name, overrides) as on:
        (choice,), corpus = on.settings.explainers, topics(3)
        trained, provides = on.fit(corpus), choice.registration.provides
        on.require({"words", "tokens"} & set(provides), 'it provides "words" or "tokens"')
        if "words" in provides:
            dev = trained.training.dev
            splits: dict[str, Labelled] = {"train": trained.training.train, "dev": dev, "test": dev}
            explainer = choice.explainer()
            words = explainer.explain_model(
                Classifier(trained.predictor), splits, on.context()
            ).words
            for label, own in TOPICS.items():
                scores = [entry.score for entry in words if entry.label == label]
                on.require(scores == sorted(scores, reverse=True), "the most typical word is first")
                top = " ".join([entry.word for entry in words if entry.label == label][:3])
                on.require(set(top.split()) & set(own), f"it finds the words of '{label}'")
        if "tokens" in provides:
            documents = Documents(
                [*corpus.test.texts, *AWKWARD], trained.predictor.scorer.tokenizer
            )
            _check_tokens(
                on, attributor(choice, trained.predictor).attribute(documents).texts, documents
            )


def _check_rows(on: Rig, work: Callable[[list[str]], Any], texts: list[str]) -> Any:
    together = dense(work(texts))
    on.require(together.ndim == 2 and len(together) == len(texts), "each text gets a row")
    on.require(np.isfinite(together).all(), "every number is finite, for an empty text too")
    on.require_equal(together, dense(work(texts[::-1]))[::-1], "the order of rows does not count")
    alone = np.concatenate([dense(work([text])) for text in texts[-10:]])
    on.require_equal(together[-10:], alone, "a text gets the same alone and in a batch")
    return together


def _scorer(predictor: Predictor) -> Callable[[list[str]], Any]:
    scorer = predictor.scorer
    return lambda texts: scorer.scores(scorer.inputs(predictor.bare_documents(texts)))


def _check_weights(on: Rig) -> None:
    """One text has both labels equally often, so only the weights can decide it."""
    corpus, text, shares = topics(2), "neither here nor there", []
    labels = [*corpus.train.labels, *["food", "music"] * 30]
    for heavy in ("food", "music"):
        weights = [1.0] * len(corpus.train) + [3 if x == heavy else 0.1 for x in labels[-60:]]
        train = Split([*corpus.train.texts, *[text] * 60], labels, weights)
        dev = Split([*corpus.dev.texts, text], [*corpus.dev.labels, heavy])
        classifier = Classifier(on.fit(replace(corpus, train=train, dev=dev)).predictor)
        shares.append(classifier.predict_proba([text])[0, 0])
    on.require(shares[0] > shares[1] + 0.05, "heavier examples count for more")


def _check_several_labels(on: Rig) -> None:
    corpus = mixed_topics()
    predictor, test = on.fit(corpus).predictor, corpus.test
    scores = _check_rows(on, _scorer(predictor), [*test.texts])
    right = np.mean((scores > 0) == predictor.target.space.indicators(test.labels))
    on.require(right >= 0.9, f"it scores a text's labels above 0, and no others ({right:.0%} are)")
    save_predictor(predictor, folder := on.folder())
    loaded = _scorer(load_predictor(folder))([*test.texts])
    on.require_equal(scores, loaded, "saving and loading change nothing, with several labels")


def _check_numbers(on: Rig) -> None:
    corpus, amounts = topics(3), dict(zip(TOPICS, ("1000", "1010", "1050"), strict=True))
    splits = {
        n: Split(own.texts, [amounts[x] for x in own.labels]) for n, own in corpus.splits.items()
    }
    predictor = on.fit(replace(corpus.with_splits(splits), target="number")).predictor
    test, texts = splits["test"], [*corpus.test.texts, *AWKWARD]
    scores = _check_rows(on, _scorer(predictor), texts)
    on.require(scores.shape[1] == 1, "for numbers it gives one column")
    error = np.sqrt(
        np.mean((scores[: len(test), 0] - predictor.target.space.encode(test.labels)) ** 2)
    )
    on.require(error < 0.6, f"it learns a number (its error is {error:.2f} of their deviation)")
    save_predictor(predictor, folder := on.folder())
    loaded = _scorer(load_predictor(folder))(texts)
    on.require_equal(scores, loaded, "saving and loading change nothing, with numbers")


def _check_tokens(on: Rig, explained: Sequence[Any], documents: Documents) -> None:
    hits = []
    for row, found in enumerate(explained):
        spans = [(span.start, span.end) for span in found.tokens]
        known = {(token.start, token.end) for token in documents.tokens(row)}
        on.require(set(spans) <= known, "its offsets are those of the text's tokens")
        on.require(all(a < b for a, b in pairwise(spans)), "tokens come in order, each once")
        on.require(np.isfinite([span.score for span in found.tokens]).all(), "scores are finite")
        if spans and found.text not in AWKWARD:
            start, end, _ = max(found.tokens, key=lambda span: span.score)
            hits.append(found.text[start:end] in TOPICS[found.predicted])
    on.require(2 * sum(hits) > len(hits), "a word of the class is the top token of most texts")
