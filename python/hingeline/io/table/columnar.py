"""Tables whose columns have types: Parquet files, and pandas, Polars and Arrow tables."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from hingeline.io.ahead import ahead
from hingeline.io.errors import InputError
from hingeline.io.sources import Source
from hingeline.io.table import blocks, duck
from hingeline.io.table.blocks import Block, Table


def _where(name: str, start: int) -> Callable[[int], str]:
    return lambda row: f"{name}, row {start + row + 1}"


def _height(sample: Block, places: Sequence[int]) -> int:
    """Of a block, which is lower if the cells are long."""
    size = sum(sample.columns[j].nbytes for j in places)
    fitting = 4 * blocks.BLOCK_BYTES * max(sample.size, 1) // max(size, 1)
    return max(min(blocks.rows_in_a_block(len(places)), fitting), 1)


class ParquetTable(Table):
    def __init__(self, source: Source):
        source.spool()
        self.name, self._path = source.name, source.path
        with self._opened() as table:
            names = duck.query(f"DESCRIBE FROM {table}")[0].to_pylist()
            self._set_columns(names, len(names))
            self._n_rows = duck.query(f"SELECT count(*) FROM {table}")[0].to_pylist()[0]
            first = duck.query(f"FROM {table} LIMIT {blocks.rows_in_a_sample(self.width)}")
        self.sample = Block(dict(enumerate(first)), len(first[0]), _where(self.name, 0))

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
            height = _height(self.sample, places)
            for batch in duck.stream(f"SELECT {selection} FROM {table}", height):
                columns, where = (
                    dict(zip(places, batch.columns, strict=False)),
                    _where(self.name, start),
                )
                start += len(batch)
                yield Block(columns, len(batch), where, done=start / max(self._n_rows, 1))


class FrameTable(Table):
    name = "The table"

    def __init__(self, data: Any):
        if hasattr(data, "iloc") and hasattr(data, "columns"):
            self._frame, names = data, list(data.columns)
        elif hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
            self._frame = pa.table(data)
            names = self._frame.column_names
        else:
            raise InputError(
                "A model from tables reads files, or a pandas, Polars or Arrow table, and not "
                f"a {type(data).__name__}."
            )
        self._set_columns(names, len(names))
        if names == list(range(len(names))):  # as pandas has it for a file without a header
            self.names = None
        self.sample = self._block(range(self.width), 0, blocks.rows_in_a_sample(self.width))

    def _array(self, place: int, start: int, stop: int) -> pa.Array:
        if isinstance(self._frame, pa.Table):
            return duck.whole(self._frame.column(place)[start:stop])
        series = self._frame.iloc[start:stop, place]
        try:
            array = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # objects of several types
            array = pa.array(series.astype("string"))
        return duck.whole(array) if isinstance(array, pa.ChunkedArray) else array

    def _block(self, places: Sequence[int], start: int, height: int) -> Block:
        stop = min(start + height, len(self._frame))
        columns = {j: self._array(j, start, stop) for j in places}
        return Block(columns, stop - start, _where(self.name, start))

    def blocks(self, places: Sequence[int], numeric: Collection[int] = ()) -> Iterator[Block]:
        height = _height(self.sample, places)
        return (self._block(places, start, height) for start in range(0, len(self._frame), height))
