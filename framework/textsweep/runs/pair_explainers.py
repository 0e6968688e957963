"""Chooses the explainers of a run on pairs, since a config is composed before its data is read."""

from dataclasses import replace

from textsweep.classifier.default_explainer import default_explainer
from textsweep.plugin.compatibility import as_used_on_pairs, cheap_explainers, fits
from textsweep.plugin.registry import Registry
from textsweep.settings import Settings
from textsweep.system.errors import MisfitError, listing


def with_pair_explainers(settings: Settings) -> Settings:
    """Return the settings with explainers that can shade the texts of a pair.

    No explainer lists the top words of a class, since one word is not a pair.

    Raises:
        MisfitError: If the user has named an explainer that cannot explain this model on pairs.
    """
    if not settings.explainers:  # as for a model that is paid by the call
        return settings
    embedder = as_used_on_pairs(settings.embedder.registration if settings.embedder else None)
    suitable = {
        name: explainer
        for name, explainer in Registry(quiet=True).of_kind("explainer").items()
        if "tokens" in explainer.provides and fits(explainer, settings.model.registration, embedder)
    }
    chosen = {choice.name: choice for choice in settings.explainers}
    unsuitable = chosen.keys() - suitable.keys()
    if unsuitable and not settings.automatic_explainers:
        raise MisfitError(
            f"The explainer '{min(unsuitable)}' cannot explain this model on pairs of texts. "
            f"Compatible explainers: {listing(suitable)}."
        )
    if not chosen.keys() & suitable.keys() and settings.automatic_explainers:
        names = cheap_explainers(explainer for explainer in suitable.values() if explainer.auto)
        chosen = {name: default_explainer(suitable[name]) for name in names}
    explainers = [choice for name, choice in chosen.items() if name in suitable]
    return replace(settings, explainers=explainers)
