# The svmlight and Vowpal Wabbit parsers, and the feature hash.

cdef extern from "text/text.h" nogil:
    enum: HL_TEXT_PADDING
    ctypedef enum hl_fault:
        HL_PARSED, HL_NO_ROOM, HL_TOO_NARROW, HL_OUT_OF_MEMORY, HL_REPEATED_INDEX

    ctypedef struct hl_head:
        pass

    ctypedef struct hl_name:
        pass

    ctypedef struct hl_text:
        const char *text
        int64_t size
        bint skip_bad_lines, any_magnitude, single_precision, wide_indices, hash_all
        uint32_t mask
        int ngram
        const uint8_t *ignored
        const int32_t *marks
        hl_head *heads
        int32_t *indptr
        void *indices
        void *values
        hl_name *names
        char *labels
        char *tags
        int64_t row_room, entry_room, n_rows, n_entries, n_lines, n_skipped, n_qids
        int64_t labels_size, tags_size, lowest, highest, repeated_index, fault_begin, fault_end

    ctypedef hl_fault (*hl_parser)(hl_text *) noexcept nogil
    int hl_parsers_limit()
    hl_parser hl_select_parser(int, int)
    uint32_t hl_hash(const char *, int64_t, uint32_t)
    int64_t hl_sum_repeats(int32_t *, int64_t, int32_t *, void *, bint)

cdef int parsers_limit = hl_parsers_limit()
TEXT_PADDING = HL_TEXT_PADDING
HEAD = numpy.dtype(
    [("label", "f8"), ("weight", "f8"), ("base", "f8"), ("qid", "i8"), ("line", "i8")]
)
FAULTS = (
    None, None, None, None, "control byte", "label", "weight", "base", "qid", "extra word",
    "no bar", "namespace", "value", "pair", "large index", "repeated index",
)
assert HEAD.itemsize == sizeof(hl_head) and len(FAULTS) == HL_REPEATED_INDEX + 1


@cython.final
cdef class Parsed:
    """The rows of a text, up to its first fault: the fault's name, and the token."""

    cdef readonly object heads, indptr, indices, data, names, labels, tags, fault
    cdef readonly int64_t n_lines, n_skipped, n_qids
    cdef readonly int64_t lowest, highest  # of svmlight's indices; without any, 1 and -1


cdef class Parser:
    """Threads may share one. It remembers how many rows and entries a byte of text has needed."""

    cdef hl_text options
    cdef bytes ignored
    cdef Pins pins
    cdef bint vw
    cdef double rows_per_byte, entries_per_byte

    def __cinit__(
        self, bint vw, *, bint skip_bad_lines=False, bint any_magnitude=False,
        bint single_precision=False, int bits=18, bint hash_all=False, int ngram=1,
        bytes ignored=b"", marks=None,
    ):
        if not 0 < bits < 32:
            raise ValueError("bits must lie between 1 and 31")
        self.vw, self.rows_per_byte, self.entries_per_byte = vw, 1 / 64., 1 / 4.
        self.ignored = bytes([initial in ignored for initial in range(256)])
        self.options.ignored = self.ignored
        self.pins = Pins.__new__(Pins)
        self.options.marks = <const int32_t *>self.pins.pin(marks, INT32 | OPTIONAL, 256)
        self.options.skip_bad_lines, self.options.any_magnitude = skip_bad_lines, any_magnitude
        self.options.single_precision = single_precision or vw
        self.options.mask = (<uint32_t>1 << bits) - 1
        self.options.hash_all, self.options.ngram = hash_all, ngram

    def parse(self, buffer, int64_t size, bint naming=False):
        """The first `size` bytes: whole lines, with TEXT_PADDING bytes of anything after them."""
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_text text = self.options
        text.text = <const char *>pins.pin(buffer, BYTES, size + HL_TEXT_PADDING)
        if not 0 <= size < 1 << 27 or (size and text.text[size - 1] != b"\n"):
            raise Unreadable("the text must end a line, and be under 128 MiB")
        text.size, text.lowest, text.highest = size, 1, -1
        text.row_room = <int64_t>(size * self.rows_per_byte) + 16
        text.entry_room = <int64_t>(size * self.entries_per_byte) + 1024
        while (parsed := self.attempt(&text, naming)) is None:
            self.rows_per_byte = max(self.rows_per_byte, (text.row_room - 16.) / size)
            self.entries_per_byte = max(self.entries_per_byte, (text.entry_room - 1024.) / size)
        return parsed

    cdef Parsed attempt(self, hl_text *plan, bint naming):
        """None if there was too little room, of which the plan then has more."""
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_text text = plan[0]
        cdef hl_fault fault
        cdef int64_t room = text.entry_room, lines_room = text.size + 1
        if room > INT32_MAX:
            raise MemoryError
        heads, indptr = empty(5 * text.row_room), empty(text.row_room + 1, "i4")
        indices = empty(room, "i8" if text.wide_indices else "i4")
        data = empty(room, "f4" if text.single_precision else "f8")
        names, lines = empty((room, 4), "i4") if naming else None, empty(2 * lines_room, "u1")
        text.heads = <hl_head *>pins.doubles(heads, 0)
        text.indptr = <int32_t *>pins.pin(indptr, INT32, 0)
        text.indices = pins.pin(indices, INT32 | INT64, 0)
        text.values = pins.pin(data, FLOAT32 | FLOAT64, 0)
        text.names = <hl_name *>pins.pin(names, INT32 | OPTIONAL, 0)
        text.labels = <char *>pins.pin(lines, BYTES, 0)
        text.tags = text.labels + lines_room
        with nogil:
            fault = hl_select_parser(min(instruction_set, parsers_limit), self.vw)(&text)
        if fault == HL_OUT_OF_MEMORY:
            raise MemoryError
        if fault == HL_TOO_NARROW:
            plan.wide_indices = self.options.wide_indices = True
            return None
        if fault == HL_NO_ROOM:
            if text.n_rows == text.row_room:
                plan.row_room *= 2
            else:
                plan.entry_room *= 2
            return None

        cdef Parsed parsed = Parsed.__new__(Parsed)
        parsed.heads, parsed.indptr = heads.view(HEAD)[: text.n_rows], indptr[: text.n_rows + 1]
        parsed.indices, parsed.data = indices[: text.n_entries], data[: text.n_entries]
        parsed.names = names[: text.n_entries] if naming else None
        parsed.labels = text.labels[: text.labels_size]
        parsed.tags = text.tags[: text.tags_size] if text.tags_size > text.n_rows else None
        parsed.n_lines, parsed.n_skipped, parsed.n_qids = text.n_lines, text.n_skipped, text.n_qids
        parsed.lowest, parsed.highest = text.lowest, text.highest
        if fault == HL_REPEATED_INDEX:
            parsed.fault = FAULTS[fault], b"%d" % text.repeated_index
        elif fault != HL_PARSED:
            parsed.fault = FAULTS[fault], text.text[text.fault_begin : text.fault_end]
        return parsed


def murmur_hash(bytes text not None, uint32_t seed=0):
    cdef bytes readable = text + bytes(8)
    return hl_hash(readable, len(text), seed)


def sum_repeats(indptr, indices, data):
    """Sum the repeated indices of each CSR row, in place, and return the count of entries."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef int32_t *columns = <int32_t *>pins.pin(indices, INT32 | WRITABLE, 0)
    cdef int64_t count = pins.size
    cdef void *values = pins.pin(data, FLOAT32 | FLOAT64 | WRITABLE, count)
    cdef bint single_precision = pins.last.itemsize == 4
    cdef int32_t *bounds = pins.indptr(indptr, count, WRITABLE)
    with nogil:
        count = hl_sum_repeats(bounds, pins.size - 1, columns, values, single_precision)
    if count < 0:
        raise MemoryError
    return count
