"""A linear support vector machine, each class against the rest."""

import threading
from concurrent.futures import Future
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from textsweep import Context, Inputs, Labelled, Training
from textsweep_plugins.models import LinearOptions
from textsweep_plugins.models.linear import LinearModel

_LOWEST_C = 0.25  # under model.C=null


class SupportVectorModel(LinearModel):
    """`model=svm`: a one-vs-rest linear SVM for labels, and linear SVR for numbers."""

    @classmethod
    def fit(cls, options: LinearOptions, data: Training, context: Context) -> Self:
        """Fit the model with scikit-learn's liblinear solver."""
        from sklearn.svm import LinearSVC, LinearSVR

        shared = {"max_iter": options.max_iterations, "random_state": context.seed}

        def fit(c: float, data: Training) -> LinearModel:
            if data.train.has_numbers:  # the same C would regularise a regression four times less
                loss = "squared_epsilon_insensitive"
                regressor = LinearSVR(C=c / 4, epsilon=0.1, loss=loss, **shared)
                return cls.fit_numbers(regressor, data.train)
            # liblinear's time is linear in the number of rows. A kernel solver's is quadratic.
            return cls.fit_estimator(LinearSVC(C=c, **shared), data, context, options.scaled)

        model: Self = cls.fit_with_c(fit, options.C, _LOWEST_C, data, context)
        return model

    @staticmethod
    def _solve(estimator: Any, train: Labelled) -> None:
        """Fit in a thread that Ctrl-C or a budget can abandon: liblinear cannot be interrupted."""
        outcome: Future[None] = Future()

        def solve() -> None:
            try:
                LinearModel._solve(estimator, train)
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=solve, daemon=True).start()  # an executor would delay the exit
        outcome.result()

    def distances(self, inputs: Inputs) -> NDArray[np.float64]:
        """Return each text's signed distance to each class's hyperplane."""
        return np.asarray(self.scores(inputs) / self._norms)

    @cached_property
    def _norms(self) -> NDArray[np.float64]:
        norms = np.sqrt(np.einsum("fc,fc->c", self.weights, self.weights, dtype=np.float64))
        return np.asarray(np.where(norms > 0, norms, 1))
