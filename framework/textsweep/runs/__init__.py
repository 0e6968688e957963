"""One run, as a short list of stages, and the cache of those stages."""
