# From the keys of features to the columns of a model. The arrays are a features.slots.Slots's.

cdef extern from "hingeline.h" nogil:
    ctypedef struct hl_slots:
        int32_t *near
        int32_t *far
        int32_t *keys
        int64_t n_near, n_far, n_slots, room

    int64_t hl_assign_slots(hl_slots *, int32_t *, int64_t)
    void hl_find_slots(const hl_slots *, int32_t *, int64_t)


cdef hl_slots pin_slots(Pins pins, near, far, keys, int64_t n_slots) except *:
    cdef hl_slots table
    table.near, table.n_near = <int32_t *>pins.pin(near, INT32 | WRITABLE, 0), len(near)
    table.far, table.n_far = <int32_t *>pins.pin(far, INT32 | WRITABLE, 2), len(far)
    table.keys, table.room = <int32_t *>pins.pin(keys, INT32 | WRITABLE, n_slots), len(keys)
    table.n_slots = max(n_slots, 0)
    return table


def assign_slots(indices, near, far, keys, int64_t n_slots):
    """Return how many indices were replaced before an array ran out, and the new n_slots."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_slots table = pin_slots(pins, near, far, keys, n_slots)
    cdef int32_t *items = <int32_t *>pins.pin(indices, INT32 | WRITABLE, 0)
    cdef int64_t done
    with nogil:
        done = hl_assign_slots(&table, items, pins.size)
    return done, table.n_slots


def find_slots(indices, near, far, keys):
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_slots table = pin_slots(pins, near, far, keys, 0)
    cdef int32_t *items = <int32_t *>pins.pin(indices, INT32 | WRITABLE, 0)
    with nogil:
        hl_find_slots(&table, items, pins.size)
