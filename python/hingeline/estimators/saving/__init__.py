"""Estimators in model files. See docs/models.md."""
