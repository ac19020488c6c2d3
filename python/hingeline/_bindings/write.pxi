# Numbers as text, in the fewest digits that read back the same.

cdef extern from "text/text.h" nogil:
    enum: HL_LONGEST_NUMBER
    char *hl_write_number(char *, double, bint)
    char *hl_write_integer(char *, uint64_t)


cdef inline double real_at(const void *values, int64_t e, bint single_precision) noexcept nogil:
    return (<const float *>values)[e] if single_precision else (<const double *>values)[e]


def write_table(values, list prefixes not None):
    """A line for each row: its numbers, each after the bytes that its column has as a prefix."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef const void *numbers = pins.pin(values, FLOAT32 | FLOAT64, 0)
    cdef bint single_precision = pins.last.itemsize == 4
    cdef int64_t i, k, n_columns = len(prefixes), n_rows = pins.size // max(n_columns, 1)
    cdef bytes joined = b"".join(prefixes)
    cdef const char *texts = joined
    cdef const int32_t *starts = pins.indptr(
        numpy.cumsum([0, *map(len, prefixes)], dtype="i4"), len(joined)
    )
    room = n_rows * (len(joined) + n_columns * HL_LONGEST_NUMBER + 1)
    cdef char *start = <char *>pins.pin(empty(room, "u1"), BYTES, 0)
    cdef char *out = start
    with nogil:
        for i in range(n_rows):
            for k in range(n_columns):
                memcpy(out, texts + starts[k], starts[k + 1] - starts[k])
                out = hl_write_number(
                    out + starts[k + 1] - starts[k],
                    real_at(numbers, i * n_columns + k, single_precision), single_precision,
                )
            out[0] = b"\n"
            out += 1
    return start[: out - start]


def write_entries(indptr, indices, data, int64_t base):
    """A line for each CSR row: its non-zeros as `index:value`, counting the indices from `base`."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef const int64_t *columns = <const int64_t *>pins.pin(indices, INT64, 0)
    cdef int64_t i, e, count = pins.size
    cdef const void *values = pins.pin(data, FLOAT32 | FLOAT64, count)
    cdef bint single_precision = pins.last.itemsize == 4
    cdef const int32_t *bounds = pins.indptr(indptr, count)
    cdef int64_t n_rows = pins.size - 1
    room = n_rows + 2 * HL_LONGEST_NUMBER * count
    cdef char *start = <char *>pins.pin(empty(room, "u1"), BYTES, 0)
    cdef char *out = start
    cdef char *line
    with nogil:
        for i in range(n_rows):
            line = out
            for e in range(bounds[i], bounds[i + 1]):
                if real_at(values, e, single_precision) != 0:
                    out = hl_write_integer(out, <uint64_t>columns[e] + base)
                    out[0] = b":"
                    out = hl_write_number(
                        out + 1, real_at(values, e, single_precision), single_precision
                    )
                    out[0] = b" "
                    out += 1
            out += out == line
            out[-1] = b"\n"
    return start[: out - start]
