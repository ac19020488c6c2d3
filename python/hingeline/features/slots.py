"""Columns for the features that occur, so that a model's size follows its data and not `-b`."""

import numpy as np

from hingeline import _core
from hingeline.io.rows import Rows
from hingeline.io.soundness import require

_DIRECT_KEYS = 1 << 22  # smaller keys index a table; others go by open addressing


class Slots:
    """Numbers keys by their first appearance. Column 0 stands for all that have not appeared."""

    def __init__(self, keys: np.ndarray | None = None):
        self._keys, self.width = np.zeros(1, np.int32), 1
        self._near, self._far = np.zeros(0, np.int32), np.zeros(2, np.int32)
        if keys is not None and len(keys) > 1:
            self._assign(keys[1:].astype(np.int32))
            require(self.width == len(keys), "a key is repeated")

    @property
    def keys(self) -> np.ndarray:
        """By column. Columns never change their keys, so another thread may hold on to this."""
        return self._keys[: self.width]

    def _assign(self, rest: np.ndarray) -> None:
        while len(rest):
            done, self.width = _core.assign_slots(
                rest, self._near, self._far, self._keys, self.width
            )
            if len(rest := rest[done:]):
                require(rest[0] >= 0, "a key is negative")
                self._grow(int(rest.max()))

    def _grow(self, highest: int) -> None:
        """Make room for keys up to this one, and for as many columns again."""
        known, room = self.keys[1:].copy(), max(len(self._keys), 2 * self.width + 4096)
        size = max(min(1 << highest.bit_length(), _DIRECT_KEYS), len(self._near))
        has_far = highest >= _DIRECT_KEYS or len(self._far) > 2
        self._near, self._keys = np.zeros(size, np.int32), np.zeros(room, np.int32)
        self._far = np.zeros(2 << room.bit_length() if has_far else 2, np.int32)
        _core.assign_slots(known, self._near, self._far, self._keys, 1)

    def assign(self, rows: Rows) -> Rows:
        """Replace the rows' keys by columns, adding those that are new."""
        self._assign(rows.indices)
        rows.width = self.width
        return rows

    def find(self, rows: Rows) -> Rows:
        """Replace the rows' keys by columns, and unknown keys by 0."""
        _core.find_slots(rows.indices, self._near, self._far, self._keys)
        rows.width = self.width
        return rows
