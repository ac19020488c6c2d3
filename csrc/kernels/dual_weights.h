/* What a dual step does with the weights: score a row, measure it in H, and move along it. Each has
 * two forms. `lane_` serves lane k where the lanes lie apart; `lanes_` serves the vector of lanes
 * from k on where they lie side by side. */
#ifndef HL_DUAL_WEIGHTS_H
#define HL_DUAL_WEIGHTS_H

#include "side_by_side.h"

/* Without slots, H is 1 / l2 in every column. */
INLINE int is_uniform(const hl_dual *dual) { return SPARSE && dual->frame.n_slots == 0; }

INLINE double lane_score(const hl_dual *dual, Centred x, int64_t k) {
    return centred_dot(x, dual->w + k * dual->stride) + dual->lanes.b[k];
}

INLINE vec lanes_score(const hl_dual *dual, Centred x, int64_t k) {
    return dot_lanes(x, dual->w + k, dual->stride) + load(dual->lanes.b + k);
}

/* ---- x.H x, without the intercept ---- */

INLINE double lane_measure(const hl_dual *dual, const Workspace *space, Centred x, int64_t k) {
#if SPARSE
    if (is_uniform(dual)) return square_length(x) * dual->lanes.plain_h[k];
#endif
    const double *h = dual->h + k * dual->slot_stride;
    cell even = cell_of(0), odd = cell_of(0);
    EACH_CELL (x, e) {
        const cell sum =
            even + centred_value(x, e) * centred_value(x, e) * cell_load(h + slot_of(space, x, e));
        even = odd;
        odd = sum;
    }
    return cell_sum(even + odd);
}

INLINE vec lanes_measure(const hl_dual *dual, const Workspace *space, Centred x, int64_t k) {
#if SPARSE
    if (is_uniform(dual)) return square_length(x) * load(dual->lanes.plain_h + k);
#endif
    SUM_OVER_ENTRIES(x, (double)x.values[e] * x.values[e] *
                            load(dual->h + k + slot_of(space, x, e) * dual->slot_stride));
}

/* ---- w += amount x ---- */

INLINE void lane_add(const hl_dual *dual, Centred x, int64_t k, double amount) {
    double *restrict w = dual->w + k * dual->stride;
    EACH_CELL (x, e) {
        double *weight = w + centred_column(x, e);
        cell_store(weight, cell_load(weight) + amount * centred_value(x, e));
    }
}

INLINE void lanes_add(const hl_dual *dual, Centred x, int64_t k, vec amounts) {
    add_lanes(x, dual->w + k, dual->stride, amounts);
}

/* ---- z += amount x and w = H soft(z, l1), the intercept included ---- */

/* In the type that `kind` names: vec or cell. */
#define MOVE(kind, value, amount, l1, at, slot)                                                    \
    if (!dual->thresholded)                                                                        \
        kind##_store(w + (at),                                                                     \
                     kind##_load(w + (at)) + (value) * kind##_load(h + (slot)) * (amount));        \
    else {                                                                                         \
        const kind sum = kind##_load(z + (slot)) + (value) * (amount);                             \
        const kind low = dual->positive ? (l1) - INFINITY : -(l1);                                 \
        kind##_store(z + (slot), sum);                                                             \
        kind##_store(w + (at),                                                                     \
                     kind##_load(h + (slot)) * (sum - kind##_min(kind##_max(sum, low), l1)));      \
    }
#define vec_load load
#define vec_store store

INLINE void lane_move(const hl_dual *dual, const Workspace *space, Centred x, int64_t k,
                      uint64_t bits __attribute__((unused)), double amount) {
    const hl_dual_lanes *l = &dual->lanes;
    l->b[k] = l->b_h[k] * (l->b_z[k] += amount);
    if (is_uniform(dual)) {
        lane_add(dual, x, k, amount * l->plain_h[k]);
        return;
    }
    double *restrict w = dual->w + k * dual->stride;
    double *restrict z = dual->z + k * dual->slot_stride;
    const double *h = dual->h + k * dual->slot_stride;
    const cell l1 = cell_of(l->l1[k]);
    EACH_CELL (x, e) {
        const int64_t at = centred_column(x, e), slot = slot_of(space, x, e);
        MOVE(cell, centred_value(x, e), amount, l1, at, slot)
    }
}

/* A lane that has stopped holds its mean in w, so only those in `bits` are rewritten from z. */
INLINE void lanes_move(const hl_dual *dual, const Workspace *space, Centred x, int64_t k,
                       uint64_t bits, vec amounts) {
    const hl_dual_lanes *l = &dual->lanes;
    const vec b_z = load(l->b_z + k) + amounts, l1 = load(l->l1 + k);
    const vec_mask moved = mask_of(bits);
    store(l->b_z + k, b_z);
    store(l->b + k, choose(moved, load(l->b_h + k) * b_z, load(l->b + k)));
    if (is_uniform(dual)) {
        lanes_add(dual, x, k, amounts * load(l->plain_h + k));
        return;
    }
    double *restrict w = dual->w + k, *restrict z = dual->z + k;
    const double *h = dual->h + k;
    for (int64_t e = 0; e < x.size; e++) {
        const int64_t at = centred_column(x, e) * dual->stride,
                      slot = slot_of(space, x, e) * dual->stride;
        const vec before = load(w + at);
        MOVE(vec, (double)x.values[e], amounts, l1, at, slot)
        if (dual->thresholded) store(w + at, choose(moved, load(w + at), before));
    }
}

#endif
