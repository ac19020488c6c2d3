/* A row's targets, weights and duals, in the two forms of dual_weights.h, and the visits to it. */
#ifndef HL_DUAL_ROWS_H
#define HL_DUAL_ROWS_H

#include "coupled_loss.h"
#include "dual_weights.h"

#define SMALLEST_Q 1e-200

/* ---- One lane ---- */

INLINE double lane_target(const hl_dual *dual, int64_t i, int64_t k) {
    return target_of(dual->batch, &(hl_lane){.output = dual->lanes.output[k]}, i);
}

INLINE double lane_class_weight(const hl_dual *dual, int64_t k, double y) {
    const hl_dual_lanes *l = &dual->lanes;
    return class_weight(&(hl_lane){0, l->positive_weight[k], l->negative_weight[k]}, y);
}

INLINE double lane_dual(const hl_dual *dual, int64_t i, int64_t k) {
    return dual->duals[i * dual->n_lanes + k];
}

INLINE void lane_set_dual(const hl_dual *dual, int64_t i, int64_t k, double a) {
    dual->duals[i * dual->n_lanes + k] = a;
}

#define REAL double
#define NAME(noun, operation) noun##_##operation
#define AT(array) (array)[k]
#define ABS fabs
#define BITS(condition) (uint64_t)(condition)
#define CHOOSE(bits, a, b) ((bits) ? (a) : (b))
#define BY_LANE(bits, formula) (formula)
#define OWN(x) (x)
#include "dual_visit.h"

/* ---- A vector of lanes ---- */

#define REAL vec
#define CLIP(x, low, high) vec_clip(x, splat(low), splat(high))
#define ABS vec_abs
#define NAME(operation) quadratics_##operation
#include "quadratic.h"

/* Each vector of lanes that has a bit in the mask. */
#define EACH_VECTOR_OF(dual, mask, k, bits)                                                        \
    for (uint64_t k = 0, bits; (int64_t)k < (dual)->n_lanes; k += WIDTH)                           \
        if ((bits = (mask) >> k & ((1 << WIDTH) - 1)))

INLINE uint64_t all_lanes(const hl_dual *dual, int64_t k) {
    return (1 << fewer(dual->n_lanes - k, WIDTH)) - 1;
}

INLINE vec lanes_target(const hl_dual *dual, int64_t i, int64_t k) {
    const hl_batch *batch = dual->batch;
    if (batch->classes)
        return choose(load(dual->lanes.output + k) == splat(batch->classes[i]), splat(1),
                      splat(-1));
    if (!batch->targets || batch->n_outputs == 1) return splat(lane_target(dual, i, 0));
    vec y;
    for (int u = 0; u < WIDTH; u++) y[u] = lane_target(dual, i, k + u);
    return y;
}

INLINE vec lanes_class_weight(const hl_dual *dual, int64_t k, vec y) {
    const hl_dual_lanes *l = &dual->lanes;
    return choose(y > 0, load(l->positive_weight + k), load(l->negative_weight + k));
}

INLINE vec lanes_dual(const hl_dual *dual, int64_t i, int64_t k) {
    const double *duals = dual->duals + i * dual->n_lanes + k;
    return k + WIDTH <= dual->n_lanes ? load(duals) : load_first(duals, dual->n_lanes - k);
}

INLINE void lanes_set_dual(const hl_dual *dual, int64_t i, int64_t k, vec a) {
    double *duals = dual->duals + i * dual->n_lanes + k;
    if (k + WIDTH <= dual->n_lanes) store(duals, a);
    else store_first(duals, a, dual->n_lanes - k);
}

#define REAL vec
#define NAME(noun, operation) noun##s_##operation
#define AT(array) (*(unaligned_vec *)((array) + k))
#define ABS vec_abs
#define BITS(condition) bits_of((vec_mask)(condition))
#define CHOOSE(bits, a, b) choose(mask_of(bits), (a) - (vec){0}, (b) - (vec){0})
/* Through a register: a vector that is read just after its parts were stored would stall. */
#define BY_LANE(bits, formula)                                                                     \
    ({                                                                                             \
        vec all = splat(0);                                                                        \
        EACH_BIT (bits, u) all = CHOOSE(1 << u, formula, all);                                     \
        all;                                                                                       \
    })
#define OWN(x) (x)[u]
#include "dual_visit.h"

#endif
