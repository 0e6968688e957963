# @package _global_
# The union for long texts, where the words say more than the sentence model does.
defaults:
  - override /embedder: union
  - override /model: svm

embedder:
  sentence:
    weight: 0.25
