"""A random forest, kept as plain arrays so that a saved one outlives scikit-learn's versions."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree._tree import NODE_DTYPE, Tree

from textsweep import Context, Inputs, Training
from textsweep_plugins.models import ForestOptions

_NODE_FIELDS = ("left_child", "right_child", "feature", "threshold")
_TREES_A_STEP = 20
_LEAST_PROBABILITY = 1e-6  # a class without a vote still needs a finite score
_MOST_CELLS = 20_000_000  # rows times labels, in the trees of one step


@dataclass
class Forest:
    arrays: dict[str, Any]  # _NODE_FIELDS, tree after tree; each tree's start; the feature count
    votes: Any  # (nodes, classes), sparse: a leaf's share for each class

    @classmethod
    def fit(cls, options: ForestOptions, data: Training, context: Context) -> Self:
        train, seeds = data.train, np.random.RandomState(context.seed)
        nodes, votes = [], []
        kind = RandomForestRegressor if train.has_numbers else RandomForestClassifier
        step = max(1, min(_TREES_A_STEP, _MOST_CELLS // train.targets.size))
        with context.progress("Growing trees", options.trees) as advance:
            # A few at a time: scikit-learn holds a dense (nodes, classes) array for each tree.
            for done in range(0, options.trees, step):
                grove = kind(
                    min(step, options.trees - done),
                    criterion="squared_error" if train.has_numbers else str(options.criterion),
                    max_features="sqrt",
                    max_depth=options.max_depth,
                    random_state=seeds,
                    n_jobs=context.threads,
                ).fit(train.vectors, train.targets, sample_weight=train.weights)
                for tree in (estimator.tree_ for estimator in grove.estimators_):
                    nodes.append(tree.__getstate__()["nodes"].copy())
                    is_leaf, shares = tree.children_left < 0, _shares(tree, train.targets)
                    votes.append(sparse.csr_array(np.where(is_leaf[:, None], shares, 0)))
                advance(len(grove))
        arrays = {name: np.concatenate([tree[name] for tree in nodes]) for name in _NODE_FIELDS}
        arrays["starts"] = np.cumsum([0, *map(len, nodes)])
        arrays["features"] = np.array(train.vectors.shape[1])
        arrays["several_labels"] = np.array(train.targets.ndim == 2)
        return cls(arrays, sparse.vstack(votes, format="csr"))

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        vectors = inputs.vectors.astype(np.float32)
        if vectors.shape[1] != self.arrays["features"]:
            raise ValueError("The vectors are not those that the forest was grown on")
        if sparse.issparse(vectors):
            vectors = sparse.csr_matrix(vectors)
        total = np.zeros((vectors.shape[0], self.votes.shape[1]))
        for start, tree in zip(self.arrays["starts"], self._trees, strict=False):
            total += self.votes[start + tree.apply(vectors)].toarray()
        if total.shape[1] == 1:  # a number
            return total / len(self._trees)
        if self.arrays.get("several_labels"):  # log-odds, with half a vote more on each side
            return np.asarray(np.log((total + 0.5) / (len(self._trees) - total + 0.5)))
        return np.asarray(np.log((total / len(self._trees)).clip(_LEAST_PROBABILITY)))

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / "trees.npz", **self.arrays)
        sparse.save_npz(folder / "votes.npz", self.votes)

    def export(self, folder: Path, int8: bool) -> list[str]:
        self.save(folder)
        return ["scikit-learn", "scipy"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "trees.npz") as arrays:
            forest = cls(dict(arrays), sparse.load_npz(folder / "votes.npz"))
        forest.votes.check_format()
        if not forest._trees:
            raise ValueError("the forest has no trees")
        return forest

    @cached_property
    def _trees(self) -> list[Any]:
        """scikit-learn's compiled trees, used only to find the leaf that a vector falls in.

        They are private names, so pyproject.toml bounds scikit-learn at the tested release.
        Walking the arrays with numpy takes up to eight times as long on sparse vectors.
        """
        trees, features = [], int(self.arrays["features"])
        for start, end in pairwise(self.arrays["starts"]):
            nodes = np.zeros(end - start, dtype=NODE_DTYPE)
            for name in _NODE_FIELDS:
                nodes[name] = self.arrays[name][start:end]
            _check(nodes, features)
            tree = Tree(features, np.ones(1, dtype=np.intp), 1)
            values = np.zeros((len(nodes), 1, 1))
            tree.__setstate__(dict(max_depth=0, node_count=len(nodes), nodes=nodes, values=values))  # noqa: C408
            trees.append(tree)
        return trees


def _shares(tree: Any, targets: NDArray[Any]) -> Any:
    """(nodes, classes)"""
    if targets.ndim == 1:
        return tree.value[:, 0]
    # A label that every text has, or none, is one class to scikit-learn, which comes first.
    first = tree.value[:, :, 0]
    return np.where(targets.all(axis=0), first, 1 - first)


def _check(nodes: Any, features: int) -> None:
    """The compiled code trusts these indices, and they may come from a file."""
    inner = np.flatnonzero(nodes["left_child"] != -1)
    children = np.stack([nodes["left_child"][inner], nodes["right_child"][inner]])
    used = nodes["feature"][inner]
    in_order = ((children > inner) & (children < len(nodes))).all()
    if not (len(nodes) and in_order and ((used >= 0) & (used < features)).all()):
        raise ValueError("a tree points outside itself")
