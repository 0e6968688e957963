"""Checks that a plugin has what it says it provides, and has spelt those names rightly."""

import difflib
from collections.abc import Collection, Iterator
from typing import Any

from textsweep.plugin import capabilities
from textsweep.plugin.protocols import Embedder, Model
from textsweep.plugin.registration import Registration, import_target
from textsweep.system.errors import UserError, near_miss

_PROTOCOLS: dict[str, dict[str, type]] = {
    "dataset": {},
    "embedder": {
        "document_vectors": Embedder,
        "word_vectors": capabilities.HasWordVectors,
        "token_parts": capabilities.HasTokenVectors,
        "feature_names": capabilities.HasFeatureNames,
    },
    "model": {
        "weights": capabilities.HasNamedWeights,
        "token_parts": capabilities.HasTokenTerms,
        "distances": capabilities.HasDistances,
        "attention": capabilities.HasAttention,
        "gradients": capabilities.HasGradients,
    },
    "explainer": {"words": capabilities.ExplainsModel, "tokens": capabilities.ExplainsTexts},
}
# These say how a plugin behaves, and ask for no method.
_TRAITS = (
    *("deterministic", "transient", "gpu", "cuda_only", "quick", "costly", "signs", "embedders"),
    "names_and_pool",
    "numbers",
    "several_labels",
)
_KNOWN = sorted({*_TRAITS, *(name for of_kind in _PROTOCOLS.values() for name in of_kind)})


def check_names(registration: Registration, installed: Collection[Registration]) -> None:
    """Refuse a capability that is nearly one of ours.

    Plugins may have capabilities of their own, so a name that one provides and one needs is
    never taken for a mistake.
    """
    needed = {name for other in installed for name in other.needs}
    provided = {name for other in installed for name in other.provides}
    for name in (*registration.needs, *registration.provides):
        if name in _KNOWN or (name in needed and name in provided):
            continue
        if close := [known for known in _KNOWN if _is_slip(name.lower(), known)]:
            raise UserError(
                f"The plugin '{registration.name}' names the capability '{name}', which does not "
                f"exist. Try '{close[0]}'"
            )


def implementation(kind: str, registration: Registration) -> Any:
    """Import a plugin's target, and check its methods. Attributes wait for `check_instance`."""
    target = import_target(registration)
    if kind in ("embedder", "model") and not hasattr(target, "fit"):
        raise _lacking(kind, registration, target, "fit", f"every {kind}")
    if isinstance(target, type) and not _hands_over(kind, target):
        for reason, protocol in _promised(kind, registration):
            for name in _methods(protocol):
                # `fit` may return an instance of a subclass.
                if not any(hasattr(c, name) for c in _with_subclasses(target)):
                    raise _lacking(kind, registration, target, name, reason)
    return target


def check_instance(kind: str, registration: Registration, instance: object) -> None:
    """Check a fitted embedder or model, or an explainer."""
    for reason, protocol in _promised(kind, registration):
        for name in (*_methods(protocol), *protocol.__annotations__):
            if name not in ("fit", "load") and not hasattr(instance, name):
                raise _lacking(kind, registration, instance, name, reason)


def _is_slip(name: str, known: str) -> bool:
    """Whether its letters are out of order or, in a longer name, one is wrong, lost or added."""
    blocks = difflib.SequenceMatcher(a=name, b=known).get_matching_blocks()
    one_off = sum(block.size for block in blocks) >= max(len(name), len(known)) - 1
    return sorted(name) == sorted(known) or (one_off and len(known) > 3)


def _promised(kind: str, registration: Registration) -> Iterator[tuple[str, type]]:
    """The protocols that a plugin must follow, each with the reason."""
    protocols = dict(_PROTOCOLS[kind])
    if kind == "model":
        yield "every model", Model
        if "document_vectors" in registration.needs:  # its embedder knows features and tokens
            protocols["weights"] = capabilities.HasWeights
            del protocols["token_parts"]
    for name in registration.provides:
        if name in protocols:
            yield f"one that provides '{name}'", protocols[name]


def _hands_over(kind: str, target: type) -> bool:
    """Whether its methods are another object's: one that it wraps, or that its `fit` returns."""
    only_makes = kind != "explainer" and not any(
        hasattr(target, name) for name in ("scores", "embed", "save")
    )
    return only_makes or hasattr(target, "__getattr__")


def _with_subclasses(base: type) -> list[type]:
    direct: list[type] = base.__subclasses__()
    return [base, *(found for below in direct for found in _with_subclasses(below))]


def _methods(protocol: type) -> list[str]:
    return [name for name in vars(protocol) if not name.startswith("_")]


def _lacking(
    kind: str, registration: Registration, subject: object, member: str, reason: str
) -> UserError:
    return UserError(
        f"The {kind} '{registration.name}' has no `{member}`, which {reason} must have."
        + near_miss(member, dir(subject), "renaming ")
    )
