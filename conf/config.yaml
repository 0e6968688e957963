defaults:
  - schema/host
  - _self_
  - dataset: demo
  - embedder: auto # before model: Hydra resolves from the bottom up, and auto reads the model
  - model: logreg
  - explainer: auto
  - candidate: null # the models that experiment=auto chooses among
  - experiment: null
  - sweep: null
  # An experiment's or a candidate's values for one plugin are in a separate file, so that it still
  # works when you choose another plugin.
  - optional recipe@dataset: ${experiment}/${dataset}
  - optional recipe@embedder: ${experiment}/${embedder}
  - optional recipe@model: ${candidate}/${model}
  - optional recipe@_global_: ${experiment}/${model}
  - override hydra/help: textsweep
  - override hydra/hydra_logging: textsweep
  - override hydra/job_logging: textsweep

# The options' defaults are in textsweep/settings.py, and `textsweep --help` prints them.

hydra:
  job:
    name: textsweep
    chdir: false
  # The folder names include microseconds, because Hydra's default names collide when two commands
  # start within the same second.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
