defaults:
  - /schema/embedder/union@_here_
  - _self_

# A part's options go under its name, with its weight: embedder.sentence.weight=0.5
parts: [tfidf, sentence] # any embedders that give document vectors
