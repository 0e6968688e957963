"""A hierarchy among a model's several targets: which targets it joins, and how it decodes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from textsweep.targets.hierarchy import NO_SUBCLASS, decode_jointly
from textsweep.targets.predictions import Predictions


class Nesting(NamedTuple):
    """Two targets, and the class of the coarse one that each class of the fine one belongs to."""

    coarse: str
    fine: str
    parents: Mapping[str, str]


@dataclass(frozen=True)
class TargetHierarchy:
    """Targets whose classes nest, and which are therefore decoded together.

    Attributes:
        chain: Consecutive levels, from the coarsest to the finest. They are decoded jointly.
        branches: Each joins one more target to a target before it, whose answer it then follows.
    """

    chain: Sequence[Nesting]
    branches: Sequence[Nesting] = ()

    @property
    def nestings(self) -> list[Nesting]:
        """Those of the chain, and then the branches."""
        return [*self.chain, *self.branches]

    @property
    def columns(self) -> list[str]:
        """The targets: the chain's from the coarsest, and then those of the branches."""
        return list(dict.fromkeys(name for each in self.nestings for name in each[:2]))

    def decode(self, separate: Mapping[str, Predictions]) -> dict[str, Predictions]:
        """Return each target's predictions, changed so that none contradicts another."""
        columns = self.columns[: len(self.chain) + 1]
        levels = decode_jointly(
            [separate[column] for column in columns], [each.parents for each in self.chain]
        )
        decoded = dict(zip(columns, levels, strict=True))
        for coarse, fine, parents in self.branches:
            if coarse in decoded:
                decoded[fine] = _within(separate[fine], decoded[coarse], parents)
            else:
                pairs = zip(decoded[fine].predicted, separate[coarse].predicted, strict=True)
                answers = [parents.get(str(child), guess) for child, guess in pairs]
                decoded[coarse] = replace(separate[coarse], predicted=answers)
        return decoded

    def implies(self, coarse: str, fine: str) -> bool:
        """Return whether the decoded answer for `fine` settles the answer for `coarse`."""
        above = [each.coarse for each in self.nestings if each.fine == fine]
        return coarse in above or any(self.implies(coarse, name) for name in above)


def arranged(nestings: Sequence[Nesting]) -> list[TargetHierarchy]:
    """Arrange nestings into hierarchies, which have no target in common.

    Args:
        nestings: Every pair of targets that nest, with the pairs that are nearest in size first.
    """
    hierarchies, remaining = [], list(nestings)
    while remaining:
        hierarchy = TargetHierarchy(_longest_chain(remaining))
        while branch := next((n for n in remaining if _ends_in(hierarchy, n) == 1), None):
            hierarchy = replace(hierarchy, branches=[*hierarchy.branches, branch])
        hierarchies.append(hierarchy)
        remaining = [nesting for nesting in remaining if not _ends_in(hierarchy, nesting)]
    return hierarchies


def _longest_chain(nestings: Sequence[Nesting]) -> list[Nesting]:
    def longest_from(nesting: Nesting) -> list[Nesting]:
        below = (longest_from(each) for each in nestings if each.coarse == nesting.fine)
        return [nesting, *max(below, key=len, default=[])]

    return max(map(longest_from, nestings), key=len)


def _ends_in(hierarchy: TargetHierarchy, nesting: Nesting) -> int:
    return len({nesting.coarse, nesting.fine}.intersection(hierarchy.columns))


def _within(fine: Predictions, coarse: Predictions, parents: Mapping[str, str]) -> Predictions:
    """Replace each fine answer that contradicts the coarse one by the likeliest that does not."""
    labels, answers = fine.target.labels, list(fine.predicted)
    for row, (guess, parent) in enumerate(zip(fine.predicted, coarse.predicted, strict=True)):
        if parents.get(str(guess), parent) != parent:
            ranked = (labels[column] for column in np.argsort(-fine.outputs[row], kind="stable"))
            allowed = (label for label in ranked if parents.get(label, parent) == parent)
            answers[row] = next(allowed, NO_SUBCLASS)
    return replace(fine, predicted=answers)
