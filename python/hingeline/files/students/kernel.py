"""`--ksvm`: a kernel machine that learns online, under a budget of support vectors."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np

from hingeline._core import Batch, NotFinite
from hingeline.engine.machine import BY_VECTOR, Examples, Machine
from hingeline.engine.online_machine import DEFAULT_BUDGET, OnlineMachine
from hingeline.engine.pairs import pairing
from hingeline.engine.rows import Matrix
from hingeline.engine.similarity import Kernel
from hingeline.engine.smo.decomposition import Options
from hingeline.engine.variance import distance_gamma, target_spread
from hingeline.files.students.distances import matrix_of, packed, unpacked
from hingeline.files.students.kinds import Arrays, Scorer
from hingeline.files.task import Task
from hingeline.io.errors import InputError
from hingeline.io.model_file import from_section, section
from hingeline.io.saved_machines import restore_trained
from hingeline.io.soundness import check_numbers, require

_FIRST_BLOCK, _LARGEST_BLOCK = 16, 2048  # of rows that are scored before any of them is learnt


def _n_classes(task: Task) -> int:
    """As a machine counts them. A lone class has a partner without rows."""
    return 0 if task.kind == "regression" else max(len(task.classes), 2)


def _kernel(task: Task, gamma: float) -> Kernel:
    name = task.goal.kernel or "linear"
    return Kernel(name, gamma if name == "rbf" else 1.0, task.goal.degree or 2, 1.0)


def _scales(task: Task, matrix: Matrix, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    spread = target_spread(targets.ravel(), weights) if task.kind == "regression" else 1.0
    kernel, squares = _kernel(task, 1.0), (matrix * matrix).sum(axis=1)
    squares = squares[(weights > 0) & (squares > 0)]
    square = np.median(squares) if len(squares) else np.float64(0)
    with np.errstate(over="ignore"):  # which training then reports
        diagonal = {"linear": square, "poly": (1 + square) ** kernel.degree}.get(kernel.name, 1.0)
    return np.array([spread, min(diagonal, np.finfo(float).max)])


def _scores(machine: Machine, task: Task, batch: Batch) -> np.ndarray:
    decisions = np.vstack(list(machine.decisions(batch)))
    if task.kind == "regression":
        return decisions
    if len(task.classes) > 2:
        return np.ascontiguousarray(pairing(machine.n_classes).class_scores(decisions))
    # The first class is the positive.
    return np.hstack([decisions, -decisions]).take(task.outputs, axis=1)


class KernelStudent:
    def __init__(self, task: Task, seed: int):
        self.task = task
        self.online: OnlineMachine | None = None
        # Those of the first rows: the targets' spread, and the median of k(x, x). 0 until known.
        self.scales = np.zeros(2)

    def _grown(self, task: Task, batch: Batch) -> OnlineMachine:
        online, old = self.online, self.task
        has_grown = task.kind != "regression" and task.classes != old.classes
        if online is None or (has_grown and len(old.classes) == 1):  # one class teaches nothing
            kernel = _kernel(task, task.goal.bandwidth or distance_gamma(batch.matrix))
            return OnlineMachine.empty(kernel, _n_classes(task), batch)
        if has_grown:
            codes = np.array([task.codes[name] for name in old.classes])
            online = online.with_classes(codes, _n_classes(task))
        return online.widened(batch.n_columns)

    def learn(
        self,
        task: Task,
        batch: Batch,
        order: np.ndarray,
        scores: np.ndarray | None,
        revisits: bool,
        n_threads: int = 1,
    ) -> None:
        if batch.matrix.base is not None:
            raise InputError("--ksvm cannot take rows that have a base.")
        goal, matrix = task.goal, matrix_of(batch)
        weights = np.ones(batch.n_rows) if batch.weights is None else batch.weights
        online, start = self._grown(task, Batch(matrix, True)), 0
        limits = goal.budget or DEFAULT_BUDGET, 1 if goal.reprocess is None else goal.reprocess
        if not self.scales.all():
            self.scales = _scales(task, matrix, batch.targets, weights)
        spread, diagonal = self.scales if self.scales.all() else (1.0, 1.0)
        cost = goal.cost or spread / diagonal  # so that one row can move its score by one spread
        options = Options(task.loss.epsilon, Options.tol * spread)
        while start < len(order):
            size = min(max(online.n_seen // 2, _FIRST_BLOCK), _LARGEST_BLOCK)
            rows = order[(part := slice(start, start := start + size))]
            block, costs = Batch(matrix[rows], True), cost * weights[rows]
            examples = Examples(block, batch.targets[rows], costs, _n_classes(task))
            try:
                if scores is not None:
                    scores[part] = _scores(online.machine, task, block)
                online, _ = online.update(examples, options, *limits)
            except NotFinite:
                raise InputError(
                    "The kernel overflowed: the values are too large for it."
                ) from None
        self.online, self.task = online, task

    def arrays(self, width: int) -> Arrays:
        assert self.online is not None
        pool = self.online.pool
        arrays = {name: getattr(pool, name) for name in (*BY_VECTOR, "intercept")}
        arrays |= {"slopes": self.online.slopes, "n_seen": np.array(self.online.n_seen)}
        arrays |= {"gamma": np.array(pool.kernel.gamma)} | packed("vectors", pool.vectors)
        return section("machine", arrays | {"width": np.array(width), "scales": self.scales})

    @classmethod
    def check(cls, arrays: Arrays, task: Task, width: int) -> None:
        cls.restored(arrays, task, width)  # which copies little

    @classmethod
    def restored(cls, arrays: Arrays, task: Task, width: int) -> Self:
        student, parts = cls(task, 0), from_section(arrays, "machine")
        require(np.array_equal(parts["width"], width), "the machine has another width")
        state: dict[str, Any] = {name: parts[name] for name in (*BY_VECTOR, "intercept", "slopes")}
        state |= {"vectors": unpacked(parts, "vectors", width), "n_classes": _n_classes(task)}
        state["kernel"] = asdict(_kernel(task, float(parts["gamma"])))
        online = restore_trained(state, _n_classes(task), int(parts["n_seen"]), width)
        assert isinstance(online, OnlineMachine)
        student.online = online
        student.scales = check_numbers("scales", parts.get("scales", np.ones(2)), (2,))
        require(student.scales.min() >= 0, "the scales are negative")
        return student

    @classmethod
    def scorer(cls, arrays: Arrays, task: Task) -> Scorer:
        online = cls.restored(arrays, task, int(arrays["machine.width"])).online
        assert online is not None
        return lambda batch: _scores(online.machine, task, Batch(matrix_of(batch), True))
