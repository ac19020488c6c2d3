"""DuckDB, kept to itself: no extensions, no network, no files of its own and no users' paths."""

import glob
import os
from collections.abc import Iterator
from functools import cache
from typing import IO, Any

import duckdb
import pyarrow as pa

from hingeline.io.table.arrays import whole
from hingeline.io.table.exiting import awaited

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "enable_external_file_cache": False,  # it goes by path, and ours are used again
    "temp_directory": "",
    "threads": 1,  # a query runs in its caller's thread
}


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=_SETTINGS)


def _cursor() -> duckdb.DuckDBPyConnection:
    return _database(os.getpid()).cursor().execute("SET enable_progress_bar = false")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def path_of(file: IO[bytes]) -> str:
    """As SQL. By its descriptor, no file's name can pass for a pattern or a URL.

    Not by /dev/fd: on macOS, all who open that share one position.
    """
    path = f"/proc/self/fd/{file.fileno()}"
    return literal(path if os.path.exists(path) else glob.escape(os.path.abspath(file.name)))


@awaited()
def query(sql: str) -> list[pa.Array]:
    """The result's columns."""
    with _cursor() as cursor:
        table = cursor.sql(sql).to_arrow_table(1 << 30)
    return [whole(column) for column in table.columns]


class _Stream:
    """A batch that hides its class, on seeing which DuckDB would import pandas."""

    def __init__(self, batch: pa.RecordBatch):
        self.batch = batch

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.batch.__arrow_c_stream__()


@awaited()
def compute(expression: str, array: pa.Array) -> pa.Array:
    """An SQL expression of `x`, for each of the array's values."""
    stream = _Stream(pa.RecordBatch.from_arrays([array], ["x"]))
    with _cursor() as cursor:
        return whole(cursor.from_arrow(stream).project(expression).to_arrow_table().column(0))


def stream(sql: str, n_rows: int) -> Iterator[pa.RecordBatch]:
    with awaited():
        cursor = _cursor()
        batches = cursor.sql(sql).to_arrow_reader(n_rows)
    try:
        while True:
            with awaited():
                batch = next(batches, None)
            if batch is None:
                return
            yield batch
    finally:
        with awaited():
            cursor.close()
            del batches, cursor


def cause(error: Exception) -> str:
    """An error's first line, without its class."""
    return str(error).partition("\n")[0].split("Error: ", 1)[-1]
