# @package _global_
# Vowpal Wabbit on hashed words and bigrams.
defaults:
  - override /model: vw_linear

guess:
  when: words_lead
  cost: 6
