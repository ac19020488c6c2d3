# Scheduled SGD. `state` is an engine.scheduled.ScheduledLearner.

cdef extern from "hingeline.h" nogil:
    ctypedef struct hl_schedule:
        hl_objective objective
        int rate
        double alpha, eta0, power_t, average_from, tol
        int64_t patience
        bint shuffle

    ctypedef struct hl_scheduled_scalars:
        double scale_sum, epoch

    ctypedef struct hl_scheduled_model:
        hl_scheduled_scalars *scalars
        double *v
        double *sums
        double *l1_paid

    ctypedef struct hl_scheduled_task:
        const hl_batch *batch
        const hl_schedule *schedule
        const hl_lane *lane
        const uint8_t *held_out
        int64_t n_trained
        uint32_t seed

    hl_scheduled_model hl_scheduled_lane(const hl_scheduled_model *, int64_t, int64_t)
    bint hl_scheduled_ran_away(const hl_scheduled_scalars *)
    void hl_scheduled_judge(const hl_schedule *, hl_scheduled_scalars *, double)
    hl_status hl_scheduled_run(
        const hl_scheduled_task *, const hl_scheduled_model *, int32_t *, double *, int64_t, bint
    )
    hl_status hl_scheduled_try_pass(
        const hl_scheduled_task *, const hl_scheduled_model *, int64_t, int64_t,
        const uint32_t *, double, double,
    )
    double hl_scheduled_report(const hl_scheduled_model *, const int64_t *, int64_t, void *, bint)

RATES = ("optimal", "invscaling", "constant", "adaptive", "pa1", "pa2")
SCHEDULED_SCALARS = (
    "scale", "intercept", "scale_sum", "intercept_sum", "n_averaged", "inflation", "peak_target",
    "runaway", "step", "eta", "l1_due", "square_norm", "abs_norm", "cost", "epoch", "best",
    "stalls", "stopped",
)
assert 8 * len(SCHEDULED_SCALARS) == sizeof(hl_scheduled_scalars)


cdef int64_t pin_scheduled(
    Pins pins, state, int64_t n_columns, int access, hl_scheduled_model *model
) except -1:
    """Fill in the first lane, and return the number of lanes."""
    model.scalars = <hl_scheduled_scalars *>pins.doubles(state.scalars, 1, access)
    cdef int64_t n_lanes = 8 * pins.size // <int64_t>sizeof(hl_scheduled_scalars)
    cdef int64_t size = n_lanes * padded(n_columns + 1, HL_PADDING)
    model.v = pins.doubles(state.v, size, access)
    model.sums = pins.doubles(state.sums, size, access | OPTIONAL)
    model.l1_paid = NULL
    return n_lanes


@cython.final
cdef class Schedule:
    """The C form of an engine.settings.Settings."""

    cdef hl_schedule c

    def __cinit__(self, settings):
        self.c = hl_schedule(
            to_objective(settings.objective), RATES.index(settings.rate), settings.alpha,
            settings.eta0, settings.power_t, settings.average_from,
            -float("inf") if settings.tol is None else settings.tol, settings.patience,
            settings.shuffle,
        )

    def run(
        self, Batch batch not None, lanes, state, int64_t k, l1_paid, held_out, int64_t n_trained,
        uint32_t seed, order, costs, bint judge,
    ):
        """Train lane k for at most len(costs) more epochs."""
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_scheduled_model model
        cdef hl_status status
        cdef int64_t n_rows = batch.c.n_rows, stride = padded(batch.c.n_columns + 1, HL_PADDING)
        if not 0 <= k < pin_scheduled(pins, state, batch.c.n_columns, WRITABLE, &model):
            raise IndexError(k)
        model = hl_scheduled_lane(&model, k, stride)
        model.l1_paid = pins.doubles(l1_paid, stride, WRITABLE | OPTIONAL)
        cdef hl_scheduled_task task = hl_scheduled_task(
            &batch.c, &self.c, batch.pin_lanes(pins, lanes, k + 1) + k,
            <const uint8_t *>pins.pin(held_out, BOOL | OPTIONAL, n_rows), n_trained, seed,
        )
        cdef int32_t *rows = <int32_t *>pins.pin(order, INT32 | WRITABLE, n_rows)
        cdef double *results = pins.doubles(costs, 0, WRITABLE)
        with nogil:
            status = hl_scheduled_run(&task, &model, rows, results, pins.size, judge)
        check(status)

    def judge(self, scalars, double measure):
        """Count an epoch with this measure, lower being better, towards stopping."""
        cdef Pins pins = Pins.__new__(Pins)
        cdef double *fields = pins.doubles(scalars, len(SCHEDULED_SCALARS), WRITABLE)
        hl_scheduled_judge(&self.c, <hl_scheduled_scalars *>fields, measure)

    def try_pass(self, Batch batch not None, lanes, state, seeds, double step, double limit):
        """Make one pass in place; or change nothing and return False."""
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_scheduled_model model
        cdef hl_status status
        cdef int64_t stride = padded(batch.c.n_columns + 1, HL_PADDING)
        cdef int64_t n_lanes = pin_scheduled(pins, state, batch.c.n_columns, WRITABLE, &model)
        model.l1_paid = pins.doubles(state.l1_paid, stride, WRITABLE | OPTIONAL)
        cdef hl_scheduled_task task = hl_scheduled_task(
            &batch.c, &self.c, batch.pin_lanes(pins, lanes, n_lanes), NULL, batch.c.n_rows, 0
        )
        cdef const uint32_t *drawn = <const uint32_t *>pins.pin(seeds, UINT32 | OPTIONAL, n_lanes)
        with nogil:
            status = hl_scheduled_try_pass(&task, &model, n_lanes, stride, drawn, step, limit)
        if status == HL_INTERRUPTED:
            check(status)
        return status == HL_OK


def scheduled_ran_away(scalars):
    cdef Pins pins = Pins.__new__(Pins)
    cdef double *fields = pins.doubles(scalars, len(SCHEDULED_SCALARS))
    return hl_scheduled_ran_away(<hl_scheduled_scalars *>fields)


def scheduled_report(state, int64_t n_columns, Batch batch, coef, intercept):
    """Write every lane's weights in the columns that the batch touches."""
    cdef Pins pins = Pins.__new__(Pins)
    cdef Columns columns = Columns(batch, n_columns)
    cdef hl_scheduled_model lanes, model
    cdef int64_t k, count = pin_scheduled(pins, state, n_columns, 0, &lanes)
    cdef double *intercepts = pins.doubles(intercept, count, WRITABLE)
    cdef char *out = <char *>pins.pin(coef, FLOAT32 | FLOAT64 | WRITABLE, count * n_columns)
    cdef int itemsize = pins.last.itemsize
    for k in range(count):
        model = hl_scheduled_lane(&lanes, k, padded(n_columns + 1, HL_PADDING))
        intercepts[k] = hl_scheduled_report(
            &model, columns.items, columns.count, out + k * n_columns * itemsize, itemsize == 4
        )
