# The model's preferred embedder, with that embedder's options. A model names it in the `embedder`
# field of its Registration, and config/schemas.py makes the configs under /schema/preferred.
defaults:
  - optional /schema/preferred@_here_: ${model}
