"""Finds the examples' data in the folder that HINGELINE_DATA names, or else in the working one."""

import os
import sys
from pathlib import Path


def find(name: str, origin: str) -> Path:
    path = Path(os.environ.get("HINGELINE_DATA", "."), name)
    if not path.exists():
        sys.exit(f"{path} is missing. {origin} Set HINGELINE_DATA to the folder that holds it.")
    return path
