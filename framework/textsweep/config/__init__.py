"""From overrides to typed settings. Hydra and OmegaConf go no further than this package."""
