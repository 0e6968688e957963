defaults:
  - /schema/embedder/union@_here_
  - _self_

parts: [tfidf, sentence] # each one's options go under its name, as in embedder.sentence.weight=0.5
