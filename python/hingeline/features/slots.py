"""Columns for the features that occur, so that a model's size follows its data and not `-b`."""

import numpy as np

from hingeline import _core
from hingeline.io.errors import InputError
from hingeline.io.rows import Rows

_MOST_KEYS = 1 << 31


class Slots:
    """Numbers keys by their first appearance. Column 0 stands for all that have not appeared."""

    def __init__(self, keys: np.ndarray | None = None):
        self._keys = np.zeros(1, np.int32) if keys is None else keys.astype(np.int32)
        self.width = len(self._keys)
        self._slots = np.zeros(0, np.int32)
        self._cover(int(self._keys.max()))

    @property
    def keys(self) -> np.ndarray:
        """By column. Columns never change their keys, so another thread may hold on to this."""
        return self._keys[: self.width]

    def _cover(self, key: int) -> None:
        """Pages of the table cost nothing until they are written, so it is never copied."""
        self._slots = np.zeros(min(1 << key.bit_length(), _MOST_KEYS), np.int32)
        self._slots[self.keys[1:]] = np.arange(1, self.width)

    def assign(self, rows: Rows) -> Rows:
        """Replace the rows' keys by columns, adding those that are new."""
        rest = rows.indices
        while len(rest):
            done, self.width = _core.assign_slots(rest, self._slots, self._keys, self.width)
            if not len(rest := rest[done:]):
                break
            if rest[0] < 0:
                raise InputError("The cache is damaged. -k rebuilds it.")
            if rest[0] >= len(self._slots):
                self._cover(int(rest.max()))
            else:
                self._keys = np.append(self._keys, np.zeros(self.width + 4096, np.int32))
        rows.width = self.width
        return rows

    def find(self, rows: Rows) -> Rows:
        """Replace the rows' keys by columns, and unknown keys by 0."""
        _core.find_slots(rows.indices, self._slots)
        rows.width = self.width
        return rows
