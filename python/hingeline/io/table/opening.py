"""Which kind of table a file holds."""

import re
from collections.abc import Callable, Iterator
from numbers import Integral

from hingeline.io.errors import InputError
from hingeline.io.options import Layout
from hingeline.io.sources import Source
from hingeline.io.table.blocks import Table
from hingeline.io.table.delimited import CsvTable
from hingeline.io.table.dialects import Expected

SUFFIXES = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_STARTS = {"parquet": rb"PAR1\x15", "jsonl": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"'}


def check(layout: Layout) -> None:
    if layout.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or a comma, not {layout.decimal!r}.")
    rows = layout.skip_rows
    if rows is not None and not (isinstance(rows, Integral) and 0 <= rows < 1 << 62):
        raise InputError(f"--skip-rows must be a whole number from 0 up, not {rows}.")


def _open(source: Source, layout: Layout, expected: Expected) -> Table:
    by_content = (name for name, start in _STARTS.items() if re.match(start, source.head))
    name = layout.format or next(by_content, SUFFIXES.get(source.suffix))
    # Imported late, as CSV does without DuckDB.
    if name == "parquet":
        from hingeline.io.table.parquet import ParquetTable

        return ParquetTable(source)
    if name == "jsonl":
        from hingeline.io.table.jsonl import JsonTable

        return JsonTable(source, layout)
    return CsvTable(source, layout, expected)


def tables(
    sources: list[Source], layout: Layout, expected: Callable[[], Expected]
) -> Iterator[tuple[Source, Table]]:
    """One at a time, and none for an empty file."""
    for source in sources:
        if source.head.removeprefix(b"\xef\xbb\xbf").strip():
            yield source, _open(source, layout, expected())
        if not source.is_pipe:
            del source.head  # or a thousand files would keep a gigabyte
