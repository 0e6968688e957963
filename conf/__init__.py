"""Hydra's config files."""
