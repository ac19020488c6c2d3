"""Whole processes, as a user would time them."""

import subprocess
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float  # at the peak
    output: str


# A child inherits the peak of whoever starts it, so a small process does that.
_LAUNCHER = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(status != 0)"""


def python(*arguments: object) -> Run:
    command = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    ended = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if ended.returncode:
        raise RuntimeError(f"{arguments} failed:\n{ended.stdout}")
    output, _, figures = ended.stdout.rstrip().rpartition("\n")
    seconds, kilobytes = figures.split()
    return Run(float(seconds), int(kilobytes) * 1024 / 1e6, output)


def hingeline(*arguments: object) -> list[object]:
    return ["-m", "hingeline", *arguments]


def best_runs(*commands: list[object], rounds: int = 3) -> list[Run]:
    """The quickest run of each command. They take turns, so that a slow spell hits them alike."""
    runs = [[python(*command) for command in commands] for _ in range(rounds)]
    return [min(column, key=lambda run: run.seconds) for column in zip(*runs, strict=True)]
