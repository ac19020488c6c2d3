"""Tables in text: CSV and its relatives, and JSON Lines."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hingeline.io.ahead import available_cores, map_ahead
from hingeline.io.errors import InputError, shown
from hingeline.io.options import Layout
from hingeline.io.sources import Source
from hingeline.io.table import arrays, records
from hingeline.io.table.blocks import Block, Table
from hingeline.io.table.dialects import Expected, is_typed, sniff
from hingeline.io.table.headers import find_top
from hingeline.io.table.records import Chunk, Dialect

_MOST_THREADS = 3  # beyond which the caller is the limit, and read-ahead only costs memory
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars"}


class _TextTable(Table):
    dialect: Dialect

    def __init__(self, source: Source, layout: Layout):
        self.name, self._source, self._skip = source.name, source, layout.skip_bad_lines
        self._started = False

    @abstractmethod
    def _parse(
        self, chunk: Chunk, places: Sequence[int], numeric: Collection[int], skip: bool
    ) -> Block:
        """Of a chunk that has some records."""

    def _block(
        self, chunk: Chunk, places: Sequence[int], numeric: Collection[int], skip: bool
    ) -> Block:
        if len(chunk.lines) and places:
            return self._parse(chunk, places, numeric, skip)
        return _block_of(chunk, places, [pa.nulls(0, pa.string())] * len(places))

    def _take_sample(self, head: bytes, at_end: bool) -> None:
        chunk = records.first_chunk(self.name, head, at_end, self.dialect)
        self.sample = self._block(chunk, range(self.width), (), True)

    def blocks(self, places: Sequence[int], numeric: Collection[int] = ()) -> Iterator[Block]:
        self._started = True
        return map_ahead(
            lambda chunk: self._block(chunk, places, numeric, self._skip),
            records.chunks(self._source, self.dialect, self._skip),
            min(available_cores(), _MOST_THREADS),
        )

    def rewindable(self) -> bool:
        if not self._started:
            self._source.spool()
        return not self._source.is_pipe


def _block_of(chunk: Chunk, places: Sequence[int], columns: list[pa.Array]) -> Block:
    by_place = dict(zip(places, columns, strict=True))
    return Block(by_place, len(chunk.lines), chunk.where, chunk.n_skipped, chunk.done)


class CsvTable(_TextTable):
    def __init__(self, source: Source, layout: Layout, expected: Expected):
        super().__init__(source, layout)
        head, at_end = records.head_of(source)
        trial = sniff(head, at_end, layout, expected)
        top = find_top(self.name, trial, layout, expected)
        self.dialect = replace(trial.dialect, lines_to_pass=top.body_line)
        if top.header_line is not None and top.names:
            line = head.splitlines()[top.header_line].removeprefix(b"\xef\xbb\xbf")
            if "\ufffd" in line.decode(errors="replace"):
                raise InputError(
                    f"{self.name}, line {top.header_line + 1}: {shown(line)} is not UTF-8. Save "
                    "the file in that encoding."
                )
            if sum(bool(name) and not is_typed(name) for name in top.names) > 1:
                self.dialect = replace(self.dialect, header=line)
        self._set_columns(top.names, self.dialect.width)
        self._take_sample(head, at_end)

        separator = self.separator = self.dialect.separator
        self.notes = [
            f"{_SEPARATOR_NAMES.get(separator, repr(separator))} between columns",
            "no header" if top.header_line is None else f"names in line {top.header_line + 1}",
            *["quotes taken as text"] * (not self.dialect.quote),
            *[f"{top.n_titles} title line{'s' * (top.n_titles > 1)} passed over"]
            * (top.n_titles > 0),
        ]

    def _parse(
        self, chunk: Chunk, places: Sequence[int], numeric: Collection[int], skip: bool
    ) -> Block:
        # DuckDB reads integers sooner than doubles, but would round a fraction to get one.
        whole = bool(numeric) and not any(byte in chunk.text for byte in b".eExXbB")
        types = dict.fromkeys(numeric, "INTEGER" if whole else "DOUBLE")
        selection = ", ".join(f"c{j}" for j in places)
        chunk, columns = records.parse(chunk, self.dialect, selection, skip, types)
        return _block_of(chunk, places, columns)


class JsonTable(_TextTable):
    """An object on each line. Its columns are all the keys that occur, which takes a first pass."""

    def __init__(self, source: Source, layout: Layout):
        super().__init__(source, layout)
        head, at_end = records.head_of(source)
        if re.match(rb"(\xef\xbb\xbf)?\s*\[", head):
            raise InputError(f"{self.name} holds a JSON array. Write one object on each line.")
        self.dialect = Dialect("", width=1, lines_to_pass=layout.skip_rows or 0)
        source.spool()
        keys: dict[str, None] = {}
        for found in map_ahead(self._keys_in, records.chunks(source, self.dialect, True), 2):
            keys |= dict.fromkeys(found)
            self._set_columns(list(keys), len(keys))
        if not keys:
            raise InputError(f"{self.name} has no line that is a JSON object with a key.")
        self._pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
        self._take_sample(head, at_end)

    def _keys_in(self, chunk: Chunk) -> list[str]:
        if not len(chunk.lines):
            return []
        _, (keys,) = records.parse(chunk, self.dialect, "try(json_keys(c0))", True)
        return keys.flatten().unique().to_pylist()

    def _parse(
        self, chunk: Chunk, places: Sequence[int], numeric: Collection[int], skip: bool
    ) -> Block:
        selection = "CASE WHEN c0 ^@ '{' THEN try(json_extract_string(c0, $1::VARCHAR[])) END"
        pointers = [self._pointers[j] for j in places]
        chunk, (rows,) = records.parse(chunk, self.dialect, selection, skip, None, (pointers,))
        if bad := np.flatnonzero(arrays.nulls(rows)).tolist():
            if not skip:
                line = chunk.record(bad[0]).rstrip()
                line = line[1:-1].replace(b'""', b'"') if line[:1] == b'"' else line
                raise InputError(
                    f"{chunk.where(bad[0])}: {shown(line)} is not a JSON object. "
                    "--skip-bad-lines passes over such lines."
                )
            chunk = chunk.without(bad)
        cells, count = rows.flatten(), len(places)
        columns = [arrays.take(cells, np.arange(j, len(cells), count)) for j in range(count)]
        return _block_of(chunk, places, columns)
