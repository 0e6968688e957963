"""Scores single models with their defaults on the real data."""

from pathlib import Path

from measure import DATA, dataset, empty_folder, metrics, textsweep

GLOVE = "embedder=glove", f"embedder.path={DATA / 'vectors/glove.6B.100d.top60k.txt.gz'}"
RUNS = {
    "polarity": [*dataset("polarity"), "model=svm,vw_linear"],
    "banking77": [*dataset("banking77"), "model=svm,vw_linear"],
    "headlines": [*dataset("headlines"), *GLOVE, "model=svm,logreg,rf"],
    "rare words": [*dataset("sst"), "dataset.task=rare_words", "model=vw_linear"],
    "polarity, han": [*dataset("polarity"), "model=han", "seed=0,1,2"],
}


def main() -> None:
    for name, overrides in RUNS.items():
        with empty_folder():
            cost = textsweep("-m", *overrides, "explainer=none", "learning_curve=false")
            print(f"{name}: {overrides[-1]}; {cost}")
            for job in sorted(Path("out").glob("[0-9]")):
                scores = metrics(str(job))
                keys = (
                    key for m in ("accuracy", "f1", "roc_auc") if (key := f"test/{m}") in scores
                )
                print(" ", *(f"{key} {scores[key]:.4f}" for key in keys), flush=True)


if __name__ == "__main__":
    main()
