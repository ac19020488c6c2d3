"""A stream of text as chunks of whole records, which can then be split side by side."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from hingeline import _core
from hingeline.io.errors import InputError, shown
from hingeline.io.sources import HEAD_SIZE, Source
from hingeline.io.table import blocks

LONGEST_RECORD = 16 << 20
UNIT_SEPARATOR = "\x1f"
_LINES_IN_A_HEAD = 20
_QUOTE_CURE = "If quotes are plain text here, give --quote none."
SKIP_CURE = "--skip-bad-lines passes over such lines."


@dataclass(frozen=True)
class Dialect:
    separator: str  # "" for one column; " " for runs of blanks
    quote: str = ""
    backslash: bool = False  # escapes a quote
    wary: bool = False  # no quote has been seen, so one that joins whole lines is suspect
    width: int = 0
    lines_to_pass: int = 0
    header: bytes = b""  # dropped where it recurs, as it does in files that were joined

    @property
    def delimiter(self) -> str:
        """Between the fields of framed text."""
        return self.separator if self.separator in (",", ";", "|", "\t") else UNIT_SEPARATOR

    def frame(
        self, text: Any, at_end: bool, skip: bool, most: int, line: int = 0, delimiter: str = ""
    ) -> _core.Framed:
        return _core.frame_records(
            text,
            at_end,
            self.separator.encode(),
            ord(delimiter or self.delimiter),
            ord(self.quote or "\0"),
            backslash=self.backslash,
            wary=self.wary,
            skip_bad_lines=skip,
            width=self.width,
            lines_to_pass=self.lines_to_pass - line,
            header=self.header,
            most=most,
        )


@dataclass
class Chunk:
    """Records as RFC 4180 has them."""

    name: str
    text: bytes
    lines: np.ndarray  # where each record starts in its file
    ends: np.ndarray  # in the text
    n_skipped: int
    done: float = 0.0

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def where(self) -> Callable[[int], str]:
        name, lines = self.name, self.lines
        return lambda row: f"{name}, line {lines[row]}"

    def block(self, columns: dict[int, pa.Array]) -> blocks.Block:
        return blocks.Block(columns, len(self), self.where, self.n_skipped, self.done)

    def record(self, row: int) -> bytes:
        return self.text[self.ends[row - 1] if row else 0 : self.ends[row]]

    def take(self, rows: np.ndarray) -> "Chunk":
        starts, ends = np.append(0, self.ends)[rows], self.ends[rows]
        text = b"".join(
            [self.text[a:b] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
        )
        return replace(self, text=text, lines=self.lines[rows], ends=(ends - starts).cumsum())

    def without(self, rows: list[int]) -> "Chunk":
        kept = self.take(np.delete(np.arange(len(self)), rows))
        return replace(kept, n_skipped=self.n_skipped + len(rows))


def joined(parts: Sequence[Chunk]) -> Chunk:
    sizes = np.concatenate([np.diff(part.ends, prepend=0) for part in parts])
    text, lines = b"".join(p.text for p in parts), np.concatenate([p.lines for p in parts])
    return replace(parts[0], text=text, lines=lines, ends=sizes.cumsum())


def _chunk(name: str, framed: _core.Framed, line: int, done: float = 0.0) -> Chunk:
    lines = framed.lines.astype(np.int64) + line + 1
    return Chunk(name, framed.text.tobytes(), lines, framed.ends, framed.n_skipped, done)


def head_of(source: Source) -> tuple[bytes, bool]:
    """Enough of the start to judge by, and whether that is all."""
    head, size = source.head, HEAD_SIZE
    if len(head) == size and head.count(b"\n") + head.count(b"\r") < _LINES_IN_A_HEAD:
        source.spool()
        with source.open() as stream:
            head = stream.read(size := LONGEST_RECORD)
    if b"\0" in head[:1024]:
        raise InputError(
            f"{source.name} is not UTF-8 text: it has zero bytes. Save it as CSV in UTF-8."
        )
    return head, len(head) < size


def first_chunk(name: str, head: bytes, at_end: bool, dialect: Dialect) -> Chunk:
    return _chunk(
        name, dialect.frame(head, at_end, True, blocks.rows_in_a_sample(dialect.width)), 0
    )


def chunks(source: Source, dialect: Dialect, skip: bool) -> Iterator[Chunk]:
    buffer, most = memoryview(bytearray(blocks.BLOCK_BYTES)), blocks.rows_in_a_block(dialect.width)
    line = filled = 0
    at_end = False
    with source.open() as stream:
        while filled or not at_end:
            if not at_end:
                filled += stream.readinto(buffer[filled:])
                at_end = filled < len(buffer)
            framed = dialect.frame(buffer[:filled], at_end, skip, most, line)
            yield _chunk(source.name, framed, line, stream.position / (source.size or 1))
            line += framed.n_lines
            if framed.fault:
                raise InputError(
                    f"{source.name}, line {line + 1}: {_fault(dialect, *framed.fault)}"
                )
            rest = buffer[framed.used : filled]
            if (filled := len(rest)) == len(buffer):
                if filled >= LONGEST_RECORD:
                    raise InputError(
                        f"{source.name}, line {line + 1}: the row is longer than the limit of "
                        f"{LONGEST_RECORD >> 20} MiB, or a quote in it is never closed."
                    )
                buffer = memoryview(bytearray(2 * filled))
            buffer[:filled] = rest


def _fault(dialect: Dialect, kind: str, line: bytes, width: int) -> str:
    if kind == "width":
        return (
            f"{shown(line)} has {width} field{'s' * (width > 1)}, and the table {dialect.width}. "
            f"If it is misread, give --separator, --quote or --skip-rows; {SKIP_CURE}"
        )
    what = "has text after a closing quote" if kind == "stray quote" else "leaves a quote open"
    return f"field {width} of {shown(line)} {what}. {_QUOTE_CURE} {SKIP_CURE}"
