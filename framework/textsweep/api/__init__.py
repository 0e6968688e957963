"""The Python API. Hydra and MLflow are imported only by the functions that need them."""
