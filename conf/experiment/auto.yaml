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
    params: # the baseline first, and of those with an encoder, the one that encoders are compared by
      candidate: words,characters,telling_words,vw,static,static_beside,encoder,encoder_light,encoder_heavy,upper_layers,fine_tuned,first_layers,han,names,pool
      model.C: 1,0.3,3,10
