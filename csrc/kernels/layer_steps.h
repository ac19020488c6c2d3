/* The steps of the hidden layer (see layer.h), a vector of units at a time. The output weights take
 * proximal AdaGrad steps. The input weights take AdaGrad steps with one sum for all the units of an
 * input, so that a row changes W by an outer product. For a row of weight s and pulls a,
 *
 *   sigma_ku = sqrt(sum (s a_k h_u)^2) / eta_k,
 *   v_ku = soft(sigma_ku v_ku + s a_k h_u, s l1) / (sigma_ku + s l2);
 *   d_u = h'_u sum_k s a_k v_ku / unit_k,   rate_j = eta / sqrt(sum u_j^2 |d|^2),
 *   W_ju = (W_ju + rate_j u_j d_u) / (1 + rate_j l2 t_j),
 *
 * where t_j is the weight of the rows since input j last took a step.
 * As in the linear term, the sums take the pulls from before the step, and the weights take those
 * after it: the layer adds to each lane's q how far its own step moves the score, to first order.
 */
#include "elementary.h"
#include "random.h"
#include "targets.h"

#define LARGEST_INPUT 1e30 /* in scales: only so that no sum overflows */

/* One row's way through the layer. */
typedef struct {
    int64_t size;
    int64_t *inputs;                    /* those that are not 0, */
    double *values, *squares, *strides; /* their u, their sums, and u times their rate */
    double *kept;                       /* the share of their weights that L2 leaves */
    double *h, *slope, *d;              /* by unit */
    double *softness;                   /* lanes x units: 1 / sigma */
    double *score, *dropped, *q;        /* by lane: v.h, what dropout took from that, and q */
} Signals;

#define EACH_UNIT(layer, u) for (int64_t u = 0; u < (layer)->stride; u += WIDTH)

/* In doubles, for a window of this much room. */
INLINE int64_t signals_room(const hl_adaptive *model, int64_t room) {
    return 5 * (room + HL_PADDING) + (3 + model->n_lanes) * model->layer->stride +
           3 * model->n_lanes;
}

INLINE Signals signals_in(double *memory, const hl_adaptive *model, int64_t room) {
    const int64_t n = room + HL_PADDING, stride = model->layer->stride, n_lanes = model->n_lanes;
    double *by_unit = memory + 5 * n, *by_lane = by_unit + (3 + n_lanes) * stride;
    return (Signals){.inputs = (int64_t *)memory,
                     .values = memory + n,
                     .squares = memory + 2 * n,
                     .strides = memory + 3 * n,
                     .kept = memory + 4 * n,
                     .h = by_unit,
                     .slope = by_unit + stride,
                     .d = by_unit + 2 * stride,
                     .softness = by_unit + 3 * stride,
                     .score = by_lane,
                     .dropped = by_lane + n_lanes,
                     .q = by_lane + 2 * n_lanes};
}

/* Draws are functions of what they are for, so that no state depends on the batches. */
INLINE uint64_t draws_for(const hl_layer *layer, int64_t purpose) {
    return scramble(scramble(layer->seed) + (uint64_t)purpose);
}

INLINE double uniform(uint64_t *state) { return (int64_t)(random_bits(state) >> 11) * 0x1p-53; }

INLINE double usual_entries(const hl_stream *stream) {
    return 1 + stream->entries / stream->weight;
}

/* Random weights tell the units apart. A rare column's are small, or they would stay as noise. */
static __attribute__((noinline)) void draw_weights(const hl_adaptive *model, const Window *window,
                                                   int64_t j) {
    const hl_layer *layer = model->layer;
    double variance = 1;
    if (j > 0) {
        const hl_column column = current_column(model, window, j - 1);
        layer->inputs[j].centre = column.fields[HL_CENTRE * column.stride];
        variance = column.fields[HL_NON_ZEROS * column.stride] / model->stream->weight /
                   usual_entries(model->stream);
    }
    layer->inputs[j].decayed = model->scalars[0].weight;
    uint64_t state = draws_for(layer, -j);
    for (int64_t u = 0; u < layer->n_units; u++)
        layer->weights[j * layer->stride + u] = layer->mean_weights[j * layer->stride + u] =
            layer->first_size * sqrt(variance) * (2 * uniform(&state) - 1);
}

INLINE void list_inputs(const hl_adaptive *model, const Window *window, Signals *signals,
                        int learns) {
    int64_t size = model->objective.fit_intercept != 0;
    double *scales = signals->strides;
    signals->inputs[0] = 0, signals->values[0] = scales[0] = 1;
    EACH_VECTOR (window, e) {
        const vec_mask counts =
            (load(window->x + e) != 0) & (load(field_of(window, HL_SCALE) + e) > 0);
        EACH_BIT (bits_of(counts), u) {
            signals->inputs[size] = column_at(model, window, e + u) + 1;
            signals->values[size] = window->x[e + u];
            scales[size++] = field_of(window, HL_SCALE)[e + u];
        }
    }
    for (int64_t e = 0; e < size; e++)
        signals->values[e] = clip(signals->values[e] / scales[e], -LARGEST_INPUT, LARGEST_INPUT);
    for (int64_t e = 0; learns && e < size; e++) {
        hl_input *input = model->layer->inputs + signals->inputs[e];
        if (UNLIKELY(input->scale == 0)) draw_weights(model, window, signals->inputs[e]);
        input->scale = scales[e];
    }
    signals->size = size;
}

INLINE vec vec_tanh(vec x) { return 1 - 2 / (vec_exp(2 * x) + 1); }

INLINE double output_of(const hl_layer *layer, int64_t k, const double *h) {
    vec sum = splat(0);
    EACH_UNIT (layer, u) sum += load(layer->outputs + k * layer->stride + u) * load(h + u);
    return vec_sum(sum);
}

/* Units that are kept count for more, so that the whole layer gives the mean score. */
INLINE void drop_units(const hl_adaptive *model, const Signals *signals) {
    const hl_layer *layer = model->layer;
    const double boost = 1 / (1 - layer->dropout);
    uint64_t state = draws_for(layer, (int64_t)model->stream->n_rows);
    for (int64_t u = 0; u < layer->n_units; u++) {
        const double factor = boost * (uniform(&state) >= layer->dropout);
        signals->h[u] *= factor, signals->slope[u] *= factor;
    }
    EACH_LANE (model, k) {
        const double whole = signals->score[k];
        signals->score[k] = output_of(layer, k, signals->h);
        signals->dropped[k] = whole - signals->score[k];
    }
}

static void layer_forward(const hl_adaptive *model, const Window *window, Signals *signals,
                          int learns) {
    const hl_layer *layer = model->layer;
    list_inputs(model, window, signals, learns);
    EACH_UNIT (layer, u) {
        vec sum = splat(0);
        for (int64_t e = 0; e < signals->size; e++)
            sum +=
                signals->values[e] * load(layer->weights + signals->inputs[e] * layer->stride + u);
        store(signals->h + u, sum);
    }
    EACH_UNIT (layer, u) {
        const vec h = vec_tanh(load(signals->h + u));
        store(signals->h + u, h), store(signals->slope + u, 1 - h * h);
    }
    EACH_LANE (model, k)
        signals->score[k] = output_of(layer, k, signals->h), signals->dropped[k] = 0;
    if (learns && layer->dropout > 0) drop_units(model, signals);
}

/* 1 / the unit of a v: targets of any size have the same say in the layer that they share. */
INLINE double say_of(const hl_adaptive *model, int64_t k) {
    const hl_loss *loss = &model->objective.loss;
    const double spread = model->scalars[k].spread;
    if (!has_real_scores(loss) || spread == 0) return 1;
    return 1 / greater(isinf(loss->upper) ? spread * spread : spread, 1e-200);
}

/* s a, for a lane that learns from this row. */
INLINE double force_of(const hl_adaptive *model, int64_t k, const double *s, const double *a) {
    return model->scalars[k].eta > 0 ? s[k] * clip(a[k], -LARGEST_GRADIENT, LARGEST_GRADIENT) : 0;
}

/* Work out d, and return |d|^2. */
INLINE double back_propagate(const hl_adaptive *model, const Signals *signals, const double *s,
                             const double *a) {
    const hl_layer *layer = model->layer;
    EACH_UNIT (layer, u) store(signals->d + u, splat(0));
    EACH_LANE (model, k) {
        const double force = force_of(model, k, s, a) * say_of(model, k);
        if (force == 0) continue;
        EACH_UNIT (layer, u)
            add_to(signals->d + u, force * load(layer->outputs + k * layer->stride + u));
    }
    vec sum = splat(0);
    EACH_UNIT (layer, u) {
        const vec d =
            vec_clip(load(signals->d + u) * load(signals->slope + u), splat(-1e100), splat(1e100));
        store(signals->d + u, d);
        sum += d * d;
    }
    return vec_sum(sum);
}

/* Add to the inputs' sums, and return how far a step along d moves the units, over d. */
INLINE double stiffen_inputs(const hl_adaptive *model, const Signals *signals, double square) {
    const hl_layer *layer = model->layer;
    const double eta = layer->input_step * model->stream->step_factor *
                       sqrt(layer->n_units / usual_entries(model->stream));
    double *restrict values = signals->values, *restrict squares = signals->squares;
    double *restrict strides = signals->strides, *restrict kept = signals->kept, reach = 0;
    const double now = model->scalars[0].weight, ridge = layer->input_ridge * model->objective.l2;
    for (int64_t e = 0; e < signals->size; e++) {
        values[e] = clip(values[e], -WILDEST, WILDEST);
        hl_input *input = layer->inputs + signals->inputs[e];
        squares[e] = input->squares += values[e] * values[e] * square;
        kept[e] = signals->inputs[e] > 0 ? greater(now - input->decayed, 0) : 0;
        input->decayed = now;
    }
    for (int64_t e = 0; e < signals->size; e++) {
        const double rate = eta / sqrt(squares[e] + 1e-300);
        strides[e] = rate * values[e];
        kept[e] = 1 / (1 + rate * ridge * kept[e]);
    }
    for (int64_t e = 0; e < signals->size; e++) reach += strides[e] * values[e];
    return reach;
}

/* Add the gradients to the sums, and work out each lane's q. */
static void layer_stiffen(const hl_adaptive *model, Signals *signals, const double *s,
                          const double *a) {
    const hl_layer *layer = model->layer;
    const double square = back_propagate(model, signals, s, a);
    if (square == 0) signals->size = 0; /* the inputs have nothing to learn */
    const double reach = stiffen_inputs(model, signals, square);
    const double unit = layer->output_step * model->stream->step_factor / sqrt(layer->n_units);
    EACH_LANE (model, k) {
        const double force = force_of(model, k, s, a), eta = unit * model->scalars[k].spread;
        const int64_t at = k * layer->stride;
        vec by_outputs = splat(0), by_inputs = splat(0);
        EACH_UNIT (layer, u) {
            const vec h = load(signals->h + u), gradient = force * h;
            const vec squares = load(layer->output_squares + at + u) + gradient * gradient;
            const vec softness = only((vec_mask)(squares > 0), eta / vec_sqrt(squares));
            const vec along = load(layer->outputs + at + u) * load(signals->slope + u);
            store(layer->output_squares + at + u, squares);
            store(signals->softness + at + u, softness);
            by_outputs += softness * h * h, by_inputs += along * along;
        }
        signals->q[k] =
            s[k] * (vec_sum(by_outputs) + reach * (say_of(model, k) * vec_sum(by_inputs)));
    }
}

static void layer_push(const hl_adaptive *model, const Signals *signals, const double *s,
                       const double *a) {
    const hl_layer *layer = model->layer;
    if (signals->size) back_propagate(model, signals, s, a);
    for (int64_t e = 0; e < signals->size; e++) {
        double *weights = layer->weights + signals->inputs[e] * layer->stride;
        const double stride = signals->strides[e], kept = signals->kept[e];
        EACH_UNIT (layer, u)
            store(weights + u, kept * (load(weights + u) + stride * load(signals->d + u)));
    }
    EACH_LANE (model, k) {
        const double force = force_of(model, k, s, a);
        const double l1 = s[k] * model->objective.l1, l2 = s[k] * model->objective.l2;
        double *outputs = layer->outputs + k * layer->stride;
        EACH_UNIT (layer, u) {
            const vec softness = load(signals->softness + k * layer->stride + u);
            const vec v = load(outputs + u) + softness * force * load(signals->h + u);
            const vec shrunk = v - vec_clip(v, -l1 * softness, l1 * softness);
            store(outputs + u, l2 > 0 ? shrunk / (1 + l2 * softness) : shrunk);
        }
    }
}
