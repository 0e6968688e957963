# @package _global_
# Vowpal Wabbit on hashed words and bigrams.
defaults:
  - override /model: vw_linear

guess:
  error: 1.05
  spread: 0.08
  cost: 6
