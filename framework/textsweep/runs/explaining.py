"""Runs a run's explainers: on the model, on a sample of the test rows, and on its mistakes."""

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
from textsweep.plugin.compatibility import explainer_sort_key
from textsweep.plugin.context import Context, stopping_in_time
from textsweep.plugin.explanation import Explanation, TextExplanation
from textsweep.plugin.options import Choice
from textsweep.plugin.protocols import Labelled
from textsweep.report.outcome import Explained
from textsweep.settings import Settings
from textsweep.system.errors import OutOfTimeError
from textsweep.system.extras import extra
from textsweep.targets.predictions import Predictions

_MAX_MISTAKES, _MAX_SHADED_FOR_A_NETWORK = 25, 10
_MIN_TEXTS = 10
_MIN_TEXTS_WHEN_OUT_OF_TIME = 2
_MIN_PASSES = 500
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
    """Run every explainer in the settings. One that fails is left out, with a note.

    Args:
        settings: Names the explainers, and how many texts they explain.
        predictor: The model to explain.
        corpus: Its test split gives the sample of texts to explain.
        splits: The data for explainers of the whole model, by split name.
        test: The model's test predictions, whose worst mistakes are explained.
        seconds: Fewer texts are explained if they would take much longer than this. A third is for
            the sample, a third for scoring its explanations, and a third for the mistakes.
        context: Receives notes and metrics. Work that is under way at its deadline is left out.
    """
    explained = Explained(unshaded_mistakes(test))
    for choice in settings.explainers:
        if "words" in choice.registration.provides and not predictor.source.is_pair:
            with _skipping_if_late(f"The explainer '{choice.name}'", context):
                explanation = choice.explainer().explain_model(
                    for_explainers(predictor), splits, context
                )
                # `replace` raises here if the plugin did not return a dataclass.
                explained.by_name[choice.name] = replace(explanation)

    token_explainers = [c for c in settings.explainers if "tokens" in c.registration.provides]
    token_explainers.sort(key=lambda choice: explainer_sort_key(choice.registration))
    if not token_explainers:
        return explained
    sample = _rows_to_explain(settings, token_explainers, predictor, corpus)
    attributed: dict[str, Explanation] = {}
    for choice in token_explainers:
        with _skipping_if_late(f"The explainer '{choice.name}'", context):
            allowed_seconds = math.inf if attributed else seconds / 3
            explanation = attributed[choice.name] = _attribute_within(
                allowed_seconds, choice, predictor, sample
            )
            sample = sample.take(range(_rows_of(explanation.texts)[-1] + 1))
            model_explanation = explained.by_name.get(choice.name, explanation)
            explained.by_name[choice.name] = replace(
                model_explanation, texts=explanation.texts, shading=explanation.shading
            )
    if not attributed:
        return explained

    with _skipping_if_late("Scoring the explanations' faithfulness", context):
        _score_faithfulness(attributed, predictor, sample, corpus, context)
    preferred = next(choice for choice in token_explainers if choice.name in attributed)
    if explained.mistakes:
        with _skipping_if_late("Explaining the mistakes", context):
            explained.mistakes = explained_mistakes(preferred, predictor, test, seconds / 3)
    return explained


def explained_mistakes(
    choice: Choice, predictor: Predictor, test: Predictions, seconds: float
) -> Explanation:
    """Return the worst mistakes, with token scores for as many as `seconds` allows."""
    mistakes, unshaded = _worst_mistakes(test), unshaded_mistakes(test)
    if not mistakes:
        return unshaded
    mistakes = dict(
        islice(mistakes.items(), _MAX_SHADED_FOR_A_NETWORK if predictor.scorer.costly else None)
    )
    split, columns = test.rows.take(mistakes), list(mistakes.values())
    passes = 2 if len(predictor.target.labels) > 2 else 1
    shaded = _attribute_within(seconds / passes, choice, predictor, split, columns)
    shaded = attributor(choice, predictor).with_labels(
        shaded, split.labels, predictor.documents_of(split)
    )
    return replace(shaded, texts=[*shaded.texts, *unshaded.texts[len(shaded.texts) :]])


@contextmanager
def _skipping_if_late(description: str, context: Context) -> Iterator[None]:
    """Turn a failure of the block, or the end of the budget, into a note."""
    with extra(description, context.note):
        try:
            with stopping_in_time(context):
                yield
        except OutOfTimeError:
            context.note(
                f"{description} was skipped, because the time budget ran out. To explain "
                "predictions later, use textsweep explain."
            )


def unshaded_mistakes(test: Predictions) -> Explanation:
    """Return the model's most confident mistakes, without token scores."""
    mistakes, texts = _worst_mistakes(test), []
    for position, (row, column) in enumerate(mistakes.items()):
        label, probability = test.target.labels[column], float(test.outputs[row, column])
        is_predicted = label in test.target.explained_labels(test.predicted[row])
        value = probability if not test.target.space.has_classes else None
        texts.append(
            TextExplanation(
                test.rows.texts[row],
                label,
                probability,
                None,
                row=position,
                given=is_predicted,
                value=value,
            )
        )
    return Explanation(texts=_with_row_details(texts, test.rows.take(mistakes)))


def _worst_mistakes(test: Predictions) -> dict[int, int]:
    """Return the rows of the most confident mistakes, each with the label column to explain."""
    split, mistakes = test.rows, test.mistakes
    ranked = sorted(mistakes, key=lambda row: (-mistakes[row][1], split.texts[row]))
    return {row: mistakes[row][0] for row in ranked[:_MAX_MISTAKES] if mistakes[row][1] > 0}


def _rows_to_explain(
    settings: Settings, explainers: Sequence[Choice], predictor: Predictor, corpus: Corpus
) -> Split:
    """Return the test rows to explain, which are the same whatever the seed.

    Under explainer=auto they are few enough that explaining adds about a tenth to the number of
    texts that the classifier has processed.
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
    allowed_passes = max(_MIN_PASSES, sum(map(len, corpus.splits.values())) / 10)
    return sample.take(range(min(len(sample), max(_MIN_TEXTS, (passes <= allowed_passes).sum()))))


def _attribute_within(
    seconds: float,
    choice: Choice,
    predictor: Predictor,
    split: Split,
    columns: Sequence[int] | None = None,
) -> Explanation:
    """Explain the texts of the split in order, until all are done or `seconds` have passed.

    `columns` gives the label to explain for each text, if that is not left to the prediction.
    """
    documents, end = predictor.documents_of(split), time.time() + seconds
    step = len(split) if seconds == math.inf else 1
    texts: list[TextExplanation] = []
    for start in range(0, len(split), step):
        batch = (
            documents.take(range(start, start + step)),
            columns and columns[start : start + step],
        )
        explanation = attributor(choice, predictor).attribute(*batch, first_row=start)
        texts += explanation.texts
        if time.time() > end and start + 1 >= _MIN_TEXTS_WHEN_OUT_OF_TIME:
            break
    return replace(explanation, texts=_with_row_details(texts, split))


def _rows_of(texts: Sequence[TextExplanation]) -> list[int]:
    return [text.row or 0 for text in texts]


def _with_row_details(texts: Sequence[TextExplanation], split: Split) -> list[TextExplanation]:
    """Return the explanations with each row's true label, file, line and id."""
    identified, origins = [], split.origins
    for text, row in zip(texts, _rows_of(texts), strict=True):
        (file, line), row_id = origins[row] or (None, None), split.ids[row] if split.ids else None
        identified.append(replace(text, label=split.labels[row], file=file, line=line, id=row_id))
    return identified


def _score_faithfulness(
    attributed: Mapping[str, Explanation],
    predictor: Predictor,
    sample: Split,
    corpus: Corpus,
    context: Context,
) -> None:
    """Record each explainer's faithfulness and agreement with rationales, beside random scores."""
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
        if name == first:
            # Also record these without the name, so that a sweep over explainers shares a column.
            context.metrics.update({f"faithfulness/{k}": v for k, v in scores.items()})
