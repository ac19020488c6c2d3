# Rows of X, their targets and their weights, and the kernels that can read them.

cdef extern from "hingeline.h" nogil:
    ctypedef struct hl_linear:
        const void *coef
        const double *intercept
        int64_t n_lanes, stride
        bint single_precision

    ctypedef struct hl_kernels:
        int (*well_formed)(hl_batch *, int64_t) noexcept nogil
        int (*repeats_a_column)(const hl_batch *) noexcept nogil
        hl_status (*scores)(
            const hl_batch *, const hl_linear *, const int32_t *, int64_t, double *
        ) noexcept nogil
        void (*dense_product)(const hl_batch *, const void *, int64_t, void *) noexcept nogil
        void (*sparse_product)(const hl_batch *, const hl_csr *, int64_t, double *) noexcept nogil
        void (*cosines)(void *, int64_t, int64_t, const void *, double) noexcept nogil
        void (*gaussians)(void *, int64_t, int64_t, const void *, const void *) noexcept nogil
        void (*chi2_waves)(
            const hl_batch *, const double *, int64_t, double, void *, void *
        ) noexcept nogil
        hl_status (*crossed_sizes)(const hl_batch *, const hl_crosses *, double *) noexcept nogil
        hl_status (*cross)(const hl_batch *, const hl_crosses *, const hl_crossed *) noexcept nogil
        int64_t (*list_columns)(const hl_batch *, int64_t *) noexcept nogil
        hl_status (*column_moments)(
            const hl_batch *, const hl_frame *, const int32_t *, int64_t, const double *, double *
        ) noexcept nogil
        hl_status (*dual_evaluate)(const hl_dual *) noexcept nogil
        hl_status (*dual_combine)(const hl_dual *) noexcept nogil
        hl_status (*expand)(
            const hl_batch *, const int32_t *, int64_t, const hl_expansion *
        ) noexcept nogil
        void (*similarities_of_products)(
            const hl_similarity *, double *, int64_t, int64_t, const double *, const double *
        ) noexcept nogil
        int64_t (*pair_steps)(const hl_block *, int64_t) noexcept nogil
        double (*square_sum)(const hl_batch *) noexcept nogil
        hl_status (*adaptive_steps)(
            const hl_batch *, const hl_adaptive *, const hl_pass *
        ) noexcept nogil

    ctypedef struct hl_batch:
        const hl_kernels *kernels
        const void *values
        const void *indices
        const void *indptr
        int64_t n_rows, n_columns, n_entries, longest_row, n_outputs, n_pairs
        const int32_t *pairs
        const int32_t *classes
        const double *targets
        const double *weights
        const double *base
        int (*interrupted)(void *) except -1 nogil
        void *owner

    ctypedef struct hl_lane:
        double output

    int hl_best_instruction_set()
    const hl_kernels *hl_select_kernels(int, int, int)

cdef int instruction_set = hl_best_instruction_set()
CPU_PATHS = ("baseline", "avx2", "avx512")[: instruction_set + 1]
MOST_ROWS = INT32_MAX


def cpu_path():
    """The instruction set that new batches use."""
    return CPU_PATHS[instruction_set]


def use_cpu_path(name):
    """Make new batches use one of CPU_PATHS."""
    global instruction_set
    if name not in CPU_PATHS:
        raise ValueError(f"HINGELINE_CPU must be one of {CPU_PATHS} on this machine, not {name!r}.")
    instruction_set = CPU_PATHS.index(name)


cdef int interrupted(void *owner) except -1 with gil:
    PyErr_CheckSignals()
    return (<Batch>owner).cancelled


@cython.final
cdef class Batch:
    """A C-ordered or CSR matrix of float32 or float64, read in place."""

    cdef hl_batch c
    cdef Pins pins
    cdef Batch whole  # if this is a part
    cdef int index_bytes
    cdef readonly object matrix, targets, weights, pairs
    cdef readonly bint sparse, single_precision
    cdef public bint cancelled

    def __cinit__(self, matrix, bint sparse, Batch whole=None):
        cdef Pins pins = Pins.__new__(Pins)
        cdef int64_t capacity
        self.pins, self.matrix, self.sparse = pins, matrix, sparse
        if whole is not None:
            self.c, self.whole, self.sparse = whole.c, whole, whole.sparse
            self.single_precision, self.index_bytes = whole.single_precision, whole.index_bytes
            return
        self.c.values = pins.pin(matrix.data if sparse else matrix, FLOAT32 | FLOAT64, 0)
        self.single_precision = pins.last.itemsize == 4
        capacity = pins.size
        shape = matrix.shape
        if len(shape) != 2:
            raise Unreadable("not a matrix")
        self.c.n_rows, self.c.n_columns = shape
        if not (0 < self.c.n_rows <= INT32_MAX and 0 < self.c.n_columns):
            raise Unreadable("empty, or too many rows")
        if sparse:
            self.c.indices = pins.pin(matrix.indices, INT32 | INT64, 0)
            capacity, self.index_bytes = min(capacity, pins.size), pins.last.itemsize
            self.c.indptr = pins.pin(matrix.indptr, INT32 if self.index_bytes == 4 else INT64, 0)
            if pins.size != self.c.n_rows + 1:
                raise Unreadable("indptr does not match the shape")
        self.c.kernels = hl_select_kernels(
            instruction_set, 4 if self.single_precision else 8, self.index_bytes
        )
        if not sparse:
            self.c.n_entries = self.c.n_rows * self.c.n_columns
            self.c.longest_row = self.c.n_columns
        elif not self.c.kernels.well_formed(&self.c, capacity):
            raise Unreadable("malformed CSR structure")
        if self.c.n_entries > capacity:
            raise Unreadable("fewer values than the shape says")
        self.c.interrupted, self.c.owner = interrupted, <void *>self

    def label(self, targets, weights):
        """Attach int32 class codes or rows of float64 targets, and float64 weights."""
        cdef const void *items = self.pins.pin(targets, INT32 | FLOAT64 | OPTIONAL, self.c.n_rows)
        cdef bint coded = items != NULL and self.pins.last.itemsize == 4
        self.c.classes, self.c.targets = NULL, NULL
        if coded:
            self.c.classes = <const int32_t *>items
        else:
            self.c.targets = <const double *>items
        self.c.n_outputs = self.pins.size // self.c.n_rows
        self.c.weights = self.pins.doubles(weights, self.c.n_rows, OPTIONAL)
        self.targets, self.weights = targets, weights
        return self

    def offset(self, base):
        """Make the adaptive rule add these float64 numbers to the rows' scores."""
        self.c.base = self.pins.doubles(base, self.c.n_rows, OPTIONAL)
        return self

    def pair(self, pairs):
        """Make the adaptive rule visit these differences of two rows, instead of the rows."""
        self.c.pairs, self.pairs = self.pins.indices(pairs, self.c.n_rows, OPTIONAL), pairs
        self.c.n_pairs = self.pins.size // 2
        return self

    def part(self, slice rows):
        """These adjacent rows, for the kernels alone: the part has no `matrix`."""
        cdef int64_t start, stop
        start, stop, step = rows.indices(self.c.n_rows)
        if step != 1 or start >= stop:
            raise Unreadable("a part must be some adjacent rows")
        cdef Batch part = Batch(None, self.sparse, self)
        cdef hl_batch *c = &part.c
        c.n_rows, c.base, c.pairs = stop - start, NULL, NULL
        if not self.sparse:
            c.n_entries = c.n_rows * c.n_columns
            c.values = <const char *>c.values + start * c.n_columns * (8 >> self.single_precision)
        else:
            c.indptr = <const char *>c.indptr + start * self.index_bytes
            if self.index_bytes == 4:
                c.n_entries = (<int32_t *>c.indptr)[c.n_rows] - (<int32_t *>c.indptr)[0]
            else:
                c.n_entries = (<int64_t *>c.indptr)[c.n_rows] - (<int64_t *>c.indptr)[0]
        return part.label(*[a if a is None else a[rows] for a in (self.targets, self.weights)])

    def repeats_a_column(self):
        cdef int answer
        with nogil:
            answer = self.c.kernels.repeats_a_column(&self.c)
        if answer < 0:
            raise MemoryError
        return answer > 0

    def square_sum(self):
        cdef double total
        with nogil:
            total = self.c.kernels.square_sum(&self.c)
        return total

    @property
    def n_rows(self):
        return self.c.n_rows

    @property
    def n_columns(self):
        return self.c.n_columns

    @property
    def n_entries(self):
        return self.c.n_entries

    cdef const hl_lane *pin_lanes(self, Pins pins, lanes, int64_t n_lanes) except NULL:
        cdef int64_t k, fields = sizeof(hl_lane) // sizeof(double)
        cdef const hl_lane *items = <const hl_lane *>pins.doubles(lanes, max(n_lanes, 1) * fields)
        cdef int64_t bound = self.c.n_outputs if self.c.targets else INT32_MAX
        for k in range(n_lanes):
            if not 0 <= items[k].output < bound:
                raise Unreadable("a lane's output is not among the targets")
        return items


@cython.final
cdef class Columns:
    """The columns that a batch touches, or all of them without a batch."""

    cdef int64_t *items
    cdef int64_t count

    def __cinit__(self, Batch batch, int64_t n_columns):
        self.count = n_columns
        if batch is None or not batch.sparse or batch.c.n_entries >= n_columns:
            return
        if batch.c.n_columns != n_columns:
            raise Unreadable("the batch has another width")
        self.items = <int64_t *>malloc(8 * batch.c.n_entries + 8)
        if self.items == NULL:
            raise MemoryError
        self.count = batch.c.kernels.list_columns(&batch.c, self.items)

    def __dealloc__(self):
        free(self.items)


def square_sum(values):
    """Of float64 targets or weights; a tenth of NumPy's overhead, which one row would notice."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef const double *items = pins.doubles(values, 0)
    cdef double total = 0
    cdef int64_t i
    for i in range(pins.size):
        total += items[i] * items[i]
    return total


cdef extern from "random.h" nogil:
    uint64_t scramble(uint64_t)
    void permute(int32_t *, int64_t, uint64_t *)


def permutation(int32_t count, uint64_t seed, uint64_t stream=0):
    """Quicker than NumPy's, whose import alone a short command would notice."""
    cdef Pins pins = Pins.__new__(Pins)
    order = numpy.arange(count, dtype="i4")
    cdef int32_t *items = <int32_t *>pins.pin(order, INT32 | WRITABLE, count)
    seed = scramble(scramble(seed) + stream)
    with nogil:
        permute(items, count, &seed)
    return order
