# Feature crosses.

cdef extern from "hingeline.h" nogil:
    enum: HL_MOST_FACTORS, HL_CROSS_PADDING

    ctypedef struct hl_crosses:
        const int32_t *terms
        const int32_t *groups
        const int32_t *followers
        const int32_t *strides
        const int32_t *lasts
        int64_t n_terms, degree, n_groups
        int32_t bits, shift

    ctypedef struct hl_crossed:
        void *values
        int32_t *indices
        int32_t *indptr
        int32_t *factors
        int64_t room

MOST_FACTORS = HL_MOST_FACTORS


@cython.final
cdef class Crosser:
    """Takes `numbering`, four int32 arrays, or `hashing`, the bits and the shift. See csrc/crosses.h."""

    cdef hl_crosses c
    cdef Pins pins
    cdef int64_t n_columns

    def __cinit__(self, terms, int32_t n_groups, *, numbering=None, hashing=None):
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_crosses *c = &self.c
        self.pins, c.n_groups = pins, n_groups
        c.n_terms, c.degree = terms.shape
        c.terms = pins.indices(terms, c.n_groups + 1)
        if n_groups < 1 or not 2 <= c.degree <= HL_MOST_FACTORS or pins.size != terms.size:
            raise Unreadable("impossible terms")
        if numbering is None:
            c.bits, c.shift = hashing
            if not (0 < c.bits < 32 and 0 < c.shift < 32):
                raise Unreadable("impossible hash")
            return
        groups, followers, strides, lasts = numbering
        c.groups = pins.indices(groups, n_groups)
        self.n_columns = pins.size
        c.followers = <const int32_t *>pins.pin(followers, INT32, self.n_columns)
        c.strides = <const int32_t *>pins.pin(strides, INT32, c.n_terms * c.degree)
        c.lasts = <const int32_t *>pins.pin(lasts, INT32, c.n_terms)

    cdef int check_width(self, Batch batch) except -1:
        if self.c.groups and batch.c.n_columns != self.n_columns:
            raise Unreadable("the rows do not match the crosses")
        return 0

    def sizes(self, Batch batch not None):
        """How many entries each row has once it is crossed, without its zeros, in float64."""
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_status status
        self.check_width(batch)
        sizes = empty(batch.c.n_rows)
        cdef double *out = pins.doubles(sizes, 0, WRITABLE)
        with nogil:
            status = batch.c.kernels.crossed_sizes(&batch.c, &self.c, out)
        check(status)
        return sizes

    def cross(self, Batch batch not None, int32_t size, bint dense=False, bint naming=False):
        """Values, indices, indptr and factors, given the sum of the sizes. May raise NotFinite."""
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_crossed out
        cdef hl_status status
        self.check_width(batch)
        out.room = max(size, 0)
        room = out.room + HL_CROSS_PADDING
        values = empty(room, "f4" if batch.single_precision else "f8")
        indices, indptr = None if dense else empty(room, "i4"), empty(batch.c.n_rows + 1, "i4")
        factors = numpy.full((out.room, self.c.degree), -1, "i4") if naming else None
        out.values = pins.pin(values, FLOAT32 | FLOAT64, 0)
        out.indices = <int32_t *>pins.pin(indices, INT32 | OPTIONAL, 0)
        out.indptr = <int32_t *>pins.pin(indptr, INT32, 0)
        out.factors = <int32_t *>pins.pin(factors, INT32 | OPTIONAL, 0)
        with nogil:
            status = batch.c.kernels.cross(&batch.c, &self.c, &out)
        check(status)
        size = out.indptr[batch.c.n_rows]
        return values[:size], None if dense else indices[:size], indptr, factors
