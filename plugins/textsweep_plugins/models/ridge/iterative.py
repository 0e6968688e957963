"""Preconditioned conjugate gradients, for data with many rows and many columns."""

from collections.abc import Callable

import numpy as np

from textsweep_plugins.models.ridge.exact import eigendecomposition
from textsweep_plugins.models.ridge.matrix import Array, Coefficients, Problem, chunks

TOLERANCE = 1e-3  # of the gradient's norm, relative to that at zero weights
MAX_ITERATIONS = 500
_OUTPUTS_AT_ONCE = 32  # bounds the memory when there are many classes
_MAX_DECOMPOSED_COLUMNS = 5_000


class IterativeSolver:
    """Solves the normal equations. Each solve starts from the weights of the one before.

    Args:
        problem: What to solve.
        start: Weights to start the first solve from, in place of zeros.
        on_iteration: Called after each iteration, so that a budget can stop the work.

    Attributes:
        converged: Whether the last solve reached the tolerance.
    """

    def __init__(
        self,
        problem: Problem,
        start: Array | None = None,
        on_iteration: Callable[[], object] = lambda: None,
    ) -> None:
        matrix, row_weights = problem.matrix, problem.row_weights
        self._problem, self._on_iteration = problem, on_iteration
        self._row_weights = row_weights.astype(matrix.dtype)[:, None]
        self._shares = (row_weights / row_weights.sum()).astype(matrix.dtype)
        self._moments = problem.moments()
        self._weights = np.zeros_like(self._moments) if start is None else start
        self.converged = True
        # The preconditioner is diagonal, except that it inverts the dense block exactly, because
        # an encoder's columns are strongly correlated. On 100,000 rows that was 3.5 times faster.
        self._diagonal = matrix.sums_of_squares(row_weights).astype(matrix.dtype)
        scatter = np.zeros((0, 0), matrix.dtype)
        if matrix.dense.shape[1] <= _MAX_DECOMPOSED_COLUMNS:
            scatter = matrix.scatter(row_weights, dense_only=True)
        self._values, self._vectors = eigendecomposition(scatter)

    def solve(self, penalty: float) -> Coefficients:
        """Return the fit with this penalty."""
        weights, self.converged = np.empty_like(self._weights), True
        for outputs in chunks(weights.shape[1], _OUTPUTS_AT_ONCE):
            start, moments = self._weights[:, outputs].copy(), self._moments[:, outputs]
            weights[:, outputs] = self._conjugate_gradients(start, moments, penalty)
        self._weights = weights
        return self._problem.with_intercepts(weights)

    def _conjugate_gradients(self, weights: Array, moments: Array, penalty: float) -> Array:
        """Improve `weights` in place. The outputs share the products, and have their own steps."""
        goal = TOLERANCE**2 * _dots(moments, self._preconditioned(moments, penalty))
        residual = moments - self._normal_product(weights, penalty)
        direction = self._preconditioned(residual, penalty)
        norms = _dots(residual, direction)
        for _ in range(MAX_ITERATIONS):
            # An output that is constant has nothing to fit, and its goal is 0.
            if not (is_active := (norms > goal) & (goal > 0)).any():
                return weights
            product = self._normal_product(direction, penalty)
            steps = _ratios(norms, _dots(direction, product), is_active)
            weights += steps * direction
            product *= steps
            residual -= product
            preconditioned = self._preconditioned(residual, penalty)
            previous_norms, norms = norms, _dots(residual, preconditioned)
            direction *= _ratios(norms, previous_norms, is_active)
            direction += preconditioned
            self._on_iteration()
        self.converged = False
        return weights

    def _normal_product(self, weights: Array, penalty: float) -> Array:
        """Return `(X.T @ diag(row_weights) @ X + penalty * I) @ weights`, for the centred X."""
        matrix = self._problem.matrix
        fitted = matrix.times(weights)
        fitted -= self._shares @ fitted
        fitted *= self._row_weights
        product = matrix.transposed_times(fitted)
        product += penalty * weights
        return product

    def _preconditioned(self, residual: Array, penalty: float) -> Array:
        result: Array = residual / (self._diagonal + penalty)[:, None]
        split = len(self._values)
        projected = self._vectors.T @ residual[:split]
        result[:split] = self._vectors @ (projected / (self._values + penalty)[:, None])
        return result


def _dots(first: Array, second: Array) -> Array:
    """Return the dot product of each pair of columns."""
    return np.asarray(np.einsum("co,co->o", first, second))


def _ratios(numerators: Array, denominators: Array, is_active: Array) -> Array:
    """Return the ratios for the active outputs, and 0 for the others."""
    is_defined = is_active & (denominators > 0)
    zeros = np.zeros_like(numerators)
    return np.asarray(np.divide(numerators, denominators, out=zeros, where=is_defined))
