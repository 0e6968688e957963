"""Metrics, their intervals and paired tests; thresholds; the faithfulness of explanations."""
