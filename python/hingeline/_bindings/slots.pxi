# From the keys of features to the columns of a model.

cdef extern from "hingeline.h" nogil:
    ctypedef struct hl_slots:
        int32_t *slots
        int32_t *keys
        int64_t n_keys, n_slots, room

    int64_t hl_assign_slots(hl_slots *, int32_t *, int64_t)
    void hl_find_slots(const hl_slots *, int32_t *, int64_t)


def assign_slots(indices, slots, keys, int64_t n_slots):
    """Return how many indices were replaced before an array ran out, and the new n_slots."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_slots table
    cdef int64_t done
    table.slots, table.n_keys = <int32_t *>pins.pin(slots, INT32 | WRITABLE, 0), len(slots)
    table.keys, table.room = <int32_t *>pins.pin(keys, INT32 | WRITABLE, n_slots), len(keys)
    table.n_slots = max(n_slots, 0)
    cdef int32_t *items = <int32_t *>pins.pin(indices, INT32 | WRITABLE, 0)
    with nogil:
        done = hl_assign_slots(&table, items, pins.size)
    return done, table.n_slots


def find_slots(indices, slots):
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_slots table
    table.slots, table.n_keys = <int32_t *>pins.pin(slots, INT32, 0), len(slots)
    cdef int32_t *items = <int32_t *>pins.pin(indices, INT32 | WRITABLE, 0)
    with nogil:
        hl_find_slots(&table, items, pins.size)
