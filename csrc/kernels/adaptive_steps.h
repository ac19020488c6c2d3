/* The steps of adaptive SGD (see adaptive.h), for a row of weight s. With g = -L'(y, w.x + b):
 *
 *   root_j^2 += (s g x_j)^2,   z_j += (new sigma_j - old sigma_j) w_j,   which leaves w as it is;
 *   a = -L'(y, w.x + b + q a),   q = s sum_j x_j^2 / (l2 T + sigma_j);
 *   z_j += s a x_j,   or, where w is kept in place of z,   w_j += s a x_j / sigma_j.
 */
#include <stdlib.h>

#include "column_scales.h"
#include "coupled_loss.h"
#include "lane_weights.h"
#include "layer_steps.h"
#include "pacer.h"
#include "short_steps.h"
#include "targets.h"

typedef struct {
    double *y, *weight, *f, *pull, *q, *rate; /* by lane; rate is the intercept's */
    double floor, ceiling;
} Step;

/* Add the gradient to the roots, holding w, and return q / s. */
INLINE double stiffen(const Window *window, Coordinates c, double gradient) {
    vec sum = splat(0);
    EACH_VECTOR (window, e) {
        const vec x = load(window->x + e);
        const vec old = load(c.root + e), along = gradient * load(window->tamed + e);
        const vec root = vec_sqrt(old * old + along * along);
        const vec rate = load(field_of(window, HL_SCALE) + e) * c.by.stiffness,
                  denominator = c.by.ridge + rate * root, softness = vec_reciprocal(denominator);
        store(c.root + e, root);
        sum += x * x * softness;
        if (c.by.keeps_weights) {
            store(c.w + e, softness);
            continue;
        }
        const vec w = load(c.w + e), z = load(c.z + e);
        vec first = w * denominator;
        if (c.by.thresholded)
            first += choose(w > 0, c.by.threshold, only((vec_mask)(w < 0), -c.by.threshold));
        store(c.z + e, choose(old == 0, choose(root == 0, z, first), z + rate * (root - old) * w));
    }
    return vec_sum(sum);
}

/* What is kept for z, once that has changed by so much. */
INLINE vec pushed(Coordinates c, int64_t e, vec change) {
    if (c.by.keeps_weights) change *= load(c.w + e);
    return load(c.z + e) + only((vec_mask)(load(c.root + e) != 0), change);
}

/* z += amount x + drift centre. The drift is the one-class term's pull on centred columns. */
INLINE void push(const Window *window, Coordinates c, double amount, double drift) {
    EACH_RESIDENT (window, e) {
        vec change = amount * load(window->x + e);
        if (drift != 0) change += drift * centres_at(window, RESIDENTS, e);
        store(c.z + e, pushed(c, e, change));
    }
    EACH_GUEST (window, e)
        write_pair(window, GUESTS, e, c.field,
                   (Pair){pushed(c, e, amount * load(window->x + e)), load(c.root + e)});
}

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
                       int64_t i, const Step *step, double first_product, Signals *hidden) {
    const hl_objective *objective = &model->objective;
    const hl_loss *loss = &objective->loss;
    const int64_t n_lanes = model->n_lanes;
    const double cost = objective->intercept_cost;
    const int together = couples_lanes(loss);
    const int glances = SPARSE && n_lanes > 2; /* else a vector of lanes would be nearly empty */
    step->f[0] = first_product;
    for (int64_t k = 1; k < n_lanes; k++)
        step->f[k] = product(window, coordinates(model, window, k), !glances);
    for (int64_t k = 1; glances && k < n_lanes; k += WIDTH) glance(model, window, k, step->f);
    for (int64_t k = 0; k < n_lanes; k++) {
        step->f[k] = step->f[k] + model->scalars[k].intercept + row_base(batch, i);
        if (hidden) step->f[k] += hidden->score[k];
        if (!together)
            step->pull[k] =
                steady_pull(loss, step->y[k], clip(step->f[k], step->floor, step->ceiling));
    }
    if (together) multinomial_pull(batch->classes[i], step->f, n_lanes, step->pull);
    if (hidden) layer_stiffen(model, hidden, step->weight, step->pull);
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
        const Coordinates c = coordinates(model, window, k);
        if (glances && k > 0)
            EACH_GUEST (window, e) read_weights(window, GUESTS, e, c);
        const double length = stiffen(window, c, s * pull);
        step->q[k] = clip((pull != 0) * lesser(s * length, 1e100) + step->rate[k], 1e-200, 1e100);
        if (hidden) step->q[k] = lesser(step->q[k] + hidden->q[k], 1e100);
        if (hidden && loss->family == HL_LOGISTIC &&
            short_logistic_step(step->q[k], step->pull + k))
            continue;
        if (!together)
            step->pull[k] = pull == 0
                                ? 0
                                : loss_implicit(loss, step->y[k], step->f[k] - cost * step->rate[k],
                                                step->q[k]);
    }
    const int solved = hidden && loss->family == HL_MULTINOMIAL &&
                       short_multinomial_step(batch->classes[i], step->q, n_lanes, step->pull);
    if (together && !solved)
        coupled_implicit(loss, batch->classes[i], step->f, step->q, n_lanes, step->pull);
    for (int64_t k = 0; k < n_lanes; k++) {
        if (step->q[k] == 0) continue;
        const double s = step->weight[k];
        push(window, coordinates(model, window, k), s * step->pull[k], s * cost);
        model->scalars[k].intercept += step->rate[k] * (step->pull[k] - cost);
    }
    if (hidden) layer_push(model, hidden, step->weight, step->pull);
}

/* Take a row in, and return the first lane's w.x. Meanwhile the next row's fields are fetched, a
 * few at a time so that nothing queues. */
INLINE double take_row(const hl_adaptive *model, const Window *window, Intake row, Row next) {
    const Coordinates c = coordinates(model, window, 0);
    vec sum = splat(0), count = splat(0);
    int64_t e = 0;
#pragma GCC unroll 2
    for (int kind = RESIDENTS; kind <= (SPARSE ? GUESTS : RESIDENTS); kind++)
        for (; e < (kind == GUESTS ? window->size : window->n_resident); e += WIDTH) {
            if (SPARSE && e + WIDTH <= next.size)
                prefetch_weights((Row){0, next.columns + e, WIDTH}, model->fields,
                                 model->column_stride);
            if (row.revisits) take_in_again(window, kind, e, row);
            else count += take_in(model, window, kind, e, row);
            sum += read_weights(window, kind, e, c);
        }
    if (SPARSE) {
        e = fewer(e, next.size & -WIDTH);
        prefetch_weights((Row){0, next.columns + e, next.size - e}, model->fields,
                         model->column_stride);
    }
    if (row.adds) model->stream->entries += row.weight * vec_sum(count);
    return vec_sum(sum);
}

/* The same, before and after the centres are chosen anew. */
static __attribute__((noinline)) double take_row_and_refresh(hl_adaptive model, Window *window,
                                                             Intake row, Row x, Row minus) {
    double product = 0;
    for (int after = 0; after < 2; after++) {
        if (after) {
            move_out(&model, *window);
            hl_adaptive_refresh(&model);
            *window = move_in(&model, *window);
        }
        row.adds = !after;
        open_window(&model, window, x, minus);
        product = take_row(&model, window, row, (Row){0});
    }
    return product;
}

/* The scores of a row that is not to be learnt, or not yet. */
static __attribute__((noinline)) void score_only(hl_adaptive model, Window window, Row x,
                                                 double base, double *scores, Signals *hidden) {
    open_window(&model, &window, x, (Row){0});
    EACH_RESIDENT (&window, e) add_to(window.x + e, -centres_at(&window, RESIDENTS, e));
    EACH_GUEST (&window, e) fetch_pair(&window, e, HL_SCALE);
    for (int64_t k = 0; k < model.n_lanes; k++)
        scores[k] = product(&window, coordinates(&model, &window, k), 1) +
                    model.scalars[k].intercept + base;
    if (hidden) layer_forward(&model, &window, hidden, 0);
    for (int64_t k = 0; hidden && k < model.n_lanes; k++) scores[k] += hidden->score[k];
}

INLINE hl_status steps_of(const hl_batch *batch, const hl_adaptive *shared, const hl_pass *pass,
                          const int has_layer) {
    const hl_adaptive copy = *shared, *model = &copy; /* which no store to the fields can alias */
    hl_stream *stream = model->stream;
    const int64_t n_lanes = model->n_lanes, room = window_room(batch, stream);
    const int64_t layer_size = has_layer ? round_up(signals_room(shared, room), HL_PADDING) : 0;
    const int64_t window_size = room * arrays_in_window(model);
    void *memory = malloc(8 * (layer_size + window_size + 6 * n_lanes) + 64);
    if (!memory) return HL_NO_MEMORY;
    double *start = (double *)round_up((intptr_t)memory, 64);
    double *by_lane = start + layer_size + window_size;
    Signals signals, *const hidden = has_layer ? &signals : 0;
    if (hidden) signals = signals_in(start, shared, room);
    Window window = move_in(shared, window_in(start + layer_size, model, room));
    const Step step = {by_lane,
                       by_lane + n_lanes,
                       by_lane + 2 * n_lanes,
                       by_lane + 3 * n_lanes,
                       by_lane + 4 * n_lanes,
                       by_lane + 5 * n_lanes,
                       pass->floor,
                       pass->ceiling};
    Pacer pacer = pace(batch, 4 * n_lanes + (hidden ? shared->layer->stride : 0));
    const int32_t *order = pass->order;
    const int64_t hop = batch->pairs ? 2 : 1, count = pass->count, ahead = rows_ahead(batch);
    const int far = outgrows_cache(4 * batch->n_columns * model->column_stride);
    const int tames = !isinf(model->objective.loss.lower);
    int64_t position = 0;
    for (; position < count && !(pass->may_interrupt && interrupted_after(&pacer, 1));
         position += hop) {
        for (int64_t u = 0; u < hop; u++) prefetch_rows(batch, order, position + u, count, ahead);
        const int64_t i = order[position];
        const double weight = row_weight(batch, i);
        const Row row = row_at(batch, i),
                  next = position + 1 < count ? row_at(batch, order[position + 1]) : (Row){0};
        const Row minus = batch->pairs ? next : (Row){0};
        double *scores = pass->scores ? pass->scores + position * n_lanes : 0;
        /* The first target sets the intercept, and so must not be in before its own score. */
        if (scores && UNLIKELY(weight == 0 || stream->n_rows == 0))
            score_only(copy, window, row, row_base(batch, i), scores, hidden), scores = 0;
        if (weight == 0) continue;

        stream->n_rows += 1;
        stream->weight += pass->revisits ? 0 : weight;
        const Intake intake = {weight, stream->weight, stream->n_rows, tames, 1, pass->revisits};
        double first_product;
        if (UNLIKELY(add_targets(batch, model, i, &step) |
                     (stream->n_rows >= stream->next_refresh)) &&
            stream->next_refresh < INFINITY) {
            Window refreshed = window;
            first_product = take_row_and_refresh(copy, &refreshed, intake, row, minus);
            window = refreshed;
        } else {
            open_window(model, &window, row, minus);
            first_product = take_row(shared, &window, intake, far ? next : (Row){0});
        }
        if (hidden) layer_forward(model, &window, hidden, 1);
        step_lanes(batch, model, &window, i, &step, first_product, hidden);
        for (int64_t k = 0; scores && k < n_lanes; k++)
            scores[k] = hidden ? step.f[k] + hidden->dropped[k] : step.f[k];
        if (UNLIKELY(stream->n_rows >= stream->next_snapshot)) take_snapshot(copy, window);
    }
    move_out(shared, window);
    free(memory);
    return position < count ? HL_INTERRUPTED : HL_OK;
}

/* Compiled apart, so that a linear model pays nothing for the layer. */
static __attribute__((noinline)) hl_status steps_with_layer(const hl_batch *batch,
                                                            const hl_adaptive *model,
                                                            const hl_pass *pass) {
    return steps_of(batch, model, pass, 1);
}

static hl_status adaptive_steps(const hl_batch *batch, const hl_adaptive *model,
                                const hl_pass *pass) {
    return model->layer ? steps_with_layer(batch, model, pass) : steps_of(batch, model, pass, 0);
}
