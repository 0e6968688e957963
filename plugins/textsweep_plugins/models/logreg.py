"""Multinomial logistic regression."""

from typing import Self

from textsweep import Context, Training
from textsweep_plugins.models import LinearOptions
from textsweep_plugins.models.linear import LinearModel


class LogisticModel(LinearModel):
    """`model=logreg`: logistic regression for labels, and ridge regression for numbers."""

    @classmethod
    def fit(cls, options: LinearOptions, data: Training, context: Context) -> Self:
        """Fit the model with scikit-learn."""
        from sklearn.linear_model import LogisticRegression, Ridge

        if data.train.has_numbers:
            return cls.fit_numbers(Ridge(2 / options.C), data.train)

        estimator = LogisticRegression(
            C=options.C, solver="newton-cg", tol=1e-5, max_iter=options.max_iterations
        )
        return cls.fit_estimator(estimator, data, context, options.scaled)
