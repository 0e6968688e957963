defaults:
  - schema/host
  - _self_
  - dataset: demo
  - embedder: auto # before model: Hydra resolves from the bottom up, and auto reads the model
  - model: logreg
  - explainer: auto
  - candidate: null # the entries of experiment=auto
  - experiment: null
  - sweep: null
  # An experiment's values for one plugin stand apart, so that it still composes with another.
  - optional recipe@dataset: ${experiment}/${dataset}
  - optional recipe@embedder: ${experiment}/${embedder}
  - optional recipe@_global_: ${experiment}/${model}
  - override hydra/help: textsweep
  - override hydra/hydra_logging: textsweep
  - override hydra/job_logging: textsweep

# The options' defaults are in textsweep/settings.py, and `textsweep --help` prints them.

hydra:
  job:
    name: textsweep
    chdir: false
  # With microseconds: Hydra's own names collide when two commands start within a second.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
