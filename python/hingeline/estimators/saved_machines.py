"""Kernel machines as the plain values of a model file, and the checks on their way back."""

from dataclasses import asdict
from math import isfinite
from typing import Any

import numpy as np
from scipy import sparse

from hingeline._core import SIMILARITIES
from hingeline.engine.cells import Partition
from hingeline.engine.local_machines import Cell, LocalMachines
from hingeline.engine.machine import Machine
from hingeline.engine.online_machine import OnlineMachine
from hingeline.engine.similarity import Kernel
from hingeline.io.soundness import require


def check_numbers(array: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    fits = isinstance(array, np.ndarray) and array.dtype == np.float64 and array.shape == shape
    require(fits and np.isfinite(array).all(), f"{name} must be finite doubles of shape {shape}")
    return array


def _check_positions(array: np.ndarray, name: str, count: int, bound: int) -> np.ndarray:
    fits = array.dtype.kind == "i" and array.shape == (count,)
    require(fits and ((array >= 0) & (array < bound)).all(), f"{name} are out of range")
    return array


def machine_state(trained: Machine | OnlineMachine) -> dict[str, Any]:
    if isinstance(trained, OnlineMachine):
        return machine_state(trained.pool) | {"slopes": trained.slopes}
    return trained.__getstate__() | {"kernel": asdict(trained.kernel)}


def _restore_kernel(state: dict[str, Any]) -> Kernel:
    kernel = Kernel(**state)
    require(kernel.name in (*SIMILARITIES, "precomputed"), f"the kernel {kernel.name!r} is unknown")
    sound = isfinite(kernel.coef0) and isfinite(kernel.gamma) and kernel.gamma >= 0
    sound &= isinstance(kernel.degree, int) and 0 <= kernel.degree < 2**31
    require(sound, "the kernel's settings are impossible")
    return kernel


def _restore_machine(state: dict[str, Any], n_classes: int, n_rows: int, n_columns: int) -> Machine:
    """The sizes are those of the training data."""
    machine = Machine(_restore_kernel(state.pop("kernel")), **state)
    count, vectors, n_terms = len(machine.coef), machine.vectors, max(n_classes - 1, 1)
    fits = isinstance(machine.n_classes, int) and machine.n_classes == n_classes != 1
    require(fits, "the machine does not match the classes")
    check_numbers(machine.coef, "coef", (count, n_terms))
    check_numbers(machine.intercept, "intercept", (n_terms * (n_terms + 1) // 2,))
    if machine.kernel.name == "precomputed":
        n_rows, n_columns = n_columns, 0
    require(vectors.shape == (count, n_columns), "the vectors do not match the model")
    if isinstance(vectors, sparse.csr_array):
        check_numbers(vectors.data, "vectors", (vectors.nnz,))
    else:
        check_numbers(vectors, "vectors", vectors.shape)
    _check_positions(machine.origins, "origins", count, n_rows)
    if n_classes:
        _check_positions(machine.targets, "targets", count, n_classes)
    else:
        check_numbers(machine.targets, "targets", (count,))
    fits = machine.costs.dtype == np.float64 and machine.costs.shape == (count,)
    require(fits and (machine.costs >= abs(machine.coef).T).all(), "coef exceeds its bounds")
    return machine


def restore_trained(
    state: dict[str, Any], n_classes: int, n_rows: int, n_columns: int
) -> Machine | OnlineMachine:
    require(isinstance(n_rows, int) and 0 < n_rows < 2**62, "the count of rows is impossible")
    slopes = state.pop("slopes", None)
    machine = _restore_machine(state, n_classes, n_rows, n_columns)
    if slopes is None:
        return machine
    require(machine.kernel.name != "precomputed", "a precomputed kernel cannot learn online")
    return OnlineMachine(machine, check_numbers(slopes, "slopes", machine.coef.shape), n_rows)


def local_state(local: LocalMachines) -> dict[str, Any]:
    cells = [machine_state(cell.machine) | {"classes": cell.classes} for cell in local.cells]
    return vars(local.partition) | {"cells": cells}


def _restore_cell(state: dict[str, Any], n_classes: int, n_columns: int) -> Cell:
    classes = state.pop("classes")
    _check_positions(classes, "a cell's classes", len(classes), n_classes)
    require(
        len(classes) >= bool(n_classes) and (np.diff(classes) > 0).all(), "a cell lacks classes"
    )
    machine = _restore_machine(state, n_classes and max(len(classes), 2), 2**31, n_columns)
    require(machine.kernel.name == "rbf", "a cell's kernel must be rbf")
    return Cell(machine, classes)


def restore_local(state: dict[str, Any], n_classes: int, n_columns: int) -> LocalMachines:
    n_nodes = len(state["n_children"])
    n_children = _check_positions(state["n_children"], "n_children", n_nodes, min(n_nodes, 256))
    n_known = 1 + n_children.cumsum()  # once each node has named its children
    is_tree = n_known[-1] == n_nodes and (n_known[:-1] > np.arange(1, n_nodes)).all()
    require(is_tree, "the partition is no tree")
    require(len(state["cells"]) == (n_children == 0).sum(), "the cells do not match the partition")
    partition = Partition(
        check_numbers(state["factors"], "factors", (n_columns,)),
        check_numbers(state["centres"], "centres", (n_nodes, n_columns)),
        n_children,
    )
    cells = [_restore_cell(cell, n_classes, n_columns) for cell in state["cells"]]
    return LocalMachines(partition, cells, n_classes)
