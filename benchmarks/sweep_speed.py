"""Times a sweep of 12 values of C against a plain script, and two HAN workers against one."""

import sys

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
            mlflow.sklearn.log_model(model, name="model", **(quick if "quick" in sys.argv else {}))


def main() -> None:
    with empty_folder():
        grid = f"model.C={','.join(map(str, VALUES))}"
        ours = textsweep("-m", *dataset("polarity"), "model=svm", grid, "explainer=none")
        print(f"textsweep: {ours}")
    for way in ("default", "quick"):
        with empty_folder():
            theirs = python(__file__, "plain", way)
            print(f"script, {way} log_model: {theirs}; {ours.seconds / theirs.seconds:.2f} of that")
    han = ("-m", *dataset("polarity"), "model=han", "embedder=random", "model.epochs=3")
    for launcher in ([], ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]):
        with empty_folder():
            cost = textsweep(*han, "seed=0,1,2,3", "explainer=none", *launcher)
            print(f"Four HAN runs, {'two workers' if launcher else 'in turn'}: {cost}")


if __name__ == "__main__":
    plain_script() if "plain" in sys.argv else main()
