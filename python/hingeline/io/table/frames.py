"""pandas, Polars and Arrow tables."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa

from hingeline.io.errors import InputError
from hingeline.io.table import arrays
from hingeline.io.table.blocks import Block, Table, rows_in_a_sample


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
        self.sample = self._block(range(self.width), 0, rows_in_a_sample(self.width))

    def _array(self, place: int, start: int, stop: int) -> pa.Array:
        if isinstance(self._frame, pa.Table):
            return arrays.whole(self._frame.column(place)[start:stop])
        series = self._frame.iloc[start:stop, place]
        try:
            array = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # objects of several types
            array = pa.array(series.astype("string"))
        return arrays.whole(array) if isinstance(array, pa.ChunkedArray) else array

    def _block(self, places: Sequence[int], start: int, height: int) -> Block:
        stop = min(start + height, len(self._frame))
        columns = {j: self._array(j, start, stop) for j in places}
        return Block(columns, stop - start, self._rows_from(start))

    def blocks(self, places: Sequence[int], numeric: Collection[int] = ()) -> Iterator[Block]:
        height = self._height(places)
        return (self._block(places, start, height) for start in range(0, len(self._frame), height))
