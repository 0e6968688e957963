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
_TREES_PER_STEP = 20
_MIN_PROBABILITY = 1e-6  # a class without a vote still needs a finite score
_MAX_CELLS = 20_000_000  # rows times labels, in the trees of one step
_MAX_VOTES = 1_000_000  # rows times classes times trees, in one step of a prediction


@dataclass
class Forest:
    """A random forest that scikit-learn trains, stored as the arrays of its nodes."""

    # The _NODE_FIELDS of all trees concatenated, each tree's offset ("starts"), the number of
    # features, and whether the targets are multi-label.
    arrays: dict[str, Any]
    votes: Any  # (nodes, classes), sparse: each leaf's class proportions, or its number

    @classmethod
    def fit(cls, options: ForestOptions, data: Training, context: Context) -> Self:
        """Grow the trees in batches, and keep only their structure and their leaves' values."""
        train, seeds = data.train, np.random.RandomState(context.seed)
        nodes, votes = [], []
        forest_class = RandomForestRegressor if train.has_numbers else RandomForestClassifier
        step = max(1, min(_TREES_PER_STEP, _MAX_CELLS // train.targets.size))
        with context.progress("Growing trees", options.trees) as advance:
            # A few at a time: scikit-learn holds a dense (nodes, classes) array for each tree.
            for done in range(0, options.trees, step):
                batch = forest_class(
                    min(step, options.trees - done),
                    criterion="squared_error" if train.has_numbers else str(options.criterion),
                    max_features="sqrt",
                    max_depth=options.max_depth,
                    random_state=seeds,
                    n_jobs=context.threads,
                ).fit(train.vectors, train.targets, sample_weight=train.weights)
                for tree in (estimator.tree_ for estimator in batch.estimators_):
                    nodes.append(tree.__getstate__()["nodes"].copy())
                    is_leaf, values = tree.children_left < 0, _node_values(tree, train.targets)
                    votes.append(sparse.csr_array(np.where(is_leaf[:, None], values, 0)))
                advance(len(batch))
        arrays = {name: np.concatenate([tree[name] for tree in nodes]) for name in _NODE_FIELDS}
        arrays["starts"] = np.cumsum([0, *map(len, nodes)])
        arrays["features"] = np.array(train.vectors.shape[1])
        arrays["several_labels"] = np.array(train.targets.ndim == 2)
        return cls(arrays, sparse.vstack(votes, format="csr"))

    def scores(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return log probabilities of classes, log-odds of several labels, or the mean number."""
        vectors = inputs.vectors.astype(np.float32)
        if vectors.shape[1] != self.arrays["features"]:
            raise ValueError(
                "The vectors do not have the number of features that the forest was trained on"
            )
        if sparse.issparse(vectors):
            vectors = sparse.csr_matrix(vectors)
        total = np.zeros((vectors.shape[0], self.votes.shape[1]))
        step = max(1, _MAX_VOTES // max(1, total.size))
        for first in range(0, len(self._trees), step):
            total += self._votes_of(vectors, slice(first, first + step))
        if total.shape[1] == 1:  # a number
            return total / len(self._trees)
        if self.arrays.get("several_labels"):  # log-odds, with half a vote more on each side
            return np.asarray(np.log((total + 0.5) / (len(self._trees) - total + 0.5)))
        return np.asarray(np.log((total / len(self._trees)).clip(_MIN_PROBABILITY)))

    def _votes_of(self, vectors: Any, trees: slice) -> NDArray[np.float64]:
        """Return each row's sum of the votes of some trees, with one look-up for all of them."""
        starts = self.arrays["starts"][trees]
        leaves = [
            start + tree.apply(vectors)
            for start, tree in zip(starts, self._trees[trees], strict=False)
        ]
        votes = self.votes[np.column_stack(leaves).ravel()].astype(np.float64)
        # A text's leaves are consecutive rows. Joined into one sparse row, their entries add up.
        joined = votes.data, votes.indices, votes.indptr[:: len(leaves)]
        shape = vectors.shape[0], votes.shape[1]
        return np.asarray(sparse.csr_matrix(joined, shape).toarray())

    def save(self, folder: Path) -> None:
        """Write the trees and their leaves' values to `folder`."""
        np.savez_compressed(folder / "trees.npz", **self.arrays)
        sparse.save_npz(folder / "votes.npz", self.votes)

    def export(self, folder: Path, int8: bool) -> list[str]:
        """Save the forest, and return the packages that the export requires."""
        self.save(folder)
        return ["scikit-learn", "scipy"]

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote, and check that the trees are well formed."""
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
            _check_nodes(nodes, features)
            tree = Tree(features, np.ones(1, dtype=np.intp), 1)
            values = np.zeros((len(nodes), 1, 1))
            tree.__setstate__(dict(max_depth=0, node_count=len(nodes), nodes=nodes, values=values))  # noqa: C408
            trees.append(tree)
        return trees


def _node_values(tree: Any, targets: NDArray[Any]) -> Any:
    """Return each node's class proportions or mean number, (nodes, outputs)."""
    if targets.ndim == 1:
        return tree.value[:, 0]
    # To scikit-learn, a label that all texts or no texts have is a single class, at index 0.
    first = tree.value[:, :, 0]
    return np.where(targets.all(axis=0), first, 1 - first)


def _check_nodes(nodes: Any, features: int) -> None:
    """Validate a tree's indices, which may come from a file. The compiled code trusts them."""
    internal = np.flatnonzero(nodes["left_child"] != -1)
    children = np.stack([nodes["left_child"][internal], nodes["right_child"][internal]])
    split_features = nodes["feature"][internal]
    in_order = ((children > internal) & (children < len(nodes))).all()
    if not (
        len(nodes) and in_order and ((split_features >= 0) & (split_features < features)).all()
    ):
        raise ValueError("a tree has an invalid node or feature index")
