"""`python -m hingeline`."""

from hingeline.cli import run

run()
