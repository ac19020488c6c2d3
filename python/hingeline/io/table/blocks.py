"""What every kind of table offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import pyarrow as pa

from hingeline.io.errors import InputError

MOST_COLUMNS = 10_000
MOST_ROWS, MOST_CELLS = 1 << 16, 1 << 21  # in a block
BLOCK_BYTES = 4 << 20


@dataclass
class Block:
    """Some rows, or none."""

    columns: dict[int, pa.Array]  # by place in the table, from 0
    size: int
    where: Callable[[int], str]  # a row's file and line
    n_skipped: int = 0
    done: float = 0.0  # the share of the table that has been read


class Table(ABC):
    name: str
    format: str  # of a file: "csv", "jsonl" or "parquet"
    names: list[str] | None  # of its columns, if it has any
    width: int
    sample: Block  # the first rows, less any bad lines
    notes: Sequence[str] = ()  # on how it is read
    separator = ","  # as a clue to the decimal mark

    @abstractmethod
    def blocks(self, places: Sequence[int], numeric: Collection[int] = ()) -> Iterator[Block]:
        """Columns that are said to be `numeric` may come as numbers instead of as text."""

    def rewindable(self) -> bool:
        """Try to let `blocks` be called more than once."""
        return True

    def _rows_from(self, start: int) -> Callable[[int], str]:
        """A block's `where`, in a table that has no lines."""
        name = self.name
        return lambda row: f"{name}, row {start + row + 1}"

    def _height(self, places: Sequence[int]) -> int:
        """Of a block, which is lower if the sample's cells are long."""
        size = sum(self.sample.columns[j].nbytes for j in places)
        fitting = 4 * BLOCK_BYTES * max(self.sample.size, 1) // max(size, 1)
        return max(min(rows_in_a_block(len(places)), fitting), 1)

    def _set_columns(self, names: list[Any] | None, width: int) -> None:
        if width > MOST_COLUMNS:
            raise InputError(
                f"{self.name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Data so "
                "wide is better kept as svmlight text."
            )
        self.names, self.width = names and _unique(names), width


def _unique(names: list[Any]) -> list[str]:
    """A name that is repeated gets .1, .2 and so on, as in pandas."""
    taken: set[str] = set()
    result = []
    for name in (str(name).strip() for name in names):
        free, count = name, 0
        while name and free in taken:
            free = f"{name}.{(count := count + 1)}"
        taken.add(free)
        result.append(free)
    return result


def rows_in_a_block(width: int) -> int:
    return min(MOST_ROWS, MOST_CELLS // max(width, 1))


def rows_in_a_sample(width: int) -> int:
    return max(1000, rows_in_a_block(width) // 16)


def folded(name: str) -> str:
    """What is left of a column's name when names are matched."""
    return normalize("NFKC", name).strip().casefold()
