# Dual coordinate ascent. `frame` is an engine.frame.Frame, `state` an engine.dual.DualSolver.

cdef extern from "hingeline.h" nogil:
    ctypedef struct hl_frame:
        const double *centres
        const int32_t *slots
        const int64_t *columns
        int64_t n_slots, n_centred

    ctypedef struct hl_dual_lane:
        pass

    ctypedef struct hl_visit:
        pass

    ctypedef struct hl_dual:
        const hl_batch *batch
        const hl_lane *lanes
        hl_dual_lane *scalars
        int64_t n_lanes, column_stride, lane_stride
        hl_loss loss
        bint thresholded, positive
        double repeats
        hl_frame frame
        const double *stiffness
        double *w
        double *z
        double *h
        double *centre
        double *momentum
        double *mean
        double *duals

    enum: HL_MOST_LANES
    int64_t HL_SLOT_STRIDE(int64_t)
    hl_status hl_dual_epoch(const hl_dual *, int32_t *, int64_t, hl_visit *, bint, uint64_t, bint)
    void hl_dual_swap_mean(const hl_dual *)

MOST_LANES = HL_MOST_LANES
DUAL_SCALARS = (
    "l1", "l2", "anchor_smoothing", "anchor_bound", "anchor_dual",
    "intercept", "intercept_origin", "kappa",
    "next_kappa", "active", "least_gain", "gain", "dual_square", "stepped_square", "stepped_size",
    "size", "residual", "intercept_size", "intercept_residual", "penalty_gap", "loss", "loss_gap",
    "visits", "kept", "moved_at", "averaged_at", "mean_weight",
)
assert 8 * len(DUAL_SCALARS) == sizeof(hl_dual_lane)


def slot_stride(int64_t n_slots):
    return HL_SLOT_STRIDE(n_slots)


cdef hl_frame pin_frame(Pins pins, Batch batch, frame) except *:
    cdef hl_frame c = hl_frame(NULL, NULL, NULL, batch.c.n_columns, 0)
    if batch.sparse:
        c.columns = <const int64_t *>pins.pin(frame.columns, INT64, 0)
        c.n_slots, c.n_centred = pins.size, frame.n_centred
        c.slots = <const int32_t *>pins.pin(frame.slots, INT32, batch.c.n_columns)
    c.centres = pins.doubles(frame.centres, c.n_centred if batch.sparse else padded(c.n_slots, HL_PADDING))
    return c


def column_moments(Batch batch not None, frame, rows, sums):
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_status status
    cdef hl_frame c = pin_frame(pins, batch, frame)
    cdef double *results = pins.doubles(sums, 4 * padded(batch.c.n_columns, HL_PADDING), WRITABLE)
    cdef const int32_t *listed = pins.indices(rows, batch.c.n_rows)
    with nogil:
        status = batch.c.kernels.column_moments(&batch.c, &c, listed, pins.size, results)
    check(status)


@cython.final
cdef class Dual:
    """The C view of a DualSolver's arrays."""

    cdef hl_dual c
    cdef Pins pins
    cdef Batch batch

    def __cinit__(self, Batch batch not None, state, objective, frame):
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_dual *c = &self.c
        self.pins, self.batch = pins, batch
        c.batch, c.loss, c.n_lanes = &batch.c, to_loss(objective.loss), len(state.lanes)
        c.thresholded, c.positive = objective.thresholded, objective.positive
        c.repeats = state.repeats
        if objective.loss.couples_lanes:
            pins.indices(batch.targets, c.n_lanes)
        elif c.n_lanes > HL_MOST_LANES:
            raise ValueError("too many lanes")
        c.lanes = batch.pin_lanes(pins, state.lanes, c.n_lanes)
        c.scalars = <hl_dual_lane *>pins.doubles(state.scalars, c.n_lanes * len(DUAL_SCALARS), WRITABLE)
        c.frame = pin_frame(pins, batch, frame)
        if not batch.sparse:
            c.column_stride, c.lane_stride = 1, padded(batch.c.n_columns, HL_PADDING)
        else:
            c.column_stride, c.lane_stride = padded(c.n_lanes, HL_LANE_BLOCK) if c.n_lanes > 1 else 1, 1
        c.w = pins.doubles(
            state.w, max(c.column_stride * batch.c.n_columns, c.lane_stride * c.n_lanes), WRITABLE
        )
        cdef int64_t size = c.n_lanes * HL_SLOT_STRIDE(c.frame.n_slots)
        c.stiffness = pins.doubles(state.stiffness, HL_SLOT_STRIDE(c.frame.n_slots))
        c.z, c.h = pins.doubles(state.z, size, WRITABLE), pins.doubles(state.h, size, WRITABLE)
        c.centre = pins.doubles(state.centre, size, WRITABLE)
        c.momentum = pins.doubles(state.momentum, size, WRITABLE)
        c.mean = pins.doubles(state.mean, size, WRITABLE)
        c.duals = pins.doubles(state.duals, batch.c.n_rows * c.n_lanes, WRITABLE)

    def epoch(self, order, visits, bint shuffle, uint64_t seed, bint restart_mean):
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_status status
        cdef int32_t *rows = pins.indices(order, self.batch.c.n_rows, WRITABLE)
        cdef int64_t count = pins.size
        cdef hl_visit *room = <hl_visit *>pins.pin(visits, INT64 | WRITABLE, 4 * count)
        with nogil:
            status = hl_dual_epoch(&self.c, rows, count, room, shuffle, seed, restart_mean)
        check(status)

    def swap_mean(self):
        with nogil:
            hl_dual_swap_mean(&self.c)

    def evaluate(self):
        cdef hl_status status
        with nogil:
            status = self.batch.c.kernels.dual_evaluate(&self.c)
        check(status)

    def combine(self):
        cdef hl_status status
        with nogil:
            status = self.batch.c.kernels.dual_combine(&self.c)
        check(status)
