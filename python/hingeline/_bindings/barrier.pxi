# The interior-point method, on SciPy's BLAS.

from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

cdef extern from "barrier.h" nogil:
    ctypedef struct hl_blas:
        void *gemv
        void *syrk
        void *potrf
        void *trsv

    ctypedef struct hl_design:
        int64_t n_rows, copies, n_units
        int width, height
        const double *anchor
        const double *(*block)(void *, int64_t) except NULL nogil
        void *owner

    ctypedef struct hl_barrier:
        hl_blas blas
        hl_design design
        const double *target
        const double *smoothing
        const double *low
        const double *high
        const double *size
        const double *ridge
        const double *cost
        double unit, tol

    int64_t hl_barrier_terms(const hl_design *)
    int64_t hl_barrier_room(const hl_design *)
    bint hl_barrier_minimise(const hl_barrier *, double *, double *, double *) except? 0

cdef hl_blas blas


cdef void *routine(module, name) except NULL:
    """As `cimport` finds it, which would make every command wait for SciPy's import."""
    capsule = module.__pyx_capi__[name]
    cdef const char *signature = PyCapsule_GetName(capsule)
    if b", int *" not in <bytes>signature:
        raise ImportError(f"SciPy's {name} must take 32-bit integers.")
    return PyCapsule_GetPointer(capsule, signature)


cdef int find_blas() except -1:
    from scipy.linalg import cython_blas, cython_lapack

    blas.gemv, blas.syrk = routine(cython_blas, "dgemv"), routine(cython_blas, "dsyrk")
    blas.potrf, blas.trsv = routine(cython_lapack, "dpotrf"), routine(cython_blas, "dtrsv")
    return 0


@cython.final
cdef class Blocks:
    """Holds the latest block of a design in place."""

    cdef object design
    cdef Batch batch
    cdef Pins pins
    cdef const hl_design *c


cdef const double *block_of(void *owner, int64_t start) except NULL with gil:
    cdef Blocks blocks = <Blocks>owner
    if interrupted(<void *>blocks.batch):
        raise KeyboardInterrupt
    cdef int64_t size = min(blocks.c.height, blocks.c.n_rows - start) * blocks.c.width
    blocks.pins = Pins.__new__(Pins)
    return blocks.pins.doubles(blocks.design.block(start), size)


cdef const double *only_block(void *rows, int64_t start) except NULL nogil:
    return <const double *>rows


def barrier_minimum(design, terms, ridge, cost, double unit, double tol):
    """x and the duals, or None. The terms' lines are target, smoothing, low, high and size."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef Blocks blocks = Blocks.__new__(Blocks)
    cdef hl_barrier p
    cdef hl_design *A = &p.design
    cdef bint solved
    if blas.trsv == NULL:
        find_blas()
    A.n_rows, A.width, A.height = len(design.rows), design.width, design.height
    A.copies, A.n_units = design.copies, design.n_units
    if not (
        0 < A.height <= A.n_rows and 0 < A.copies <= 2 and 0 <= A.n_units < A.width <= 1 << 15
    ):
        raise Unreadable("the design's sizes do not fit together")
    A.anchor = pins.doubles(design.anchor, A.width, OPTIONAL)
    blocks.design, blocks.batch, blocks.c = design, <Batch?>design.batch, A
    A.block, A.owner = block_of, <void *>blocks
    if A.height == A.n_rows and A.width <= 256:  # over so soon that Ctrl-C can wait
        A.block, A.owner = only_block, <void *>block_of(A.owner, 0)

    cdef int64_t n = hl_barrier_terms(A)
    p.target = pins.doubles(terms, 5 * n)
    if pins.size != 5 * n:
        raise Unreadable("the terms do not match the design")
    p.smoothing, p.low = p.target + n, p.target + 2 * n
    p.high, p.size = p.target + 3 * n, p.target + 4 * n
    p.ridge, p.cost = pins.doubles(ridge, A.width), pins.doubles(cost, A.width)
    p.blas, p.unit, p.tol = blas, unit, tol
    x, duals = empty(A.width), empty(n)
    cdef double *room = pins.doubles(numpy.zeros(hl_barrier_room(A)), 0, WRITABLE)
    cdef double *weights = pins.doubles(x, 0, WRITABLE)
    cdef double *pulls = pins.doubles(duals, 0, WRITABLE)
    with nogil:
        solved = hl_barrier_minimise(&p, room, weights, pulls)
    return (x, duals) if solved else None
