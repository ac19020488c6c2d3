/* The dual step. A row's dual a becomes the pull that is left after the step itself:
 *
 *   a' = -L'(y, f + q (a' - a)),   q = s sum_j H_j x_j^2,   z += s (a' - a) x.
 */
#include "dual_rows.h"
#include "pacer.h"

#define SMALLEST_Q 1e-200

/* Record a first sweep's steps, in which s is 0 for a lane that made none. Returns their gains. */
INLINE vec tally(const hl_dual_lanes *l, int64_t k, vec s, vec q, vec before, vec after) {
    const vec change = q * vec_abs(after - before), gain = s * change * vec_abs(after - before);
    add_to(l->stepped + k, only((vec_mask)(s > 0), splat(1)));
    add_to(l->score_change + k, change);
    add_to(l->gain + k, gain);
    add_to(l->stepped_square + k, s * after * after);
    add_to(l->stepped_size + k, s * after * after * q);
    return gain;
}

/* Step one vector of lanes. A first sweep returns those in which the row has earned more visits. */
INLINE uint64_t step_lanes_apart(const hl_dual *dual, const Workspace *space, Centred x, int64_t i,
                                 int64_t k, uint64_t bits, int first_sweep) {
    const hl_dual_lanes *l = &dual->lanes;
    const hl_loss *loss = &dual->loss;
    const int quadratic = loss->family == HL_QUADRATIC;
    const vec y = targets_of(dual, i, k), s = only(mask_of(bits), weights_of(dual, i, k, y));
    const vec a = load_duals(dual, i, k), f = score_lanes(dual, x, k, bits);
    vec_mask stepping = (vec_mask)(s > 0), earned = {0};
    if (quadratic) stepping &= (vec_mask)(quadratics_extreme(loss, y, f, a) != a);

    vec next = a;
    if ((bits = bits_of(stepping))) {
        const vec q = only(stepping, s * measure_lanes(dual, space, x, k, bits)) + SMALLEST_Q;
        if (quadratic) next = choose(stepping, quadratics_implicit(loss, y, f - q * a, q), a);
        else
            EACH_BIT (bits, u)
                next = with_lane(next, u, loss_implicit(loss, y[u], f[u] - q[u] * a[u], q[u]));
        move_lanes(dual, space, x, k, bits, s * (next - a));
        store_duals(dual, i, k, next);
        if (first_sweep)
            earned =
                (vec_mask)(tally(l, k, only(stepping, s), q, a, next) > load(l->least_gain + k));
    }
    if (!first_sweep) return 0;
    if (quadratic) {
        const vec from_kink = vec_abs(vec_abs(loss->margin * y - f) - loss->epsilon);
        earned |= (vec_mask)(s > 0) & (vec_mask)(from_kink < load(l->reach + k));
    }
    add_to(l->dual_square + k, s * next * next);
    add_to(l->kept + k, only(earned, splat(1)));
    return bits_of(earned);
}

/* The same for all the lanes of a loss that couples them. `scratch` holds three padded arrays. */
INLINE uint64_t step_lanes_together(const hl_dual *dual, const Workspace *space, Centred x,
                                    int64_t i, double *scratch, int first_sweep) {
    const hl_dual_lanes *l = &dual->lanes;
    const int64_t n_lanes = dual->n_lanes, room = round_up(n_lanes, HL_PADDING);
    const double weight = row_weight(dual->batch, i) * l->positive_weight[0];
    double *f = scratch, *q = f + room, *next = q + room, gain = 0;
    for (int64_t k = 0; k < n_lanes; k += WIDTH) {
        const uint64_t bits = all_lanes(dual, k);
        store(q + k,
              only(mask_of(bits), weight * measure_lanes(dual, space, x, k, bits)) + SMALLEST_Q);
        store(f + k, score_lanes(dual, x, k, bits) - load(q + k) * load_duals(dual, i, k));
        store(next + k, splat(0));
    }
    coupled_implicit(&dual->loss, dual->batch->classes[i], f, q, n_lanes, next);
    for (int64_t k = 0; k < n_lanes; k += WIDTH) {
        const vec a = load_duals(dual, i, k), after = load(next + k);
        const uint64_t bits = bits_of((vec_mask)(after != a));
        if (bits) move_lanes(dual, space, x, k, bits, weight * (after - a));
        store_duals(dual, i, k, after);
        if (!first_sweep) continue;
        gain += vec_sum(tally(l, k, splat(weight), load(q + k), a, after));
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
        else
            EACH_VECTOR_OF (&dual, visit.lanes, k, bits)
                earned |= step_lanes_apart(&dual, &space, x, visit.row, k, bits, first_sweep) << k;
        if (first_sweep) visit.lanes = earned;
        visits[n_kept] = visit;
        n_kept += visit.lanes != 0;
    }
    free(space.memory);
    *count = n_kept;
    return v < n_visits ? HL_INTERRUPTED : HL_OK;
}
