/* The adaptive rule's weights (see adaptive.h), a vector at a time: for scores and snapshots. */
#ifndef HL_LANE_WEIGHTS_H
#define HL_LANE_WEIGHTS_H

#include "window.h"

/* What turns z into w: one lane's numbers in each position, or several lanes' side by side. */
typedef struct {
    vec threshold, ridge, stiffness; /* l1 T, l2 T, 1 / eta */
    double floor;                    /* the least weight */
    int thresholded, keeps_weights;
} Restraint;

/* One lane's view of the window. */
typedef struct {
    int64_t field; /* that of z; root follows */
    double *z, *root;
    double *w; /* or, if z is the weight, 1 / sigma */
    Restraint by;
} Coordinates;

INLINE Restraint restraint(const hl_objective *objective, vec weight, vec stiffness) {
    return (Restraint){objective->l1 * weight,
                       objective->l2 * weight + 1e-300,
                       stiffness,
                       objective->positive ? 0 : -INFINITY,
                       objective->l1 > 0 || objective->positive,
                       hl_keeps_weights(objective)};
}

INLINE double stiffness_of(const hl_stream_lane *lane) { return lane->eta > 0 ? 1 / lane->eta : 0; }

INLINE Coordinates coordinates(const hl_adaptive *model, const Window *window, int64_t k) {
    const hl_stream_lane *lane = model->scalars + k;
    const int64_t field = HL_COLUMN_FIELDS + 2 * k;
    return (Coordinates){
        field, field_of(window, field), field_of(window, field + 1), window->w + k * window->room,
        restraint(&model->objective, splat(lane->weight), splat(stiffness_of(lane)))};
}

INLINE vec weights(Pair state, vec scale, Restraint by) {
    const vec z = state.first, root = state.second;
    if (by.keeps_weights) return z;
    const vec denominator = by.ridge + scale * root * by.stiffness;
    const vec shrunk = by.thresholded ? z - vec_clip(z, -by.threshold, by.threshold) : z;
    return choose(root == 0, z, vec_max(shrunk / denominator, splat(by.floor)));
}

/* Work out one vector of w, and return w x. */
INLINE vec read_weights(const Window *window, int kind, int64_t e, Coordinates c) {
    const Pair state =
        kind == GUESTS ? fetch_pair(window, e, c.field) : read_pair(window, kind, e, c.field);
    const vec w = weights(state, load(field_of(window, HL_SCALE) + e), c.by);
    if (!c.by.keeps_weights) store(c.w + e, w);
    return w * load(window->x + e);
}

INLINE double product(const Window *window, Coordinates c, int with_guests) {
    vec sum = splat(0);
    EACH_RESIDENT (window, e) sum += read_weights(window, RESIDENTS, e, c);
    if (with_guests)
        EACH_GUEST (window, e) sum += read_weights(window, GUESTS, e, c);
    return vec_sum(sum);
}

/* Add the guests' w.x to the scores of a vector of lanes, from k on. They lie side by side in each
 * home, so nothing is gathered for a lane that turns out not to pull. */
INLINE void glance(const hl_adaptive *model, const Window *window, int64_t k, double *f) {
    const int64_t last = model->n_lanes - 1, first = HL_COLUMN_FIELDS + 2 * k;
    /* The second vector of pairs may lie past the home's end, and is then not needed. */
    const int64_t second = k + WIDTH / 2 <= last ? first + WIDTH : first;
    vec weight = splat(0), stiffness = splat(0), sums[2] = {{0}};
    for (int u = 0; u < WIDTH && !hl_keeps_weights(&model->objective); u++) {
        const hl_stream_lane *lane = model->scalars + fewer(k + pair_at(u), last);
        weight[u] = lane->weight, stiffness[u] = stiffness_of(lane);
    }
    const Restraint by = restraint(&model->objective, weight, stiffness);
    for (int64_t e = window->n_resident; e < window->size; e += 2)
        for (int u = 0; u < 2; u++) {
            const double *home = window->homes[e + u];
            Pair state;
            split_pairs(load(home + first), load(home + second), &state.first, &state.second);
            sums[u] +=
                window->x[e + u] * weights(state, splat(field_of(window, HL_SCALE)[e + u]), by);
        }
    const vec sum = sums[0] + sums[1];
    for (int u = 0; u < WIDTH; u++)
        if (k + pair_at(u) <= last) f[k + pair_at(u)] += sum[u];
}

/* Blend the weights of the columns that have been seen into the means. */
static __attribute__((noinline)) void take_snapshot(hl_adaptive model, Window window) {
    const double share = hl_current_share(model.stream);
    const int kind = SPARSE ? GUESTS : RESIDENTS;
    double *homes[WIDTH];
    int64_t n_seen = 0;
    write_home(&model, window);
    window.homes = homes;
    for (int64_t j = 0; j < model.n_columns; j += WIDTH) {
        const int64_t e = SPARSE ? 0 : j, count = model.n_columns - j;
        for (int u = 0; u < SPARSE * WIDTH; u++) homes[u] = hl_column_of(&model, j + u).fields;
        const Pair sizes = read_pair(&window, kind, e, HL_SCALE);
        const vec_mask seen = (vec_mask)(sizes.second > 0);
        n_seen += count_bits(bits_of(seen));
        for (int64_t k = 0; bits_of(seen) && k < model.n_lanes; k++) {
            const Coordinates c = coordinates(&model, &window, k);
            const vec w = weights(read_pair(&window, kind, e, c.field), sizes.first, c.by);
            double *means = model.means + k * model.n_columns + j;
            vec mean = count < WIDTH ? load_first_doubles(means, count) : load(means);
            mean += only(seen, share * (w - mean));
            if (count < WIDTH) store_first(means, mean, count);
            else store(means, mean);
        }
    }
    hl_adaptive_end_snapshot(&model, share, n_seen);
}

#endif
