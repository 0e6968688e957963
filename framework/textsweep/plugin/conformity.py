"""Checks that a plugin implements the capabilities it declares, and spells them correctly."""

import difflib
from collections.abc import Collection, Iterator
from typing import Any, Protocol

from textsweep.plugin import capabilities
from textsweep.plugin.protocols import Embedder, Model
from textsweep.plugin.registration import Registration, import_target
from textsweep.system.errors import UserError, near_miss

# For each kind of plugin, the protocol that each capability requires.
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
        "answers": capabilities.GivesAnswers,
        "paid": capabilities.IsPaid,
    },
    "explainer": {"words": capabilities.ExplainsModel, "tokens": capabilities.ExplainsTexts},
}
# Capabilities that describe how a plugin behaves, and require no method.
_TRAITS = (
    *("deterministic", "transient", "gpu", "cuda_only", "quick", "costly", "signs", "embedders"),
    "names_and_pool",
    "numbers",
    "pairs",
    "several_labels",
    "untrained",
)
_KNOWN_CAPABILITIES = sorted(
    {*_TRAITS, *(name for of_kind in _PROTOCOLS.values() for name in of_kind)}
)


class _Saves(Protocol):
    """What remains of `Model` for a model that gives answers, and so needs no `scores`."""

    fit, save, load = Model.fit, Model.save, Model.load


def check_names(registration: Registration, installed: Collection[Registration]) -> None:
    """Raise a `UserError` if a capability looks like a misspelling of a built-in capability.

    Plugins may define their own capabilities, so a name that some plugin provides and some plugin
    needs is never treated as a mistake.

    Args:
        registration: The plugin whose `needs` and `provides` are checked.
        installed: Every plugin that is available.
    """
    needed = {name for other in installed for name in other.needs}
    provided = {name for other in installed for name in other.provides}
    for name in (*registration.needs, *registration.provides):
        if name in _KNOWN_CAPABILITIES or (name in needed and name in provided):
            continue
        if similar := [known for known in _KNOWN_CAPABILITIES if _is_typo(name.lower(), known)]:
            raise UserError(
                f"The plugin '{registration.name}' names the capability '{name}', which does not "
                f"exist. Try '{similar[0]}'"
            )


def implementation(kind: str, registration: Registration) -> Any:
    """Import and return a plugin's class or function, after checking that it has its methods.

    Attributes exist only on an instance, so `check_instance` checks them later.

    Raises:
        UserError: If the target cannot be imported, or lacks a required method.
    """
    target = import_target(registration)
    if kind in ("embedder", "model") and not hasattr(target, "fit"):
        raise _missing_member_error(kind, registration, target, "fit", f"every {kind}")
    if isinstance(target, type) and not _delegates(kind, target):
        for reason, protocol in _required_protocols(kind, registration):
            for name in _methods(protocol):
                # `fit` may return an instance of a subclass.
                if not any(hasattr(cls, name) for cls in _with_subclasses(target)):
                    raise _missing_member_error(kind, registration, target, name, reason)
    return target


def check_instance(kind: str, registration: Registration, instance: object) -> None:
    """Raise a `UserError` if a fitted embedder or model, or an explainer, lacks a member."""
    for reason, protocol in _required_protocols(kind, registration):
        for name in (*_methods(protocol), *protocol.__annotations__):
            if name not in ("fit", "load") and not hasattr(instance, name):
                raise _missing_member_error(kind, registration, instance, name, reason)


def _is_typo(name: str, known: str) -> bool:
    """Return whether `name` looks like a misspelling of `known`.

    A misspelling has the same letters in another order or, if `known` has more than three letters,
    one letter that is wrong, missing or extra.
    """
    blocks = difflib.SequenceMatcher(a=name, b=known).get_matching_blocks()
    is_one_edit_away = sum(block.size for block in blocks) >= max(len(name), len(known)) - 1
    return sorted(name) == sorted(known) or (is_one_edit_away and len(known) > 3)


def _required_protocols(kind: str, registration: Registration) -> Iterator[tuple[str, type]]:
    """Yield each protocol that a plugin must follow, after a phrase that gives the reason."""
    protocols = dict(_PROTOCOLS[kind])
    if kind == "model":
        yield "every model", _Saves if "answers" in registration.provides else Model
        if "document_vectors" in registration.needs:
            # The embedder, not the model, names the features and splits vectors by token.
            protocols["weights"] = capabilities.HasWeights
            del protocols["token_parts"]
    for name in registration.provides:
        if name in protocols:
            yield f"a plugin that provides '{name}'", protocols[name]


def _delegates(kind: str, target: type) -> bool:
    """Return whether a class leaves its methods to another object, so cannot be checked yet.

    The other object is one that the class wraps, or one that its `fit` returns.
    """
    is_factory = kind != "explainer" and not any(
        hasattr(target, name) for name in ("scores", "answers", "embed", "save")
    )
    return is_factory or hasattr(target, "__getattr__")


def _with_subclasses(base: type) -> list[type]:
    children: list[type] = base.__subclasses__()
    return [base, *(descendant for child in children for descendant in _with_subclasses(child))]


def _methods(protocol: type) -> list[str]:
    return [name for name in vars(protocol) if not name.startswith("_")]


def _missing_member_error(
    kind: str, registration: Registration, subject: object, member: str, reason: str
) -> UserError:
    return UserError(
        f"The {kind} '{registration.name}' has no `{member}`, which {reason} must have."
        + near_miss(member, dir(subject), "renaming ")
    )
