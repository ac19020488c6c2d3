/* Losses L(y, f) of a target y and a score f. Each has
 *
 *   value      L(f)
 *   pull       a = -L'(f), which is also the row's dual variable at the optimum
 *   implicit   the a that solves a = -L'(f + q a), for q > 0: the pull *after* the step
 *   conjugate  L*(-a), so that L(f) + L*(-a) + a f >= 0, with equality at a = -L'(f)
 *
 * Most losses are piecewise quadratic, and differ only in the numbers of
 *
 *   L(f) = max over lower <= a <= upper of  a (margin y - f) - smoothing a^2 / 2 - epsilon |a|.
 */
#ifndef HL_LOSS_H
#define HL_LOSS_H

#include "hingeline.h"
#include "scalar.h"

INLINE double xlogx(double x) { return x > 0 ? x * log(x) : 0; }

/* ---- Piecewise quadratic ---- */

#define REAL double
#define CLIP clip
#define ABS fabs
#define NAME(operation) quadratic_##operation
#include "quadratic.h"

INLINE double quadratic_pull(const hl_loss *loss, double y, double f) {
    if (loss->smoothing > 0) return quadratic_implicit(loss, y, f, 0);
    /* A score on the margin still pulls, which is what moves the perceptron off zero. */
    if (loss->signed_targets) return y * f <= loss->margin ? y * loss->upper : y * loss->lower;
    return quadratic_extreme(loss, y, f, 0); /* without a branch on the error's sign */
}

/* ---- Logistic: log(1 + exp(-y f)) ---- */

INLINE double logistic_value(double y, double f) {
    return log1p(exp(-fabs(f))) + greater(-y * f, 0);
}

INLINE double logistic_pull(double y, double f) {
    double e = exp(-fabs(f));
    return y * (y * f > 0 ? e : 1) / (1 + e);
}

/* The root of t + q exp(t) = c is at or below this. */
INLINE double above_exponential_root(double c, double q) {
    if (q < 1 && c < 1) return c;
    double shifted = c + log(q);
    return shifted > 1 ? log(shifted / q) : c;
}

INLINE double logistic_implicit(double y, double f, double q) {
    /* Solve t + q sigmoid(t) = c for t = logit(y a). By symmetry the root is negative, where the
     * left side is convex: Newton's method then descends to it from any point above. */
    int mirrored = -y * f > 0.5 * q;
    double c = mirrored ? q + y * f : -y * f;
    double t = lesser(above_exponential_root(c, 0.5 * q), 0), p, change;
    do {
        double e = exp(t);
        p = e / (1 + e);
        change = (t + q * p - c) / (1 + q * p * (1 - p));
        t -= change;
    } while (change > 1e-3);
    change *= 1 + change * (0.5 - p) * q * p * (1 - p) / (1 + q * p * (1 - p));
    p -= p * (1 - p) * change * (1 - (0.5 - p) * change);
    return y * (mirrored ? 1 - p : p);
}

INLINE double logistic_conjugate(double y, double a) { return xlogx(y * a) + xlogx(1 - y * a); }

/* ---- Poisson, as half the deviance: exp(f) - y f + y log y - y ---- */

INLINE double bounded_exp(double f) { return exp(lesser(f, 300)); }
INLINE double poisson_value(double y, double f) { return bounded_exp(f) - y * f + xlogx(y) - y; }
INLINE double poisson_pull(double y, double f) { return y - bounded_exp(f); }

/* exp(t) for the root of t + q exp(t) = c. */
INLINE double exponential_root(double c, double q) {
    double t = above_exponential_root(c, q), e, change;
    do {
        e = bounded_exp(t);
        change = (t + q * e - c) / (1 + q * e);
        t -= change;
    } while (change > 1e-3 && t < 300);
    change *= 1 + 0.5 * change * q * e / (1 + q * e);
    return e * (1 - change * (1 - 0.5 * change));
}

INLINE double poisson_implicit(double y, double f, double q) {
    return y - exponential_root(f + q * y, q);
}

INLINE double poisson_conjugate(double y, double a) { return xlogx(y - a) - xlogx(y) + a; }

/* ---- By family ---- */

#define BY_FAMILY(operation, ...)                                                                  \
    (loss->family == HL_QUADRATIC  ? quadratic_##operation(loss, __VA_ARGS__)                      \
     : loss->family == HL_LOGISTIC ? logistic_##operation(__VA_ARGS__)                             \
                                   : poisson_##operation(__VA_ARGS__))

INLINE double loss_value(const hl_loss *loss, double y, double f) { return BY_FAMILY(value, y, f); }
INLINE double loss_pull(const hl_loss *loss, double y, double f) { return BY_FAMILY(pull, y, f); }

INLINE double loss_implicit(const hl_loss *loss, double y, double f, double q) {
    return BY_FAMILY(implicit, y, f, q);
}

INLINE double loss_conjugate(const hl_loss *loss, double y, double a) {
    return BY_FAMILY(conjugate, y, a);
}

#endif
