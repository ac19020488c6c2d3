"""Python threads over calls that hold no GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from hingeline.engine.problem import Problem

Job = TypeVar("Job")
Result = TypeVar("Result")


def map_jobs(work: Callable[[Job], Result], jobs: Sequence[Job], problem: Problem) -> list[Result]:
    """Run the jobs on the problem's threads. An error or Ctrl-C stops all of them at once."""
    if min(problem.n_threads, len(jobs)) <= 1:
        return [work(job) for job in jobs]
    with ThreadPoolExecutor(problem.n_threads) as pool:
        try:
            futures = [pool.submit(work, job) for job in jobs]
            for future in as_completed(futures):
                future.result()
        except BaseException:
            problem.batch.cancelled = True
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]
