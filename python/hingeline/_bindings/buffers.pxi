# Checked access to the memory of arrays. Typed memoryviews would cost a microsecond apiece.

cdef extern from "hingeline.h" nogil:
    enum:
        HL_PADDING
    ctypedef enum hl_status:
        HL_OK, HL_NOT_FINITE, HL_NEEDS_FOLD, HL_NO_MEMORY, HL_INTERRUPTED

PADDING = HL_PADDING


class Unreadable(TypeError):
    """An array has a type, shape or layout that the core cannot use in place."""


class NotFinite(ArithmeticError):
    """A score or a weight is NaN or infinite."""


cdef int check(hl_status status) except -1:
    if status == HL_OK:
        return 0
    if status == HL_INTERRUPTED and PyErr_Occurred():
        return -1
    if status == HL_INTERRUPTED:
        raise KeyboardInterrupt
    if status == HL_NO_MEMORY:
        raise MemoryError
    raise NotFinite


cdef enum:
    FLOAT32 = 1
    FLOAT64 = 2
    INT32 = 4
    INT64 = 8
    UINT32 = 16
    BOOL = 32
    WRITABLE = 64
    OPTIONAL = 128
    BYTES = 256
    MOST_PINS = 20


cdef int kind_of(Py_buffer *view) noexcept:
    cdef char code = view.format[0] if view.format[0] and not view.format[1] else 0
    if <uintptr_t>view.buf % max(view.itemsize, 1):
        return 0
    if code in b"fd":
        return FLOAT32 if code == b"f" else FLOAT64
    if code in b"ilq":
        return INT32 if view.itemsize == 4 else INT64
    if code in b"IL":
        return UINT32 if view.itemsize == 4 else 0
    return BOOL if code == b"?" else BYTES if code in b"bB" else 0


@cython.final
cdef class Pins:
    """Keeps arrays alive and in place for as long as it lives."""

    cdef Py_buffer views[MOST_PINS]
    cdef int count
    cdef Py_buffer *last
    cdef int64_t size  # of the last array, in items

    cdef void *pin(self, array, int kinds, int64_t least_size) except? NULL:
        if array is None and kinds & OPTIONAL:
            self.size = 0
            return NULL
        cdef int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT
        if kinds & WRITABLE:
            flags |= PyBUF_WRITABLE
        if self.count == MOST_PINS:
            raise BufferError("too many pinned arrays")
        self.last = &self.views[self.count]
        try:
            PyObject_GetBuffer(array, self.last, flags)
        except (BufferError, TypeError, ValueError) as error:
            raise Unreadable(error) from None
        self.count += 1
        if not kind_of(self.last) & kinds:
            raise Unreadable("unexpected dtype")
        self.size = self.last.len // self.last.itemsize
        if self.size < least_size:
            raise Unreadable(f"{self.size} items where {least_size} are needed")
        return self.last.buf

    cdef void *fresh(self, array) except NULL:
        """An array that a binding has just made. To ask for its type would take most of the time."""
        if self.count == MOST_PINS:
            raise BufferError("too many pinned arrays")
        PyObject_GetBuffer(array, &self.views[self.count], PyBUF_WRITABLE)
        self.count += 1
        return self.views[self.count - 1].buf

    cdef double *doubles(self, array, int64_t least_size, int flags=0) except? NULL:
        return <double *>self.pin(array, FLOAT64 | flags, least_size)

    cdef int32_t *indices(self, array, int64_t bound, int flags=0) except? NULL:
        """An int32 array whose items all lie in [0, bound)."""
        cdef int32_t *items = <int32_t *>self.pin(array, INT32 | flags, 0)
        cdef int64_t i
        cdef uint32_t highest = 0
        for i in range(self.size):
            highest = max(highest, <uint32_t>items[i])
        if self.size and highest >= min(bound, INT32_MAX):
            raise Unreadable("index out of range")
        return items

    cdef int32_t *indptr(self, array, int64_t n_entries, int flags=0) except NULL:
        """The int32 bounds of rows that start at 0 and lie within so many entries."""
        cdef int32_t *bounds = <int32_t *>self.pin(array, INT32 | flags, 1)
        cdef bint broken = bounds[0] != 0 or bounds[self.size - 1] > n_entries
        cdef int64_t i
        for i in range(self.size - 1):
            broken |= bounds[i] > bounds[i + 1]
        if broken:
            raise Unreadable("malformed CSR structure")
        return bounds

    def __dealloc__(self):
        cdef int i
        for i in range(self.count):
            PyBuffer_Release(&self.views[i])


cdef inline int64_t padded(int64_t n, int64_t unit) noexcept nogil:
    return (n + unit - 1) // unit * unit


def same_objects(tuple first, tuple second):
    """Whether two tuples hold the very same objects."""
    cdef Py_ssize_t i
    if len(first) != len(second):
        return False
    for i in range(len(first)):
        if first[i] is not second[i]:
            return False
    return True
