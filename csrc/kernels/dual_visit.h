/* What a visit to row i does in the lanes from k on that `bits` names, written once for a double
 * and for a vector. One lane in a vector would wait twice as long for each step. The includer
 * defines
 *
 *   REAL, NAME, ABS              the type, and the form of a function that goes with it
 *   AT(array)                    these lanes' part of one of hl_dual_lanes
 *   BITS(condition)              a bit for each lane that meets it
 *   CHOOSE(bits, a, b)           a in those lanes, and b in the others
 *   BY_LANE(bits, formula)       a formula of doubles, in which OWN(x) is one lane's part of x */

/* Record a first sweep's steps, in which s is 0 for a lane that made none. Returns their gains. */
INLINE REAL NAME(lane, tally)(const hl_dual_lanes *l, int64_t k, REAL s, REAL q, REAL before,
                              REAL after) {
    const REAL change = q * ABS(after - before), gain = s * change * ABS(after - before);
    AT(l->stepped) += CHOOSE(BITS(s > 0), 1.0, 0.0);
    AT(l->score_change) += change;
    AT(l->gain) += gain;
    AT(l->stepped_square) += s * after * after;
    AT(l->stepped_size) += s * after * after * q;
    return gain;
}

INLINE REAL NAME(lane, row_weight)(const hl_dual *dual, int64_t i, int64_t k, REAL y) {
    return row_weight(dual->batch, i) * NAME(lane, class_weight)(dual, k, y);
}

/* The dual a becomes the pull that is left after the step itself:
 *
 *   a' = -L'(y, f + q (a' - a)),   q = s sum_j H_j x_j^2,   z += s (a' - a) x.
 *
 * A first sweep returns the lanes in which the row has earned more visits. */
INLINE uint64_t NAME(lane, step)(const hl_dual *dual, const Workspace *space, Centred x, int64_t i,
                                 int64_t k, uint64_t bits, int first_sweep) {
    const hl_dual_lanes *l = &dual->lanes;
    const hl_loss *loss = &dual->loss;
    const int quadratic = loss->family == HL_QUADRATIC;
    const REAL y = NAME(lane, target)(dual, i, k), a = NAME(lane, dual)(dual, i, k);
    const REAL s = CHOOSE(bits, NAME(lane, row_weight)(dual, i, k, y), 0.0);
    const REAL f = NAME(lane, score)(dual, x, k);
    const uint64_t weighted = BITS(s > 0);
    uint64_t stepping = weighted, earned = 0;
    if (quadratic) stepping &= BITS(NAME(quadratic, extreme)(loss, y, f, a) != a);

    REAL next = a;
    if (stepping) {
        const REAL length = NAME(lane, measure)(dual, space, x, k) + AT(l->b_h);
        const REAL q = CHOOSE(stepping, s * length, 0.0) + SMALLEST_Q, without = f - q * a;
        next = quadratic ? NAME(quadratic, implicit)(loss, y, without, q)
                         : BY_LANE(stepping, loss_implicit(loss, OWN(y), OWN(without), OWN(q)));
        next = CHOOSE(stepping, next, a);
        NAME(lane, move)(dual, space, x, k, stepping, s * (next - a));
        NAME(lane, set_dual)(dual, i, k, next);
        if (first_sweep)
            earned = BITS(NAME(lane, tally)(l, k, CHOOSE(stepping, s, 0.0), q, a, next) >
                          AT(l->least_gain));
    }
    if (!first_sweep) return 0;
    if (quadratic)
        earned |= weighted & BITS(ABS(ABS(loss->margin * y - f) - loss->epsilon) < AT(l->reach));
    AT(l->dual_square) += s * next * next;
    AT(l->kept) += CHOOSE(earned, 1.0, 0.0);
    return earned;
}

/* Add the row's loss, and its share of the duality gap, L + L* + a f. */
INLINE void NAME(lane, evaluate)(const hl_dual *dual, Centred x, int64_t i, int64_t k,
                                 uint64_t bits) {
    const hl_loss *loss = &dual->loss;
    const REAL y = NAME(lane, target)(dual, i, k), a = NAME(lane, dual)(dual, i, k);
    const REAL s = NAME(lane, row_weight)(dual, i, k, y), f = NAME(lane, score)(dual, x, k);
    REAL value, conjugate;
    if (loss->family == HL_QUADRATIC) {
        value = NAME(quadratic, value)(loss, y, f);
        conjugate = NAME(quadratic, conjugate)(loss, y, a);
    } else {
        value = BY_LANE(bits, loss_value(loss, OWN(y), OWN(f)));
        conjugate = BY_LANE(bits, loss_conjugate(loss, OWN(y), OWN(a)));
    }
    AT(dual->lanes.loss) += CHOOSE(bits, s * value, 0.0);
    AT(dual->lanes.loss_gap) += CHOOSE(bits, s * (value + conjugate + a * f), 0.0);
}

/* w += a x. */
INLINE void NAME(lane, combine)(const hl_dual *dual, Centred x, int64_t i, int64_t k) {
    const REAL a = NAME(lane, dual)(dual, i, k);
    if (BITS(a != 0)) NAME(lane, add)(dual, x, k, a);
}

#undef REAL
#undef NAME
#undef AT
#undef ABS
#undef BITS
#undef CHOOSE
#undef BY_LANE
#undef OWN
