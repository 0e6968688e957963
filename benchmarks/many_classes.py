"""Times the stages of model=svm on 1,000 classes of 20 made-up texts each."""

import numpy as np
import pandas as pd

from measure import empty_folder, metrics, textsweep

CLASSES, EACH, WORDS = 1_000, 20, 20_000


def main() -> None:
    draw = np.random.default_rng(0)
    rows = []
    for label, class_words in enumerate(draw.integers(WORDS, size=(CLASSES, 6))):
        for _ in range(EACH):
            words = [*draw.choice(class_words, 2), *draw.integers(WORDS, size=10)]
            rows.append((" ".join(f"w{word}" for word in words), f"class {label}"))
    with empty_folder():
        pd.DataFrame(rows, columns=["text", "label"]).to_csv("a.csv", index=False)
        print(textsweep("dataset=table", "dataset.path=a.csv", "model=svm"))
        print({name: round(value, 1) for name, value in metrics().items() if "time/" in name})


if __name__ == "__main__":
    main()
