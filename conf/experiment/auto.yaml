# @package _global_
# The best model for a file: textsweep experiment=auto dataset.path=my.csv
# The jobs are in candidate/. The plan chooses their encoders, their order, and which of them run.
defaults:
  - override /dataset: table

budget: 540
plan:
  enabled: true
ensemble: true
folds: auto
refit: true
imbalance:
  balanced: auto
explain:
  leaders_only: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      candidate: words,characters,vw,encoder_light,encoder,encoder_heavy,fine_tuned,han
      model.C: 1,0.3,3
