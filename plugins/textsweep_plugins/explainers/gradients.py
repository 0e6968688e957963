"""Integrated gradients (Sundararajan, Taly and Yan 2017), computed by captum."""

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

# A large network needs much more memory for each token.
_BATCH_TOKENS, _COSTLY_BATCH_TOKENS = 8_000, 800


@dataclass
class Gradients:
    """Explains a network by integrated gradients, from a baseline of unknown words."""

    options: GradientOptions
    shading = (
        "A word's shade shows its contribution to the predicted label's score relative to the "
        "other labels, by integrated gradients from a text of unknown words. "
        f"{COLOURS}"
    )

    def explain_texts(
        self, classifier: Classifier, documents: Documents, targets: NDArray[np.intp]
    ) -> Iterator[Attribution]:
        """Yield each token's contribution to the lead of its text's target label."""
        # A label's lead over the others is linear in the scores. Each column of this matrix turns
        # the scores into one label's lead.
        to_leads = classifier.scale * classifier.leads(np.eye(len(classifier.labels)))
        for row, target in enumerate(targets):
            lead_weights = torch.tensor(to_leads[:, target]).float()
            yield self._explain(classifier, documents, row, lead_weights)

    def _explain(
        self, classifier: Classifier, documents: Documents, row: int, lead_weights: torch.Tensor
    ) -> Attribution:
        model = cast(HasGradients, classifier.model)
        batch_tokens = _COSTLY_BATCH_TOKENS if classifier.costly else _BATCH_TOKENS
        tokens, vectors, baseline, scores = model.differentiable(documents, row)
        if not tokens:
            return Attribution([])

        def leads(inputs: torch.Tensor) -> Any:
            return scores(inputs) @ lead_weights

        attributions = IntegratedGradients(leads).attribute(
            vectors[None],
            baseline.expand_as(vectors)[None],
            n_steps=self.options.steps,
            internal_batch_size=max(1, batch_tokens // len(tokens)),
        )
        contributions = attributions[0].sum(1).tolist()
        spans = [
            Span(token.start, token.end, p) for token, p in zip(tokens, contributions, strict=True)
        ]
        return Attribution(spans, rest=leads(vectors[None]).item() - sum(contributions))
