"""Times a sweep of 12 values of C against a plain script; --help; and two HAN workers."""

import sys
from statistics import median

from measure import dataset, empty_folder, files, python, textsweep

VALUES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)


def plain_script() -> None:
    import mlflow
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    for value in VALUES:
        train, test = map(pd.read_csv, files("polarity"))
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        model = make_pipeline(words, LinearSVC(C=value)).fit(train.text, train.label)
        with mlflow.start_run():
            mlflow.log_param("C", value)
            mlflow.log_metric("accuracy", model.score(test.text, test.label))
            # Its quickest form: by default, MLflow spends seconds on inferring requirements.
            quick = {"pip_requirements": ["scikit-learn"], "serialization_format": "cloudpickle"}
            mlflow.sklearn.log_model(model, name="model", **quick)


def main() -> None:
    grid, seconds = f"model.C={','.join(map(str, VALUES))}", []
    for _ in range(
        1 if "--short" in sys.argv else 3
    ):  # in turn, since a shared machine's speed drifts
        with empty_folder():
            ours = textsweep("-m", *dataset("polarity"), "model=svm", grid, "explainer=none")
        with empty_folder():
            seconds.append((ours.seconds, python(__file__, "plain").seconds))
    for ours, theirs in seconds:
        print(f"textsweep: {ours:.1f} s; the script: {theirs:.1f} s; {ours / theirs:.2f} of that")
    ours, theirs = (
        median(python(*command).seconds for _ in range(5))
        for command in (("-m", "textsweep", "--help"), ("-c", "import torch"))
    )
    print(f"--help: {ours:.2f} s; import torch: {theirs:.2f} s; {ours / theirs:.2f} of that")
    if "--short" in sys.argv:
        return
    han = ("-m", *dataset("polarity"), "model=han", "embedder=random", "model.epochs=3")
    for launcher in ([], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]):
        with empty_folder():
            cost = textsweep(*han, "seed=0,1,2,3", "explainer=none", *launcher)
            print(f"Four HAN runs, {'two workers' if launcher else 'in turn'}: {cost}")


if __name__ == "__main__":
    plain_script() if "plain" in sys.argv else main()
