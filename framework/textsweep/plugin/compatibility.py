"""Checks that plugins are compatible, and the choice of explainer when the user names none."""

from collections.abc import Iterable
from dataclasses import replace

from textsweep.plugin.registration import Registration
from textsweep.plugin.registry import Registry
from textsweep.system.errors import MisfitError, listing


def check_pair(model: Registration, embedder: Registration | None, registry: Registry) -> None:
    """Raise a `MisfitError` unless the model works with this embedder, or with none if None."""
    if embedder and not model.needs:
        raise MisfitError(
            f"The model '{model.name}' reads the text itself and takes no embedder. "
            f"Leave out embedder={embedder.name}"
        )
    if not fits(model, embedder):
        compatible = [
            name for name, other in registry.of_kind("embedder").items() if fits(model, other)
        ]
        problem = (
            f"the embedder '{embedder.name}' does not provide them"
            if embedder
            else "no embedder is set"
        )
        needs = listing(model.needs).replace("_", " ")
        raise MisfitError(
            f"The model '{model.name}' needs {needs}, but {problem}. Set embedder to one of: "
            f"{listing(compatible) or 'none is installed'}."
        )


def check_explainer(
    explainer: Registration, model: Registration, embedder: Registration | None, registry: Registry
) -> None:
    """Raise a `MisfitError` unless the explainer can explain this model on this embedder."""
    if "answers" in model.provides:
        raise MisfitError(
            f"The model '{model.name}' gives answers and no scores, so it cannot be explained. "
            "Leave out the option explainer."
        )
    if not fits(explainer, model, embedder):
        compatible = [
            name
            for name, other in registry.of_kind("explainer").items()
            if fits(other, model, embedder)
        ]
        suffix = f" with the embedder '{embedder.name}'" if embedder else ""
        raise MisfitError(
            f"The explainer '{explainer.name}' cannot explain the model '{model.name}'{suffix}. "
            f"Compatible explainers: {listing(compatible) or 'none'}."
        )


def fits(plugin: Registration, *others: Registration | None) -> bool:
    """Return whether the other plugins together provide every capability that `plugin` needs."""
    return set(plugin.needs) <= {name for other in others if other for name in other.provides}


def as_used_on_pairs(embedder: Registration | None) -> Registration | None:
    """Return an embedder without its explainable capabilities, which do not extend to pairs.

    A pair's vector is no sum of parts for its words, and its columns are not the embedder's.
    """
    return embedder and replace(embedder, provides=["document_vectors"])


def explainer_sort_key(explainer: Registration) -> tuple[bool, bool, str]:
    """Return a sort key that puts explainers with signed scores first, then model-specific ones."""
    return "signs" not in explainer.provides, not explainer.needs, explainer.name


def cheap_explainers(compatible: Iterable[Registration]) -> list[str]:
    """Return the names of the explainers to run under `explainer=auto`.

    A token explainer that works for any model (occlusion) is slow, so it is dropped if there is a
    model-specific token explainer.

    Args:
        compatible: The explainers that fit the model and its embedder.
    """
    explainers = list(compatible)
    if any(explainer.needs and "tokens" in explainer.provides for explainer in explainers):
        return [e.name for e in explainers if e.needs or "tokens" not in e.provides]
    return [explainer.name for explainer in explainers]
