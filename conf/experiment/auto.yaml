# @package _global_
# The best model for a file: textsweep experiment=auto dataset.path=my.csv
# The jobs are in candidate/. The search chooses their encoders, their order, and which of them run.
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
    params: # the baseline is first, and encoders are compared with the first candidate that has one
      candidate: words,layers,encoder,names,pool,layers_beside,characters,telling_words,vw,static,static_beside,encoder_light,encoder_heavy,fine_tuned,upper_layers,first_layers,han
