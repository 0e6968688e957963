"""Exact solvers, which get every penalty's fit from one eigendecomposition.

They also give exact leave-one-out predictions. Scale each row by the root of its weight, and let H
be the hat matrix, which maps targets to fitted values. If the rows g have the residuals r[g], then
a fit without those rows has the residuals `solve((I - H)[g, g], r[g])` on them.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg

from textsweep_plugins.models.ridge.matrix import Array, Coefficients, Problem


def eigendecomposition(symmetric: Array) -> tuple[Array, Array]:
    """Return the rising eigenvalues and the eigenvectors of a matrix, which is overwritten.

    Eigenvalues that rounding has made zero or negative are raised to the size of that error.
    """
    if not symmetric.size:
        return np.zeros(0, symmetric.dtype), symmetric
    # The transpose is in Fortran order, so LAPACK needs no copy.
    values, vectors = linalg.eigh(symmetric.T, overwrite_a=True, driver="evd")
    return values.clip(np.finfo(values.dtype).eps * abs(values).max()), vectors


class DualSolver:
    """Decomposes the Gram matrix of the rows. Its time is cubic in their number."""

    def __init__(self, problem: Problem) -> None:
        if not problem.row_weights.all():
            rows = np.flatnonzero(problem.row_weights)
            problem = Problem(
                problem.matrix.take(rows), problem.targets[rows], problem.row_weights[rows]
            )
        self._problem, dtype = problem, problem.matrix.dtype
        self._roots = np.sqrt(problem.row_weights).astype(dtype)[:, None]

        gram = problem.matrix.gram()
        shares = (problem.row_weights / problem.row_weights.sum()).astype(dtype)
        row_means = gram @ shares
        gram -= row_means
        gram -= (row_means - shares @ row_means)[:, None]
        # Centring gives the intercept's direction the eigenvalue 0, which copies of a row give to
        # other directions too. Subtracting a constant makes it the only negative one, and so first.
        gram -= (shares @ gram.diagonal() or 1) / len(gram)
        gram *= self._roots
        gram *= self._roots.T
        values, vectors = eigendecomposition(gram)
        self._values, self._vectors = values[1:], vectors[:, 1:]
        centred = (problem.targets - problem.target_means()).astype(dtype)
        self._projected = self._vectors.T @ (self._roots * centred)

    def solve(self, penalty: float) -> Coefficients:
        """Return the fit with this penalty."""
        problem = self._problem
        duals = self._roots * (
            self._vectors @ (self._projected / (self._values + penalty)[:, None])
        )
        # The duals add up to 0 but for rounding, which the uncentred sparse columns would magnify.
        duals -= np.outer(problem.row_weights / problem.row_weights.sum(), duals.sum(axis=0))
        return problem.with_intercepts(problem.matrix.transposed_times(duals))

    def left_out(self, rows: Array, units: Array, penalties: Sequence[float]) -> Iterator[Array]:
        """Yield for each penalty the predictions for `rows`, each by a fit without its unit.

        Args:
            rows: The positions of all the rows of some units.
            units: The unit of each of those rows.
            penalties: The penalties to try.
        """
        basis, batches = self._vectors[rows], _units_by_size(units)
        for penalty in penalties:
            # I - H = basis @ diag(factors) @ basis.T
            factors = penalty / (self._values + penalty)
            residuals = basis @ (factors[:, None] * self._projected)
            for batch in batches:
                residuals[batch] = _solve_blocks(_blocks(basis[batch], factors), residuals[batch])
            yield self._problem.targets[rows] - residuals / self._roots[rows]


class PrimalSolver:
    """Decomposes the scatter matrix of the columns. Its time is linear in the number of rows."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._values, self._vectors = eigendecomposition(
            problem.matrix.scatter(problem.row_weights)
        )
        self._projected = self._vectors.T @ problem.moments()

    def solve(self, penalty: float) -> Coefficients:
        """Return the fit with this penalty."""
        weights = self._vectors @ (self._projected / (self._values + penalty)[:, None])
        return self._problem.with_intercepts(weights)

    def left_out(self, rows: Array, units: Array, penalties: Sequence[float]) -> Iterator[Array]:
        """Yield for each penalty the predictions for `rows`, as `DualSolver.left_out` does."""
        problem, matrix = self._problem, self._problem.matrix
        roots = np.sqrt(problem.row_weights[rows]).astype(matrix.dtype)[:, None]
        # The last column of the basis is the intercept's, which has no penalty.
        basis = matrix.take(rows).times(np.pad(self._vectors, [(0, 0), (0, 1)]))
        basis[:, :-1] -= matrix.means(problem.row_weights) @ self._vectors
        basis[:, -1] = 1
        basis *= roots
        targets, batches = problem.targets[rows], _units_by_size(units)
        centred = roots * (targets - problem.target_means()).astype(matrix.dtype)
        for penalty in penalties:
            # H = basis @ diag(1 / divisors) @ basis.T
            divisors = np.append(self._values + penalty, problem.row_weights.sum())
            divisors = divisors.astype(matrix.dtype)
            residuals = centred - basis[:, :-1] @ (self._projected / divisors[:-1, None])
            for batch in batches:
                residuals[batch] = _without_units(basis[batch], divisors, residuals[batch])
            yield targets - residuals / roots


def _units_by_size(units: Array) -> list[Array]:
    """Return the row positions of the units, in batches of equal size: (units, rows a unit)."""
    order = np.argsort(units, kind="stable")
    sizes = np.bincount(units)[units[order]]
    batches: list[Array] = []
    for size in np.unique(sizes):
        members, step = order[sizes == size].reshape(-1, size), max(1, 256 // size)
        batches += [members[start : start + step] for start in range(0, len(members), step)]
    return batches


def _blocks(basis: Array, factors: Array) -> Array:
    """Return `basis @ diag(factors) @ basis.T` for each unit of a batch."""
    scaled = basis * np.sqrt(factors)
    return np.asarray(scaled @ scaled.mT)


def _solve_blocks(blocks: Array, values: Array) -> Array:
    """Solve a batch of systems, which a negligible penalty may have made singular."""
    try:
        return np.linalg.solve(blocks, values)
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.pinv(blocks, hermitian=True) @ values)


def _without_units(basis: Array, divisors: Array, residuals: Array) -> Array:
    """Return the primal form's residuals for a batch of units, each left out in turn."""
    _, size, columns = basis.shape
    if size <= columns:
        identity = np.eye(size, dtype=basis.dtype)
        return _solve_blocks(identity - _blocks(basis, 1 / divisors), residuals)
    # With more rows than columns, the Woodbury identity gives a smaller system.
    others = np.diag(divisors) - basis.mT @ basis
    return np.asarray(residuals + basis @ _solve_blocks(others, basis.mT @ residuals))
