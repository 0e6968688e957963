# @package _global_
# It sets nothing, so that `model` and `embedder` alone say what it is.
