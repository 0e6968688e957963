# @package _global_
# Logistic regression on a pretrained encoder's vectors alone. It needs the extra `sentence`.
defaults:
  - override /embedder: union # of one part, so that its keys are those of the other two
  - override /model: logreg

embedder:
  parts: [sentence]
  sentence:
    name: intfloat/e5-small-v2
    centre: true
    weight: 3 # which suits model.C=1

guess:
  error: 1
  spread: 0.01
  cost: 1
  encoder: embedder.sentence
  side_by_side: true
