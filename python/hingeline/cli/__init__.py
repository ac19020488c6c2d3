"""The `hingeline` command."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import NoReturn

from hingeline.cli.arguments import parse


@cache
def _load_commands() -> ModuleType:
    # Idle BLAS threads spin at start-up, on the cores that the parsers want.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # what is imported stays, and is not worth searching for garbage, now or at exit
    from hingeline.cli import commands

    gc.freeze()
    gc.enable()
    return commands


def main(arguments: Sequence[str]) -> int:
    """Run a command, and return its exit status. A user's mistake gets no traceback."""
    command, options = parse(arguments)
    commands = _load_commands()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: commands.complain(
                f"warning: {message}"
            )
            getattr(commands, command)(**options)
        sys.stdout.flush()
        return 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        cause = error.strerror or str(error)
        commands.complain(f"{error.filename}: {cause}" if error.filename else cause)
    except MemoryError:
        commands.complain("there is not enough memory. A smaller -b makes a smaller model.")
    except ValueError as error:
        commands.complain(str(error))
    return 1


def run() -> NoReturn:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that partial files are removed
    sys.exit(main(sys.argv[1:]))
