"""Chooses a solver by the data's shape, and a penalty by validation within the training rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textsweep import Context, Labelled
from textsweep_plugins.models.hold_out import (
    MAX_VALIDATION_ROWS,
    latest_rows,
    sample_units,
    units_of,
    validation_rows,
)
from textsweep_plugins.models.ridge.exact import DualSolver, PrimalSolver
from textsweep_plugins.models.ridge.iterative import MAX_ITERATIONS, IterativeSolver
from textsweep_plugins.models.ridge.matrix import (
    Array,
    BlockMatrix,
    Coefficients,
    Problem,
    column_counts,
)
from textsweep_plugins.models.ridge.scaling import Scaling, Validation

MAX_DUAL_ROWS = 6_000
MAX_PRIMAL_COLUMNS = 5_000  # enough for six layers of an encoder with 768 dimensions
_DUAL_ADVANTAGE = 1.5  # the solvers take as long when the rows are this many times the columns
# The penalties to try, from the largest, as multiples of the mean squared length of the centred,
# weighted vectors. So the choice does not depend on the scale of the vectors or of the weights.
RELATIVE_PENALTIES = np.logspace(3, -3, 13)
# Smaller penalties need more iterations, so the iterative solver stops at the first that fails to
# lower the validation loss by this share. It always tries the first few, where the loss may be
# flat only because the weights are still near zero.
_MIN_GAIN, _ALWAYS_TRIED = 1e-3, 6
_MAX_UNIT_ROWS = 5_000  # a larger unit takes too long to leave out exactly
# In the Gram matrix, BLAS is faster for any column that this share of the rows use.
_DUAL_DENSE_SHARE = 0.05

Solver = DualSolver | PrimalSolver | IterativeSolver


class RidgeFit(NamedTuple):
    """A least-squares fit, its penalty, and the scaling that validation gave for that penalty."""

    coefficients: Coefficients
    penalty: float
    scaling: Scaling


def fit_ridge(
    train: Labelled,
    targets: Array,
    penalty: float | None,
    scale: Callable[[Validation], Scaling],
    context: Context,
) -> RidgeFit:
    """Fit ridge regression with an unpenalised intercept.

    Args:
        train: The vectors, with the rows' weights, units and times.
        targets: The columns to regress on, (rows, outputs).
        penalty: The penalty, or None to choose one. A fixed penalty is validated too, because the
            validation also sets the scale of the scores.
        scale: Scales the predictions of a validation. The penalty with the lowest loss is chosen.
        context: Gives the seed, and receives progress and notes.
    """
    kind = solver_for(len(targets), int(np.count_nonzero(column_counts(train.vectors))))
    matrix = BlockMatrix.of(train.vectors, _DUAL_DENSE_SHARE if kind is DualSolver else 0.5)
    mean_weight = float(train.weights.mean())  # dividing by it keeps float32 within its range
    problem = Problem(matrix, targets, train.weights / mean_weight)
    if penalty is None:
        squared_length = matrix.sums_of_squares(problem.row_weights).sum() / len(matrix) or 1
        penalties = (squared_length * RELATIVE_PENALTIES).tolist()
    else:
        penalties = [penalty / mean_weight]

    units, random = units_of(train), np.random.default_rng(context.seed)
    is_split_by_time = latest_rows(train.times) is not None
    with context.progress("Fitting ridge regression") as advance:

        def make_solver(problem: Problem, start: Array | None) -> Solver:
            if kind is IterativeSolver:
                return IterativeSolver(problem, start, lambda: advance(0))
            return DualSolver(problem) if kind is DualSolver else PrimalSolver(problem)

        has_large_unit = np.bincount(units).max() > _MAX_UNIT_ROWS
        if is_split_by_time or kind is IterativeSolver or has_large_unit:
            rows = validation_rows(train, random)
            start, chosen, scaling = _hold_out(problem, rows, penalties, scale, make_solver)
            solver = make_solver(problem, start.weights)
        else:
            solver = make_solver(problem, None)
            assert not isinstance(solver, IterativeSolver)
            rows = sample_units(units, MAX_VALIDATION_ROWS, random)
            predict = solver.leaving_out(rows, units[rows])
            chosen, scaling = _descend(
                penalties, lambda penalty: scale(_validation(problem, rows, predict(penalty)))
            )
        coefficients = matrix.for_original_vectors(solver.solve(chosen))
    if isinstance(solver, IterativeSolver) and not solver.converged:
        context.note(
            f"The solver had not converged after {MAX_ITERATIONS} iterations. "
            f"Set model.penalty above {chosen * mean_weight:.3g}."
        )
    return RidgeFit(coefficients, penalty or chosen * mean_weight, scaling)


def solver_for(rows: int, columns: int) -> type[Solver]:
    """Return the faster exact solver, or the iterative one if the data is too large for both."""
    if rows <= min(_DUAL_ADVANTAGE * columns, MAX_DUAL_ROWS):
        return DualSolver
    return PrimalSolver if columns <= MAX_PRIMAL_COLUMNS else IterativeSolver


def _descend(
    penalties: Sequence[float], validate: Callable[[float], Scaling]
) -> tuple[float, Scaling]:
    """Start at the middle penalty, and move to a neighbour for as long as that lowers the loss."""
    start = best = len(penalties) // 2
    scaling = validate(penalties[best])
    for step in (1, -1):
        while 0 <= best + step < len(penalties):
            neighbour = validate(penalties[best + step])
            if neighbour.loss >= scaling.loss:
                break
            best, scaling = best + step, neighbour
        if best != start:
            break
    return penalties[best], scaling


def _hold_out(
    problem: Problem,
    rows: Array,
    penalties: Sequence[float],
    scale: Callable[[Validation], Scaling],
    make_solver: Callable[[Problem, Array | None], Solver],
) -> RidgeFit:
    """Fit each penalty without `rows`, and return the fit that predicts them best."""
    row_weights = problem.row_weights.copy()
    row_weights[rows] = 0
    solver = make_solver(replace(problem, row_weights=row_weights), None)
    held_out = problem.matrix.take(rows)
    best = None
    for tried, penalty in enumerate(penalties, 1):
        weights, intercepts = coefficients = solver.solve(penalty)
        scaling = scale(_validation(problem, rows, held_out.times(weights) + intercepts))
        has_gained = best is None or scaling.loss < (1 - _MIN_GAIN) * best.scaling.loss
        if best is None or scaling.loss < best.scaling.loss:
            best = RidgeFit(coefficients, penalty, scaling)
        if isinstance(solver, IterativeSolver) and not has_gained and tried >= _ALWAYS_TRIED:
            break
    assert best
    return best


def _validation(problem: Problem, rows: Array, predictions: Array) -> Validation:
    return Validation(predictions, problem.targets[rows], problem.row_weights[rows])
