# cython: language_level=3, auto_pickle=False, binding=False, cdivision=True
"""Bindings of the C core: check the buffers, drop the GIL, call C."""

cimport cython
from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals, PyErr_Occurred
from libc.stdint cimport (
    INT32_MAX, int32_t, int64_t, intptr_t, uint8_t, uint32_t, uint64_t, uintptr_t,
)
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

include "_bindings/buffers.pxi"
include "_bindings/batch.pxi"
include "_bindings/objective.pxi"
include "_bindings/predict.pxi"
include "_bindings/maps.pxi"
include "_bindings/crosses.pxi"
include "_bindings/scheduled.pxi"
include "_bindings/dual.pxi"
include "_bindings/barrier.pxi"
include "_bindings/adaptive.pxi"
include "_bindings/machine.pxi"
include "_bindings/small_classes.pxi"
include "_bindings/parse.pxi"
include "_bindings/write.pxi"
include "_bindings/slots.pxi"
include "_bindings/table.pxi"
