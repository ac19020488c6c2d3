"""Parquet files, by DuckDB."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from hingeline.io.ahead import ahead
from hingeline.io.errors import InputError
from hingeline.io.sources import Source
from hingeline.io.table import duck
from hingeline.io.table.blocks import Block, Table, rows_in_a_sample


class ParquetTable(Table):
    format = "parquet"

    def __init__(self, source: Source):
        source.spool()
        self.name, self._path = source.name, source.path
        with self._opened() as table:
            names = duck.query(f"DESCRIBE FROM {table}")[0].to_pylist()
            self._set_columns(names, len(names))
            self._n_rows = duck.query(f"SELECT count(*) FROM {table}")[0].to_pylist()[0]
            first = duck.query(f"FROM {table} LIMIT {rows_in_a_sample(self.width)}")
        self.sample = Block(dict(enumerate(first)), len(first[0]), self._rows_from(0))

    @contextmanager
    def _opened(self) -> Iterator[str]:
        with open(self._path, "rb") as file:
            try:
                yield f"read_parquet({duck.path_of(file)}, hive_partitioning=false)"
            except (duckdb.Error, pa.ArrowException, OSError, UnicodeError) as error:
                cause = duck.cause(error).replace(duck.path_of(file), "")
                raise InputError(f"{self.name} cannot be read as Parquet: {cause}") from None

    def blocks(self, places: Sequence[int], numeric: Collection[int] = ()) -> Iterator[Block]:
        return ahead(self._blocks(places))

    def _blocks(self, places: Sequence[int]) -> Iterator[Block]:
        selection, start = ", ".join(f"#{j + 1}" for j in places) or "0", 0
        with self._opened() as table:
            for batch in duck.stream(f"SELECT {selection} FROM {table}", self._height(places)):
                columns = dict(zip(places, batch.columns, strict=False))
                where, start = self._rows_from(start), start + len(batch)
                yield Block(columns, len(batch), where, done=start / max(self._n_rows, 1))
