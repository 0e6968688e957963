defaults:
  - /schema/embedder/union@_here_
  - _self_

#: the embedders to concatenate; each one's options go under its name, as in
#: embedder.sentence.weight=0.5
parts: [tfidf, sentence]
