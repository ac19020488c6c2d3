/* What a dual step does with the weights: score a row, measure it in H, and move along it. Each
 * serves the vector of lanes from k on, of which those in `bits` matter. */
#ifndef HL_DUAL_WEIGHTS_H
#define HL_DUAL_WEIGHTS_H

#include "side_by_side.h"

/* Without slots, H is 1 / l2 in every column. */
INLINE int is_uniform(const hl_dual *dual) { return SPARSE && dual->frame.n_slots == 0; }

/* Through a register: a vector that is read just after its parts were stored would stall. */
INLINE vec with_lane(vec x, int u, double value) {
    return choose(mask_of(1 << u), splat(value), x);
}

INLINE vec score_lanes(const hl_dual *dual, Centred x, int64_t k, uint64_t bits) {
    vec f = splat(0);
    if (dual->side_by_side) f = dot_lanes(x, dual->w + k, dual->stride);
    else
        EACH_BIT (bits, u) f = with_lane(f, u, centred_dot(x, dual->w + (k + u) * dual->stride));
    return f + load(dual->lanes.b + k);
}

INLINE vec measure_side_by_side(const Workspace *space, Centred x, const double *h,
                                int64_t stride) {
    SUM_OVER_ENTRIES(x,
                     (double)x.values[e] * x.values[e] * load(h + slot_of(space, x, e) * stride));
}

INLINE double measure_lane(const Workspace *space, Centred x, const double *h) {
    cell even = cell_of(0), odd = cell_of(0);
    EACH_CELL (x, e) {
        const cell sum =
            even + centred_value(x, e) * centred_value(x, e) * cell_load(h + slot_of(space, x, e));
        even = odd;
        odd = sum;
    }
    return cell_sum(even + odd);
}

/* x.H x, the intercept included. */
INLINE vec measure_lanes(const hl_dual *dual, const Workspace *space, Centred x, int64_t k,
                         uint64_t bits) {
    vec q = splat(0);
#if SPARSE
    if (is_uniform(dual))
        return square_length(x) * load(dual->lanes.plain_h + k) + load(dual->lanes.b_h + k);
#endif
    if (dual->side_by_side) q = measure_side_by_side(space, x, dual->h + k, dual->slot_stride);
    else
        EACH_BIT (bits, u)
            q = with_lane(q, u, measure_lane(space, x, dual->h + (k + u) * dual->slot_stride));
    return q + load(dual->lanes.b_h + k);
}

/* w += amounts x. */
INLINE void add_to_lanes(const hl_dual *dual, Centred x, int64_t k, uint64_t bits, vec amounts) {
    if (dual->side_by_side) add_lanes(x, dual->w + k, dual->stride, amounts);
    else
        EACH_BIT (bits, u) {
            double *restrict w = dual->w + (k + u) * dual->stride;
            const double amount = amounts[u];
            EACH_CELL (x, e) {
                double *weight = w + centred_column(x, e);
                cell_store(weight, cell_load(weight) + amount * centred_value(x, e));
            }
        }
}

/* z += amount x and w = H soft(z, l1), in the type that `kind` names: vec or cell. */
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

INLINE void move_lanes(const hl_dual *dual, const Workspace *space, Centred x, int64_t k,
                       uint64_t bits, vec amounts) {
    const hl_dual_lanes *l = &dual->lanes;
    const vec b_z = load(l->b_z + k) + amounts, l1 = load(l->l1 + k);
    const vec_mask moved = mask_of(bits);
    store(l->b_z + k, b_z);
    store(l->b + k, choose(moved, load(l->b_h + k) * b_z, load(l->b + k)));
    if (is_uniform(dual)) add_to_lanes(dual, x, k, bits, amounts * load(l->plain_h + k));
    else if (dual->side_by_side) {
        /* A lane that has stopped holds its mean in w, and must not have it rewritten from z. */
        double *restrict w = dual->w + k, *restrict z = dual->z + k;
        const double *h = dual->h + k;
        for (int64_t e = 0; e < x.size; e++) {
            const int64_t at = centred_column(x, e) * dual->stride,
                          slot = slot_of(space, x, e) * dual->stride;
            const vec before = load(w + at);
            MOVE(vec, (double)x.values[e], amounts, l1, at, slot)
            if (dual->thresholded) store(w + at, choose(moved, load(w + at), before));
        }
    } else
        EACH_BIT (bits, u) {
            double *restrict w = dual->w + (k + u) * dual->stride, *restrict z =
                                                                       dual->z +
                                                                       (k + u) * dual->slot_stride;
            const double *h = dual->h + (k + u) * dual->slot_stride, amount = amounts[u];
            const cell threshold = cell_of(l1[u]);
            EACH_CELL (x, e) {
                const int64_t at = centred_column(x, e), slot = slot_of(space, x, e);
                MOVE(cell, centred_value(x, e), amount, threshold, at, slot)
            }
        }
}

#endif
