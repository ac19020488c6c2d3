/* The piecewise quadratic losses of loss.h, written once for doubles and for vectors of them.
 * The includer defines REAL, its CLIP(x, low, high) and ABS(x), and NAME(operation). */

INLINE REAL NAME(bound)(const hl_loss *loss, REAL y, REAL a) {
    return loss->signed_targets ? y * CLIP(y * a, loss->lower, loss->upper)
                                : CLIP(a, loss->lower, loss->upper);
}

/* How far the score is from the zone that costs nothing. */
INLINE REAL NAME(excess)(const hl_loss *loss, REAL y, REAL f) {
    const REAL residual = loss->margin * y - f;
    return residual - CLIP(residual, -loss->epsilon, loss->epsilon);
}

INLINE REAL NAME(implicit)(const hl_loss *loss, REAL y, REAL f, REAL q) {
    return NAME(bound)(loss, y, NAME(excess)(loss, y, f) / (loss->smoothing + q));
}

/* Where an endless step would take the dual a. If that is a itself, so is every step. */
INLINE REAL NAME(extreme)(const hl_loss *loss, REAL y, REAL f, REAL a) {
    return NAME(bound)(loss, y, (NAME(excess)(loss, y, f) - loss->smoothing * a) * 1e200);
}

INLINE REAL NAME(value)(const hl_loss *loss, REAL y, REAL f) {
    const REAL excess = NAME(excess)(loss, y, f);
    const REAL a =
        NAME(bound)(loss, y, excess * (loss->smoothing > 0 ? 1 / loss->smoothing : 1e200));
    return a * (excess - 0.5 * loss->smoothing * a);
}

INLINE REAL NAME(conjugate)(const hl_loss *loss, REAL y, REAL a) {
    return a * (0.5 * loss->smoothing * a - loss->margin * y) + loss->epsilon * ABS(a);
}

#undef REAL
#undef CLIP
#undef ABS
#undef NAME
