# @package _global_
# The best model for a file: textsweep experiment=auto dataset.path=my.csv
# The portfolio is in candidate/. Cheap ones come first, so that a small budget drops the costly ones.
defaults:
  - override /dataset: table

budget: 540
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
      candidate: words,characters,vw,union,union_half,union_light,han
      model.C: 1,0.3,3
