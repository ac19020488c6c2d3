"""Cross-validation, with folds and candidates as lanes of the dual rule."""
