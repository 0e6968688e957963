defaults:
  - /schema/dataset/sst@_here_
  - _self_

#: binary has two classes of sentence, fine has five, and rare_words makes every word an example
task: binary
#: classes treats the labels as unordered classes; ordered uses the five sentiment grades in their
#: order
target: classes
#: trainDevTestTrees_PTB.zip, or a folder of its files; null downloads it once
path: null
#: for the tasks binary and fine, train on every distinct phrase and not only on whole sentences
phrases: false
#: for the task rare_words, the number of context words on each side
window: 5
#: the address that the treebank is downloaded from
url: https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip
#: the expected SHA-256 checksum of the download
sha256: 5c613a4f673fc74097d523a2c83f38e0cc462984d847b82c7aaf36b01cbbbfcc
