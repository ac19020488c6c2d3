"""Tables in text, and among them CSV and its relatives."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from hingeline.io.ahead import available_cores, map_ahead
from hingeline.io.errors import InputError, shown
from hingeline.io.options import Layout
from hingeline.io.sources import Source
from hingeline.io.table import fields, records
from hingeline.io.table.blocks import Block, Table
from hingeline.io.table.dialects import Expected, is_typed, sniff
from hingeline.io.table.headers import find_top
from hingeline.io.table.records import Chunk, Dialect

_MOST_THREADS = 3  # beyond which the caller is the limit, and read-ahead only costs memory
_SEPARATOR_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars"}


class TextTable(Table):
    dialect: Dialect

    def __init__(self, source: Source, layout: Layout):
        self.name, self._source, self._skip = source.name, source, layout.skip_bad_lines
        self._started = False

    @abstractmethod
    def _block(
        self, chunk: Chunk, places: Sequence[int], numeric: Collection[int], skip: bool
    ) -> Block: ...

    def _take_sample(self, head: bytes, at_end: bool) -> None:
        chunk = records.first_chunk(self.name, head, at_end, self.dialect)
        self.sample = self._block(chunk, range(self.width), (), True)

    def chunks(self) -> Iterator[Chunk]:
        self._started = True
        return records.chunks(self._source, self.dialect, self._skip)

    def blocks(self, places: Sequence[int], numeric: Collection[int] = ()) -> Iterator[Block]:
        return map_ahead(
            lambda chunk: self._block(chunk, places, numeric, self._skip),
            self.chunks(),
            min(available_cores(), _MOST_THREADS),
        )

    def rewindable(self) -> bool:
        if not self._started:
            self._source.spool()
        return not self._source.is_pipe


class CsvTable(TextTable):
    format = "csv"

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

    def _block(
        self, chunk: Chunk, places: Sequence[int], numeric: Collection[int], skip: bool
    ) -> Block:
        chunk, columns = fields.split(chunk, self.dialect, places, numeric, skip)
        return chunk.block(dict(zip(places, columns, strict=True)))
