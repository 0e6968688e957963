# The model's preferred embedder, with that embedder's options.
defaults:
  - optional /schema/preferred@_here_: ${model}
