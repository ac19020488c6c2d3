# Adaptive SGD. `state` is an engine.adaptive.AdaptiveLearner.

cdef extern from "hingeline.h" nogil:
    enum: HL_COLUMN_FIELDS

    ctypedef struct hl_stream:
        double n_rows, n_centred

    ctypedef struct hl_stream_lane:
        pass

    ctypedef struct hl_input:
        pass

    ctypedef struct hl_layer:
        int64_t n_units, stride
        double dropout, first_size, input_step, output_step, input_ridge
        uint64_t seed
        hl_input *inputs
        double *weights
        double *mean_weights
        double *outputs
        double *mean_outputs
        double *output_squares

    ctypedef struct hl_adaptive:
        hl_objective objective
        const hl_lane *lanes
        int64_t n_lanes, n_columns, field_stride, column_stride
        hl_stream *stream
        hl_stream_lane *scalars
        double *fields
        double *means
        int32_t *centred
        const hl_layer *layer

    ctypedef struct hl_pass:
        const int32_t *order
        int64_t count
        double *scores
        double floor, ceiling
        bint revisits, may_interrupt

    hl_status hl_adaptive_pass(const hl_batch *, const hl_adaptive *, bint, uint64_t, bint)
    double hl_current_share(const hl_stream *)
    void hl_adaptive_refresh(const hl_adaptive *)
    void hl_adaptive_fork(const hl_adaptive *, const hl_adaptive *, int64_t)
    void hl_adaptive_merge(const hl_adaptive *, const hl_adaptive *, int64_t)
    void hl_adaptive_assign(const hl_adaptive *, int64_t, const double *, double)
    double hl_adaptive_report(const hl_adaptive *, int64_t, const int64_t *, int64_t, void *, bint)

COLUMN_FIELDS = ("centre", "scale", "non_zeros", "squares", "sum", "mark")
STREAM_SCALARS = (
    "n_rows", "weight", "entries", "n_centred", "next_refresh", "last_snapshot", "next_snapshot",
    "average_from", "step_factor", "is_compact",
)
STREAM_LANE_SCALARS = (
    "weight", "eta", "spread", "intercept", "intercept_root", "mean_intercept", "target_mean",
    "target_squares",
)
INPUT_FIELDS = ("centre", "scale", "squares", "decayed")
assert 8 * len(INPUT_FIELDS) == sizeof(hl_input)
assert len(COLUMN_FIELDS) == HL_COLUMN_FIELDS
assert 8 * len(STREAM_SCALARS) == sizeof(hl_stream)
assert 8 * len(STREAM_LANE_SCALARS) == sizeof(hl_stream_lane)


@cython.final
cdef class Adaptive:
    """The C view of an AdaptiveLearner's arrays. Only a writable one can learn."""

    cdef hl_adaptive c
    cdef hl_layer layer
    cdef Pins pins
    cdef readonly bint writable
    cdef bint busy

    def __cinit__(self, state, bint writable):
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_adaptive *c = &self.c
        cdef int access = WRITABLE if writable else 0
        self.pins, self.writable = pins, writable
        c.objective = to_objective(state.objective)
        c.n_lanes, c.n_columns = state.means.shape
        cdef int64_t n_fields = padded(HL_COLUMN_FIELDS + 2 * c.n_lanes, HL_PADDING)
        cdef int64_t width = padded(c.n_columns + 1, HL_PADDING)
        c.field_stride = 1 if state.by_column else width
        c.column_stride = n_fields if state.by_column else 1
        c.fields = pins.doubles(state.table, n_fields * width, access)
        c.means = pins.doubles(state.means, c.n_lanes * c.n_columns, access)
        c.stream = <hl_stream *>pins.doubles(state.stream, len(STREAM_SCALARS), access)
        c.scalars = <hl_stream_lane *>pins.doubles(
            state.scalars, c.n_lanes * len(STREAM_LANE_SCALARS), access
        )
        c.centred = pins.indices(state.centred, c.n_columns, access)
        if not 0 <= c.stream.n_centred <= pins.size == c.n_columns:
            raise Unreadable("the centred columns do not match the model")
        if state.layer is not None:
            self.pin_layer(state.layer, access)

    cdef int pin_layer(self, state, int access) except -1:
        cdef hl_layer *c = &self.layer
        c.n_units, c.dropout, c.seed = state.design
        c.first_size, c.input_step, c.output_step, c.input_ridge = state.sizes
        if not (0 < c.n_units <= 1 << 20 and 0 <= c.dropout < 1):
            raise Unreadable("no such layer")
        c.stride = padded(c.n_units, HL_PADDING)
        cdef int64_t n_inputs = self.c.n_columns + 1, n_outputs = self.c.n_lanes * c.stride
        c.inputs = <hl_input *>self.pins.doubles(state.inputs, n_inputs * len(INPUT_FIELDS), access)
        c.weights = self.pins.doubles(state.weights, n_inputs * c.stride, access)
        c.mean_weights = self.pins.doubles(state.mean_weights, n_inputs * c.stride, access)
        c.outputs = self.pins.doubles(state.outputs, n_outputs, access)
        c.mean_outputs = self.pins.doubles(state.mean_outputs, n_outputs, access)
        c.output_squares = self.pins.doubles(state.output_squares, n_outputs, access)
        self.c.layer = c
        return 0

    @property
    def current_share(self):
        """That of the current weights, in the mean that is reported."""
        return hl_current_share(self.c.stream)

    cdef int require_writable(self) except -1:
        if self.busy:
            raise RuntimeError("Another thread is already training this model.")
        if not self.writable:
            raise Unreadable("the state is read-only")
        return 0

    cdef hl_adaptive for_batch(self, Pins pins, Batch batch, lanes) except *:
        cdef hl_adaptive model = self.c
        self.require_writable()
        if batch.c.n_columns != model.n_columns or batch.sparse != (model.field_stride == 1):
            raise Unreadable("the rows do not match the model")
        if model.objective.loss.family >= HL_MULTINOMIAL:
            pins.indices(batch.targets, model.n_lanes)
        model.lanes = batch.pin_lanes(pins, lanes, model.n_lanes)
        return model

    def train(self, Batch batch not None, lanes, bint shuffle, uint64_t seed, bint may_interrupt):
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_adaptive model = self.for_batch(pins, batch, lanes)
        cdef hl_status status
        self.busy = True
        with nogil:
            status = hl_adaptive_pass(&batch.c, &model, shuffle, seed, may_interrupt)
        self.busy = False
        check(status)

    def follow(self, Batch batch not None, lanes, order, scores, bounds, bint revisits):
        """Train on the listed rows, and write the scores that each had before its own step."""
        cdef Pins pins = Pins.__new__(Pins)
        cdef hl_adaptive model = self.for_batch(pins, batch, lanes)
        cdef hl_pass plan = hl_pass(NULL, 0, NULL, 0, 0, revisits, True)
        cdef hl_status status
        plan.order = pins.indices(order, batch.c.n_rows)
        plan.count = pins.size
        plan.floor, plan.ceiling = bounds
        plan.scores = pins.doubles(scores, plan.count * model.n_lanes, WRITABLE | OPTIONAL)
        if batch.c.pairs:
            raise Unreadable("pairs have an order of their own")
        self.busy = True
        with nogil:
            status = batch.c.kernels.adaptive_steps(&batch.c, &model, &plan)
        self.busy = False
        check(status)

    @property
    def n_rows(self):
        return self.c.stream.n_rows

    cdef int require_alike(self, Adaptive other) except -1:
        cdef hl_adaptive *a = &self.c
        cdef hl_adaptive *b = &other.c
        if a.layer or b.layer or a.n_lanes != b.n_lanes or a.n_columns != b.n_columns:
            raise Unreadable("a shard must be a linear model of the same shape")
        return self.require_writable()

    def fork(self, Adaptive model not None, int64_t n_shards):
        """Become one of so many shards of the model."""
        self.require_alike(model)
        with nogil:
            hl_adaptive_fork(&model.c, &self.c, n_shards)

    def merge(self, list shards):
        cdef Adaptive shard
        cdef int64_t k, n_shards = len(shards)
        cdef bytearray room = bytearray(n_shards * sizeof(hl_adaptive))
        cdef hl_adaptive *items = <hl_adaptive *><char *>room
        for k in range(n_shards):
            shard = <Adaptive?>shards[k]
            self.require_alike(shard)
            items[k] = shard.c
        hl_adaptive_merge(&self.c, items, n_shards)

    def refresh(self):
        self.require_writable()
        hl_adaptive_refresh(&self.c)

    def assign(self, coef, intercept):
        cdef Pins pins = Pins.__new__(Pins)
        cdef const double *weights = pins.doubles(coef, self.c.n_lanes * self.c.n_columns)
        cdef const double *intercepts = pins.doubles(intercept, self.c.n_lanes)
        cdef int64_t k
        self.require_writable()
        for k in range(self.c.n_lanes):
            hl_adaptive_assign(&self.c, k, weights + k * self.c.n_columns, intercepts[k])

    def report(self, Batch batch, coef, intercept):
        cdef Pins pins = Pins.__new__(Pins)
        cdef int64_t k, n_columns = self.c.n_columns
        cdef Columns columns = Columns(batch, n_columns)
        cdef double *intercepts = pins.doubles(intercept, self.c.n_lanes, WRITABLE)
        cdef char *out = <char *>pins.pin(
            coef, FLOAT32 | FLOAT64 | WRITABLE, self.c.n_lanes * n_columns
        )
        cdef int itemsize = pins.last.itemsize
        for k in range(self.c.n_lanes):
            intercepts[k] = hl_adaptive_report(
                &self.c, k, columns.items, columns.count, out + k * n_columns * itemsize,
                itemsize == 4
            )
        return intercept
