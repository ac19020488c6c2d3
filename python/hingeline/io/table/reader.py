"""The reader of tables."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np

from hingeline.features.columns import Column, Encoder
from hingeline.io import groups
from hingeline.io.errors import InputError
from hingeline.io.formats import DEFAULT_BITS
from hingeline.io.labels import Labels
from hingeline.io.options import Features, Layout
from hingeline.io.rows import Rows
from hingeline.io.sources import Path, Source
from hingeline.io.table import description, opening, schema
from hingeline.io.table.blocks import Table, folded
from hingeline.io.table.dialects import Expected
from hingeline.io.table.frames import FrameTable
from hingeline.io.table.scan import Scan


class TableReader:
    """A hashed key is below 2^bits. From there up, keys are numbered as their features appear."""

    format, is_centred = "table", True

    def __init__(self, features: Features, layout: Layout, columns: list[Column], by_name: bool):
        opening.check(layout)
        self.features, self.layout = features, layout
        self.columns, self.by_name = columns, by_name
        self.bits, self.n_skipped = features.bits or DEFAULT_BITS["table"], 0
        self.encoder = Encoder(self.bits, features.ngram or 1, sum(len(c.keys) for c in columns))
        self.groups: dict[str, int] = {}  # by the words that name columns
        self.has_target = False  # of the last table
        # If not None, the names of the hashed keys in the last rows.
        self.words: dict[int, tuple[str, str]] | None = None
        self.scaled_in: dict[int, Path] = {}  # by column, the first file after which it had a scale
        self._notes: list[str] = []

    @classmethod
    def planned(cls, features: Features, layout: Layout) -> Self:
        if features.target is None:
            raise InputError("Name the column to predict with --target.")
        if features.hash is not None:
            raise InputError("--hash does not apply to tables.")
        bits, ngram = features.bits or DEFAULT_BITS["table"], features.ngram or 1
        return cls(replace(features, bits=bits, ngram=ngram), layout, [], False)

    @classmethod
    def restored(cls, state: dict[str, Any], layout: Layout) -> Self:
        options: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in state["features"].items()
        }
        columns = [Column(**column | {"keys": dict(column["keys"])}) for column in state["columns"]]
        layout = replace(layout, missing=(*dict.fromkeys([*state["missing"], *layout.missing]),))
        reader = cls(Features(**options), layout, columns, state["by_name"])
        reader.groups = dict(state.get("groups", {}))
        groups.check(reader.groups, [column.group for column in columns])
        return reader

    def expect_crosses(self, names: list[str], may_centre: bool) -> None:
        self.groups = groups.numbered(names, self.bits, spare_bits=1)  # for the named keys

    def state(self) -> dict[str, Any]:
        options = {
            k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self.features).items()
        }
        columns = [vars(column) | {"keys": dict(column.keys)} for column in self.columns]
        # Forgetting --missing would be no error, only -200 read as a number. So it is kept.
        kept = {"by_name": self.by_name, "missing": [*self.layout.missing], "columns": columns}
        return {"format": "table", "features": options, "groups": dict(self.groups)} | kept

    # ---- Reading ----

    def _expected(self) -> Expected:
        if not self.columns:
            return Expected(schema.wanted_names(self.features))
        names = {folded(column.name) for column in self.columns if self.by_name}
        n_features = sum(column.role == "feature" and bool(column.kind) for column in self.columns)
        return Expected(names, not self.by_name, n_features == 1)

    def _scan(self, table: Table, labels: Labels | None, learn: bool) -> Scan:
        is_first = not self.columns
        if is_first:
            self.columns, self.by_name = schema.plan(table, self.features), table.names is not None
            self.groups = schema.group(self.columns, table, self.groups)
            self._notes = [f"{table.name}: {'; '.join(table.notes)}."] * bool(table.notes)
        features = [c for c in self.columns if c.role == "feature" and (c.kind or learn)]
        others = [c for c in self.columns if c.role in ("target", "weight") and labels is not None]
        needed = [column for column in features if column.kind] + others * learn
        places = schema.match(self.columns, self.by_name, table, needed)
        used = {column: places[column] for column in features + others if column in places}
        self.has_target = any(column.role == "target" for column in used)
        return Scan(table, self.layout, used, labels, learn, is_first)

    def _rows(self, scan: Scan, learn: bool) -> Iterator[Rows]:
        for block in scan.blocks(self.encoder.ngram):
            values, labels, weights, n_bad = scan.read(block)
            self.n_skipped += block.n_skipped + n_bad
            if len(labels):
                shift = groups.mark_shift(len(self.groups))
                rows = Rows(
                    *self.encoder.encode(values, len(labels), learn, shift), labels, weights
                )
                rows.done = block.done
                if self.words is not None:
                    self.words = self.encoder.hashed_names(values)
                yield rows.trimmed()

    def read(self, sources: list[Source], labels: Labels | None, learn: bool) -> Iterator[Rows]:
        self.n_skipped, before = 0, 0
        for source, table in opening.tables(sources, self.layout, self._expected):
            if table.names is None and not table.sample.size and table.width == 1:
                list(table.blocks([]))  # only empty rows, unless this finds a fault
                continue
            scan, total = self._scan(table, labels, learn), sum(s.size for s in sources) or 1
            for rows in self._rows(scan, learn):
                rows.done = (before + rows.done * source.size) / total
                yield rows
            before += source.size
            scaled = (place for place, column in enumerate(self.columns) if column.scale)
            self.scaled_in = dict.fromkeys(scaled, source.path) | self.scaled_in

    def read_data(self, data: Any, labels: Labels | None) -> Iterator[Rows]:
        self.n_skipped, scan = 0, self._scan(FrameTable(data), labels, False)
        return self._rows(scan, False)

    # ---- Naming ----

    def named(self) -> dict[int, tuple[str, str]]:
        """The column and the part of it that each key stands for, unless it is hashed."""
        first = 1 << self.bits
        return {first + n: (c.name, part) for c in self.columns for part, n in c.keys.items()}

    def names(self, keys: np.ndarray, sources: list[Source], thorough: bool) -> dict[int, str]:
        found, wanted = self.named(), keys[self.is_hashed(keys)]
        hashed = [c for c in self.columns if c.role == "feature" and c.hashes]
        searched = (sources if thorough else sources[:1]) if len(wanted) and hashed else []
        for _, table in opening.tables(searched, self.layout, self._expected):
            places = schema.match(self.columns, self.by_name, table, hashed)
            scan = Scan(table, self.layout, {c: places[c] for c in hashed}, None, False, False)
            for block in scan.blocks(self.encoder.ngram) if thorough else [table.sample]:
                values, labels, *_ = scan.read(block)
                names = self.encoder.hashed_names(values, wanted)
                found |= names
                if not len(wanted := np.setdiff1d(wanted, [*names])):
                    break
        return {key: "".join(found[key]) for key in keys.tolist() if key in found}

    def is_hashed(self, keys: np.ndarray) -> np.ndarray:
        return keys < 1 << self.bits

    def describe(self) -> list[str]:
        return self._notes + description.describe(self.columns, self.bits, self.encoder.ngram)
