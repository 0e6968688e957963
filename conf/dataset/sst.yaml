defaults:
  - /schema/dataset/sst@_here_
  - _self_

task: binary # or fine, with five classes, or rare_words, where every word is an example
target: classes # or ordered, for the five grades in their order
path: null # trainDevTestTrees_PTB.zip or a folder of its files; null downloads it once
phrases: false # binary and fine: train on every distinct phrase, not only on sentences
window: 5 # rare_words: the words of context on each side
url: https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip # where it is fetched from
sha256: 5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc # of the download
