# @package _global_
# Finds the best model for a file: textsweep experiment=auto dataset.path=my.csv
# The models are in candidate/. The search chooses their encoders, their order, and which run.
defaults:
  - override /dataset: table

budget: 540
plan:
  enabled: true
ensemble: true
folds: auto
refit: true
split:
  max_rows: auto
imbalance:
  balanced: auto
explain:
  leaders_only: true

hydra:
  mode: MULTIRUN
  sweeper:
    # The first candidate is the baseline. The search compares encoders by using each of them in
    # the first candidate that takes an encoder.
    params:
      candidate: words,layers,encoder,names,pool,layers_beside,characters,telling_words,vw,static,static_beside,encoder_light,encoder_heavy,fine_tuned,upper_layers,first_layers,han
