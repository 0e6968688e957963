"""The conformance checks for each kind of plugin."""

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
from textsweep.testing.rig import AWKWARD, TOPICS, Harness, dense, mixed_topics, rig, topics
from textsweep.text.documents import Documents


def check_dataset(name: str, overrides: Sequence[str] = ()) -> None:
    """Check that a dataset reproducibly returns a `Corpus` of strings with learnable labels.

    Args:
        name: The dataset's name.
        overrides: As for `textsweep.run`.

    Raises:
        AssertionError: If the plugin breaks a rule. The message names the rule.

    Example:
        >>> check_dataset("table", ["dataset.path=my.csv"])
    """
    with rig("dataset", name, overrides) as harness:
        choice = harness.settings.dataset
        first, second = (
            choice.implementation()(choice.options, harness.context()) for _ in range(2)
        )
        harness.require(isinstance(first, Corpus), "it returns a Corpus")
        splits = [split for split in first.splits.values() if split]
        texts = (text for split in splits for text in split.texts)
        harness.require(all(isinstance(text, str) for text in texts), "every text is a string")
        harness.require(
            len({frozenset(split.fields) for split in splits}) < 2, "splits have the same fields"
        )
        check_classes(first)
        is_reproducible = digest(*first.splits.values()) == digest(*second.splits.values())
        harness.require(is_reproducible, "the same options give the same examples")


def check_embedder(name: str, overrides: Sequence[str] = ()) -> None:
    """Check that an embedder's vectors are finite and reproducible.

    A text's vector must not depend on its batch, or change when the embedder is saved and loaded.

    Args:
        name: The embedder's name.
        overrides: As for `textsweep.run`.

    Raises:
        AssertionError: If the plugin breaks a rule. The message names the rule.

    Example:
        >>> check_embedder("tfidf", ["embedder.ngrams=1"])
    """
    provides = Registry(quiet=True).get("embedder", name).provides
    models = Registry(quiet=True).of_kind("model").values()
    model = next(
        candidate.name
        for candidate in models
        if candidate.needs and set(candidate.needs) <= set(provides)
    )
    with rig("embedder", name, [f"model={model}", *overrides]) as harness:
        choice, corpus = harness.settings.embedder, topics(3)
        assert choice
        embedder_class, train = choice.implementation(), Documents(corpus.train.texts)
        first, second = (
            embedder_class.fit(choice.options, train, harness.context()) for _ in range(2)
        )
        if "word_vectors" in provides:
            words, vectors = first.word_vectors.words, first.word_vectors.vectors
            has_row_per_word = vectors.ndim == 2 and len(vectors) == len(set(words)) == len(words)
            harness.require(
                has_row_per_word and np.isfinite(vectors).all(), "each word has one finite vector"
            )
            harness.require_equal(
                vectors, second.word_vectors.vectors, "the same seed gives the same result"
            )
        if "document_vectors" not in provides:
            return
        texts = [*corpus.test.texts, *AWKWARD]
        vectors = _check_rows(harness, lambda batch: first.embed(Documents(batch)), texts)
        harness.require(np.ptp(vectors, axis=0).any(), "different texts get different vectors")
        harness.require_equal(
            vectors, second.embed(Documents(texts)), "the same seed gives the same result"
        )
        first.save(folder := harness.folder())
        harness.require_no_pickle(folder)
        loaded_vectors = embedder_class.load(folder).embed(Documents(texts))
        harness.require_equal(vectors, loaded_vectors, "saving and loading change nothing")
        if "token_parts" in provides:
            # Remove symbols, because they are not tokens but may still add to the vector.
            without_symbols = Documents([re.sub(r"[^\w\s]", " ", text) for text in texts])
            sums = [
                dense(token_vectors).sum(axis=0)
                for token_vectors in first.token_vectors(without_symbols)
            ]
            harness.require_equal(
                first.embed(without_symbols), sums, "a text's token vectors add up to its vector"
            )


def check_model(name: str, overrides: Sequence[str] = ()) -> None:
    """Check that a model learns two and three classes, uses sample weights and accepts empty texts.

    A text's scores must not depend on its batch, must be reproducible with the same seed, and must
    not change when the model is saved and loaded. A model that provides "several_labels" or
    "numbers" must learn that kind of target too.

    Args:
        name: The model's name.
        overrides: As for `textsweep.run`.

    Raises:
        AssertionError: If the plugin breaks a rule. The message names the rule.

    Example:
        >>> check_model("svm", ["model.C=0.5"])
    """
    with rig("model", name, overrides) as harness:
        for corpus in (topics(2), topics(3)):
            predictor, test = harness.fit(corpus).predictor, corpus.test
            texts = [*test.texts, *AWKWARD]
            scores = _check_rows(harness, _scorer(predictor), texts)
            harness.require(
                scores.shape[1] == len(predictor.target.labels), "every label gets a score"
            )
            accuracy = predictor.best_guesses(test).right.mean()
            harness.require(
                accuracy >= 0.9,
                f"it learns an easily separable dataset (its accuracy is {accuracy:.2f})",
            )
            save_predictor(predictor, folder := harness.folder())
            harness.require_no_pickle(folder)
            loaded_scores = _scorer(load_predictor(folder))(texts)
            harness.require_equal(scores, loaded_scores, "saving and loading change nothing")
        harness.require_equal(
            scores,
            _scorer(harness.fit(corpus).predictor)(texts),
            "the same seed gives the same result",
        )
        if "untrained" not in harness.settings.model.registration.provides:
            _check_weights(harness)
        if "several_labels" in harness.settings.model.registration.provides:
            _check_several_labels(harness)
        if "numbers" in harness.settings.model.registration.provides:
            _check_numbers(harness)


def check_explainer(name: str, overrides: Sequence[str] = ()) -> None:
    """Check that an explainer finds the words that determine the classes, at correct offsets.

    Args:
        name: The explainer's name.
        overrides: As for `textsweep.run`. Name a compatible model, if the default model is not.

    Raises:
        AssertionError: If the plugin breaks a rule. The message names the rule.

    Example:
        >>> check_explainer("weights", ["model=svm"])
    """
    with rig("explainer", name, overrides) as harness:
        (choice,), corpus = harness.settings.explainers, topics(3)
        trained, provides = harness.fit(corpus), choice.registration.provides
        harness.require({"words", "tokens"} & set(provides), 'it provides "words" or "tokens"')
        if "words" in provides:
            dev = trained.training.dev
            splits: dict[str, Labelled] = {"train": trained.training.train, "dev": dev, "test": dev}
            explainer = choice.explainer()
            words = explainer.explain_model(
                Classifier(trained.predictor), splits, harness.context()
            ).words
            for label, topic_words in TOPICS.items():
                scores = [entry.score for entry in words if entry.label == label]
                harness.require(
                    scores == sorted(scores, reverse=True), "the most typical word is first"
                )
                top_words = " ".join([entry.word for entry in words if entry.label == label][:3])
                harness.require(
                    set(top_words.split()) & set(topic_words), f"it finds the words of '{label}'"
                )
        if "tokens" in provides:
            documents = Documents(
                [*corpus.test.texts, *AWKWARD], trained.predictor.scorer.tokenizer
            )
            _check_tokens(
                harness, attributor(choice, trained.predictor).attribute(documents).texts, documents
            )


def _check_rows(
    harness: Harness, compute_rows: Callable[[list[str]], Any], texts: list[str]
) -> Any:
    """Check that each text gets a finite row that ignores order and batch. Return the rows."""
    batched = dense(compute_rows(texts))
    harness.require(batched.ndim == 2 and len(batched) == len(texts), "each text gets a row")
    harness.require(np.isfinite(batched).all(), "every number is finite, for an empty text too")
    harness.require_equal(
        batched,
        dense(compute_rows(texts[::-1]))[::-1],
        "the order of rows does not change the results",
    )
    one_by_one = np.concatenate([dense(compute_rows([text])) for text in texts[-10:]])
    harness.require_equal(
        batched[-10:], one_by_one, "a text gets the same result alone and in a batch"
    )
    return batched


def _scorer(predictor: Predictor) -> Callable[[list[str]], Any]:
    """Return a function from texts to the model's scores."""
    scorer = predictor.scorer
    return lambda texts: scorer.scores(scorer.inputs(predictor.bare_documents(texts)))


def _check_weights(harness: Harness) -> None:
    """Check that weights decide the label of a text that has two labels equally often."""
    corpus, text, food_probabilities = topics(2), "neither here nor there", []
    labels = [*corpus.train.labels, *["food", "music"] * 30]
    for heavy_label in ("food", "music"):
        weights = [1.0] * len(corpus.train) + [
            3 if label == heavy_label else 0.1 for label in labels[-60:]
        ]
        train = Split([*corpus.train.texts, *[text] * 60], labels, weights)
        dev = Split([*corpus.dev.texts, text], [*corpus.dev.labels, heavy_label])
        classifier = Classifier(harness.fit(replace(corpus, train=train, dev=dev)).predictor)
        food_probabilities.append(classifier.predict_proba([text])[0, 0])
    harness.require(
        food_probabilities[0] > food_probabilities[1] + 0.05,
        "examples with higher sample weights count for more",
    )


def _check_several_labels(harness: Harness) -> None:
    corpus = mixed_topics()
    predictor, test = harness.fit(corpus).predictor, corpus.test
    scores = _check_rows(harness, _scorer(predictor), [*test.texts])
    accuracy = np.mean((scores > 0) == predictor.target.space.indicators(test.labels))
    harness.require(
        accuracy >= 0.9,
        f"it scores a text's true labels above 0 and its other labels below 0 ({accuracy:.0%} of "
        "the scores are on the correct side)",
    )
    save_predictor(predictor, folder := harness.folder())
    loaded_scores = _scorer(load_predictor(folder))([*test.texts])
    harness.require_equal(
        scores, loaded_scores, "saving and loading change nothing, with several labels"
    )


def _check_numbers(harness: Harness) -> None:
    corpus, number_of_topic = topics(3), dict(zip(TOPICS, ("1000", "1010", "1050"), strict=True))
    splits = {
        name: Split(split.texts, [number_of_topic[label] for label in split.labels])
        for name, split in corpus.splits.items()
    }
    predictor = harness.fit(replace(corpus.with_splits(splits), target="number")).predictor
    test, texts = splits["test"], [*corpus.test.texts, *AWKWARD]
    scores = _check_rows(harness, _scorer(predictor), texts)
    harness.require(scores.shape[1] == 1, "for a numeric target, it returns one column of scores")
    rmse = np.sqrt(
        np.mean((scores[: len(test), 0] - predictor.target.space.encode(test.labels)) ** 2)
    )
    harness.require(
        rmse < 0.6,
        f"it learns a numeric target (its RMSE is {rmse:.2f} standard deviations of the target)",
    )
    save_predictor(predictor, folder := harness.folder())
    loaded_scores = _scorer(load_predictor(folder))(texts)
    harness.require_equal(
        scores, loaded_scores, "saving and loading change nothing, with a numeric target"
    )


def _check_tokens(harness: Harness, explanations: Sequence[Any], documents: Documents) -> None:
    hits = []
    for row, explanation in enumerate(explanations):
        spans = [(span.start, span.end) for span in explanation.tokens]
        token_offsets = {(token.start, token.end) for token in documents.tokens(row)}
        harness.require(set(spans) <= token_offsets, "its offsets are those of the text's tokens")
        harness.require(all(a < b for a, b in pairwise(spans)), "tokens come in order, each once")
        harness.require(
            np.isfinite([span.score for span in explanation.tokens]).all(), "scores are finite"
        )
        if spans and explanation.text not in AWKWARD:
            start, end, _ = max(explanation.tokens, key=lambda span: span.score)
            hits.append(explanation.text[start:end] in TOPICS[explanation.predicted])
    harness.require(2 * sum(hits) > len(hits), "a word of the class is the top token of most texts")
