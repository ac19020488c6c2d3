/* One step of adaptive SGD (see adaptive.h), for a row of weight s. With g = -L'(y, w.x + b):
 *
 *   root_j^2 += (s g x_j)^2,   z_j += (new sigma_j - old sigma_j) w_j,   which leaves w as it is;
 *   a = -L'(y, w.x + b + q a),   q = s sum_j x_j^2 / (l2 T + sigma_j);
 *   z_j += s a x_j,   or, where w is kept in place of z,   w_j += s a x_j / sigma_j.
 */
#include "column_scales.h"
#include "coupled_loss.h"
#include "lane_weights.h"
#include "layer_steps.h"
#include "short_steps.h"

/* The numbers of the formula, by lane. */
typedef struct {
    double *y, *s, *f;
    double *pull;     /* g, and then a */
    double *q, *rate; /* q is 0 in a lane that rests. The rate is the intercept's part of it. */
    int64_t label;    /* for a loss that couples the lanes */
    int coupled;
    Signals *hidden; /* or NULL */
} Step;

#define STEP_ARRAYS 6

INLINE Step step_in(double *memory, int64_t n_lanes) {
    return (Step){.y = memory,
                  .s = memory + n_lanes,
                  .f = memory + 2 * n_lanes,
                  .pull = memory + 3 * n_lanes,
                  .q = memory + 4 * n_lanes,
                  .rate = memory + 5 * n_lanes};
}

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

/* With fewer lanes, a vector of them would be nearly empty. */
INLINE int glances(const hl_adaptive *model) { return SPARSE && model->n_lanes > 2; }

/* f = w.x + b + base. The first lane's w.x came with the row's intake. */
INLINE void find_scores(const hl_adaptive *model, const Window *window, const Step *step,
                        double first_product, double base) {
    step->f[0] = first_product;
    for (int64_t k = 1; k < model->n_lanes; k++)
        step->f[k] = product(window, coordinates(model, window, k), !glances(model));
    for (int64_t k = 1; glances(model) && k < model->n_lanes; k += WIDTH)
        glance(model, window, k, step->f);
    EACH_LANE (model, k) step->f[k] += model->scalars[k].intercept + base;
    if (!step->hidden) return;
    layer_forward(model, window, step->hidden, 1);
    EACH_LANE (model, k) step->f[k] += step->hidden->score[k];
}

/* A step often lands a score right on a kink. Whether it still pulls must not be up to rounding. */
INLINE double steady_pull(const hl_loss *loss, double y, double f) {
    if (loss->family == HL_QUADRATIC && fabs(quadratic_excess(loss, y, f)) < 1e-13 * fabs(f))
        return 0;
    return loss_pull(loss, y, f);
}

/* g = -L'(y, f). */
INLINE void find_pulls(const hl_adaptive *model, const Step *step, double floor, double ceiling) {
    const hl_loss *loss = &model->objective.loss;
    if (step->coupled) multinomial_pull(step->label, step->f, model->n_lanes, step->pull);
    else
        EACH_LANE (model, k)
            step->pull[k] = steady_pull(loss, step->y[k], clip(step->f[k], floor, ceiling));
}

/* Add g to a lane's roots, and work out its q. */
INLINE void stiffen_lane(const hl_adaptive *model, const Window *window, const Step *step,
                         int64_t k) {
    hl_stream_lane *lane = model->scalars + k;
    const double s = step->s[k], cost = model->objective.intercept_cost;
    const double g = clip(step->pull[k], -LARGEST_GRADIENT, LARGEST_GRADIENT);
    step->q[k] = step->rate[k] = 0;
    if (!step->coupled && (s == 0 || lane->eta == 0 || (g == 0 && cost == 0))) return;

    const double old = lane->intercept_root, along = s * (g - cost);
    lane->intercept_root = sqrt(old * old + along * along);
    if (model->objective.fit_intercept && lane->intercept_root > 0)
        step->rate[k] = s * lane->eta / lane->intercept_root;

    const Coordinates c = coordinates(model, window, k);
    if (glances(model) && k > 0)
        EACH_GUEST (window, e) read_weights(window, GUESTS, e, c);
    double q = step->rate[k];
    if (g != 0) q += s * stiffen(window, c, s * g);
    else if (c.by.keeps_weights) stiffen(window, c, 0); /* for the 1 / sigma that push needs */
    if (step->hidden) q += step->hidden->q[k];
    step->q[k] = greater(lesser(q, 1e100), 1e-200);
}

/* a = -L'(y, f + q a), in the place of g. */
INLINE void settle_pulls(const hl_adaptive *model, const Step *step) {
    const hl_loss *loss = &model->objective.loss;
    const double *q = step->q, cost = model->objective.intercept_cost;
    double *pull = step->pull;
    const int may_shorten =
        step->hidden && (loss->family == HL_LOGISTIC || loss->family == HL_MULTINOMIAL);
    if (step->coupled) {
        if (may_shorten && short_multinomial_step(step->label, q, model->n_lanes, pull)) return;
        coupled_implicit(loss, step->label, step->f, q, model->n_lanes, pull);
        return;
    }
    EACH_LANE (model, k) {
        if (q[k] == 0 || pull[k] == 0) continue;
        if (may_shorten && short_logistic_step(q[k], pull + k)) continue;
        pull[k] = loss_implicit(loss, step->y[k], step->f[k] - cost * step->rate[k], q[k]);
    }
}

INLINE void push_lane(const hl_adaptive *model, const Window *window, const Step *step, int64_t k) {
    const double s = step->s[k], a = step->pull[k], cost = model->objective.intercept_cost;
    if (step->q[k] == 0) return;
    push(window, coordinates(model, window, k), s * a, s * cost);
    model->scalars[k].intercept += step->rate[k] * (a - cost);
}

/* From g to the new weights. */
INLINE void step_lanes(const hl_adaptive *model, const Window *window, const Step *step) {
    if (step->hidden) layer_stiffen(model, step->hidden, step->s, step->pull);
    EACH_LANE (model, k) stiffen_lane(model, window, step, k);
    settle_pulls(model, step);
    EACH_LANE (model, k) push_lane(model, window, step, k);
    if (step->hidden) layer_push(model, step->hidden, step->s, step->pull);
}
