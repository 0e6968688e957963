"""Which plugins fit together, and which explainer to take when the user names none."""

from collections.abc import Iterable

from textsweep.plugin.registration import Registration
from textsweep.plugin.registry import Registry
from textsweep.system.errors import MisfitError, listing


def check_pair(model: Registration, embedder: Registration | None, registry: Registry) -> None:
    if embedder and not model.needs:
        raise MisfitError(
            f"The model '{model.name}' reads the text itself and takes no embedder. "
            f"Leave out embedder={embedder.name}"
        )
    if not fits(model, embedder):
        fitting = [
            name for name, other in registry.of_kind("embedder").items() if fits(model, other)
        ]
        lacks = f"the embedder '{embedder.name}' gives none" if embedder else "has no embedder"
        needs = listing(model.needs).replace("_", " ")
        raise MisfitError(
            f"The model '{model.name}' needs {needs}, and {lacks}. "
            f"Set embedder to one of: {listing(fitting) or 'none is installed'}."
        )


def check_explainer(
    explainer: Registration, model: Registration, embedder: Registration | None, registry: Registry
) -> None:
    if not fits(explainer, model, embedder):
        fitting = [n for n, e in registry.of_kind("explainer").items() if fits(e, model, embedder)]
        on = f" on '{embedder.name}'" if embedder else ""
        raise MisfitError(
            f"The explainer '{explainer.name}' cannot explain the model '{model.name}'{on}. "
            f"Those that can: {listing(fitting) or 'none'}."
        )


def fits(plugin: Registration, *others: Registration | None) -> bool:
    return set(plugin.needs) <= {name for other in others if other for name in other.provides}


def preference(explainer: Registration) -> tuple[bool, bool, str]:
    """A sort key: explainers with signed scores first, and of those the model-specific ones."""
    return "signs" not in explainer.provides, not explainer.needs, explainer.name


def cheap_explainers(fitting: Iterable[Registration]) -> list[str]:
    """Drop occlusion, which is slow, if a model-specific token explainer fits."""
    every = list(fitting)
    if any(explainer.needs and "tokens" in explainer.provides for explainer in every):
        return [e.name for e in every if e.needs or "tokens" not in e.provides]
    return [explainer.name for explainer in every]
