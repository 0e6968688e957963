"""Every textsweep command imports this module, so the model stands in another."""

from dataclasses import dataclass

from textsweep import Registration, RunResult, hookimpl


@dataclass
class Options:
    C: float = 0.03  # higher fits the training data more closely
    smoothing: float = 1.0  # added to every count


@hookimpl
def textsweep_models() -> list[Registration]:
    about = "SVM on bigrams scaled by naive Bayes (Wang and Manning 2012)"
    return [Registration("nbsvm", about, Options, f"{__name__}.model:Nbsvm")]


@hookimpl
def textsweep_run_ended(result: RunResult) -> None:
    (result.folder / "status.txt").write_text(f"{result.status}\n")
