"""DuckDB, kept to itself: no extensions, no network, no files of its own and no users' paths."""

import atexit
import glob
import os
import threading
from collections.abc import Callable, Iterator
from functools import cache, wraps
from typing import IO, Any, ParamSpec, TypeVar

import duckdb
import pyarrow as pa

P = ParamSpec("P")
R = TypeVar("R")

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "enable_external_file_cache": False,  # it goes by path, and ours are used again
    "temp_directory": "",
    "threads": 1,  # a query runs in its caller's thread
}
_MOST_QUERIES = 64
_running = threading.Semaphore(_MOST_QUERIES)


@atexit.register
def _wait_for_queries() -> None:
    """A thread that reads ahead would abort the process, were Python to end under its query."""
    for _ in range(_MOST_QUERIES):
        _running.acquire(timeout=5)


def _awaited(function: Callable[P, R]) -> Callable[P, R]:
    """Python does not end during the call, or before DuckDB's objects in it are destroyed."""

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        with _running:
            return function(*arguments, **options)

    return call


@cache
def _database(process: int) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=_SETTINGS)


def _cursor() -> duckdb.DuckDBPyConnection:
    return _database(os.getpid()).cursor().execute("SET enable_progress_bar = false")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def path_of(file: IO[bytes]) -> str:
    """As SQL. By its descriptor, no file's name can pass for a pattern or a URL.

    Not by /dev/fd: on macOS, all who open that share one position.
    """
    path = f"/proc/self/fd/{file.fileno()}"
    return literal(path if os.path.exists(path) else glob.escape(os.path.abspath(file.name)))


@_awaited
def query(sql: str, *parameters: Any) -> list[pa.Array]:
    """The result's columns."""
    with _cursor() as cursor:
        table = cursor.sql(sql, params=parameters or None).to_arrow_table(1 << 30)
    return [whole(column) for column in table.columns]


class _Stream:
    """A batch that hides its class, on seeing which DuckDB would import pandas."""

    def __init__(self, batch: pa.RecordBatch):
        self.batch = batch

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.batch.__arrow_c_stream__()


@_awaited
def compute(expression: str, array: pa.Array) -> pa.Array:
    """An SQL expression of `x`, for each of the array's values."""
    stream = _Stream(pa.RecordBatch.from_arrays([array], ["x"]))
    with _cursor() as cursor:
        return whole(cursor.from_arrow(stream).project(expression).to_arrow_table().column(0))


def stream(sql: str, n_rows: int) -> Iterator[pa.RecordBatch]:
    with _running:
        cursor = _cursor()
        batches = cursor.sql(sql).to_arrow_reader(n_rows)
    try:
        while True:
            with _running:
                batch = next(batches, None)
            if batch is None:
                return
            yield batch
    finally:
        with _running:
            cursor.close()
            del batches, cursor


def whole(column: pa.ChunkedArray) -> pa.Array:
    if column.num_chunks > 1:
        return column.combine_chunks()
    return column.chunk(0) if column.num_chunks else pa.nulls(0, column.type)


def cause(error: Exception) -> str:
    """An error's first line, without its class."""
    return str(error).partition("\n")[0].split("Error: ", 1)[-1]
