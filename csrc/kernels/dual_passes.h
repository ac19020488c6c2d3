/* The dual rule's passes over the rows in storage order. */
#include "dual_rows.h"
#include "pacer.h"

INLINE void evaluate_together(const hl_dual *dual, Centred x, int64_t i, double *f) {
    const int64_t n_lanes = dual->n_lanes, label = dual->batch->classes[i];
    const double *a = dual->duals + i * n_lanes;
    for (int64_t k = 0; k < n_lanes; k += WIDTH) store(f + k, lanes_score(dual, x, k));
    const double value = coupled_value(&dual->loss, label, f, n_lanes);
    double gap = value + coupled_conjugate(&dual->loss, label, a, n_lanes);
    for (int64_t k = 0; k < n_lanes; k++) gap += a[k] * f[k];
    dual->lanes.loss[0] += row_weight(dual->batch, i) * value;
    dual->lanes.loss_gap[0] += row_weight(dual->batch, i) * gap;
}

/* With the hardware's prefetching alone, a short row waits at the start of every page. */
INLINE void prefetch_in_order(const hl_batch *batch, int64_t i, int64_t ahead) {
    if (i + ahead < batch->n_rows) prefetch_row(batch, i + ahead);
}

/* Sum each active lane's loss, and its share of the duality gap. */
static hl_status dual_evaluate(const hl_dual *shared) {
    const hl_batch batch = *shared->batch;
    hl_dual dual = *shared;
    dual.batch = &batch;
    Workspace space;
    double *f = open_workspace(&space, &batch, &dual.frame, round_up(dual.n_lanes, HL_PADDING));
    if (!f) return HL_NO_MEMORY;
    uint64_t active = 0;
    for (int64_t k = 0; k < dual.n_lanes; k++) {
        if (!dual.lanes.active[k]) continue;
        active |= (uint64_t)1 << k % HL_MOST_LANES;
        dual.lanes.loss[k] = dual.lanes.loss_gap[k] = 0;
    }
    Pacer pacer = pace(shared->batch, dual.n_lanes);
    const int64_t ahead = rows_ahead(&batch);
    int64_t i = 0;
    for (; i < batch.n_rows && !interrupted_after(&pacer, 1); i++) {
        if (!SPARSE) prefetch_in_order(&batch, i, ahead);
        if (row_weight(&batch, i) == 0) continue;
        const Centred x = centred_row(&space, &batch, i);
        const uint64_t lanes = active & hl_members_of(&dual, i);
        if (couples_lanes(&dual.loss)) evaluate_together(&dual, x, i, f);
        else if (dual.side_by_side) {
            EACH_VECTOR_OF (&dual, lanes, k, bits) lanes_evaluate(&dual, x, i, k, bits);
        } else
            EACH_BIT (lanes, k) lane_evaluate(&dual, x, i, k, 1);
    }
    free(space.memory);
    return i < batch.n_rows ? HL_INTERRUPTED : HL_OK;
}

/* w += X' duals, with X centred. */
static hl_status dual_combine(const hl_dual *shared) {
    const hl_dual dual = *shared;
    const hl_batch *batch = dual.batch;
    Workspace space;
    if (!open_workspace(&space, batch, &dual.frame, 0)) return HL_NO_MEMORY;
    Pacer pacer = pace(batch, dual.n_lanes);
    int64_t i = 0;
    for (; i < batch->n_rows && !interrupted_after(&pacer, 1); i++) {
        if (row_weight(batch, i) == 0) continue;
        const Centred x = centred_row(&space, batch, i);
        if (dual.side_by_side)
            for (int64_t k = 0; k < dual.n_lanes; k += WIDTH) lanes_combine(&dual, x, i, k);
        else
            for (int64_t k = 0; k < dual.n_lanes; k++) lane_combine(&dual, x, i, k);
    }
    free(space.memory);
    return i < batch->n_rows ? HL_INTERRUPTED : HL_OK;
}
