/* Kernel machines: sums of kernel values, and the dual problem over one block of them. */
#ifndef HL_MACHINE_H
#define HL_MACHINE_H

#include "scalar.h"

typedef enum { HL_DOT, HL_POLY, HL_RBF, HL_SIGMOID } hl_similarity_kind;

/* The function k(x, z). "Kernel" already means a compiled loop here. */
typedef struct {
    int kind;
    int64_t degree;
    double gamma, coef0;
} hl_similarity;

/* Compares each listed source z_s with each row x_r of a batch.
 *
 * Without coef, out[s, r] = k(z_s, x_r - shift). With it, that value times coef[s, t] is added to
 * out[outputs[s, t], r] for each term t. */
typedef struct {
    hl_similarity similarity;
    const hl_batch *sources; /* CSR, with doubles and 64-bit indices */
    const double *norms;     /* |z|^2 by source */
    const int32_t *listed;   /* or NULL for the first n_listed */
    int64_t n_listed;
    const double *shift; /* for dense rows; NULL is 0 */
    const double *coef;
    const int32_t *outputs; /* NULL is 0 */
    int64_t n_terms;
    double *out;
    int64_t stride; /* of out: padded, and the padding is written too */
} hl_expansion;

/* Maximise y.b - epsilon |b|_1 - b'Kb / 2 over lower <= b <= upper, keeping sum(b) as it is. */
typedef struct {
    int64_t n; /* padded, with lower = upper = 0 in the padding */
    const double *gram;
    double *coef;  /* b */
    double *slope; /* y - Kb */
    const double *lower, *upper;
    double epsilon, tolerance;
    int shrinking;
} hl_block;

/* Raising b_i gains slope_i + rise per unit, and lowering it loses slope_i + fall. */
INLINE double rise_of(const hl_block *b, int64_t i) {
    return b->coef[i] >= b->upper[i] ? -INFINITY : b->coef[i] >= 0 ? -b->epsilon : b->epsilon;
}

INLINE double fall_of(const hl_block *b, int64_t i) {
    return b->coef[i] <= b->lower[i] ? INFINITY : b->coef[i] > 0 ? -b->epsilon : b->epsilon;
}

#endif
