"""Multinomial logistic regression."""

from typing import Self

from textsweep import Context, Training
from textsweep_plugins.models import LinearOptions
from textsweep_plugins.models.linear import LinearModel

_LOWEST_C = 0.75  # under model.C=null


class LogisticModel(LinearModel):
    """`model=logreg`: logistic regression for labels, and ridge regression for numbers."""

    @classmethod
    def fit(cls, options: LinearOptions, data: Training, context: Context) -> Self:
        """Fit the model with scikit-learn."""
        from sklearn.linear_model import LogisticRegression, Ridge

        # With several binary problems, the last solution belongs to another problem.
        is_one_problem = data.train.targets.ndim == 1 and not (data.ordered or options.scaled)
        estimator = LogisticRegression(
            solver="newton-cg", tol=1e-5, max_iter=options.max_iterations, warm_start=is_one_problem
        )

        def fit(c: float, data: Training) -> LinearModel:
            if data.train.has_numbers:
                return cls.fit_numbers(Ridge(2 / c), data.train)
            return cls.fit_estimator(estimator.set_params(C=c), data, context, options.scaled)

        model: Self = cls.fit_with_c(fit, options.C, _LOWEST_C, data, context)
        return model
