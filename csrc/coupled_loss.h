/* Losses of all the lanes' scores together, for a row of class `label`. Their pull is
 * a = onehot(label) - p, with p on the simplex. The operations are those of loss.h. */
#ifndef HL_COUPLED_LOSS_H
#define HL_COUPLED_LOSS_H

#include "loss.h"

INLINE int couples_lanes(const hl_loss *loss) { return loss->family >= HL_MULTINOMIAL; }

/* Multinomial: logsumexp(f) - f[label]. Crammer-Singer: max(f[k] + (k != label)) - f[label]. */
INLINE double coupled_value(const hl_loss *loss, int64_t label, const double *f, int64_t n) {
    const double margin = loss->family == HL_CRAMMER_SINGER;
    double top = -INFINITY, sum = 0;
    for (int64_t k = 0; k < n; k++) top = greater(top, f[k] + margin * (k != label));
    if (loss->family == HL_CRAMMER_SINGER) return top - f[label];
    for (int64_t k = 0; k < n; k++) sum += exp(f[k] - top);
    return top - f[label] + log(sum);
}

INLINE double coupled_conjugate(const hl_loss *loss, int64_t label, const double *a, int64_t n) {
    if (loss->family == HL_CRAMMER_SINGER) return -a[label];
    double sum = 0;
    for (int64_t k = 0; k < n; k++) sum += xlogx((k == label) - a[k]);
    return sum;
}

INLINE void multinomial_pull(int64_t label, const double *f, int64_t n, double *a) {
    double top = -INFINITY, sum = 0;
    for (int64_t k = 0; k < n; k++) top = greater(top, f[k]);
    for (int64_t k = 0; k < n; k++) sum += a[k] = exp(f[k] - top);
    for (int64_t k = 0; k < n; k++) a[k] = (k == label) - a[k] / sum;
}

/* Each p[k] is a convex, falling function of one shared `level`. Newton's method finds the level at
 * which they sum to 1, rising from the level at which the largest alone is 1. */
INLINE void coupled_implicit(const hl_loss *loss, int64_t label, const double *f, const double *q,
                             int64_t n, double *a) {
    const int smooth = loss->family == HL_MULTINOMIAL;
#define HEIGHT(k) (f[k] + ((k) == label ? q[k] : !smooth))
#define SLOPE(k) (smooth ? a[k] / (1 + q[k] * a[k]) : (a[k] > 0) / q[k])
    double level = -INFINITY, rise, sum;
    for (int64_t k = 0; k < n; k++) level = greater(level, HEIGHT(k) - q[k]);
    for (int round = 0; round < 100; round++) {
        double slope = sum = 0;
        for (int64_t k = 0; k < n; k++) {
            double excess = HEIGHT(k) - level;
            sum += a[k] = smooth ? exponential_root(excess, q[k]) : greater(excess, 0) / q[k];
            slope += SLOPE(k);
        }
        /* Where p is exponential in the level, the logarithm of the sum is the straighter curve. */
        rise = slope > 0.9 * sum && smooth ? log(sum) * sum / slope : (sum - 1) / slope;
        if (!(fabs(rise) > (smooth ? 1e-4 : 1e-13))) break;
        level += rise;
    }
    if (!(sum > 0)) { /* q is below the rounding error of f: all goes to the highest */
        int64_t top = 0;
        for (int64_t k = 0; k < n; k++) top = HEIGHT(k) > HEIGHT(top) ? k : top;
        sum = a[top] = 1;
    } else if (smooth) {
        sum = 0;
        for (int64_t k = 0; k < n; k++) sum += a[k] -= rise * SLOPE(k);
    }
    for (int64_t k = 0; k < n; k++) a[k] = (k == label) - a[k] / sum;
#undef HEIGHT
#undef SLOPE
}

#endif
