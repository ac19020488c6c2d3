"""Successive halving (Jamieson and Talwalkar 2016), over one stream for all the candidates."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from hingeline.engine.threads import map_jobs
from hingeline.features.slots import Slots
from hingeline.files.candidates import Choice
from hingeline.files.display import Display
from hingeline.files.exam import Exam
from hingeline.files.feeds import ROWS_WANTED, CachedFeed, seed_of
from hingeline.files.steps import room_for
from hingeline.files.students import Student, kind_of
from hingeline.files.task import Task
from hingeline.files.trainer import Step, steps_of
from hingeline.io.ahead import ahead
from hingeline.io.errors import InputError

_FEWEST_ROWS = 4096  # before any candidate is dropped


@dataclass(eq=False)
class Candidate:
    """A setting that `tune` tried, and how it did.

    Attributes
    ----------
    options : dict
        Those of `train` that set it apart. The defaults have none.
    rows, losses : list
        For each round that it took part in, the rows learnt so far and the hold-out measure.
    behind, error : float
        How far it was from the best of its last round, and the standard error of that.
    """

    options: Choice
    rows: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    behind: float = 0.0
    error: float = 0.0


def round_ends(n_candidates: int, n_rows: int, sample: int | None) -> list[int]:
    """The rows learnt by the end of each round, where a whole run learns `n_rows`.

    A round has twice the rows of the last, for half the candidates. That costs about four
    single runs of the race's length, and so a long race goes only half way.
    """
    length = min(n_rows, sample or max(n_rows // 2, ROWS_WANTED))
    ends = [length >> k for k in range((n_candidates - 1).bit_length(), 0, -1)]
    return [end for end in ends if end] + [length]


class Race:
    def __init__(
        self, feed: CachedFeed, exam: Exam, tasks: dict[Candidate, Task], display: Display
    ):
        self.feed, self.exam, self.tasks, self.display = feed, exam, tasks, display
        self.slots, self.n_learnt = Slots(), 0
        self.students: dict[Candidate, Student] = {
            candidate: kind_of(task.goal)(task, feed.passes.seed)
            for candidate, task in tasks.items()
        }

    def run(self, n_passes: int, ends: list[int], halving: bool) -> None:
        steps = self._steps(n_passes, ends)
        for end in ends:
            # The other thread, which adds to the slots, has stopped by the time of the exam.
            for step, revisits in ahead(iter(partial(next, steps, None), None)):
                self._learn(step, revisits)
                self.display.progress("tuning", self.n_learnt / ends[-1])
            if not self.n_learnt:
                raise InputError("No labelled row is left to learn from, beside the hold-out.")
            ranked = self._judge()
            if self.n_learnt < end:  # many rows have no label
                break
            if halving and end >= _FEWEST_ROWS:
                self._halve(ranked)

    def _steps(self, n_passes: int, ends: list[int]) -> Iterator[tuple[Step, bool] | None]:
        """Each with whether its rows have been learnt before; and None after each round."""
        # Only the Poisson loss asks more of the labels than the others do.
        task = max(self.tasks.values(), key=lambda task: task.loss_name == "poisson")
        rounds = iter(np.diff(ends, prepend=0).tolist())
        room = next(rounds)
        for number in range(n_passes):
            for load in self.feed.loads(seed_of(self.feed.passes, number)):
                for step in steps_of(load, self.feed, task, self.slots):
                    order, weights = step.order, step.batch.weights
                    order = order if weights is None else order[weights[order] > 0]
                    room_for(self.slots, task, len(self.students))
                    while len(order) >= room:
                        yield step._replace(order=order[:room]), number > 0
                        yield None
                        order, room = order[room:], next(rounds)
                    # Even without rows, so that the students keep up with the slots.
                    yield step._replace(order=order), number > 0
                    room -= len(order)

    def _learn(self, step: Step, revisits: bool) -> None:
        def teach(candidate: Candidate) -> None:
            task, student = self.tasks[candidate], self.students[candidate]
            student.learn(task, step.batch, step.order, None, revisits)

        map_jobs(teach, list(self.students), step.batch, self.feed.passes.n_threads)
        self.n_learnt += len(step.order)

    def _judge(self) -> list[Candidate]:
        """Those still in the race, the best first."""
        running, width = list(self.students), self.slots.width
        tasks = [self.tasks[candidate] for candidate in running]
        scorers = [
            student.scorer(student.arrays(width), task)
            for student, task in zip(self.students.values(), tasks, strict=True)
        ]
        means, errors = self.exam.marks(tasks, scorers, self.slots)
        best = int(means.argmin())
        for candidate, mean, error in zip(running, means.tolist(), errors[best], strict=True):
            candidate.rows.append(self.n_learnt)
            candidate.losses.append(mean)
            candidate.behind, candidate.error = mean - float(means[best]), float(error)
        cells = {"rows": self.n_learnt, "candidates": len(running)}
        self.display.table(cells | {f"best {self.exam.measure.name}": means[best]})
        return sorted(running, key=lambda candidate: candidate.losses[-1])

    def _halve(self, ranked: list[Candidate]) -> None:
        """The defaults stay to the end, to be the yardstick; so do two at least."""
        rivals = [candidate for candidate in ranked if candidate.options]
        kept = max(-(-len(rivals) // 2), 2 - (len(ranked) - len(rivals)))
        for candidate in rivals[kept:]:
            del self.students[candidate]


def ranking(candidates: list[Candidate]) -> list[Candidate]:
    """The winner first. To beat the defaults takes more than a standard error."""

    def standing(candidate: Candidate) -> tuple[int, bool, float]:
        holds = not candidate.options and candidate.behind <= candidate.error
        return -len(candidate.rows), not holds, candidate.losses[-1]

    return sorted(candidates, key=standing)
