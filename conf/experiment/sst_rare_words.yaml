# @package _global_
# A published recipe: the rare words of strong sentiment in film reviews, by Vowpal Wabbit.
# The values for each plugin are in recipe/sst_rare_words/. Add sweep=negative_weight for its sweep.
defaults:
  - override /dataset: sst
  - override /model: vw_linear

metric: f1
text:
  lowercase: true
imbalance:
  negative_weight: 0.0512821
  tune_threshold: false
