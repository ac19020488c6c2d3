# The loops of the feature maps.

cdef extern from "hingeline.h" nogil:
    ctypedef struct hl_csr:
        const int32_t *indptr
        const int32_t *indices
        const double *data


cdef int precision_of(Batch batch) noexcept:
    return FLOAT32 if batch.single_precision else FLOAT64


cdef int64_t width_of(weights, Batch batch) except -1:
    if len(weights.shape) != 2 or weights.shape[0] != batch.c.n_columns:
        raise Unreadable("the weights do not match the rows")
    return weights.shape[1]


def dense_product(Batch batch not None, weights):
    """X W, for a C-ordered W of X's precision."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef int64_t width = width_of(weights, batch)
    cdef const void *w = pins.pin(weights, precision_of(batch), batch.c.n_columns * width)
    out = empty((batch.c.n_rows, width), weights.dtype)
    cdef void *results = pins.pin(out, precision_of(batch) | WRITABLE, 0)
    with nogil:
        batch.c.kernels.dense_product(&batch.c, w, width, results)
    return out


def sparse_product(Batch batch not None, weights):
    """X W in float64, for a CSR W of float64 and int32."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef int64_t width = width_of(weights, batch)
    cdef hl_csr w
    w.indices = pins.indices(weights.indices, width)
    cdef int64_t n_entries = pins.size
    w.data = pins.doubles(weights.data, n_entries)
    w.indptr = pins.indptr(weights.indptr, n_entries)
    if pins.size != batch.c.n_columns + 1:
        raise Unreadable("indptr does not match the shape")
    out = numpy.zeros((batch.c.n_rows, width))
    cdef double *results = pins.doubles(out, 0, WRITABLE)
    with nogil:
        batch.c.kernels.sparse_product(&batch.c, &w, width, results)
    return out


def cosines(z, offsets, double scale):
    """Overwrite z with scale cos(z + offsets)."""
    cdef Batch batch = Batch(z, False)
    cdef void *values = batch.pins.pin(z, precision_of(batch) | WRITABLE, batch.c.n_entries)
    cdef const void *by_column = batch.pins.pin(offsets, precision_of(batch), batch.c.n_columns)
    with nogil:
        batch.c.kernels.cosines(values, batch.c.n_rows, batch.c.n_columns, by_column, scale)
    return z


def gaussians(z, row_terms, column_terms):
    """Overwrite z with exp(z - row_terms - column_terms), or 1 if that is less."""
    cdef Batch batch = Batch(z, False)
    cdef int precision = precision_of(batch)
    cdef void *values = batch.pins.pin(z, precision | WRITABLE, batch.c.n_entries)
    cdef const void *by_row = batch.pins.pin(row_terms, precision, batch.c.n_rows)
    cdef const void *by_column = batch.pins.pin(column_terms, precision, batch.c.n_columns)
    with nogil:
        batch.c.kernels.gaussians(values, batch.c.n_rows, batch.c.n_columns, by_row, by_column)
    return z


def chi2_waves(Batch batch not None, heights, double interval):
    """The mapped rows' values end to end and, if sparse, their columns in X's index type."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef const double *by_step = pins.doubles(heights, 1)
    cdef int64_t n_steps = pins.size
    size = batch.n_entries * (2 * len(heights) - 1)
    values = empty(size, numpy.float32 if batch.single_precision else numpy.float64)
    columns = empty(size, batch.matrix.indices.dtype) if batch.sparse else None
    if n_steps != len(heights):
        raise Unreadable("the heights are not a vector")
    cdef void *results = pins.pin(values, precision_of(batch) | WRITABLE, 0)
    cdef void *places = pins.pin(columns, INT32 | INT64 | WRITABLE | OPTIONAL, 0)
    if batch.sparse and pins.last.itemsize != batch.pins.views[1].itemsize:
        raise Unreadable("the indices have been replaced")
    with nogil:
        batch.c.kernels.chi2_waves(&batch.c, by_step, n_steps, interval, results, places)
    return values, columns


cdef extern from "hingeline.h" nogil:
    void hl_take_rows(const char *, int64_t, const int32_t *, int64_t, char *)


def take_rows(Batch batch not None, rows):
    """batch.matrix[rows], for a dense batch and int32 rows."""
    cdef Pins pins = Pins.__new__(Pins)
    if batch.sparse:
        raise Unreadable("the rows are sparse")
    cdef const int32_t *chosen = pins.indices(rows, batch.c.n_rows)
    cdef int64_t count = pins.size
    taken = empty((count, batch.c.n_columns), "f4" if batch.single_precision else "f8")
    cdef char *out = <char *>pins.pin(taken, FLOAT32 | FLOAT64 | WRITABLE, 0)
    cdef int64_t row_bytes = batch.c.n_columns * pins.last.itemsize
    with nogil:
        hl_take_rows(<const char *>batch.c.values, row_bytes, chosen, count, out)
    return taken
