"""JSON Lines, whose objects DuckDB takes apart."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from hingeline.io.ahead import map_ahead
from hingeline.io.errors import InputError, shown
from hingeline.io.options import Layout
from hingeline.io.sources import Source
from hingeline.io.table import arrays, duck, fields, records
from hingeline.io.table.blocks import Block
from hingeline.io.table.delimited import TextTable
from hingeline.io.table.records import SKIP_CURE, Chunk, Dialect


class JsonTable(TextTable):
    """An object on each line. Its columns are all the keys that occur, which takes a first pass."""

    format = "jsonl"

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
        escaped = (key.replace("~", "~0").replace("/", "~1") for key in keys)
        self._pointers = [duck.literal(f"/{key}") for key in escaped]
        self._take_sample(head, at_end)

    def _keys_in(self, chunk: Chunk) -> list[str]:
        _, (lines,) = fields.split(chunk, self.dialect, [0], (), True)
        return duck.compute("try(json_keys(x))", lines).flatten().unique().to_pylist()

    def _block(
        self, chunk: Chunk, places: Sequence[int], numeric: Collection[int], skip: bool
    ) -> Block:
        if not places:
            return chunk.block({})
        chunk, (lines,) = fields.split(chunk, self.dialect, [0], (), skip)
        pointers = ", ".join(self._pointers[place] for place in places)
        extraction = f"try(json_extract_string(x, [{pointers}]))"
        rows = duck.compute(f"CASE WHEN x ^@ '{{' THEN {extraction} END", lines)
        if bad := np.flatnonzero(arrays.nulls(rows)).tolist():
            if not skip:
                line = shown(lines[bad[0]].as_py() or "")
                raise InputError(f"{chunk.where(bad[0])}: {line} is not a JSON object. {SKIP_CURE}")
            chunk = chunk.without(bad)
        cells, count = rows.flatten(), len(places)
        return chunk.block(
            {at: arrays.take(cells, np.arange(j, len(cells), count)) for j, at in enumerate(places)}
        )
