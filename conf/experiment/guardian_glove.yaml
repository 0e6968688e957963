# @package _global_
# A published recipe: sport against politics headlines, as means of GloVe vectors.
# The values for each plugin are in recipe/guardian_glove/.
defaults:
  - override /dataset: guardian
  - override /embedder: glove
  - override /model: svm
  - override /explainer: vocabulary

split:
  test: 0.2
text:
  lowercase: true
  punctuation: "!?"
  remove_stop_words: true
