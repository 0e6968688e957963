"""Integrated gradients (Sundararajan, Taly and Yan 2017), by captum."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from captum.attr import IntegratedGradients
from numpy.typing import NDArray

from textsweep import Attribution, Classifier, Documents, HasGradients, Span
from textsweep_plugins.explainers import GradientOptions
from textsweep_plugins.explainers.scales import COLOURS

_BATCH_TOKENS, _COSTLY_BATCH_TOKENS = 8_000, 800  # a large network keeps much more a token


@dataclass
class Gradients:
    options: GradientOptions
    shading = (
        "A word's shade is its part in the predicted label's lead over the others, against a text "
        f"of unknown words. {COLOURS}"
    )

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterator[Attribution]:
        # A lead is linear in the scores: a column of this matrix turns them into one label's.
        to_leads = classifier.scale * classifier.leads(np.eye(len(classifier.labels)))
        for row, target in enumerate(targets):
            towards = torch.tensor(to_leads[:, target]).float()
            yield self._explain(classifier, documents, row, towards)

    def _explain(
        self, classifier: Classifier, documents: Documents, row: int, towards: torch.Tensor
    ) -> Attribution:
        model = cast(HasGradients, classifier.model)
        batch_tokens = _COSTLY_BATCH_TOKENS if classifier.costly else _BATCH_TOKENS
        tokens, vectors, baseline, scores = model.differentiable(documents, row)
        if not tokens:
            return Attribution([])

        def leads(inputs: torch.Tensor) -> Any:
            return scores(inputs) @ towards

        found = IntegratedGradients(leads).attribute(
            vectors[None],
            baseline.expand_as(vectors)[None],
            n_steps=self.options.steps,
            internal_batch_size=max(1, batch_tokens // len(tokens)),
        )
        parts = found[0].sum(1).tolist()
        spans = [Span(token.start, token.end, p) for token, p in zip(tokens, parts, strict=True)]
        return Attribution(spans, rest=leads(vectors[None]).item() - sum(parts))
