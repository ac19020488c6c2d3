/* The steps of adaptive SGD (see adaptive.h), for a row of weight s. With g = -L'(y, w.x + b):
 *
 *   root_j^2 += (s g x_j)^2,   z_j += (new sigma_j - old sigma_j) w_j,   which leaves w as it is;
 *   a = -L'(y, w.x + b + q a),   q = s sum_j x_j^2 / (l2 T + sigma_j);
 *   z_j += s a x_j.
 */
#include <stdlib.h>

#include "coupled_loss.h"
#include "pacer.h"
#include "targets.h"
#include "window.h"

#define LARGEST_GRADIENT 1e50
#define SCALE_TOLERANCE 1.12

/* One sentinel value must not freeze its column for good. Unless the loss itself grows faster than
 * the error, a value counts towards scales and roots by at most this many scales, once
 * the scale rests on enough values. */
#define WILDEST 10
#define ENOUGH_VALUES 15.5

INLINE vec tamed(const hl_adaptive *model, const Window *window, int64_t e, vec x) {
    if (isinf(model->objective.loss.lower)) return x;
    const vec limit = WILDEST * load(FIELD(window, HL_SCALE) + e);
    const vec enough = splat(ENOUGH_VALUES * model->stream->weight);
    const vec known = load(FIELD(window, HL_NON_ZEROS) + e) * model->stream->n_rows;
    return choose((limit > 0) & (known > enough), vec_clip(x, -limit, limit), x);
}

/* Add the row to its columns' sums, and return its count of non-zeros. */
INLINE double add_to_sums(const hl_adaptive *model, const Window *window, double weight) {
    vec count = splat(0);
    EACH_VECTOR (window, e) {
        const vec raw = load(window->x + e);
        const vec non_zero = choose(raw != 0, splat(1), splat(0));
        count += non_zero;
        add_to(FIELD(window, HL_NON_ZEROS) + e, weight * non_zero);
        const vec x = tamed(model, window, e, raw - load(FIELD(window, HL_CENTRE) + e));
        add_to(FIELD(window, HL_SUM) + e, weight * x);
        add_to(FIELD(window, HL_SQUARES) + e, weight * x * x);
    }
    return vec_sum(count);
}

/* Centre x, and renew the scales that it has taken too far from their columns' root mean squares.
 * Returns whether there were any. */
INLINE int update_scales(const hl_adaptive *model, const Window *window, double weight) {
    const double total = model->stream->weight, tolerance = SCALE_TOLERANCE * SCALE_TOLERANCE;
    int changed = 0;
    EACH_VECTOR (window, e) {
        const vec centre = load(FIELD(window, HL_CENTRE) + e), off = load(window->x + e) - centre;
        /* A weighted mean of equal values may miss them by a rounding error. */
        const vec x = choose(off * off > 1e-30 * centre * centre, off, splat(0));
        const vec count = choose(centre != 0, splat(total), load(FIELD(window, HL_NON_ZEROS) + e));
        const vec scale = load(FIELD(window, HL_SCALE) + e),
                  squares = load(FIELD(window, HL_SQUARES) + e);
        const vec expected = scale * scale * count;
        const vec_mask stale = (vec_mask)((x != 0) & ((squares > tolerance * expected) |
                                                      (tolerance * squares < expected)));
        store(window->x + e, x);
        if (!UNLIKELY(bits_of(stale))) continue;
        changed = 1;
        const vec added = tamed(model, window, e, x);
        for (int u = 0; u < WIDTH; u++) {
            if (!stale[u]) continue;
            /* A weight that was learnt on small values would be wild on a sudden large one. */
            const double now = squares[u] / count[u], older = count[u] - weight;
            const double before =
                older > 0 ? (squares[u] - weight * added[u] * added[u]) / older : now;
            const double shrink = now > tolerance * before ? sqrt(greater(before, 0) / now) : 1;
            hl_adaptive_rescale(model, SPARSE ? window->columns[e + u] : e + u,
                                window->fields + e + u, window->stride, sqrt(now), shrink);
        }
    }
    return changed;
}

typedef struct {
    double *z, *root, *w;
    double threshold, floor, ridge, stiffness; /* l1 T, the least weight, l2 T, 1 / eta */
} Coordinates;

INLINE Coordinates coordinates(const hl_adaptive *model, const Window *window, int64_t k,
                               double *w) {
    const hl_stream_lane *lane = model->scalars + k;
    const hl_objective *objective = &model->objective;
    return (Coordinates){FIELD(window, HL_COLUMN_FIELDS + 2 * k),
                         FIELD(window, HL_COLUMN_FIELDS + 2 * k + 1),
                         w,
                         objective->l1 * lane->weight,
                         objective->positive ? 0 : -INFINITY,
                         objective->l2 * lane->weight + 1e-300,
                         lane->eta > 0 ? 1 / lane->eta : 0};
}

/* Work out w, and return w.x. */
INLINE double read_weights(const Window *window, Coordinates c) {
    vec sum = splat(0);
    EACH_VECTOR (window, e) {
        const vec z = load(c.z + e), root = load(c.root + e);
        const vec sigma = load(FIELD(window, HL_SCALE) + e) * root * c.stiffness;
        const vec shrunk = z - vec_clip(z, splat(-c.threshold), splat(c.threshold));
        const vec w = choose(root == 0, z, vec_max(shrunk / (c.ridge + sigma), splat(c.floor)));
        store(c.w + e, w);
        sum += w * load(window->x + e);
    }
    return vec_sum(sum);
}

/* Add the gradient to the roots, holding w, and return q / s. */
INLINE double stiffen(const hl_adaptive *model, const Window *window, Coordinates c,
                      double gradient) {
    vec sum = splat(0);
    EACH_VECTOR (window, e) {
        const vec x = load(window->x + e), w = load(c.w + e), z = load(c.z + e),
                  old = load(c.root + e);
        const vec along = gradient * tamed(model, window, e, x),
                  root = vec_sqrt(old * old + along * along);
        const vec rate = load(FIELD(window, HL_SCALE) + e) * c.stiffness,
                  denominator = c.ridge + rate * root;
        const vec sign = choose(w > 0, splat(1), choose(w < 0, splat(-1), splat(0)));
        const vec first = choose(root == 0, z, w * denominator + sign * c.threshold);
        store(c.z + e, choose(old == 0, first, z + rate * (root - old) * w));
        store(c.root + e, root);
        sum += x * x / denominator;
    }
    return vec_sum(sum);
}

/* z += amount x + drift centre. The drift is the one-class term's pull on centred columns. */
INLINE void push(const Window *window, Coordinates c, double amount, double drift) {
    EACH_VECTOR (window, e) {
        const vec change =
            amount * load(window->x + e) + drift * load(FIELD(window, HL_CENTRE) + e);
        store(c.z + e, load(c.z + e) + choose(load(c.root + e) == 0, splat(0), change));
    }
}

typedef struct {
    double *y, *weight, *f, *pull, *q, *rate; /* by lane; rate is the intercept's */
    double *w;                                /* by lane and window position */
} Step;

/* Bring the lanes' weights and targets up to date. Returns whether a spread has doubled. */
INLINE int add_targets(const hl_batch *batch, const hl_adaptive *model, int64_t i,
                       const Step *step) {
    const hl_loss *loss = &model->objective.loss;
    int outgrown = 0;
    for (int64_t k = 0; k < model->n_lanes; k++) {
        hl_stream_lane *lane = model->scalars + k;
        const double y = step->y[k] = target_of(batch, model->lanes + k, i);
        const double weight = step->weight[k] =
            row_weight(batch, i) * class_weight(model->lanes + k, y);
        if (weight == 0) continue;
        if (lane->weight == 0 && lane->intercept == 0 && model->objective.fit_intercept &&
            !loss->signed_targets)
            lane->intercept = (loss->family == HL_POISSON ? log(y + 0.5) : y) - row_base(batch, i);
        lane->weight += weight;
        if (!has_real_scores(loss)) continue;
        add_target(loss, lane, y - row_base(batch, i), weight);
        outgrown |= target_spread(model, lane) > 2 * lane->spread;
    }
    return outgrown;
}

/* A step often lands a score right on a kink. Whether it still pulls must not be up to rounding. */
INLINE double steady_pull(const hl_loss *loss, double y, double f) {
    if (loss->family == HL_QUADRATIC && fabs(quadratic_excess(loss, y, f)) < 1e-13 * fabs(f))
        return 0;
    return loss_pull(loss, y, f);
}

INLINE void step_lanes(const hl_batch *batch, const hl_adaptive *model, const Window *window,
                       int64_t i, const Step *step, int64_t room) {
    const hl_objective *objective = &model->objective;
    const hl_loss *loss = &objective->loss;
    const int64_t n_lanes = model->n_lanes;
    const double cost = objective->intercept_cost;
    const int together = couples_lanes(loss);
    for (int64_t k = 0; k < n_lanes; k++) {
        step->f[k] = read_weights(window, coordinates(model, window, k, step->w + k * room)) +
                     model->scalars[k].intercept + row_base(batch, i);
        if (!together) step->pull[k] = steady_pull(loss, step->y[k], step->f[k]);
    }
    if (together) multinomial_pull(batch->classes[i], step->f, n_lanes, step->pull);
    for (int64_t k = 0; k < n_lanes; k++) {
        hl_stream_lane *lane = model->scalars + k;
        const double s = step->weight[k],
                     pull = clip(step->pull[k], -LARGEST_GRADIENT, LARGEST_GRADIENT);
        step->q[k] = step->rate[k] = 0;
        if (!together && (s == 0 || lane->eta == 0 || (pull == 0 && cost == 0))) continue;
        const double gradient = s * (pull - cost);
        lane->intercept_root =
            sqrt(lane->intercept_root * lane->intercept_root + gradient * gradient);
        if (objective->fit_intercept && lane->intercept_root > 0)
            step->rate[k] = s * lane->eta / lane->intercept_root;
        const double length =
            stiffen(model, window, coordinates(model, window, k, step->w + k * room), s * pull);
        step->q[k] = clip((pull != 0) * lesser(s * length, 1e100) + step->rate[k], 1e-200, 1e100);
        if (!together)
            step->pull[k] = pull == 0
                                ? 0
                                : loss_implicit(loss, step->y[k], step->f[k] - cost * step->rate[k],
                                                step->q[k]);
    }
    if (together) coupled_implicit(loss, batch->classes[i], step->f, step->q, n_lanes, step->pull);
    for (int64_t k = 0; k < n_lanes; k++) {
        if (step->q[k] == 0) continue;
        const double s = step->weight[k];
        push(window, coordinates(model, window, k, 0), s * step->pull[k], s * cost);
        model->scalars[k].intercept += step->rate[k] * (step->pull[k] - cost);
        mark_changed(window, HL_COLUMN_FIELDS + 2 * k, 2);
    }
}

/* The scores of a row that is not to be learnt, or not yet. */
static void score_only(const hl_adaptive *model, const Window *window, double base, double *w,
                       double *scores) {
    EACH_VECTOR (window, e) add_to(window->x + e, -load(FIELD(window, HL_CENTRE) + e));
    for (int64_t k = 0; k < model->n_lanes; k++)
        scores[k] = read_weights(window, coordinates(model, window, k, w)) +
                    model->scalars[k].intercept + base;
}

static hl_status adaptive_steps(const hl_batch *batch, const hl_adaptive *shared,
                                const hl_pass *pass) {
    const int32_t *order = pass->order;
    const hl_adaptive copy = *shared, *model = &copy; /* which no store to the fields can alias */
    hl_stream *stream = model->stream;
    const int64_t n_lanes = model->n_lanes,
                  n_fields = round_up(HL_COLUMN_FIELDS + 2 * n_lanes, HL_PADDING);
    const int64_t room = window_room(batch, stream), ahead = rows_ahead(batch);
    void *memory =
        malloc(8 * (room * (2 + n_lanes + SPARSE * n_fields) + 6 * n_lanes) + n_fields + 64);
    if (!memory) return HL_NO_MEMORY;
    double *x = (double *)round_up((intptr_t)memory, 64), *w = x + 2 * room,
           *fields = w + n_lanes * room;
    double *by_lane = fields + SPARSE * n_fields * room;
    Window window = {.fields = fields,
                     .x = x,
                     .stride = room,
                     .columns = (int64_t *)(x + room),
                     .changed = (uint8_t *)(by_lane + 6 * n_lanes)};
    const Step step = {by_lane,
                       by_lane + n_lanes,
                       by_lane + 2 * n_lanes,
                       by_lane + 3 * n_lanes,
                       by_lane + 4 * n_lanes,
                       by_lane + 5 * n_lanes,
                       w};
    Pacer pacer = pace(batch, 4 * n_lanes);
    const int64_t hop = batch->pairs ? 2 : 1, count = pass->count;
    int64_t position = 0;
    for (; position < count && !(pass->may_interrupt && interrupted_after(&pacer, 1));
         position += hop) {
        for (int64_t u = 0; u < hop; u++) prefetch_rows(batch, order, position + u, count, ahead);
        if (outgrows_cache(batch->n_columns * n_fields) && position + 1 < count)
            prefetch_weights(row_at(batch, order[position + 1]), model->fields,
                             model->column_stride);
        const int64_t i = order[position];
        const double weight = row_weight(batch, i);
        double *scores = pass->scores ? pass->scores + position * n_lanes : 0;
        if (weight == 0 && !scores) continue;

        const Row row = row_at(batch, i),
                  minus = batch->pairs ? row_at(batch, order[position + 1]) : (Row){0};
        open_window(shared, &window, row, minus);
        /* The first target sets the intercept, and so must not be in before its own score. */
        if (scores && UNLIKELY(weight == 0 || stream->n_rows == 0)) {
            score_only(model, &window, row_base(batch, i), w, scores);
            if (weight == 0) continue;
            open_window(shared, &window, row, minus);
            scores = 0;
        }
        stream->n_rows += 1;
        stream->weight += weight;
        stream->entries += weight * add_to_sums(model, &window, weight);
        if (UNLIKELY(add_targets(batch, model, i, &step) |
                     (stream->n_rows >= stream->next_refresh))) {
            close_window(model, &window);
            hl_adaptive_refresh(shared);
            open_window(shared, &window, row, minus);
        }
        if (update_scales(shared, &window, weight))
            mark_changed(&window, HL_COLUMN_FIELDS, 2 * n_lanes);
        step_lanes(batch, model, &window, i, &step, room);
        for (int64_t k = 0; scores && k < n_lanes; k++) scores[k] = step.f[k];
        close_window(model, &window);
        if (UNLIKELY(stream->n_rows >= stream->next_snapshot)) hl_adaptive_snapshot(shared);
    }
    free(memory);
    return position < count ? HL_INTERRUPTED : HL_OK;
}
