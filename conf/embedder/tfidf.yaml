defaults:
  - /schema/embedder/tfidf@_here_
  - _self_

#: the maximum number of words in an n-gram feature
ngrams: 2
#: add character 2- to 5-grams, which help with typos and word forms
characters: false
#: the minimum number of training texts that a feature must occur in
min_count: 1
#: the maximum number of features, of which the most common are kept; the limit applies to word and
#: character features separately
max_features: 500000
