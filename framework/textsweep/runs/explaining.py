"""Runs explainers: on texts for a user, and on a sample of test for a run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from textsweep.classifier.attribution import attribute
from textsweep.classifier.classifier import Classifier
from textsweep.data.corpus import Corpus, Split, shuffled
from textsweep.evaluation.faithfulness import SHARES, agreement, at_random, faithfulness
from textsweep.evaluation.scoring import Evaluation
from textsweep.plugin.compatibility import preference
from textsweep.plugin.context import Context
from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.plugin.options import Choice
from textsweep.plugin.protocols import Labelled
from textsweep.report.outcome import Explained
from textsweep.settings import Settings
from textsweep.text.documents import Documents

_MISTAKES = 10
_FEWEST_TEXTS = 10
_FEWEST_PASSES = 500


def explain_run(
    settings: Settings,
    classifier: Classifier,
    corpus: Corpus,
    splits: Mapping[str, Labelled],
    test: Evaluation,
    context: Context,
) -> Explained:
    explained = Explained(plain_mistakes(test))
    for choice in settings.explainers:
        if "words" in choice.registration.provides:
            explainer = choice.explainer()
            explained.by_name[choice.name] = explainer.explain_model(classifier, splits, context)
    local = [choice for choice in settings.explainers if "tokens" in choice.registration.provides]
    if not local:
        return explained
    local.sort(key=lambda choice: preference(choice.registration))
    sample = _sample(settings, local, classifier, corpus)
    shaded = {choice.name: _attribute(choice, classifier, sample) for choice in local}
    for name, found in shaded.items():
        words = explained.by_name.get(name, found)
        explained.by_name[name] = replace(words, texts=found.texts, shading=found.shading)
    _score(shaded, classifier, sample, corpus, context)
    if rows := _mistaken_rows(test):
        explained.mistakes = _attribute(local[0], classifier, test.split.take(rows))
    return explained


def plain_mistakes(test: Evaluation) -> Explanation:
    rows = _mistaken_rows(test)
    texts = [
        TextExplanation(test.split.texts[row], test.predicted[row], _confidence(test, row), None)
        for row in rows
    ]
    return Explanation(texts=_identified(texts, test.split.take(rows)))


def _mistaken_rows(test: Evaluation) -> list[int]:
    split = test.split
    wrong = [row for row, label in enumerate(split.labels) if label != test.predicted[row]]
    return sorted(wrong, key=lambda row: (-_confidence(test, row), split.texts[row]))[:_MISTAKES]


def _confidence(test: Evaluation, row: int) -> float:
    return float(test.probabilities[row, test.task.labels.index(test.predicted[row])])


def _sample(
    settings: Settings, local: Sequence[Choice], classifier: Classifier, corpus: Corpus
) -> Split:
    """The same rows whatever the seed. Under explainer=auto, few enough that the classifier reads
    a tenth as many texts again as the run had to."""
    sample = shuffled(corpus.test, 0)
    sample = sample.take(range(min(len(sample), settings.host.explain.texts)))
    if not settings.automatic_explainers:
        return sample
    # An explainer that needs nothing of the model has to ask it about every token.
    black_boxes = sum(not choice.registration.needs for choice in local)
    lengths = np.array([len(classifier.tokenizer.words(text)) for text in sample.texts])
    passes = (len(SHARES) * 2 * (1 + len(local)) + black_boxes * lengths).cumsum()
    allowed = max(_FEWEST_PASSES, sum(map(len, corpus.splits.values())) / 10)
    return sample.take(range(min(len(sample), max(_FEWEST_TEXTS, (passes <= allowed).sum()))))


def _attribute(choice: Choice, classifier: Classifier, split: Split) -> Explanation:
    found = attribute(
        choice, classifier, Documents(split.texts, classifier.tokenizer, split.fields)
    )
    return replace(found, texts=_identified(found.texts, split))


def _identified(texts: Sequence[TextExplanation], split: Split) -> list[TextExplanation]:
    """With each row's true label, file and line."""
    identified = []
    for text, label, origin in zip(texts, split.labels, split.origins, strict=True):
        file, line = origin or (None, None)
        identified.append(replace(text, label=label, file=file, line=line))
    return identified


def _score(
    shaded: Mapping[str, Explanation],
    classifier: Classifier,
    sample: Split,
    corpus: Corpus,
    context: Context,
) -> None:
    documents = Documents(sample.texts, classifier.tokenizer, sample.fields)
    texts = {name: explanation.texts for name, explanation in shaded.items()}
    first = next(iter(texts))
    texts["random"] = [at_random(classifier, text, row) for row, text in enumerate(texts[first])]
    context.metrics["faithfulness/texts"] = len(sample)
    for name, explained in texts.items():
        scores = faithfulness(classifier, documents, explained)
        scores |= agreement(classifier, explained, corpus.rationales) if corpus.rationales else {}
        # Without a name too, so that the jobs of a sweep over explainers share a column.
        for prefix in (f"{name}/", *[""] * (name == first)):
            context.metrics.update({f"faithfulness/{prefix}{k}": v for k, v in scores.items()})
