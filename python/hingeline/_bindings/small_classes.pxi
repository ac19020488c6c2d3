# The pairs among small classes.

cdef extern from "small_classes.h" nogil:
    ctypedef struct hl_small_classes:
        int64_t n_listed, n_classes, height, most_steps, most_polished
        const int32_t *listed
        const int32_t *starts
        const int32_t *rows
        const double *costs
        double *coef
        double *slopes
        double *own
        double epsilon, tolerance
        bint regression, shrinking
        double *intercepts
        int64_t *n_steps
        uint8_t *converged

    hl_status hl_solve_strip(
        const hl_kernels *, const hl_small_classes *, int64_t, int64_t, const double *, int64_t
    )


@cython.final
cdef class SmallClasses:
    """See hl_small_classes. The report has the intercepts, the steps and the verdicts."""

    cdef hl_small_classes c
    cdef Pins pins

    def __cinit__(
        self, listed, starts, rows, costs, coef, slopes, report, options, bint regression,
        int64_t most_steps, int64_t most_polished,
    ):
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_small_classes *c = &self.c
        cdef int64_t k, n_rows, n_terms, n_places
        self.pins = pins
        n_rows, n_terms = coef.shape
        c.n_classes = n_terms + 1
        c.coef = pins.doubles(coef, n_rows * n_terms, WRITABLE)
        c.slopes = pins.doubles(slopes, n_rows * n_terms, WRITABLE)
        c.costs, c.rows = pins.doubles(costs, n_rows), pins.indices(rows, n_rows)
        n_places = pins.size
        c.listed = pins.indices(listed, c.n_classes)
        c.n_listed = pins.size
        c.starts = pins.indptr(starts, n_places)
        if pins.size != c.n_listed + 1 or not n_terms:
            raise Unreadable("starts do not match the classes")
        for k in range(c.n_listed):
            c.height = max(c.height, c.starts[k + 1] - c.starts[k])
            if c.starts[k] == c.starts[k + 1] or (k and c.listed[k] <= c.listed[k - 1]):
                raise Unreadable("the classes must rise, and each have a row")
        c.own = pins.doubles(numpy.zeros((n_places, c.height)), 0, WRITABLE)
        cdef int64_t n_pairs = c.n_classes * n_terms // 2
        c.intercepts = pins.doubles(report[0], n_pairs, WRITABLE)
        c.n_steps = <int64_t *>pins.pin(report[1], INT64 | WRITABLE, n_pairs)
        c.converged = <uint8_t *>pins.pin(report[2], BOOL | WRITABLE, n_pairs)
        c.epsilon, c.tolerance, c.shrinking = options.epsilon, options.tol, options.shrinking
        c.regression, c.most_steps, c.most_polished = regression, most_steps, most_polished

    def solve(self, int64_t first, int64_t last, strip):
        cdef Pins pins = Pins.__new__(Pins)
        cdef int64_t n_lines, stride
        cdef hl_status status
        cdef const double *values = padded_lines(pins, strip, &n_lines, &stride)
        cdef const int32_t *starts = self.c.starts
        if not 0 <= first < last <= self.c.n_listed or (
            n_lines < starts[last] - starts[first]
            or stride < starts[self.c.n_listed] - starts[first]
        ):
            raise Unreadable("the strip does not match the classes")
        cdef const hl_kernels *kernels = dense_kernels()
        with nogil:
            status = hl_solve_strip(kernels, &self.c, first, last, values, stride)
        check(status)
