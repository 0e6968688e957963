"""`embedder=union`: concatenates the vectors of several embedders."""

from typing import Self

from textsweep import Context, Documents, plugin_class
from textsweep_plugins.embedders import UnionOptions
from textsweep_plugins.embedders.side_by_side import SideBySide


class Union(SideBySide):
    """A `SideBySide` embedder whose parts are listed in its options."""

    @classmethod
    def fit(cls, options: UnionOptions, train: Documents, context: Context) -> Self:
        """Fit every part on the training texts."""
        embedders = {
            part.name: plugin_class("embedder", part.name).fit(part.options, train, context)
            for part in options.parts
        }
        return cls(embedders, {part.name: part.weight for part in options.parts})
