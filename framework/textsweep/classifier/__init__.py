"""A trained model and its saved form. Nothing here imports Hydra, MLflow or torch."""
