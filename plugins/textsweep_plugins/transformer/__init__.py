"""A pretrained encoder with a linear head, and its training step.

`models/transformer.py` is the plugin. This package needs only torch, numpy and transformers, so
that its tests and benchmark run on a bare GPU machine.
"""
