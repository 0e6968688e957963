import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import LinearSVC

from textsweep import Context, Inputs, Training
from textsweep_nbsvm import Options


def terms(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


@dataclass
class Nbsvm:
    counter: CountVectorizer
    weights: Any  # (terms + 1, classes); the last row holds the intercepts

    @classmethod
    def fit(cls, options: Options, data: Training, context: Context) -> Self:
        # The terms are saved as they are spelt, so it takes none that only one text has.
        counter, train = CountVectorizer(analyzer=terms, binary=True, min_df=2), data.train
        counter.fit(train.documents.words[row] for row in train.documents.distinct)
        counts, columns = counter.transform(train.documents.words), []
        for mask in train.targets == np.arange(len(data.labels))[:, None]:
            p, q = (options.smoothing + (train.weights * side) @ counts for side in (mask, ~mask))
            ratios = np.log(p / p.sum()) - np.log(q / q.sum())
            svm = LinearSVC(C=options.C, random_state=context.seed)
            svm.fit(counts.multiply(ratios).tocsr(), mask, sample_weight=train.weights)
            columns.append(np.append(svm.coef_[0] * ratios, svm.intercept_))
        return cls(counter, np.stack(columns, axis=1))

    def scores(self, inputs: Inputs) -> Any:
        return self.counter.transform(inputs.documents.words) @ self.weights[:-1] + self.weights[-1]

    def save(self, folder: Path) -> None:
        (folder / "terms.json").write_text(json.dumps([*self.counter.get_feature_names_out()]))
        np.save(folder / "weights.npy", self.weights)

    @classmethod
    def load(cls, folder: Path) -> Self:
        known = json.loads((folder / "terms.json").read_text())
        counter = CountVectorizer(analyzer=terms, binary=True, vocabulary=known)
        return cls(counter, np.load(folder / "weights.npy"))
