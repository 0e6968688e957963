"""A trained classifier, its task, and its saved form. Nothing here imports Hydra or MLflow."""
