"""Progressive validation: each row is scored before it is learnt (Blum et al. 1999)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hingeline.files.task import Task

_SAMPLE = 4096


@dataclass
class Tally:
    """Weighted sums over the rows so far. All are JSON values, for a checkpoint."""

    rows: int = 0
    weight: float = 0.0
    cost: float = 0.0
    # For the best constant: each class's weight; or the targets' moments and an even sample.
    by_class: dict[str, float] = field(default_factory=dict)
    mean: float = 0.0
    squares: float = 0.0
    sample: list[list[float]] = field(default_factory=list)
    stride: int = 1

    @property
    def loss(self) -> float:
        return self.cost / self.weight

    def add(
        self,
        task: Task,
        scores: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None,
        at_doubling: Callable[[], None],
    ) -> None:
        """Rows in the order of their visits. `at_doubling` is called after 1, 2, 4... in all."""
        if weights is not None:
            scores, targets, weights = (part[weights > 0] for part in (scores, targets, weights))
        if not len(targets):
            return
        costs, start = task.costs(scores, targets), 0
        weights = np.ones(len(costs)) if weights is None else weights
        while start < len(costs):
            part = slice(start, start := start + (1 << self.rows.bit_length()) - self.rows)
            self._add_targets(task, targets[part], weights[part])
            self.rows += len(costs[part])
            self.cost += float((costs[part] * weights[part]).sum())
            if self.rows.bit_count() == 1:
                at_doubling()

    def _add_targets(self, task: Task, targets: np.ndarray, weights: np.ndarray) -> None:
        before, weight = self.weight, float(weights.sum())
        self.weight += weight
        if task.classes:
            codes = task.codes_of(targets)
            totals = weights @ codes if codes.ndim == 2 else np.bincount(codes, weights)
            for name, total in zip(task.classes, totals.tolist(), strict=False):
                self.by_class[name] = self.by_class.get(name, 0.0) + total
        if task.kind != "regression":
            return
        mean = float((weights * targets).sum()) / weight
        self.squares += float((weights * (targets - mean) ** 2).sum())
        self.squares += (mean - self.mean) ** 2 * weight * before / self.weight
        self.mean += (mean - self.mean) * weight / self.weight
        if task.loss_name != "squared_error":
            while (self.rows + len(targets)) // self.stride > 2 * _SAMPLE:
                self.sample, self.stride = self.sample[::2], 2 * self.stride
            kept = slice(-self.rows % self.stride, None, self.stride)
            self.sample += np.stack([targets[kept], weights[kept]], axis=1).tolist()

    def constant_loss(self, task: Task) -> float:
        """What the best constant prediction would have cost."""
        shares = np.array([self.by_class.get(name, 0.0) for name in task.classes]) / self.weight
        if task.counts_errors:
            lists = task.kind == "multilabel"
            return float(
                np.minimum(shares, 1 - shares).sum() if lists else max(1 - shares.max(), 0)
            )
        if task.kind == "classification":
            targets, weights, low, high = np.arange(len(shares)), shares, -20.0, 20.0
        elif task.loss_name == "squared_error":
            return self.squares / self.weight
        else:
            targets, weights = np.transpose(self.sample)
            low, high = targets.min(), targets.max()
            if task.loss_name == "poisson":
                low = high = np.log(max(self.mean, 1e-300))

        y = targets if task.kind == "regression" else task.signs(targets)
        for _ in range(40):  # the loss is convex, so its pulls balance at the best score
            middle = (low + high) / 2
            rises = task.loss.apply("pull", y, middle) @ weights > 0
            low, high = (middle, high) if rises else (low, middle)
        return float(np.average(task.costs(np.full((len(y), 1), high), targets), 0, weights))
