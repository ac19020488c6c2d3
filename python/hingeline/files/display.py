"""What training says on stderr."""

import sys
from typing import Any


class Display:
    """Silent unless `verbose`. The bar shows only on a terminal."""

    def __init__(self, verbose: bool):
        self.verbose = verbose
        self._bar: Any = None
        self._header: tuple[str, ...] = ()
        self._said: set[str] = set()
        self.history: list[dict[str, float]] = []  # the rows of all tables, even if silent

    def say(self, text: str) -> None:
        """Unless it has been said already."""
        if text not in self._said:
            self._said.add(text)
            self._header = ()
            self._write(text)

    def table(self, cells: dict[str, float]) -> None:
        """A row, under its header unless that is already there."""
        self.history.append(cells)
        widths = [max(len(name), 11) + 2 for name in cells]
        if self._header != tuple(cells):
            self._header = tuple(cells)
            self._write("".join(map(str.rjust, cells, widths)))
        texts = (
            f"{value:,}" if isinstance(value, int) else f"{value:.6g}" for value in cells.values()
        )
        self._write("".join(map(str.rjust, texts, widths)))

    def _write(self, text: str) -> None:
        if self._bar is not None:
            self._bar.write(printable(text), sys.stderr)
        elif self.verbose:
            print(printable(text), file=sys.stderr, flush=True)

    def progress(self, stage: str, done: float) -> None:
        if self._bar is None and self.verbose and done and sys.stderr.isatty():
            from tqdm import tqdm

            form = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
            self._bar = tqdm(desc=stage, total=1.0, bar_format=form, leave=False, miniters=0)
        if self._bar is not None:
            if self._bar.desc != stage:
                self._bar.set_description_str(stage, refresh=False)
                self._bar.reset()
            self._bar.update(min(done, 1.0) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def printable(text: str) -> str:
    """Labels and names come from files, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
