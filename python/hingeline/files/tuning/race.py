"""Successive halving (Jamieson and Talwalkar 2016), over one stream for all the candidates."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hingeline.engine.threads import map_jobs
from hingeline.features.slots import Slots
from hingeline.files.display import Display
from hingeline.files.feeds import CachedFeed, seed_of
from hingeline.files.steps import room_for
from hingeline.files.students.kinds import Student, kind_of
from hingeline.files.task import Task
from hingeline.files.trainer import Step, steps_of
from hingeline.files.tuning.candidates import Choice
from hingeline.files.tuning.exam import Exam
from hingeline.io.ahead import ahead
from hingeline.io.errors import InputError

_FEWEST_ROWS = 4096  # before any candidate is dropped
_SHORT_RUN = 1 << 15  # rows, of which it is not worth saving half
_THINNING = 3  # a round keeps one in so many rivals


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


class Schedule(NamedTuple):
    ends: list[int]  # the rows learnt by the end of each round
    enough: int  # from which on the race is over, if the defaults hold


def schedule(n_candidates: int, n_rows: int, n_passes: int, sample: int | None) -> Schedule:
    """Each round doubles the rows learnt. Up to half a run, that costs about two whole ones.

    Half of a single pass flatters a penalty, which matters less as new rows come. A rival that
    leads there has to lead at the end too.
    """
    total = n_passes * n_rows
    length = min(total, sample or max(total // 2, _SHORT_RUN))
    ends, first = [length], max(min(_FEWEST_ROWS, length // 4), 1)
    while _THINNING ** (len(ends) - 1) < n_candidates - 1 and ends[0] // 2 >= first:
        ends.insert(0, ends[0] // 2)
    return Schedule(ends + [n_rows] * (not sample and length < n_rows), length)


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

    def run(self, n_passes: int, plan: Schedule, halving: bool) -> None:
        steps = self._steps(n_passes, ends := plan.ends)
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
            if end >= plan.enough and not ranking(list(self.tasks))[0].options:
                break
            if halving and end >= _FEWEST_ROWS:
                self._thin(ranked)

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

    def _thin(self, ranked: list[Candidate]) -> None:
        """The defaults stay to the end, to be the yardstick; so do two at least."""
        rivals = [candidate for candidate in ranked if candidate.options]
        kept = max(-(-len(rivals) // _THINNING), 2 - (len(ranked) - len(rivals)))
        for candidate in rivals[kept:]:
            del self.students[candidate]


def lucky_lead(n_rivals: int) -> float:
    """In standard errors, and at least one: the expected best of so many that are no better.

    The formula is Blom's (1958), for the largest of n normal draws.
    """
    return max(NormalDist().inv_cdf((n_rivals - 0.375) / (n_rivals + 0.25)), 1.0)


def ranking(candidates: list[Candidate]) -> list[Candidate]:
    """The winner first. To beat the defaults takes more than a lucky lead."""
    needed = lucky_lead(max(len(candidates) - 1, 1))

    def standing(candidate: Candidate) -> tuple[int, bool, float]:
        holds = not candidate.options and candidate.behind <= needed * candidate.error
        return -len(candidate.rows), not holds, candidate.losses[-1]

    return sorted(candidates, key=standing)
