"""The reader of svmlight and Vowpal Wabbit files."""

import io
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np

from hingeline import _core
from hingeline.features import centres
from hingeline.io import groups, lines
from hingeline.io.ahead import available_cores
from hingeline.io.errors import InputError
from hingeline.io.labels import Labels
from hingeline.io.options import Features
from hingeline.io.rows import Rows
from hingeline.io.soundness import require
from hingeline.io.sources import HEAD_SIZE, Source, Stream

_MOST_THREADS = 4  # beyond which the learner is the limit, and read-ahead only costs memory


@dataclass
class TextReader:
    """A Vowpal Wabbit key is that program's index. An svmlight key is the index as written."""

    format: str
    bits: int
    hash_all: bool = False
    ngram: int = 1
    ignored: str = ""  # namespaces, by their initials
    base: int = 1  # svmlight: the index of a matrix's first column, 0 if the training file had it
    folded: bool = False  # svmlight: some index was too large for `bits`
    groups: dict[str, int] = field(default_factory=dict)  # by the initial of a namespace
    # By marked key. None until the first rows have shown them.
    centres: list[tuple[int, float]] | None = field(default_factory=list)

    skip_bad_lines = False
    n_skipped = 0

    def __post_init__(self) -> None:
        require(self.base in (0, 1) and self.folded in (0, 1), "the reader is impossible")
        groups.check(self.groups)
        sound = all(0 <= key < 2**31 and abs(value) < 1e39 for key, value in self.centres or ())
        require(sound, "a centre is impossible")
        self._parser(False)  # which checks the rest
        self.check_source: Callable[[Source], None] = lambda source: None

    @property
    def features(self) -> Features:
        return Features(
            self.bits, "all" if self.hash_all else "strings", self.ngram, (*self.ignored,)
        )

    @property
    def is_centred(self) -> bool:
        return bool(self.centres)

    def expect_crosses(self, names: list[str], may_centre: bool) -> None:
        self.centres = None if may_centre else []
        numbers = groups.numbered(names, self.bits)
        by_byte = {_initial(name): group for name, group in numbers.items()}
        self.groups = {name: by_byte[_initial(name)] for name in names}

    def _parser(self, skip_bad_lines: bool, marking: bool = True) -> _core.Parser:
        marks = np.zeros(256, np.int32)
        for name, group in self.groups.items():
            marks[_initial(name)] = group << groups.mark_shift(len(self.groups))
        return _core.Parser(
            self.format == "vw",
            skip_bad_lines=skip_bad_lines,
            bits=self.bits,
            hash_all=self.hash_all,
            ngram=self.ngram,
            ignored=self.ignored.encode(),
            marks=marks if marking and self.groups else None,
        )

    def read(self, sources: list[Source], labels: Labels | None, learn: bool) -> Iterator[Rows]:
        for source in sources:
            self.check_source(source)
        self.n_skipped, n_threads = 0, min(available_cores(), _MOST_THREADS)
        parser = self._parser(self.skip_bad_lines)
        for piece in lines.parse(lines.chunks_of(sources), parser, n_threads, self._to_rows):
            rows = piece.extra
            self.n_skipped += piece.parsed.n_skipped
            if learn:
                self.base = min(self.base, piece.parsed.lowest)
                self.folded |= piece.parsed.highest >> self.bits > 0
            if labels is None:
                rows.labels[:] = np.nan
            elif len(rows):
                rows = self._labelled(rows, piece, labels)
            if len(rows):
                if learn and self.centres is None:
                    self.centres = centres.measure(rows)
                yield centres.subtract(rows, self.centres or [])

    def _labelled(self, rows: Rows, piece: lines.Piece, labels: Labels) -> Rows:
        spell: Callable[[], list[str]] = partial(lines.split_lines, piece.parsed.labels)
        kept = np.arange(len(rows))
        if self.skip_bad_lines and (bad := labels.misfits(rows.labels, spell)):
            kept, words = np.delete(kept, bad), spell()
            rows, spell = rows.take(kept), lambda: [words[row] for row in kept]
            self.n_skipped += len(bad)
        rows.labels = labels.encode(
            rows.labels, spell, lambda row: piece.where(kept[row]), self.format == "svmlight"
        )
        return rows

    def _to_rows(self, chunk: lines.Chunk, parsed: _core.Parsed) -> Rows:
        heads = (parsed.heads[name].copy() for name in ("label", "weight", "base"))
        rows = Rows(parsed.indptr, parsed.indices, parsed.data, *heads).trimmed()  # type: ignore[arg-type]
        rows.tags, rows.done = parsed.tags, chunk.done
        return self._fold(rows, parsed.highest)

    def _fold(self, rows: Rows, highest: int) -> Rows:
        """Make keys of the indices."""
        rows.indices = rows.indices.astype(np.int32, copy=False)
        if highest >= 1 << self.bits:
            rows.indices &= (1 << self.bits) - 1
            count = _core.sum_repeats(rows.indptr, rows.indices, rows.data)
            rows.indices, rows.data = rows.indices[:count], rows.data[:count]
        return rows

    def read_data(self, data: Any, labels: Labels | None) -> Iterator[Rows]:
        from hingeline.io.matrices import csr_pieces

        if labels is not None:
            raise InputError(f"A model from {self.format} files finds its labels only in files.")
        if self.groups:
            raise InputError("The model crosses namespaces, which a matrix lacks. Give it a file.")
        for piece in csr_pieces(data):
            keys = piece.indices.astype(np.int64) + (self.format == "svmlight") * self.base
            unlabelled = np.full(piece.shape[0], np.nan)
            rows = Rows(piece.indptr.astype(np.int32), keys, piece.data.astype(float), unlabelled)
            yield centres.subtract(self._fold(rows, int(keys.max(initial=0))), self.centres or [])

    def names(self, keys: np.ndarray, sources: list[Source], thorough: bool) -> dict[int, str]:
        names = self._spellings(keys, sources, thorough)
        for marked, centre in self.centres or ():
            if (key := marked % (1 << self.bits)) in names:
                names[key] = f"({names[key]}{-centre:+.15g})"
        return names

    def _spellings(self, keys: np.ndarray, sources: list[Source], thorough: bool) -> dict[int, str]:
        if self.format == "svmlight":
            return {key: str(key) for key in keys.tolist()}
        found: dict[int, str] = {}
        wanted = np.zeros(1 << self.bits, bool)
        wanted[keys[keys < len(wanted)]] = True

        def look(chunk: lines.Chunk, parsed: _core.Parsed) -> None:
            entries = np.flatnonzero(wanted[parsed.indices])
            new, first = np.unique(parsed.indices[entries], return_index=True)
            wanted[new] = False
            for key, span in zip(new.tolist(), parsed.names[entries[first]].tolist(), strict=True):
                space, name = chunk.buffer[span[0] : span[1]], chunk.buffer[span[2] : span[3]]
                words = [word.partition(b":")[0] for word in name.split()]
                found[key] = b"^".join([space] * bool(space) + words).decode(errors="replace")

        chunks = lines.chunks_of(sources) if thorough else _head_chunks(sources)
        for _ in lines.parse(chunks, self._parser(True, marking=False), then=look, naming=True):
            if len(found) == len(keys):
                break
        return found

    def is_hashed(self, keys: np.ndarray) -> np.ndarray:
        return np.full(len(keys), self.format == "vw" or self.folded)

    def describe(self) -> list[str]:
        count = len(self.centres or ())
        centring = f"Features that are centred ahead of their crosses: {count:,}."
        return self._describe_format() + [centring] * (count > 0)

    def _describe_format(self) -> list[str]:
        if self.format == "vw":
            grams = f", with n-grams up to {self.ngram}" * (self.ngram > 1)
            return [f"Vowpal Wabbit text, hashed into {self.bits} bits{grams}."]
        folding = f" Indices are taken modulo 2^{self.bits}, so some may share a weight (see -b)."
        return ["svmlight text." + folding * self.folded]

    def state(self) -> dict[str, Any]:
        return asdict(self)


def _initial(name: str) -> int:
    return os.fsencode(name)[0]


def _head_chunks(sources: list[Source]) -> Iterator[lines.Chunk]:
    for source in sources[:1]:
        head = source.head
        whole = head if len(head) < HEAD_SIZE else head[: head.rfind(b"\n") + 1]
        yield from lines.cut(Stream(io.BytesIO(whole)), source.name, size=len(whole) + 1)
