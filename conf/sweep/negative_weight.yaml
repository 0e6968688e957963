# @package _global_
# The published sweep of experiment=sst_rare_words: 2.5/97.5 x 2^k for k from -5 to 5.
# It works with any two-class dataset and any model.
imbalance:
  tune_threshold: false # a tuned threshold would undo the weights

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      imbalance.negative_weight: >-
        0.000801282,0.00160256,0.00320513,0.00641026,0.0128205,0.025641,
        0.0512821,0.102564,0.205128,0.410256,0.820513
