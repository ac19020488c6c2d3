"""Which errors are findings."""

import traceback
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def explained():
    """Pass over a ValueError that was raised on purpose: a sound model may not suit some rows."""
    try:
        yield
    except ValueError as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        *folders, name = Path(last.filename).parts
        is_ours = "hingeline" in folders and name.endswith(".py") and name != "soundness.py"
        if not ((is_ours or "sklearn" in folders) and last.line.startswith("raise ")):
            raise
