defaults:
  - /schema/embedder/tfidf@_here_
  - _self_

ngrams: 2 # the longest run of words that is a feature
characters: false # add character 2- to 5-grams, which help with typos and word forms
min_count: 1 # the fewest training texts that a feature must be in
max_features: 500000 # the commonest are kept; words and characters count separately
