# Scores and classes.

cdef extern from "hingeline.h" nogil:
    void hl_winners(const double *, int64_t, int64_t, intptr_t *)
    void hl_feature_major(const hl_linear *, int64_t, int64_t, double *)

import numpy

cdef object empty = numpy.empty, INTP = numpy.dtype(numpy.intp)


def scores(Batch batch not None, coef, intercept, int64_t stride=0, rows=None):
    """X coef' + intercept for the listed rows, or all. A stride means feature-major."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_linear model
    cdef hl_status status
    model.intercept = pins.doubles(intercept, 1)
    model.n_lanes, model.stride = pins.size, stride
    if stride and not (batch.sparse and stride == padded(model.n_lanes, HL_PADDING)):
        raise Unreadable("feature-major weights need sparse rows and padded lanes")
    model.coef = pins.pin(coef, FLOAT64 if stride else FLOAT32 | FLOAT64, 1)
    if pins.size != (stride or model.n_lanes) * batch.c.n_columns or (
        pins.last.ndim and pins.last.shape[pins.last.ndim - 1] != (stride or batch.c.n_columns)
    ):
        raise Unreadable("the weights do not match the rows")
    model.single_precision = pins.last.itemsize == 4
    cdef const int32_t *listed = pins.indices(rows, batch.c.n_rows, OPTIONAL)
    cdef int64_t count = batch.c.n_rows if rows is None else pins.size
    out = empty((count, model.n_lanes))
    cdef double *results = <double *>pins.fresh(out)
    with nogil:
        status = batch.c.kernels.scores(&batch.c, &model, listed, count, results)
    if status == HL_NOT_FINITE:
        raise NotFinite(out)
    check(status)
    return out


def feature_major(coef, int64_t n_lanes, out):
    """Write the transpose of coef, padded with zeros to whole blocks of lanes."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_linear model
    if n_lanes < 1:
        raise Unreadable("no lanes")
    model.coef, model.n_lanes = pins.pin(coef, FLOAT32 | FLOAT64, 0), n_lanes
    model.single_precision = pins.last.itemsize == 4
    cdef int64_t n_columns = pins.size // n_lanes, stride = padded(n_lanes, HL_PADDING)
    cdef double *results = pins.doubles(out, n_columns * stride, WRITABLE)
    if pins.size != n_columns * stride:
        raise Unreadable("the weights do not match the rows")
    with nogil:
        hl_feature_major(&model, n_columns, stride, results)
    return out


def winners(scores):
    """Each row's best lane; with one lane, whether its score is positive."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef int64_t n_rows = len(scores)
    cdef const double *values = pins.doubles(scores, max(n_rows, 1))
    cdef int64_t n_lanes = pins.size // max(n_rows, 1)
    out = empty(n_rows, INTP)
    hl_winners(values, n_rows, n_lanes, <intptr_t *>pins.fresh(out))
    return out
