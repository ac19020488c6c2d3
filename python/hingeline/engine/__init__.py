"""Training state, epochs, stopping and threads, in NumPy and the C core. No scikit-learn."""

import os

from hingeline import _core

if path := os.environ.get("HINGELINE_CPU"):
    _core.use_cpu_path(path)
