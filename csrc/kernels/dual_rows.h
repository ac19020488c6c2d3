/* A row's targets, weights and duals, for the vector of lanes from k on. */
#ifndef HL_DUAL_ROWS_H
#define HL_DUAL_ROWS_H

#include "coupled_loss.h"
#include "dual_weights.h"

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

INLINE vec targets_of(const hl_dual *dual, int64_t i, int64_t k) {
    const hl_batch *batch = dual->batch;
    if (batch->classes)
        return choose(load(dual->lanes.output + k) == splat(batch->classes[i]), splat(1),
                      splat(-1));
    if (!batch->targets || batch->n_outputs == 1)
        return splat(batch->targets ? batch->targets[i] : 1);
    vec y;
    for (int u = 0; u < WIDTH; u++)
        y[u] = batch->targets[i * batch->n_outputs + (int64_t)dual->lanes.output[k + u]];
    return y;
}

INLINE vec weights_of(const hl_dual *dual, int64_t i, int64_t k, vec y) {
    const hl_dual_lanes *l = &dual->lanes;
    return row_weight(dual->batch, i) *
           choose(y > 0, load(l->positive_weight + k), load(l->negative_weight + k));
}

INLINE vec load_duals(const hl_dual *dual, int64_t i, int64_t k) {
    const double *duals = dual->duals + i * dual->n_lanes + k;
    if (dual->n_lanes == 1) return splat(*duals);
    return k + WIDTH <= dual->n_lanes ? load(duals) : load_first(duals, dual->n_lanes - k);
}

INLINE void store_duals(const hl_dual *dual, int64_t i, int64_t k, vec a) {
    double *duals = dual->duals + i * dual->n_lanes + k;
    if (dual->n_lanes == 1) *duals = a[0];
    else if (k + WIDTH <= dual->n_lanes) store(duals, a);
    else store_first(duals, a, dual->n_lanes - k);
}

#endif
