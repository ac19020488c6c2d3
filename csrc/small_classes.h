/* The pairs among small classes, each solved as one hl_block. Regression is one class on its own.
 */
#ifndef HL_SMALL_CLASSES_H
#define HL_SMALL_CLASSES_H

#include "hingeline.h"

/* The rows of these classes are lined up class by class, and a *place* is a position in that line.
 */
typedef struct {
    int64_t n_listed, n_classes, height; /* no listed class has more rows than `height` */
    const int32_t *listed;               /* rising */
    const int32_t *starts;               /* the first place of each, and then the end */
    const int32_t *rows;                 /* by place */
    const double *costs;                 /* by row */
    double *coef, *slopes;               /* rows by terms */
    double *own; /* places by `height`: K within the class, kept from the strips that came before */
    double epsilon, tolerance;
    int64_t most_steps;
    int64_t most_polished; /* a pair with no more rows is solved far beyond the tolerance */
    int regression, shrinking;
    double *intercepts; /* these three by pair, among all the classes */
    int64_t *n_steps;
    uint8_t *converged;
} hl_small_classes;

/* Solve the pairs of the listed classes first..last - 1 with all later ones. The strip holds K
 * between their places and all places from theirs on. Strips go from the last class to the first.
 */
hl_status hl_solve_strip(const hl_kernels *, const hl_small_classes *, int64_t first, int64_t last,
                         const double *strip, int64_t stride);

#endif
