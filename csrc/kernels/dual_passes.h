/* The dual rule's passes over the rows in storage order. */
#include "dual_steps.h"

/* Sum each active lane's loss, and its share of the duality gap, L + L* + a f. */
static hl_status dual_evaluate(const hl_dual *shared) {
    const hl_batch batch = *shared->batch;
    const hl_dual dual = *shared;
    const hl_loss *loss = &dual.loss;
    const int64_t n_lanes = dual.n_lanes;
    Workspace space;
    double *f = open_workspace(&space, &batch, &dual.frame, round_up(n_lanes, HL_LANE_BLOCK));
    if (!f) return HL_NO_MEMORY;
    uint64_t active = 0;
    for (int64_t k = 0; k < n_lanes; k++) {
        if (!dual.scalars[k].active) continue;
        active |= (uint64_t)1 << k % HL_MOST_LANES;
        dual.scalars[k].loss = dual.scalars[k].loss_gap = 0;
    }
    Pacer pacer = pace(shared->batch, n_lanes);
    int64_t i = 0;
    for (; i < batch.n_rows && !interrupted_after(&pacer, 1); i++) {
        const double weight = row_weight(&batch, i), *a = dual.duals + i * n_lanes;
        if (weight == 0) continue;
        score_lanes(&dual, centred_row(&space, &batch, i), active, couples_lanes(loss), f);
        if (couples_lanes(loss)) {
            const double value = coupled_value(loss, batch.classes[i], f, n_lanes);
            double gap = value + coupled_conjugate(loss, batch.classes[i], a, n_lanes);
            for (int64_t k = 0; k < n_lanes; k++) gap += a[k] * f[k];
            dual.scalars->loss += weight * value;
            dual.scalars->loss_gap += weight * gap;
            continue;
        }
        for (uint64_t mask = active; mask; mask &= mask - 1) {
            const int k = __builtin_ctzll(mask);
            const double y = target_of(&batch, dual.lanes + k, i);
            const double s = weight * class_weight(dual.lanes + k, y), value = loss_value(loss, y, f[k]);
            dual.scalars[k].loss += s * value;
            dual.scalars[k].loss_gap += s * (value + loss_conjugate(loss, y, a[k]) + a[k] * f[k]);
        }
    }
    free(space.memory);
    return i < batch.n_rows ? HL_INTERRUPTED : HL_OK;
}

/* w += X' duals, with X centred. */
static hl_status dual_combine(const hl_dual *dual) {
    const hl_batch *batch = dual->batch;
    const int64_t n_lanes = dual->n_lanes, padded_lanes = round_up(n_lanes, HL_LANE_BLOCK);
    Workspace space;
    double *amounts = open_workspace(&space, batch, &dual->frame, padded_lanes);
    if (!amounts) return HL_NO_MEMORY;
    memset(amounts, 0, padded_lanes * sizeof *amounts);
    Pacer pacer = pace(batch, n_lanes);
    int64_t i = 0;
    for (; i < batch->n_rows && !interrupted_after(&pacer, 1); i++) {
        if (row_weight(batch, i) == 0) continue;
        memcpy(amounts, dual->duals + i * n_lanes, n_lanes * sizeof *amounts);
        add_to_lanes(dual, centred_row(&space, batch, i), amounts);
    }
    free(space.memory);
    return i < batch->n_rows ? HL_INTERRUPTED : HL_OK;
}
