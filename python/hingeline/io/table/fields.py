"""A chunk of records as columns, by Arrow's CSV reader."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hingeline.io.errors import InputError, shown
from hingeline.io.table import arrays
from hingeline.io.table.exiting import awaited
from hingeline.io.table.records import SKIP_CURE, Chunk, Dialect

# Arrow goes down each column of a block in turn, twice as fast if the block stays in the cache.
_BLOCK_BYTES, _BYTES_BY_COLUMN = 1 << 18, 1 << 10


@awaited()
def _read(chunk: Chunk, dialect: Dialect, types: dict[int, pa.DataType]) -> list[pa.Array]:
    # In Arrow's own memory, which its threads can free without the GIL.
    text = pa.allocate_buffer(len(chunk.text))
    memoryview(text).cast("B")[:] = chunk.text
    longest = int(np.diff(chunk.ends, prepend=0).max())
    by_name = {str(place): kind for place, kind in types.items()}
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(
            column_names=[*map(str, range(dialect.width))],
            use_threads=False,
            block_size=max(_BLOCK_BYTES, _BYTES_BY_COLUMN * dialect.width, 2 * longest),
        ),
        csv.ParseOptions(
            delimiter=dialect.delimiter, newlines_in_values=True, ignore_empty_lines=False
        ),
        csv.ConvertOptions(
            include_columns=[*by_name],
            column_types=by_name,
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return [arrays.whole(column) for column in table.columns]


def split(
    chunk: Chunk, dialect: Dialect, places: Sequence[int], numeric: Collection[int], skip: bool
) -> tuple[Chunk, list[pa.Array]]:
    """The records that are kept, and these fields of them. All are text if any defies `numeric`."""
    # Integers are the quicker, but would be taken in hexadecimal too.
    number = pa.float64() if any(byte in chunk.text for byte in b".eExX") else pa.int32()
    if not (len(chunk) and places):
        return chunk, [pa.nulls(0, pa.string())] * len(places)
    try:
        types = {place: number if place in numeric else pa.string() for place in places}
        return chunk, _read(chunk, dialect, types)
    except pa.ArrowInvalid as error:
        if numeric:
            return split(chunk, dialect, places, (), skip)
        if _is_utf8(chunk.text):
            raise InputError(f"{chunk.name} cannot be read: {error}") from None
    return split(in_utf8(chunk, skip), dialect, places, (), skip)


def in_utf8(chunk: Chunk, skip: bool) -> Chunk:
    """Any other record is skipped or refused."""
    if _is_utf8(chunk.text):
        return chunk
    garbled = [row for row in range(len(chunk)) if not _is_utf8(chunk.record(row))]
    if not skip:
        raise InputError(
            f"{chunk.where(garbled[0])}: {shown(chunk.record(garbled[0]).rstrip())} is not UTF-8. "
            f"Save the file in that encoding; {SKIP_CURE}"
        )
    return chunk.without(garbled)


def _is_utf8(text: bytes) -> bool:
    return text.isascii() or text.decode(errors="ignore").encode() == text
