# Dual coordinate ascent. `frame` is an engine.frame.Frame, `state` an engine.dual.DualSolver.

cdef extern from "hingeline.h" nogil:
    ctypedef struct hl_frame:
        const double *centres
        const int32_t *slots
        const int64_t *columns
        int64_t n_slots, n_centred

    ctypedef struct hl_dual_lanes:
        double *output

    ctypedef struct hl_visit:
        pass

    ctypedef struct hl_dual:
        const hl_batch *batch
        hl_dual_lanes lanes
        int64_t n_lanes, stride, slot_stride
        hl_loss loss
        bint thresholded, positive, side_by_side
        hl_frame frame
        const double *stiffness
        double *w
        double *z
        double *h
        double *centre
        double *momentum
        double *mean
        const double *easing
        double *duals
        const uint64_t *members

    ctypedef struct hl_epoch:
        int32_t *order
        int64_t count
        hl_visit *room
        uint64_t seed
        bint shuffle, restart_mean, centre_on_mean, resumes, pauses, roams

    enum: HL_MOST_LANES
    hl_status hl_dual_epoch(const hl_dual *, const hl_epoch *)
    void hl_dual_threshold(const hl_dual *)
    void hl_dual_swap_mean(const hl_dual *)

MOST_LANES = HL_MOST_LANES
DUAL_SCALARS = tuple(
    """
    output positive_weight negative_weight l1 l2 active plain_h kappa next_kappa
    b b_z b_h b_centre b_momentum b_mean b_origin anchor_smoothing anchor_bound anchor_dual
    least_gain reach repeats kept dual_square stepped score_change gain stepped_square stepped_size
    size residual b_size b_residual penalty_gap loss loss_gap
    visits moved_at averaged_at mean_weight chosen first second
    """.split()
)
assert len(DUAL_SCALARS) * sizeof(double *) == sizeof(hl_dual_lanes)


cdef hl_frame pin_frame(Pins pins, Batch batch, frame) except *:
    cdef hl_frame c = hl_frame(NULL, NULL, NULL, batch.c.n_columns, batch.c.n_columns)
    if batch.sparse:
        c.columns = <const int64_t *>pins.pin(frame.columns, INT64, 0)
        c.n_slots, c.n_centred = pins.size, frame.n_centred
        c.slots = <const int32_t *>pins.pin(frame.slots, INT32, batch.c.n_columns)
    c.centres = pins.doubles(
        frame.centres, c.n_centred if batch.sparse else padded(c.n_slots, HL_PADDING)
    )
    return c


def column_moments(Batch batch not None, frame, rows, sums, pulls=None):
    cdef Pins pins = Pins.__new__(Pins)
    cdef hl_status status
    cdef hl_frame c = pin_frame(pins, batch, frame)
    cdef double *results = pins.doubles(sums, 4 * padded(batch.c.n_columns, HL_PADDING), WRITABLE)
    cdef const double *by_row = pins.doubles(pulls, batch.c.n_rows, OPTIONAL)
    cdef const int32_t *listed = pins.indices(rows, batch.c.n_rows)
    with nogil:
        status = batch.c.kernels.column_moments(&batch.c, &c, listed, pins.size, by_row, results)
    check(status)


@cython.final
cdef class Dual:
    """The C view of a DualSolver's arrays."""

    cdef hl_dual c
    cdef Pins pins
    cdef Batch batch

    def __cinit__(self, Batch batch not None, state, objective, frame, members=None):
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_dual *c = &self.c
        self.pins, self.batch = pins, batch
        c.batch, c.loss, c.n_lanes = &batch.c, to_loss(objective.loss), len(state.lanes)
        c.thresholded, c.positive = objective.thresholded, objective.positive
        c.side_by_side = state.side_by_side
        if objective.loss.couples_lanes:
            pins.indices(batch.targets, c.n_lanes)
        elif c.n_lanes > HL_MOST_LANES:
            raise ValueError("too many lanes")
        batch.pin_lanes(pins, state.lanes, c.n_lanes)
        cdef int64_t field, room = padded(c.n_lanes, HL_PADDING)
        cdef double *scalars = pins.doubles(state.scalars, room * len(DUAL_SCALARS), WRITABLE)
        for field in range(len(DUAL_SCALARS)):
            (<double **>&c.lanes)[field] = scalars + field * room
        c.frame = pin_frame(pins, batch, frame)
        cdef int64_t width = padded(batch.c.n_columns, HL_PADDING)
        cdef int64_t n_slots = padded(c.frame.n_slots + 1, HL_PADDING)
        cdef int64_t height = room if c.side_by_side else c.n_lanes, size = height * n_slots
        c.stride = room if c.side_by_side else width
        c.slot_stride = room if c.side_by_side else n_slots
        c.w = pins.doubles(state.w, height * width, WRITABLE)
        c.stiffness = pins.doubles(state.stiffness, c.frame.n_slots + 1)
        c.z, c.h = pins.doubles(state.z, size, WRITABLE), pins.doubles(state.h, size, WRITABLE)
        c.centre = pins.doubles(state.centre, size, WRITABLE)
        c.momentum = pins.doubles(state.momentum, size, WRITABLE)
        c.mean = pins.doubles(state.mean, size, WRITABLE)
        c.easing = pins.doubles(state.factors, size, OPTIONAL)
        c.duals = pins.doubles(state.duals, batch.c.n_rows * c.n_lanes, WRITABLE)
        c.members = <const uint64_t *>pins.pin(members, INT64 | OPTIONAL, batch.c.n_rows)

    def epoch(
        self, order, room, uint64_t seed, bint shuffle, bint restart_mean=False,
        bint centre_on_mean=False, bint resumes=False, bint pauses=False, bint roams=False,
    ):
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_status status
        cdef hl_epoch epoch = hl_epoch(
            NULL, 0, NULL, seed, shuffle, restart_mean, centre_on_mean, resumes, pauses, roams
        )
        epoch.order = pins.indices(order, self.batch.c.n_rows, WRITABLE)
        epoch.count = pins.size
        epoch.room = <hl_visit *>pins.pin(room, INT64 | WRITABLE, 4 * epoch.count)
        with nogil:
            status = hl_dual_epoch(&self.c, &epoch)
        check(status)

    def threshold(self):
        with nogil:
            hl_dual_threshold(&self.c)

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
