"""Exact solvers, which also give exact leave-one-out predictions.

Scale each row by the square root of its weight, and let H be the hat matrix, which maps targets to
fitted values. If the rows g have the residuals r[g], then a fit without those rows has the
residuals `solve((I - H)[g, g], r[g])` on them.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from textsweep_plugins.models.ridge.matrix import Array, Coefficients, Problem

LeftOut = Callable[[float], Array]  # from a penalty to predictions for rows that are left out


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
    """Factorises the Gram matrix of the rows. Its time is cubic in their number.

    A Cholesky factorisation for each of a few penalties is faster than one eigendecomposition.
    """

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
        # Centring gives the intercept's direction the eigenvalue 0. Adding a constant raises that
        # eigenvalue to `_lift`, and changes no other, so that rounding errors are not magnified.
        self._lift = float(shares @ gram.diagonal()) or 1
        gram += self._lift / problem.row_weights.sum()
        gram *= self._roots
        gram *= self._roots.T
        self._gram = gram
        self._targets = self._roots * (problem.targets - problem.target_means()).astype(dtype)
        self._duals: dict[float, Array] = {}  # by penalty

    def _factor(self, penalty: float) -> Array:
        """Return the lower Cholesky factor of the penalised Gram matrix, and keep its duals."""
        added = penalty
        while True:
            penalised = self._gram.T.copy(order="F")
            penalised[np.diag_indices(len(penalised))] += added
            try:
                factor: Array = linalg.cholesky(
                    penalised, lower=True, overwrite_a=True, check_finite=False
                )
            except linalg.LinAlgError:  # the penalty is smaller than the rounding errors
                if not np.isfinite(self._gram).all():
                    raise
                added = max(10 * added, np.finfo(self._gram.dtype).eps * self._lift)
                continue
            self._duals[penalty] = linalg.cho_solve(
                (factor, True), self._targets, check_finite=False
            )
            return factor

    def solve(self, penalty: float) -> Coefficients:
        """Return the fit with this penalty."""
        if penalty not in self._duals:
            self._factor(penalty)
        problem, duals = self._problem, self._roots * self._duals[penalty]
        # The duals add up to 0 but for rounding, which the uncentred sparse columns would magnify.
        duals -= np.outer(problem.row_weights / problem.row_weights.sum(), duals.sum(axis=0))
        return problem.with_intercepts(problem.matrix.transposed_times(duals))

    def leaving_out(self, rows: Array, units: Array) -> LeftOut:
        """Return a function that predicts each of `rows` by a fit without that row's unit.

        Args:
            rows: The positions of all the rows of some units.
            units: The unit of each of those rows.
        """
        batches, roots = _units_by_size(units), self._roots[rows]
        intercept = roots / float(np.linalg.norm(self._roots))  # its direction, on these rows

        def predict(penalty: float) -> Array:
            # (I - H) / penalty is the inverse of the penalised Gram matrix, less the part of that
            # inverse that lies in the intercept's direction.
            factor = self._factor(penalty)
            (invert,) = linalg.get_lapack_funcs(["trtri"], [factor])
            basis = invert(factor, lower=True, overwrite_c=True)[0].T
            residuals = self._duals[penalty][rows]
            for batch in batches:
                part, direction = basis[rows[batch]], intercept[batch]
                blocks = part @ part.mT - direction @ direction.mT / (self._lift + penalty)
                residuals[batch] = _solve_blocks(blocks, residuals[batch])
            return np.asarray(self._problem.targets[rows] - residuals / roots)

        return predict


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

    def leaving_out(self, rows: Array, units: Array) -> LeftOut:
        """Return a function that predicts `rows`, as `DualSolver.leaving_out` does."""
        problem, matrix = self._problem, self._problem.matrix
        roots = np.sqrt(problem.row_weights[rows]).astype(matrix.dtype)[:, None]
        # The last column of the basis is the intercept's, which has no penalty.
        basis = matrix.take(rows).times(np.pad(self._vectors, [(0, 0), (0, 1)]))
        basis[:, :-1] -= matrix.means(problem.row_weights) @ self._vectors
        basis[:, -1] = 1
        basis *= roots
        targets, batches = problem.targets[rows], _units_by_size(units)
        centred = roots * (targets - problem.target_means()).astype(matrix.dtype)

        def predict(penalty: float) -> Array:
            # H = basis @ diag(1 / divisors) @ basis.T
            divisors = np.append(self._values + penalty, problem.row_weights.sum())
            divisors = divisors.astype(matrix.dtype)
            residuals = centred - basis[:, :-1] @ (self._projected / divisors[:-1, None])
            for batch in batches:
                residuals[batch] = _without_units(basis[batch], divisors, residuals[batch])
            return np.asarray(targets - residuals / roots)

        return predict


def _units_by_size(units: Array) -> list[Array]:
    """Return the row positions of the units, in batches of equal size: (units, rows a unit)."""
    order = np.argsort(units, kind="stable")
    sizes = np.bincount(units)[units[order]]
    batches: list[Array] = []
    for size in np.unique(sizes):
        members, step = order[sizes == size].reshape(-1, size), max(1, 256 // size)
        batches += [members[start : start + step] for start in range(0, len(members), step)]
    return batches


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
        return _solve_blocks(identity - (basis / divisors) @ basis.mT, residuals)
    # With more rows than columns, the Woodbury identity gives a smaller system.
    others = np.diag(divisors) - basis.mT @ basis
    return np.asarray(residuals + basis @ _solve_blocks(others, basis.mT @ residuals))
