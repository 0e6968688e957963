"""Scores every explainer of every model, and times `explainer=auto`, on polarity or SST."""

import sys

from measure import dataset, empty_folder, metrics, textsweep

EXPLAINERS = {
    "logreg": "weights,occlusion",
    "rf": "occlusion",
    "vw_linear": "weights,occlusion",
    "han": "attention,integrated_gradients,occlusion",
}
MEASURES = ("comprehensiveness", "sufficiency", "agreement")


def main(name: str = "polarity") -> None:
    for model, explainers in EXPLAINERS.items():
        with empty_folder():
            whole = textsweep(*dataset(name), f"model={model}").seconds
            added = metrics()["time/explain"]
            print(f"{model}: auto adds {added:.1f} s to {whole - added:.1f} s")
            textsweep(*dataset(name), f"model={model}", f"explainer=[{explainers}]")
            scores = metrics()
        for explainer in (*explainers.split(","), "random"):
            keys = (key for m in MEASURES if (key := f"faithfulness/{explainer}/{m}") in scores)
            cells = (
                f"{scores[k]:.3f} ({scores[k + '_low']:.3f} to {scores[k + '_high']:.3f})"
                for k in keys
            )
            print(f"| `{model}` | {explainer} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
