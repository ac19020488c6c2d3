# Tables: their records, and their columns as rows.

cdef extern from "text/table.h" nogil:
    enum:
        HL_RECORD_GROWTH
        HL_LONGEST_GRAM
    ctypedef struct hl_records:
        const char *text
        const char *separator
        const char *header
        int64_t size, separator_size, header_size, width, lines_to_pass, room
        int at_end, quote, backslash, wary, skip_bad_lines
        char *out
        char out_separator
        int32_t *lines
        int32_t *ends
        int32_t *widths
        int64_t n_records, n_lines, n_skipped, used, fault_end, fault_width
    ctypedef struct hl_strings:
        const char *text
        const int32_t *offsets
        int64_t count
    ctypedef struct hl_part:
        const double *values
        const int32_t *integers
        const int32_t *keys
        const int32_t *indptr
        double centre, factor
        int32_t key

    int hl_frame_records(hl_records *)
    void hl_read_numbers(hl_strings, char, double *)
    void hl_hash_words(hl_strings, uint32_t, uint32_t, int, int32_t *, int32_t *, int32_t *)
    void hl_assemble(const hl_part *, int64_t, int64_t, int32_t *, int32_t *, void *, int)


@cython.final
cdef class Framed:
    cdef readonly object text, lines, ends, widths, fault
    cdef readonly int64_t n_lines, n_skipped, used


def frame_records(
    text, bint at_end, bytes separator not None, char out_separator, char quote, *,
    bint backslash=False, bint wary=False, bint skip_bad_lines=False, int64_t width=0,
    int64_t lines_to_pass=0, bytes header not None=b"", int64_t most=INT32_MAX,
):
    """A fault is its kind, the line, and the count of its fields."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_records r
    cdef int fault
    memset(&r, 0, sizeof(r))
    r.text = <const char *>pins.pin(text, BYTES, 0)
    r.size, r.room = pins.size, max(min(most, pins.size // 2 + 1), 1)
    if HL_RECORD_GROWTH * (r.size + 1) > INT32_MAX:
        raise MemoryError
    r.separator, r.separator_size, r.out_separator = separator, len(separator), out_separator
    r.header, r.header_size, r.width, r.lines_to_pass = header, len(header), width, lines_to_pass
    r.at_end, r.quote, r.backslash, r.wary = at_end, quote, backslash, wary
    r.skip_bad_lines = skip_bad_lines
    out, columns = empty(HL_RECORD_GROWTH * (r.size + 1), "u1"), empty((3, r.room), "i4")
    r.out, r.lines = <char *>pins.pin(out, BYTES, 0), <int32_t *>pins.pin(columns, INT32, 0)
    r.ends, r.widths = r.lines + r.room, r.lines + 2 * r.room
    with nogil:
        fault = hl_frame_records(&r)
    cdef Framed framed = Framed.__new__(Framed)
    framed.lines, framed.ends, framed.widths = columns[:, : r.n_records]
    framed.text = out[: r.ends[r.n_records - 1] if r.n_records else 0]
    framed.n_lines, framed.n_skipped, framed.used = r.n_lines, r.n_skipped, r.used
    if fault:
        kind = ("width", "stray quote", "open quote")[fault - 1]
        framed.fault = kind, r.text[r.used : r.fault_end], r.fault_width
    return framed


cdef hl_strings pin_strings(Pins pins, offsets, text, int64_t padding) except *:
    cdef hl_strings strings
    strings.text = <const char *>pins.pin(text, BYTES, padding)
    strings.offsets = pins.indptr(offsets, pins.size - padding)
    strings.count = pins.size - 1
    return strings


def read_numbers(offsets, text, char mark):
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_strings strings = pin_strings(pins, offsets, text, 0)
    values = empty(strings.count)
    cdef double *out = pins.doubles(values, 0)
    with nogil:
        hl_read_numbers(strings, mark, out)
    return values


def hash_words(offsets, text, uint32_t seed, int bits, int ngram, bint naming=False):
    """Return indptr, keys and, if naming, spans. The text needs eight more bytes at its end."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_strings strings = pin_strings(pins, offsets, text, 8)
    cdef int64_t room = <int64_t>ngram * strings.offsets[strings.count]
    if not (1 <= ngram <= HL_LONGEST_GRAM and 1 <= bits <= 31):
        raise ValueError("ngram or bits is out of range")
    if room > INT32_MAX:
        raise MemoryError
    indptr, keys = empty(strings.count + 1, "i4"), empty(room, "i4")
    spans = empty((room, 2), "i4") if naming else None
    cdef int32_t *bounds = <int32_t *>pins.pin(indptr, INT32, 0)
    cdef int32_t *hashes = <int32_t *>pins.pin(keys, INT32, 0)
    cdef int32_t *places = <int32_t *>pins.pin(spans, INT32 | OPTIONAL, 0)
    with nogil:
        hl_hash_words(strings, seed, (<uint32_t>1 << bits) - 1, ngram, bounds, hashes, places)
    count = bounds[strings.count]
    return indptr, keys[:count], spans[:count] if naming else None


def assemble(list parts not None, int64_t n_rows, bint single_precision=True):
    """CSR arrays from parts: (values, centre, factor, key), (keys,) or (indptr, keys, values)."""
    cdef Pins pins, outputs = Pins.__new__(Pins)
    cdef int64_t k, n_parts = len(parts), room = 1
    cdef void *numbers
    if n_rows < 0:
        raise ValueError("n_rows is negative")
    table = numpy.zeros(n_parts * sizeof(hl_part) // 8 + 1)
    cdef hl_part *p = <hl_part *>outputs.doubles(table, 0)
    held = [Pins.__new__(Pins) for _ in parts]
    for k in range(n_parts):
        part, pins = parts[k], held[k]
        if len(part) == 4:
            numbers = pins.pin(part[0], FLOAT64 | INT32, n_rows)
            if pins.last.itemsize == 4:
                p[k].integers = <int32_t *>numbers
            else:
                p[k].values = <double *>numbers
            p[k].centre, p[k].factor, p[k].key = part[1:]
        elif len(part) == 1:
            p[k].keys = <int32_t *>pins.pin(part[0], INT32, n_rows)
        else:
            p[k].keys = <int32_t *>pins.pin(part[1], INT32, 0)
            p[k].values = pins.doubles(part[2], pins.size)
            p[k].indptr = pins.indptr(part[0], len(part[1]))
            if pins.size != n_rows + 1:
                raise Unreadable("malformed CSR structure")
        room += p[k].indptr[n_rows] if p[k].indptr else n_rows
    if room > INT32_MAX:
        raise MemoryError
    indptr, keys = empty(n_rows + 1, "i4"), empty(room, "i4")
    data = empty(room, "f4" if single_precision else "f8")
    cdef int32_t *bounds = <int32_t *>outputs.pin(indptr, INT32, 0)
    cdef int32_t *indices = <int32_t *>outputs.pin(keys, INT32, 0)
    cdef void *values = outputs.pin(data, FLOAT32 | FLOAT64, 0)
    with nogil:
        hl_assemble(p, n_parts, n_rows, bounds, indices, values, single_precision)
    return indptr, keys[: bounds[n_rows]], data[: bounds[n_rows]]
