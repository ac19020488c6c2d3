"""The kinds of model that `train` can teach."""
