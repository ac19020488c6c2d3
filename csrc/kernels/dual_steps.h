/* A sweep of the dual rule. dual_visit.h has the step. */
#include "dual_rows.h"
#include "pacer.h"

/* The step for all the lanes of a loss that couples them. `scratch` holds three padded arrays. */
INLINE uint64_t step_lanes_together(const hl_dual *dual, const Workspace *space, Centred x,
                                    int64_t i, double *scratch, int first_sweep) {
    const hl_dual_lanes *l = &dual->lanes;
    const int64_t n_lanes = dual->n_lanes, room = round_up(n_lanes, HL_PADDING);
    const double weight = row_weight(dual->batch, i) * l->positive_weight[0];
    double *f = scratch, *q = f + room, *next = q + room, gain = 0;
    for (int64_t k = 0; k < n_lanes; k += WIDTH) {
        const vec length = lanes_measure(dual, space, x, k) + load(l->b_h + k);
        store(q + k, only(mask_of(all_lanes(dual, k)), weight * length) + SMALLEST_Q);
        store(f + k, lanes_score(dual, x, k) - load(q + k) * lanes_dual(dual, i, k));
        store(next + k, splat(0));
    }
    coupled_implicit(&dual->loss, dual->batch->classes[i], f, q, n_lanes, next);
    for (int64_t k = 0; k < n_lanes; k += WIDTH) {
        const vec a = lanes_dual(dual, i, k), after = load(next + k);
        const uint64_t bits = bits_of((vec_mask)(after != a));
        if (bits) lanes_move(dual, space, x, k, bits, weight * (after - a));
        lanes_set_dual(dual, i, k, after);
        if (!first_sweep) continue;
        gain += vec_sum(lanes_tally(l, k, splat(weight), load(q + k), a, after));
        add_to(l->dual_square + k, weight * after * after);
    }
    const int earned = gain > l->least_gain[0];
    for (int64_t k = 0; earned && k < n_lanes; k++) l->kept[k] += 1;
    return earned;
}

/* Make the visits. A first sweep then keeps only those that are worth repeating. */
static hl_status dual_steps(const hl_dual *shared, hl_visit *visits, int64_t *count, uint64_t going,
                            int first_sweep) {
    /* Local copies, which no store to the weights can alias. */
    const hl_batch batch = *shared->batch;
    hl_dual dual = *shared;
    dual.batch = &batch;
    const int64_t column_stride = dual.side_by_side ? dual.stride : 1;
    const int far_weights =
        (dual.side_by_side || dual.n_lanes == 1) && outgrows_cache(batch.n_columns * column_stride);
    const int64_t n_visits = *count, ahead = rows_ahead(&batch);
    Workspace space;
    double *scratch =
        open_workspace(&space, &batch, &dual.frame, 3 * round_up(dual.n_lanes, HL_PADDING));
    if (!scratch) return HL_NO_MEMORY;
    Pacer pacer = pace(shared->batch, dual.n_lanes);
    int64_t v = 0, n_kept = 0;
    for (; v < n_visits && !interrupted_after(&pacer, 1); v++) {
        if (v + 3 * ahead < n_visits) prefetch_extent(&batch, visits[v + 3 * ahead].row);
        if (v + ahead < n_visits) {
            prefetch_row(&batch, visits[v + ahead].row);
            prefetch_bytes(dual.duals + visits[v + ahead].row * dual.n_lanes,
                           8 * (dual.n_lanes > 1 ? round_up(dual.n_lanes, WIDTH) : 1));
        }
        if (first_sweep && dual.members && v + ahead < n_visits)
            prefetch_far(dual.members + visits[v + ahead].row);
        if (v + 1 < n_visits) prefetch_next(&batch, visits[v + 1].row);
        if (far_weights && v + 2 < n_visits)
            EACH_VECTOR_OF (&dual, visits[v + 2].lanes & going, k, bits)
                prefetch_weights(row_at(&batch, visits[v + 2].row), dual.w + k, column_stride);
        hl_visit visit = visits[v];
        if (first_sweep) visit.lanes &= hl_members_of(&dual, visit.row);
        if (!(visit.lanes &= going)) continue;
        const Centred x = centred_row(&space, &batch, visit.row);
        uint64_t earned = 0;
        if (couples_lanes(&dual.loss))
            earned = step_lanes_together(&dual, &space, x, visit.row, scratch, first_sweep);
        else if (dual.side_by_side) {
            EACH_VECTOR_OF (&dual, visit.lanes, k, bits)
                earned |= lanes_step(&dual, &space, x, visit.row, k, bits, first_sweep) << k;
        } else
            EACH_BIT (visit.lanes, k)
                earned |= lane_step(&dual, &space, x, visit.row, k, 1, first_sweep) << k;
        if (first_sweep) visit.lanes = earned;
        visits[n_kept] = visit;
        n_kept += visit.lanes != 0;
    }
    free(space.memory);
    *count = n_kept;
    return v < n_visits ? HL_INTERRUPTED : HL_OK;
}
