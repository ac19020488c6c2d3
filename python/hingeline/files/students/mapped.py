"""`--feature-map`: a linear model on Fourier or Nystroem features, mapped a block at a time."""

from collections.abc import Callable
from functools import cache, partial
from typing import Self

import numpy as np
from scipy import sparse

from hingeline._core import Batch
from hingeline.engine.arrays import refuse_beyond_memory
from hingeline.engine.maps.expansion import BLOCK_BYTES
from hingeline.engine.rows import slices
from hingeline.engine.variance import distance_gamma
from hingeline.features.fourier import FourierMap
from hingeline.features.nystroem import (
    BYTES_PER_PAIR,
    GaussianKernel,
    inverse_root,
    nystroem_expansion,
)
from hingeline.files.students.distances import matrix_of, packed, unpacked
from hingeline.files.students.kinds import Arrays, Scorer
from hingeline.files.students.linear import LinearStudent
from hingeline.files.task import Task
from hingeline.io.errors import InputError
from hingeline.io.model_file import from_section, section
from hingeline.io.soundness import check_numbers, require

_COMPONENTS = 1000
_FEATURES_IN_A_DRAW = 64
_BYTES_PER_WEIGHT = 24  # with the copies that growing and saving make


class _DenseStudent(LinearStudent):
    by_column = False


def _check_room(n_bytes: int, what: str) -> None:
    refuse_beyond_memory(
        n_bytes,
        f"A map with {what}",
        "Give fewer --components; or for many features, --feature-map nystroem.",
        InputError,
    )


def _draw(task: Task, matrix: sparse.csr_array, seed: int) -> Arrays:
    """A map's parts. `matrix` is the first rows, in the order of their visits."""
    gamma, size = task.goal.bandwidth or distance_gamma(matrix), task.goal.components or _COMPONENTS
    parts = {"gamma": np.array(gamma), "seed": np.array(seed)}
    if task.goal.feature_map == "rbf":
        offsets = np.random.default_rng(seed).uniform(0, 2 * np.pi, size)
        return parts | {"offsets": offsets, "weights": np.empty((0, size))}
    landmarks = matrix[np.random.default_rng(seed).permutation(matrix.shape[0])[:size]]
    _check_room(BYTES_PER_PAIR * landmarks.shape[0] ** 2, f"{size:,} landmarks")
    mixing = inverse_root(GaussianKernel(landmarks, gamma)(Batch(landmarks, True))).T
    return parts | packed("landmarks", landmarks) | {"mixing": np.ascontiguousarray(mixing)}


def _mapping(parts: Arrays, width: int) -> Callable[[Batch], np.ndarray]:
    """Fourier weights are drawn for any features that lack them."""
    gamma = float(parts["gamma"])
    if "mixing" in parts:
        kernel = GaussianKernel(unpacked(parts, "landmarks", width), gamma)
        return nystroem_expansion(kernel, parts["mixing"]).features
    weights, shape = parts["weights"], (_FEATURES_IN_A_DRAW, len(parts["offsets"]))
    if len(weights) < width:
        _check_room(
            _BYTES_PER_WEIGHT * width * shape[1], f"{shape[1]:,} components of {width:,} features"
        )
        starts = range(len(weights), width, _FEATURES_IN_A_DRAW)
        streams = (np.random.default_rng([int(parts["seed"]), 1 + start]) for start in starts)
        drawn = (stream.normal(0, (2 * gamma) ** 0.5, shape) for stream in streams)
        weights = parts["weights"] = np.vstack([weights, *drawn])
    return FourierMap(weights[:width], parts["offsets"])


def _n_components(parts: Arrays) -> int:
    return len(parts["mixing" if "mixing" in parts else "offsets"])


def _runs(count: int, parts: Arrays) -> list[slice]:
    return slices(count, 1 + BLOCK_BYTES // (8 * _n_components(parts)))


class MapStudent:
    def __init__(self, task: Task, seed: int):
        self.seed, self.linear = seed, _DenseStudent(task, seed)
        self.parts: Arrays = {}

    def learn(
        self,
        task: Task,
        batch: Batch,
        order: np.ndarray,
        scores: np.ndarray | None,
        revisits: bool,
        n_threads: int = 1,
    ) -> None:
        matrix, base = matrix_of(batch), batch.matrix.base
        if not self.parts:
            given = batch.weights
            learnt = matrix if given is None or not given.any() else matrix[given > 0]
            self.parts = _draw(task, learnt, self.seed)
        features = _mapping(self.parts, batch.n_columns)
        for part in _runs(len(order), self.parts):
            rows = order[part]
            targets, weights, offsets = (
                a if a is None else a[rows] for a in (batch.targets, batch.weights, base)
            )
            block = Batch(features(Batch(matrix[rows], True)), False).label(targets, weights)
            in_order = np.arange(len(rows), dtype=np.int32)
            out = None if scores is None else scores[part]
            self.linear.learn(task, block.offset(offsets), in_order, out, revisits)

    def arrays(self, width: int) -> Arrays:
        linear = self.linear.arrays(_n_components(self.parts))
        return section("map", self.parts) | section("mapped", linear)

    @classmethod
    def check(cls, arrays: Arrays, task: Task, width: int) -> None:
        parts = from_section(arrays, "map")
        size = _n_components(parts)
        check_numbers("gamma", parts["gamma"], ())
        require(parts["gamma"] > 0 and int(parts["seed"]) >= 0, "the map is impossible")
        if "mixing" in parts:
            check_numbers(
                "mixing", parts["mixing"], (unpacked(parts, "landmarks", width).shape[0], size)
            )
        else:
            check_numbers("offsets", parts["offsets"], (size,))
            check_numbers("weights", parts["weights"], (len(parts["weights"]), size))
        _DenseStudent.check(from_section(arrays, "mapped"), task, size)

    @classmethod
    def restored(cls, arrays: Arrays, task: Task, width: int) -> Self:
        student = cls(task, 0)
        student.parts = from_section(arrays, "map")
        size = _n_components(student.parts)
        student.linear = _DenseStudent.restored(from_section(arrays, "mapped"), task, size)
        return student

    @classmethod
    def scorer(cls, arrays: Arrays, task: Task) -> Scorer:
        parts, linear = from_section(arrays, "map"), from_section(arrays, "mapped")
        mapping = cache(partial(_mapping, parts))

        def scores(batch: Batch) -> np.ndarray:
            matrix, features = matrix_of(batch), mapping(batch.n_columns)
            blocks = (features(Batch(matrix[part], True)) for part in _runs(batch.n_rows, parts))
            return np.vstack([block @ linear["coef"].T for block in blocks]) + linear["intercept"]

        return scores
