# Kernel machines.

cdef extern from "hingeline.h" nogil:
    ctypedef struct hl_similarity:
        int kind
        int64_t degree
        double gamma, coef0

    ctypedef struct hl_expansion:
        hl_similarity similarity
        const hl_batch *sources
        const double *norms
        const int32_t *listed
        const double *shift
        const double *coef
        const int32_t *outputs
        double *out
        int64_t n_listed, n_terms, stride

    ctypedef struct hl_block:
        int64_t n
        const double *gram
        double *coef
        double *slope
        const double *lower
        const double *upper
        double epsilon, tolerance
        bint shrinking

cdef extern from "violators.h" nogil:
    ctypedef struct hl_balance:
        double gain, loss, intercept
        int64_t n_free
        bint finite

    hl_balance hl_balance_of(const hl_block *)
    hl_status hl_choose_rows(const hl_block *, const hl_balance *, bint, int64_t, double, uint8_t *)

SIMILARITIES = ("linear", "poly", "rbf", "sigmoid")


cdef int read_similarity(kernel, hl_similarity *c) except -1:
    c.kind, c.degree = SIMILARITIES.index(kernel.name), kernel.degree
    c.gamma, c.coef0 = kernel.gamma, kernel.coef0
    if c.degree < 0:
        raise Unreadable("negative degree")
    return 0


cdef double *padded_lines(Pins pins, array, int64_t *n_lines, int64_t *stride) except? NULL:
    cdef double *items = pins.doubles(array, 0, WRITABLE)
    if pins.last.ndim != 2 or pins.last.shape[1] % HL_PADDING:
        raise Unreadable("not a matrix with padded rows")
    n_lines[0], stride[0] = pins.last.shape[0], pins.last.shape[1]
    return items


cdef const hl_kernels *dense_kernels() noexcept:
    return hl_select_kernels(instruction_set, 8, 0)


def expand(
    kernel, Batch sources not None, norms, listed, Batch batch not None, rows, shift, out,
    coef=None, outputs=None,
):
    """Write kernel values to out or, with coef, add their sums to it. See hl_expansion."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_expansion task
    cdef hl_status status
    cdef int64_t n_lines
    read_similarity(kernel, &task.similarity)
    if not sources.sparse or sources.single_precision or (
        sources.pins.views[1].itemsize != 8 or sources.c.n_columns != batch.c.n_columns
    ):
        raise Unreadable("sources must be 64-bit CSR, as wide as the rows")
    if batch.sparse and shift is not None:
        raise Unreadable("sparse rows cannot be shifted")
    task.sources, task.norms = &sources.c, pins.doubles(norms, sources.c.n_rows)
    task.shift = pins.doubles(shift, batch.c.n_columns, OPTIONAL)
    task.listed = pins.indices(listed, sources.c.n_rows, OPTIONAL)
    task.n_listed = sources.c.n_rows if listed is None else pins.size
    cdef const int32_t *chosen = pins.indices(rows, batch.c.n_rows, OPTIONAL)
    cdef int64_t count = batch.c.n_rows if rows is None else pins.size
    task.out = padded_lines(pins, out, &n_lines, &task.stride)
    if task.stride < count or n_lines < (task.n_listed if coef is None else 1):
        raise Unreadable("out is too small")
    task.coef = pins.doubles(coef, task.n_listed, OPTIONAL)
    task.n_terms = pins.size // max(task.n_listed, 1)
    task.outputs = pins.indices(outputs, n_lines, OPTIONAL)
    if outputs is not None and pins.size != task.n_terms * task.n_listed:
        raise Unreadable("outputs do not match coef")
    with nogil:
        status = batch.c.kernels.expand(&batch.c, chosen, count, &task)
    check(status)


def similarities_of_products(kernel, products, source_norms, row_norms):
    """Turn inner products, sources by padded rows, into kernel values in place."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_similarity similarity
    cdef int64_t n_sources, stride
    read_similarity(kernel, &similarity)
    cdef double *items = padded_lines(pins, products, &n_sources, &stride)
    cdef const double *down = pins.doubles(source_norms, n_sources)
    cdef const double *across = pins.doubles(row_norms, stride)
    cdef const hl_kernels *kernels = dense_kernels()
    with nogil:
        kernels.similarities_of_products(&similarity, items, n_sources, stride, down, across)


cdef int read_state(Pins pins, state, double epsilon, hl_block *block) except -1:
    block.coef = pins.doubles(state, 4, WRITABLE)
    if pins.last.ndim != 2 or pins.last.shape[0] != 4:
        raise Unreadable("the state needs the lines coef, slope, lower and upper")
    block.n, block.epsilon = pins.last.shape[1], epsilon
    block.slope, block.lower = block.coef + block.n, block.coef + 2 * block.n
    block.upper = block.coef + 3 * block.n
    return 0


@cython.final
cdef class Violators:
    """Those of a state, as it is now. See hl_balance."""

    cdef Pins pins
    cdef hl_block block
    cdef hl_balance balance
    cdef readonly double gap, intercept
    cdef readonly int64_t n_free

    def __cinit__(self, state, double epsilon):
        self.pins = Pins.__new__(Pins)
        read_state(self.pins, state, epsilon, &self.block)
        with nogil:
            self.balance = hl_balance_of(&self.block)
        check(HL_OK if self.balance.finite else HL_NOT_FINITE)
        self.gap, self.intercept = self.balance.gain - self.balance.loss, self.balance.intercept
        self.n_free = self.balance.n_free

    def choose(self, bint with_free, int64_t per_side, double share):
        """Rising positions. See hl_choose_rows."""
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_status status
        chosen = numpy.zeros(self.block.n, bool)
        cdef uint8_t *marks = <uint8_t *>pins.pin(chosen, BOOL | WRITABLE, self.block.n)
        per_side = max(per_side, 1)
        with nogil:
            status = hl_choose_rows(&self.block, &self.balance, with_free, per_side, share, marks)
        check(status)
        return chosen.nonzero()[0]


def pair_steps(gram, state, double epsilon, double tolerance, int64_t most_steps, bint shrinking):
    """Improve a block whose state has the lines coef, slope, lower and upper. Count the steps."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_block block
    cdef int64_t n_steps
    read_state(pins, state, epsilon, &block)
    if block.n % HL_PADDING:
        raise Unreadable("the state is not padded")
    block.gram = pins.doubles(gram, block.n * block.n)
    block.tolerance, block.shrinking = tolerance, shrinking
    cdef const hl_kernels *kernels = dense_kernels()
    with nogil:
        n_steps = kernels.pair_steps(&block, most_steps)
    if n_steps < 0:
        raise MemoryError
    return n_steps
