/* The dual step. A row's dual a becomes the pull that is left after the step itself:
 *
 *   a' = -L'(y, f + q (a' - a)),   q = s sum_j H_j x_j^2,   z += s (a' - a) x.
 */
#ifndef HL_DUAL_STEPS_H
#define HL_DUAL_STEPS_H

#include "centred_rows.h"
#include "coupled_loss.h"
#include "pacer.h"

#define SMALLEST_Q 1e-200

INLINE int64_t slot_stride(const hl_dual *dual) { return HL_SLOT_STRIDE(dual->frame.n_slots); }

/* Scores of the lanes in the mask, or of all. */
INLINE void score_lanes(const hl_dual *dual, Centred x, uint64_t mask, int all, double *f) {
#if SPARSE
    if (dual->column_stride > 1 && (all || 12 * __builtin_popcountll(mask) > dual->column_stride)) {
        dot_lanes(x, dual->w, dual->column_stride, f);
        for (int64_t k = 0; k < dual->n_lanes; k++) f[k] += dual->scalars[k].intercept;
        return;
    }
#endif
    for (int64_t k = 0; all ? k < dual->n_lanes : mask != 0; k++, mask &= mask - 1) {
        if (!all) k = __builtin_ctzll(mask);
        f[k] = dot_lane(x, dual->w + k * dual->lane_stride, dual->column_stride) +
               dual->scalars[k].intercept;
    }
}

/* Without slots, H is 1 / l2 in every column, and need not be looked up. */
INLINE int is_uniform(const hl_dual *dual) { return SPARSE && dual->frame.n_slots == 0; }

/* x.H x, the intercept included. Unless H is uniform, H x is left in the workspace. */
INLINE double find_direction(const hl_dual *dual, const Workspace *space, Centred x, int64_t k) {
    const double *h = dual->h + k * slot_stride(dual), intercept_h = h[slot_stride(dual) - 1];
#if SPARSE
    if (is_uniform(dual)) return h[0] * square_length(x) + intercept_h;
#endif
    double *restrict direction = space->direction;
    cell even = cell_of(0), odd = cell_of(0);
    EACH_CELL(x, e) {
        cell along = centred_value(x, e) * cell_load(h + slot_of(space, x, e)), sum = odd;
        cell_store(direction + e, along);
        odd = even + along * centred_value(x, e);
        even = sum;
    }
    return cell_sum(even + odd) + intercept_h;
}

/* z += amount x. With uniform H, the weights wait in `pending` for add_to_lanes. */
INLINE void move_lane(const hl_dual *dual, const Workspace *space, Centred x, int64_t k, double amount,
                      double *pending) {
    hl_dual_lane *lane = dual->scalars + k;
    const int64_t stride = SPARSE ? dual->column_stride : 1, last = slot_stride(dual) - 1;
    const double *h = dual->h + k * slot_stride(dual);
    double *restrict w = dual->w + k * dual->lane_stride, *restrict z = dual->z + k * slot_stride(dual);
    if (is_uniform(dual))
        pending[k] = amount * h[0];
    else if (!dual->thresholded) {
        EACH_CELL(x, e) {
            double *weight = w + centred_column(x, e) * stride;
            cell_store(weight, cell_load(weight) + amount * cell_load(space->direction + e));
        }
    } else {
        const cell high = cell_of(lane->l1), low = cell_of(dual->positive ? -INFINITY : -lane->l1);
        EACH_CELL(x, e) {
            const int64_t s = slot_of(space, x, e);
            const cell sum = cell_load(z + s) + amount * centred_value(x, e);
            cell_store(z + s, sum);
            cell_store(w + centred_column(x, e) * stride,
                       cell_load(h + s) * (sum - cell_min(cell_max(sum, low), high)));
        }
    }
    lane->intercept = h[last] * (z[last] += amount);
}

/* w[k] += amounts[k] x, and the amounts go back to 0. */
INLINE void add_to_lanes(const hl_dual *dual, Centred x, double *amounts) {
    const int64_t stride = SPARSE ? dual->column_stride : 1;
#if SPARSE
    int64_t count = 0;
    for (int64_t k = 0; k < dual->n_lanes; k++) count += amounts[k] != 0;
    if (count > 1) {
        add_lanes(x, dual->w, stride, amounts);
        memset(amounts, 0, dual->n_lanes * sizeof *amounts);
    }
    if (count != 1) return;
#endif
    for (int64_t k = 0; k < dual->n_lanes; k++) {
        const double amount = amounts[k];
        if (amount == 0) continue;
        amounts[k] = 0;
        EACH_CELL(x, e) {
            double *weight = dual->w + k * dual->lane_stride + centred_column(x, e) * stride;
            cell_store(weight, cell_load(weight) + amount * centred_value(x, e));
        }
    }
}

/* Record a step of the first sweep, and return its gain. */
INLINE double tally(hl_dual_lane *lane, double weight, double q, double before, double after) {
    const double gain = weight * q * (after - before) * (after - before);
    lane->gain += gain;
    lane->dual_square += weight * after * after;
    lane->stepped_square += weight * after * after;
    lane->stepped_size += weight * after * after * q;
    return gain;
}

/* Step each lane of the mask by itself. In a first sweep, return those that gained enough. */
INLINE uint64_t step_apart(const hl_dual *dual, const Workspace *space, Centred x, int64_t i,
                           uint64_t mask, const double *f, double *pending, int first_sweep) {
    const hl_loss *loss = &dual->loss;
    double *duals = dual->duals + i * dual->n_lanes;
    uint64_t unsettled = 0, gained = 0;
    /* Without branches, since which lanes are settled cannot be predicted. */
    for (; mask; mask &= mask - 1) {
        const int k = __builtin_ctzll(mask);
        const double y = target_of(dual->batch, dual->lanes + k, i), a = duals[k];
        const double weight = row_weight(dual->batch, i) * class_weight(dual->lanes + k, y);
        const int settled = (loss->family == HL_QUADRATIC && quadratic_settled(loss, y, f[k], a)) | (weight == 0);
        unsettled |= (uint64_t)!settled << k;
        dual->scalars[k].visits += 1;
        if (first_sweep) dual->scalars[k].dual_square += settled * weight * a * a;
    }
    for (; unsettled; unsettled &= unsettled - 1) {
        const int k = __builtin_ctzll(unsettled);
        hl_dual_lane *lane = dual->scalars + k;
        const double y = target_of(dual->batch, dual->lanes + k, i), a = duals[k];
        const double weight = row_weight(dual->batch, i) * class_weight(dual->lanes + k, y);
        const double q = greater(weight * find_direction(dual, space, x, k), SMALLEST_Q);
        duals[k] = loss_implicit(loss, y, f[k] - q * a, q);
        move_lane(dual, space, x, k, weight * (duals[k] - a), pending);
        if (first_sweep) {
            const int keep = tally(lane, weight, q, a, duals[k]) > lane->least_gain;
            lane->kept += keep;
            gained |= (uint64_t)keep << k;
        }
    }
    return gained;
}

/* The same for lanes that the loss couples. They share kappa, and so H. */
INLINE uint64_t step_together(const hl_dual *dual, const Workspace *space, Centred x, int64_t i,
                              double *f, double *pending, double *scratch, int first_sweep) {
    const int64_t n_lanes = dual->n_lanes;
    double *duals = dual->duals + i * n_lanes, *qs = scratch, *next = scratch + n_lanes, gain = 0;
    const double weight = row_weight(dual->batch, i);
    const double q = greater(weight * find_direction(dual, space, x, 0), SMALLEST_Q);
    for (int64_t k = 0; k < n_lanes; k++) f[k] -= (qs[k] = q) * duals[k];
    coupled_implicit(&dual->loss, dual->batch->classes[i], f, qs, n_lanes, next);
    for (int64_t k = 0; k < n_lanes; k++) {
        if (next[k] != duals[k]) move_lane(dual, space, x, k, weight * (next[k] - duals[k]), pending);
        if (first_sweep) gain += tally(dual->scalars + k, weight, q, duals[k], next[k]);
        duals[k] = next[k];
        dual->scalars[k].visits += 1;
    }
    const int keep = gain > dual->scalars->least_gain;
    for (int64_t k = 0; k < n_lanes; k++) dual->scalars[k].kept += keep;
    return keep;
}

/* Make the visits. A first sweep then keeps only those that are worth repeating. */
static hl_status dual_steps(const hl_dual *shared, hl_visit *visits, int64_t *count, uint64_t going,
                            int first_sweep) {
    /* Local copies, which no store to the weights can alias. */
    const hl_batch batch = *shared->batch;
    hl_dual dual = *shared;
    dual.batch = &batch;
    const int together = couples_lanes(&dual.loss);
    const int far_weights = dual.n_lanes == 1 && outgrows_cache(batch.n_columns);
    const int64_t n_visits = *count, ahead = rows_ahead(&batch);
    const int64_t padded_lanes = round_up(dual.n_lanes, HL_LANE_BLOCK);
    Workspace space;
    double *f = open_workspace(&space, &batch, &dual.frame, 4 * padded_lanes);
    if (!f) return HL_NO_MEMORY;
    double *pending = memset(f + padded_lanes, 0, padded_lanes * sizeof *f);
    Pacer pacer = pace(shared->batch, dual.n_lanes);
    int64_t v = 0, n_kept = 0;
    for (; v < n_visits && !interrupted_after(&pacer, 1); v++) {
        if (v + 3 * ahead < n_visits) prefetch_extent(&batch, visits[v + 3 * ahead].row);
        if (v + ahead < n_visits) {
            prefetch_row(&batch, visits[v + ahead].row);
            prefetch_bytes(dual.duals + visits[v + ahead].row * dual.n_lanes, 8 * dual.n_lanes);
        }
        if (far_weights && v + 2 < n_visits) prefetch_weights(row_at(&batch, visits[v + 2].row), dual.w, 1);
        const int64_t i = visits[v].row;
        const uint64_t mask = visits[v].lanes & going;
        if (!mask) continue;
        const Centred x = centred_row(&space, &batch, i);
        score_lanes(&dual, x, mask, together, f);
        const uint64_t gained =
            together ? step_together(&dual, &space, x, i, f, pending, pending + padded_lanes, first_sweep)
                     : step_apart(&dual, &space, x, i, mask, f, pending, first_sweep);
        if (is_uniform(&dual)) add_to_lanes(&dual, x, pending);
        visits[n_kept] = (hl_visit){first_sweep ? gained : mask, i, visits[v].ticket};
        n_kept += visits[n_kept].lanes != 0;
    }
    free(space.memory);
    *count = n_kept;
    return v < n_visits ? HL_INTERRUPTED : HL_OK;
}

#endif
