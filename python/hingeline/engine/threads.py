"""Python threads over calls that hold no GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import pairwise
from typing import TypeVar

from hingeline._core import Batch

Job = TypeVar("Job")
Result = TypeVar("Result")

# Half a millisecond of reading, against a tenth to start a thread.
FEWEST_ENTRIES = 1 << 20
_ROWS_PER_COLUMN = 500


def map_jobs(
    work: Callable[[Job], Result], jobs: Sequence[Job], batch: Batch, n_threads: int
) -> list[Result]:
    """Run jobs that read the batch. An error or Ctrl-C stops all of them at once."""
    if min(n_threads, len(jobs)) <= 1:
        return [work(job) for job in jobs]
    with ThreadPoolExecutor(n_threads) as pool:
        try:
            futures = [pool.submit(work, job) for job in jobs]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            batch.cancelled = True
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]


def even_slices(count: int, n_slices: int) -> list[slice]:
    return [slice(*ends) for ends in pairwise(k * count // n_slices for k in range(n_slices + 1))]


def map_slices(
    work: Callable[[slice], Result], count: int, batch: Batch, n_threads: int
) -> list[Result]:
    """Give each thread an even slice of so many rows."""
    if n_threads == 1:
        return [work(slice(0, count))]
    return map_jobs(work, even_slices(count, n_threads), batch, n_threads)


def useful_threads(batch: Batch, n_threads: int, setup: int = 0) -> int:
    """As many as have enough to read, if each must first set up so many numbers."""
    return max(min(n_threads, batch.n_rows, batch.n_entries // (FEWEST_ENTRIES + setup)), 1)


def fair_shards(n_rows: float, n_columns: int) -> int:
    """How many shards could each, from its own rows, learn nearly the model of them all."""
    return int(n_rows // (_ROWS_PER_COLUMN * n_columns))


def map_parts(work: Callable[[Batch], Result], batch: Batch, n_threads: int) -> list[Result]:
    """Run `work` on the batch from top to bottom, in one part for each useful thread."""
    if n_threads == 1 or (n_threads := useful_threads(batch, n_threads)) == 1:
        return [work(batch)]
    return map_slices(lambda rows: work(batch.part(rows)), batch.n_rows, batch, n_threads)
