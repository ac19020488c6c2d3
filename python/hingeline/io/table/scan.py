"""One pass over one table: from its blocks to values, labels and weights, less any bad rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hingeline.features.columns import Column
from hingeline.io.errors import InputError, shown
from hingeline.io.labels import Labels
from hingeline.io.options import Layout
from hingeline.io.table import arrays
from hingeline.io.table.blocks import Block, Table
from hingeline.io.table.cells import Cells, Notation, Read
from hingeline.io.table.kinds import MANY_VALUES, kind_of, may_be_strays

_LARGEST = float(np.finfo(np.float32).max)  # of labels and weights, as in text files
_TEXT_AT_ONCE = 2 << 20  # bytes
_SKIP = "--skip-bad-lines passes over such rows."
_GAP = "If it stands for no value, give it to --missing"
_FAULTS = {
    "number": f"a finite number. {_GAP}; if the column is not one of numbers, give that to "
    "--categorical or --ignore; if the decimal mark is misread, give --decimal.",
    "date": f"a date in the column's style. {_GAP}; or else give --date-format or --categorical.",
    "time": f"a time of day. {_GAP}; or else give --date-format or --categorical.",
    "weight": "a weight: a number from 0 up.",
    "target": f"a number that can be used, as other labels are. {_GAP}; if all are classes, give "
    "the column to --categorical, or give --task multilabel for lists of them; if the decimal "
    "mark is misread, give --decimal.",
    "label": "a label that fits on one line.",
}


class Values(NamedTuple):
    features: dict[Column, Any]  # as Encoder.encode takes them
    labels: np.ndarray
    weights: np.ndarray | None
    n_bad: int


class Scan:
    def __init__(
        self,
        table: Table,
        layout: Layout,
        places: dict[Column, int],
        labels: Labels | None,
        learn: bool,
        is_first: bool,
    ):
        self.table, self.labels, self.learn = table, labels, learn
        self.skip, notation = layout.skip_bad_lines, Notation(table, layout)
        self.cells = {c: Cells(notation, place, c.name, c.style) for c, place in places.items()}
        self._decide_kinds(table.sample, late=not is_first)
        for column, cells in self.cells.items():
            # Now, while a pipe can still be spooled for a look ahead.
            if column.role == "feature" and column.kind in ("date", "time"):
                cells.settle_date_style(table.sample, column.kind == "time")

    def _decide_kinds(self, block: Block, late: bool) -> None:
        for column, cells in self.cells.items():
            if column.kind is None and self.learn and column.role != "weight":
                column.kind, column.late = kind_of(cells, block, column.role == "feature"), late
                if column.kind == "category" and column.role == "feature":
                    column.doubtful = may_be_strays(cells, block)

    def _check_category(self, column: Column, block: Block, words: list[str]) -> None:
        """A column may open with thousands of rows of "unknown", and then turn to numbers."""
        cells = self.cells[column]
        if self.learn and column.doubtful and len(words) > MANY_VALUES:
            if (kind := kind_of(cells, block)) in ("number", "date"):
                word = next((part[1:] for part in column.keys if part[0] == "="), words[0])
                raise InputError(
                    f"{block.where(0)}: the column {shown(column.name)} began with {shown(word)}, "
                    f"but holds {kind}s near here. {_GAP}; or else give --categorical."
                )
            column.doubtful = False

    def blocks(self, ngram: int) -> Iterator[Block]:
        """Those with much text come in pieces, since its features take far more room than it."""
        numeric = {
            cells.place
            for column, cells in self.cells.items()
            if column.role == "feature" and column.kind == "number" and cells.is_plain
        }
        for block in self.table.blocks([cells.place for cells in self.cells.values()], numeric):
            texts = [cells.place for column, cells in self.cells.items() if column.kind == "text"]
            size = ngram * sum(block.columns[place].nbytes for place in texts)
            if (n_pieces := min(1 + size // _TEXT_AT_ONCE, block.size)) <= 1:
                yield block
                continue
            for rows in np.array_split(np.arange(block.size), n_pieces):
                yield replace(_rows_of(block, rows), n_skipped=block.n_skipped * int(rows[0] == 0))

    def read(self, block: Block) -> Values:
        if not block.size:
            return Values({}, np.empty(0), None, 0)
        self._decide_kinds(block, late=True)
        found: dict[Column, Any] = {}
        faults = []
        for column in self.cells:
            found[column], bad, fault = self._read_column(column, block)
            faults += [(bad, column, fault)] * bool(len(bad))
        if faults and not self.skip:
            bad, column, fault = min(faults, key=lambda fault: fault[0][0])
            raise InputError(
                f"{block.where(bad[0])}: {self.cells[column].token(block, bad[0])}, in the column "
                f"{shown(column.name)}, is not {_FAULTS[fault]} {_SKIP}"
            )
        if faults:
            kept = np.delete(np.arange(block.size), np.concatenate([bad for bad, *_ in faults]))
            return self.read(_rows_of(block, kept))._replace(n_bad=block.size - len(kept))

        values = Values({}, np.full(block.size, np.nan), None, 0)
        for column, cells in self.cells.items():
            if self.learn:
                column.style = column.style or cells.style
                column.gaps = sorted({*column.gaps, *cells.gaps})[:5]
            if column.role == "target":
                values = values._replace(labels=self._encode(cells, block, found[column]))
            elif column.role == "weight":
                values = values._replace(weights=found[column].astype(float))
            elif column.kind:
                values.features[column] = found[column]
        return values

    def _read_column(self, column: Column, block: Block) -> tuple[Any, Any, str]:
        """Its values, the rows at fault, and the kind of fault."""
        cells, kind = self.cells[column], column.kind or ""
        if column.role == "target":
            return self._read_target(column, block)
        if column.role == "weight":
            weights = cells.numbers(block).values
            return weights, np.flatnonzero(~((weights >= 0) & (weights <= _LARGEST))), "weight"
        if kind == "number":
            return *cells.numbers(block), kind
        if kind in ("date", "time"):
            return *cells.seconds(block, kind == "time"), kind
        if kind == "category":
            found = cells.words(block)
            self._check_category(column, block, found.words)
            return found, (), kind
        return cells.text(block) if kind else None, (), kind

    def _read_target(self, column: Column, block: Block) -> tuple[Any, Any, str]:
        cells, labels = self.cells[column], self.labels
        assert labels is not None
        if labels.kind == "numbers" or (labels.kind is None and column.kind == "number"):
            values, bad = read = cells.numbers(block)
            if not (len(bad) and labels.kind is None and labels.numbers_may_be_words):
                is_bad = abs(values) > _LARGEST
                is_bad[bad] = True
                return read, np.flatnonzero(is_bad), "target"
        found = cells.labels(block)
        broken = np.array(["\n" in word or "\r" in word for word in found.words])
        return found, np.flatnonzero(broken[found.codes]), "label"

    def _encode(self, cells: Cells, block: Block, found: Read | arrays.Distinct) -> np.ndarray:
        assert self.labels is not None
        if isinstance(found, arrays.Distinct):
            return self.labels.encode(np.full(block.size, np.nan), found.spelt, block.where)
        values = found.values.astype(float)
        return self.labels.encode(
            values, lambda: _Spellings(cells.array(block), values), block.where
        )


class _Spellings(Sequence[str]):
    """Of numeric labels, of which few are ever asked for."""

    def __init__(self, array: pa.Array, values: np.ndarray):
        self.array, self.values = array, values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, row: Any) -> Any:
        if np.isnan(value := float(self.values[row])):
            return ""
        if self.array.type == pa.string():
            return self.array[row].as_py().strip()
        return repr(value).removesuffix(".0")


def _rows_of(block: Block, rows: np.ndarray) -> Block:
    columns = {j: arrays.take(arrays.plain(array), rows) for j, array in block.columns.items()}
    return replace(block, columns=columns, size=len(rows), where=lambda row: block.where(rows[row]))
