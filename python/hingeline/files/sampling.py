"""`sample`: disjoint random samples of a stream's rows, in one pass."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from hingeline.files.options import grouped
from hingeline.io import lines
from hingeline.io.atomic import check_outputs, writing
from hingeline.io.errors import InputError
from hingeline.io.formats import TABLE_FORMATS
from hingeline.io.options import Layout, given
from hingeline.io.sniffing import text_format
from hingeline.io.sources import Path, Paths, Source, find_sources

Items = TypeVar("Items", bound=Any)  # with a length, and `take`


def reservoir(
    batches: Iterable[Items], join: Callable[[list[Items]], Items], size: int, seed: int
) -> tuple[Items | None, int]:
    """A uniform sample of at most so many, in random order, and the count of all items.

    Each item draws a random key, and those with the smallest keys stay.
    """
    random, count, n_held, bar = np.random.default_rng(seed), 0, 0, 1.0
    parts: list[Items] = []
    keys: list[np.ndarray] = []

    def shrink() -> None:
        best = np.argsort(all_keys := np.concatenate(keys))[:size]
        parts[:], keys[:] = [join(parts).take(best)], [all_keys[best]]

    for batch in batches:
        drawn, count = random.random(len(batch)), count + len(batch)
        if len(entering := np.flatnonzero(drawn < bar)):
            parts.append(batch.take(entering))
            keys.append(drawn[entering])
        if (n_held := n_held + len(entering)) >= 2 * size:
            shrink()
            n_held, bar = size, keys[0][-1]
    if not count:
        return None, 0
    shrink()
    return parts[0], count


def _text_rows(sources: list[Source]) -> Iterator[np.ndarray]:
    for chunk in lines.chunks_of(sources):
        if chunk.size < 0:
            raise InputError(f"{chunk.name} has a line of over {lines.LONGEST_LINE >> 20} MiB.")
        found = bytes(memoryview(chunk.buffer)[: chunk.size]).splitlines()
        chunk.release()
        yield np.array([line for line in found if line.lstrip()[:1] not in b"#"], object)


def sample(
    paths: Paths,
    *,
    train: Path | None = None,
    train_rows: int | None = None,
    test: Path | None = None,
    test_rows: int | None = None,
    seed: int = 0,
    **layout: Any,
) -> dict[str, int]:
    """Write disjoint uniform samples of the rows, in random order, as `hingeline sample` does.

    Memory grows with the samples, and not with the input.

    Parameters
    ----------
    paths : path, glob, list of those, or "-" for stdin
    train, test : path, default=None
        Either or both. A table's sample is CSV, TSV, JSON Lines or Parquet, as its name says.
    train_rows, test_rows : int, default=None
        The size of each. One of two samples may go without, and then has all the other rows.
    seed : int, default=0
    **layout
        How the files are written, as in `train`.

    Returns
    -------
    counts : dict
        Of all rows, and of each sample.
    """
    (how,), sources = grouped(layout, Layout), find_sources(paths)
    asked = {"train": (train, train_rows), "test": (test, test_rows)}
    outputs = {name: path for name, (path, _) in asked.items() if path is not None}
    sizes = {name: size for name, (_, size) in asked.items() if size is not None}
    are_counts = all(isinstance(size, Integral) and size > 0 for size in sizes.values())
    if not (sizes and are_counts and sizes.keys() <= outputs.keys()):
        raise InputError("Give --train FILE with --train-rows N from 1 up, or --test likewise.")
    check_outputs([train, test], sources)
    total, takes_rest = int(sum(sizes.values())), len(outputs) > len(sizes)
    most = sys.maxsize if takes_rest else total

    chosen: Any
    write: Callable[[Any, Any, Path], None]
    as_table = bool(set(given(how)) - {"format", "skip_bad_lines"})
    if (how.format or text_format(sources[0], as_table) or "csv") in TABLE_FORMATS:
        from hingeline.io.table_copy import TableCopy

        table = TableCopy(sources, how)
        chosen, count = reservoir(table.batches(), table.join, most, seed)
        write, skipped = table.write, table.n_skipped
    else:
        chosen, count = reservoir(_text_rows(sources), np.concatenate, most, seed)
        write, skipped = _write_lines, 0
    if count < (least := total + takes_rest):
        raise InputError(f"The samples need {least:,} rows, but there are only {count:,}.")
    counts, start = {"rows": count}, 0
    with ExitStack() as stack:
        for name, path in outputs.items():
            size = counts[f"{name}_rows"] = int(sizes.get(name, count - total))
            write(chosen.take(start + np.arange(size)), stack.enter_context(writing(path)), path)
            start += size
    return counts | ({"skipped_lines": skipped} if skipped else {})


def _write_lines(rows: Any, file: Any, path: Path) -> None:
    file.writelines(line + b"\n" for line in rows)
