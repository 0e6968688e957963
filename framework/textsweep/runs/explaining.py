"""Runs explainers: on texts for a user, and on a sample of test for a run."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import numpy as np

from textsweep.classifier.classifier import attributor, for_explainers
from textsweep.classifier.predictor import Predictor
from textsweep.data.corpus import Corpus, Split, shuffled
from textsweep.data.units import units_of
from textsweep.evaluation.faithfulness import SHARES, agreement, at_random, faithfulness
from textsweep.plugin.compatibility import preference
from textsweep.plugin.context import Context, stopping_in_time
from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.plugin.options import Choice
from textsweep.plugin.protocols import Labelled
from textsweep.report.outcome import Explained
from textsweep.settings import Settings
from textsweep.system.errors import OutOfTimeError
from textsweep.system.extras import extra
from textsweep.targets.predictions import Predictions

_MISTAKES, _SHADED_FOR_A_NETWORK = 25, 10
_FEWEST_TEXTS = 10
_FEWEST_IN_A_HURRY = 2
_FEWEST_PASSES = 500
_PASSES_FOR_GRADIENTS = 48  # 16 steps, each forwards and backwards


def explain_run(
    settings: Settings,
    predictor: Predictor,
    corpus: Corpus,
    splits: Mapping[str, Labelled],
    test: Predictions,
    seconds: float,
    context: Context,
) -> Explained:
    """An explainer that fails is left out, with a note.

    Fewer texts are explained if they would take more than about these seconds: a third is for the
    sample, a third for scoring its explanations, and a third for the mistakes. Whatever is
    under way at the context's deadline is left out too.
    """
    explained = Explained(plain_mistakes(test))
    for choice in settings.explainers:
        if "words" in choice.registration.provides:
            with _in_time(f"The explainer '{choice.name}'", context):
                found = choice.explainer().explain_model(for_explainers(predictor), splits, context)
                explained.by_name[choice.name] = replace(found)  # which fails on another type

    of_texts = [c for c in settings.explainers if "tokens" in c.registration.provides]
    of_texts.sort(key=lambda choice: preference(choice.registration))
    if not of_texts:
        return explained
    sample = _sample(settings, of_texts, predictor, corpus)
    attributed: dict[str, Explanation] = {}
    for choice in of_texts:
        with _in_time(f"The explainer '{choice.name}'", context):
            allowed = math.inf if attributed else seconds / 3
            found = attributed[choice.name] = _attribute_for(allowed, choice, predictor, sample)
            sample = sample.take(range(_rows_of(found.texts)[-1] + 1))
            words = explained.by_name.get(choice.name, found)
            explained.by_name[choice.name] = replace(
                words, texts=found.texts, shading=found.shading
            )
    if not attributed:
        return explained

    with _in_time("Scoring the explanations", context):
        _score(attributed, predictor, sample, corpus, context)
    best = next(choice for choice in of_texts if choice.name in attributed)
    if explained.mistakes:
        with _in_time("Explaining the mistakes", context):
            explained.mistakes = explained_mistakes(best, predictor, test, seconds / 3)
    return explained


def explained_mistakes(
    choice: Choice, predictor: Predictor, test: Predictions, seconds: float
) -> Explanation:
    """Those of `plain_mistakes`, shaded as far as the time allows."""
    mistakes, plain = _mistakes(test), plain_mistakes(test)
    if not mistakes:
        return plain
    mistakes = dict(
        islice(mistakes.items(), _SHADED_FOR_A_NETWORK if predictor.scorer.costly else None)
    )
    split, columns = test.rows.take(mistakes), list(mistakes.values())
    passes = 2 if len(predictor.target.labels) > 2 else 1
    found = _attribute_for(seconds / passes, choice, predictor, split, columns)
    found = attributor(choice, predictor).with_labels(
        found, split.labels, predictor.documents_of(split)
    )
    return replace(found, texts=[*found.texts, *plain.texts[len(found.texts) :]])


@contextmanager
def _in_time(what: str, context: Context) -> Iterator[None]:
    with extra(what, context.note):
        try:
            with stopping_in_time(context):
                yield
        except OutOfTimeError:
            context.note(f"{what} is left out, since the budget ended. Try textsweep explain.")


def plain_mistakes(test: Predictions) -> Explanation:
    mistakes, texts = _mistakes(test), []
    for at, (row, column) in enumerate(mistakes.items()):
        label, probability = test.target.labels[column], float(test.outputs[row, column])
        given = label in test.target.explained_labels(test.predicted[row])
        value = probability if not test.target.space.has_classes else None
        texts.append(
            TextExplanation(
                test.rows.texts[row], label, probability, None, row=at, given=given, value=value
            )
        )
    return Explanation(texts=_identified(texts, test.rows.take(mistakes)))


def _mistakes(test: Predictions) -> dict[int, int]:
    """The rows of the most confident mistakes, each with the column of the label to explain."""
    split, found = test.rows, test.mistakes
    ranked = sorted(found, key=lambda row: (-found[row][1], split.texts[row]))
    return {row: found[row][0] for row in ranked[:_MISTAKES] if found[row][1] > 0}


def _sample(
    settings: Settings, explainers: Sequence[Choice], predictor: Predictor, corpus: Corpus
) -> Split:
    """The test rows to explain, which are the same whatever the seed.

    Under explainer=auto they are few enough that explaining adds about a tenth to the texts that
    the classifier has read.
    """
    sample = shuffled(corpus.test, 0)
    sample = sample.take(range(min(len(sample), settings.host.explain.texts)))
    if not settings.automatic_explainers:
        return sample
    # An explainer that works on any model, such as occlusion, makes a prediction for every token.
    black_boxes = sum(not choice.registration.needs for choice in explainers)
    lengths = np.array([len(predictor.scorer.tokenizer.words(text)) for text in sample.texts])
    passes = (len(SHARES) * 2 * (1 + len(explainers)) + black_boxes * lengths).cumsum()
    if predictor.scorer.costly:  # the model-specific explainers of a network follow its gradients
        passes += (
            _PASSES_FOR_GRADIENTS * (len(explainers) - black_boxes) * np.arange(1, len(sample) + 1)
        )
    allowed = max(_FEWEST_PASSES, sum(map(len, corpus.splits.values())) / 10)
    return sample.take(range(min(len(sample), max(_FEWEST_TEXTS, (passes <= allowed).sum()))))


def _attribute_for(
    seconds: float,
    choice: Choice,
    predictor: Predictor,
    split: Split,
    columns: Sequence[int] | None = None,
) -> Explanation:
    """The first texts of the split, until the time is up."""
    documents, end = predictor.documents_of(split), time.time() + seconds
    step = len(split) if seconds == math.inf else 1
    texts: list[TextExplanation] = []
    for start in range(0, len(split), step):
        own = documents.take(range(start, start + step)), columns and columns[start : start + step]
        found = attributor(choice, predictor).attribute(*own, first_row=start)
        texts += found.texts
        if time.time() > end and start + 1 >= _FEWEST_IN_A_HURRY:
            break
    return replace(found, texts=_identified(texts, split))


def _rows_of(texts: Sequence[TextExplanation]) -> list[int]:
    return [text.row or 0 for text in texts]


def _identified(texts: Sequence[TextExplanation], split: Split) -> list[TextExplanation]:
    """With each row's true label, file, line and id."""
    identified, origins = [], split.origins
    for text, row in zip(texts, _rows_of(texts), strict=True):
        (file, line), own_id = origins[row] or (None, None), split.ids[row] if split.ids else None
        identified.append(replace(text, label=split.labels[row], file=file, line=line, id=own_id))
    return identified


def _score(
    attributed: Mapping[str, Explanation],
    predictor: Predictor,
    sample: Split,
    corpus: Corpus,
    context: Context,
) -> None:
    documents, units = predictor.documents_of(sample), units_of(sample)
    texts = {name: explanation.texts for name, explanation in attributed.items()}
    first, classifier = next(iter(texts)), for_explainers(predictor)
    texts["random"] = [at_random(classifier, text, row) for row, text in enumerate(texts[first])]
    context.metrics["faithfulness/texts"] = len(sample)
    for name, explained in texts.items():
        scores = faithfulness(classifier, documents.take(_rows_of(explained)), explained, units)
        if corpus.rationales:
            scores |= agreement(classifier, explained, corpus.rationales, units)
        context.metrics.update({f"faithfulness/{name}/{k}": v for k, v in scores.items()})
        if name == first:  # without its name too, so that a sweep over explainers shares a column
            context.metrics.update({f"faithfulness/{k}": v for k, v in scores.items()})
