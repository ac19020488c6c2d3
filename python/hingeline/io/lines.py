"""svmlight and Vowpal Wabbit text, cut into chunks of whole lines and parsed in C."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from hingeline import _core
from hingeline.io.ahead import map_ahead
from hingeline.io.errors import InputError, shown
from hingeline.io.sources import Source, Stream

LONGEST_LINE = 64 << 20
CHUNK_SIZE = 2 << 20
_ROOM_AFTER = 1 + _core.TEXT_PADDING  # for a last line's missing end, too

_FAULTS = {
    "control byte": "a control byte follows {}. Is this a text file, and in UTF-8?",
    "label": "the label {} is not a number that can be used.",
    "weight": "the weight {} is not a number from 0 up. (A tag starts with ' or touches the |.)",
    "base": "the base {} is not a number. (A tag starts with ' or touches the |.)",
    "qid": "{} is not one qid that is a whole number.",
    "extra word": "{} is one word too many before the |, after a label, a weight and a base.",
    "no bar": "{} has no | after it, which must come before the features.",
    "namespace": "the namespace {} needs a name before its colon and a finite number after it.",
    "value": "the value in {} is not a finite number of at most 3.4e38.",
    "pair": "{} is not of the form index:value, with a whole number from 0 up as the index.",
    "large index": "the index in {} is beyond the limit of 18 digits.",
    "repeated index": "the index {} is repeated.",
}


@dataclass
class Chunk:
    """Whole lines, in a buffer that has the parser's padding after them."""

    name: str
    buffer: bytearray
    size: int  # -1 if the next line is too long
    done: float
    is_first: bool
    spares: list[bytearray]

    def release(self) -> None:
        """Let a later chunk use the buffer, which saves faulting in fresh pages."""
        self.spares.append(self.buffer)


def cut(
    stream: Stream, name: str, done: Callable[[], float] = lambda: 0.0, size: int | None = None
) -> Iterator[Chunk]:
    spares: list[bytearray] = []
    rest, is_first, at_end = b"", True, False
    while not at_end:
        room = min(max(size or CHUNK_SIZE, 2 * len(rest)), LONGEST_LINE + 2)
        buffer = spares.pop() if spares else bytearray()
        if len(buffer) < room + _ROOM_AFTER:
            buffer = bytearray(room + _ROOM_AFTER)
        buffer[: len(rest)] = rest
        filled = len(rest) + stream.readinto(memoryview(buffer)[len(rest) : room])
        if is_first and buffer.startswith(codecs.BOM_UTF8):
            buffer[:3] = b"   "
        if at_end := filled < room:
            end = filled + (filled > 0 and buffer[filled - 1] != ord("\n"))
        else:  # a \r at the very end may have its \n still to come
            end = (buffer.rfind(b"\n", 0, filled) + 1) or (buffer.rfind(b"\r", 0, filled - 1) + 1)
        rest = bytes(buffer[end:filled])
        if len(rest) > LONGEST_LINE:
            yield Chunk(name, buffer, -1, done(), is_first, spares)
            return
        if end:
            buffer[end - 1] = ord("\n")
            yield Chunk(name, buffer, end, done(), is_first, spares)
            is_first = False


def chunks_of(sources: list[Source]) -> Iterator[Chunk]:
    total, before = sum(source.size for source in sources) or 1, 0
    for source in sources:
        with source.open() as stream:
            yield from cut(stream, source.name, lambda: (before + stream.position) / total)  # noqa: B023
        before += source.size


@dataclass
class Piece:
    """A parsed chunk, and where its lines stand."""

    chunk: Chunk
    parsed: _core.Parsed
    first_line: int
    extra: Any  # what `then` made of it

    def where(self, row: int) -> str:
        return f"{self.chunk.name}, line {self.first_line + self.parsed.heads['line'][row]}"


def parse(
    chunks: Iterable[Chunk],
    parser: _core.Parser,
    n_threads: int = 0,
    then: Callable[[Chunk, _core.Parsed], Any] = lambda chunk, parsed: None,
    naming: bool = False,
) -> Iterator[Piece]:
    """In order, on so many other threads. `then` runs there too, while the text is still whole."""

    def work(chunk: Chunk) -> Piece:
        parsed = parser.parse(chunk.buffer, max(chunk.size, 0), naming)
        piece = Piece(chunk, parsed, 0, None if parsed.fault else then(chunk, parsed))
        chunk.release()
        return piece

    line = 1
    for piece in map_ahead(work, chunks, n_threads) if n_threads else map(work, chunks):
        piece.first_line = 1 if piece.chunk.is_first else line
        line = piece.first_line + piece.parsed.n_lines
        where = f"{piece.chunk.name}, line {line}"
        if piece.chunk.size < 0:
            raise InputError(f"{where}: it is longer than the limit of {LONGEST_LINE >> 20} MiB.")
        if fault := piece.parsed.fault:
            raise InputError(f"{where}: {_FAULTS[fault[0]].format(shown(fault[1]))}")
        yield piece


def split_lines(lines: bytes) -> list[str]:
    """Bytes that are not UTF-8 survive, to be written back as they were."""
    return lines.decode(errors="surrogateescape").split("\n")[:-1]
