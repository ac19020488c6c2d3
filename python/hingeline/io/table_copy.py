"""A table's rows as they are spelt, to be written out again."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, TypeGuard

import numpy as np
import pyarrow as pa

from hingeline.features.columns import Column
from hingeline.io.ahead import map_ahead
from hingeline.io.errors import InputError
from hingeline.io.options import Layout
from hingeline.io.sources import Path, Source, suffix_of
from hingeline.io.table import arrays, fields, opening, records, schema
from hingeline.io.table.blocks import Table, folded
from hingeline.io.table.delimited import CsvTable
from hingeline.io.table.dialects import Expected
from hingeline.io.table.records import Chunk

_JSON_SCALAR = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|true|false")
_ROWS_AT_ONCE = 4096


@dataclass
class Batch:
    columns: list[pa.Array]

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch([column[rows] for column in self.columns])

    def take(self, rows: np.ndarray) -> "Batch":
        return Batch([arrays.take(column, rows) for column in self.columns])


class TableCopy:
    """The first table's columns, from all the tables.

    CSV that is laid out as the first table stays in whole records, until its fields are needed.
    """

    def __init__(self, sources: list[Source], layout: Layout):
        opening.check(layout)
        self.sources, self.layout, self.n_skipped = sources, layout, 0
        self._first: Table | None = None

    def _expected(self) -> Expected:
        if self._first is None:
            return Expected()
        return Expected({*map(folded, self._first.names or ())}, self._first.names is None)

    def batches(self) -> Iterator[Batch | Chunk]:
        for _, table in opening.tables(self.sources, self.layout, self._expected):
            first = self._first = self._first or table
            columns = [Column(name) for name in schema.names_of(first)]
            places = [*schema.match(columns, first.names is not None, table, columns).values()]
            if self._is_like_first(table) and places == [*range(table.width)]:
                check = partial(fields.in_utf8, skip=self.layout.skip_bad_lines)
                for chunk in map_ahead(check, table.chunks(), 1):
                    self.n_skipped += chunk.n_skipped
                    yield chunk
                continue
            for block in table.blocks(places):
                self.n_skipped += block.n_skipped
                yield Batch([block.columns[place] for place in places])

    def _is_like_first(self, table: Table) -> TypeGuard[CsvTable]:
        return (
            isinstance(self._first, CsvTable)
            and isinstance(table, CsvTable)
            and table.dialect.delimiter == self._first.dialect.delimiter
        )

    def _split(self, batch: Batch | Chunk) -> Batch:
        if isinstance(batch, Batch):
            return batch
        assert isinstance(first := self._first, CsvTable)
        return Batch(fields.split(batch, first.dialect, range(first.width), (), False)[1])

    def join(self, batches: list[Batch | Chunk]) -> Batch | Chunk:
        if len(chunks := [batch for batch in batches if isinstance(batch, Chunk)]) == len(batches):
            return records.joined(chunks)
        columns = []
        for parts in zip(*(self._split(batch).columns for batch in batches), strict=True):
            alike = len({part.type for part in parts}) == 1
            columns.append(pa.concat_arrays(parts if alike else [*map(_as_text, parts)]))
        return Batch(columns)

    def write(self, batch: Batch | Chunk, file: IO[bytes], path: Path) -> None:
        """In the format that the path's name asks for, or else in that of the input."""
        first, suffix = self._first, suffix_of(path)
        assert first is not None
        names, name = schema.names_of(first), opening.SUFFIXES.get(suffix)
        if not name and suffix not in (".csv", ".tsv"):
            name = first.format
        if name == "parquet":
            from pyarrow import parquet

            parquet.write_table(pa.Table.from_arrays(self._split(batch).columns, names), file)
            return
        separator = first.separator
        if suffix == ".tsv" or separator not in (",", ";") + ("|", "\t") * (suffix != ".csv"):
            separator = "," if suffix == ".csv" else "\t"
        if first.names and name != "jsonl":
            file.write(_csv_lines([first.names], separator))
        if isinstance(batch, Chunk) and name != "jsonl" and separator == first.separator:
            file.write(batch.text)
            return
        batch = self._split(batch)
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            part = batch[start : start + _ROWS_AT_ONCE]
            rows = [*zip(*(_as_text(column).to_pylist() for column in part.columns), strict=True)]
            file.write(_json_lines(rows, names) if name == "jsonl" else _csv_lines(rows, separator))


def _as_text(array: pa.Array) -> pa.Array:
    try:
        if pa.types.is_nested(array.type):
            from hingeline.io.table import duck  # late, as CSV does without it

            return duck.compute("to_json(x)::VARCHAR", array)
        return arrays.plain(array).cast(pa.string())
    except pa.ArrowException:
        raise InputError(f"A column of {array.type} can be written only as Parquet.") from None


def _csv_lines(rows: list, separator: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _json_value(cell: str | None) -> str:
    if cell and (_JSON_SCALAR.fullmatch(cell) or (cell[0] in "[{" and "\n" not in cell)):
        with suppress(ValueError, RecursionError):
            json.loads(cell)
            return cell
    return json.dumps(cell, ensure_ascii=False)


def _json_lines(rows: list, names: list[str]) -> bytes:
    keys = [json.dumps(name, ensure_ascii=False) + ": " for name in names]
    objects = (", ".join(map(str.__add__, keys, map(_json_value, row))) for row in rows)
    return "".join(f"{{{members}}}\n" for members in objects).encode()
