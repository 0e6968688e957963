# @package _global_
# A candidate that sets nothing, so that the overrides `model` and `embedder` alone define it.
