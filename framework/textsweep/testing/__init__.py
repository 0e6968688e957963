"""Conformance checks for plugin authors. Each raises AssertionError with the rule that is broken.

    def test_it_conforms():
        check_model("mine", ["model.epochs=5"])

The second argument holds overrides, as for `textsweep.run`. Nothing is tracked or left on disk.
"""

from textsweep.testing.checks import check_dataset, check_embedder, check_explainer, check_model

__all__ = ["check_dataset", "check_embedder", "check_explainer", "check_model"]
