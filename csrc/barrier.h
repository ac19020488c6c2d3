/* A primal-dual interior-point method with Mehrotra's corrector, for
 *
 *   min over x of   x.(ridge x) / 2 + cost.x
 *       + sum_r max over low_r <= a <= high_r of  a (target_r - A_r x) - smoothing_r a^2 / 2. */
#ifndef HL_BARRIER_H
#define HL_BARRIER_H

#include <stdint.h>

/* The caller's BLAS and LAPACK, with Fortran's conventions. */
typedef struct {
    void (*gemv)(const char *, const int *, const int *, const double *, const double *,
                 const int *, const double *, const int *, const double *, double *, const int *);
    void (*syrk)(const char *, const char *, const int *, const int *, const double *,
                 const double *, const int *, const double *, double *, const int *);
    void (*potrf)(const char *, const int *, double *, const int *, int *);
    void (*trsv)(const char *, const char *, const char *, const int *, const double *, const int *,
                 double *, const int *);
} hl_blas;

/* A: the data's rows, `copies` times; the first n_units rows of the identity; then any anchor. */
typedef struct {
    int64_t n_rows, copies, n_units;
    int width, height;
    const double *anchor;
    /* The `height` rows from `start` on, or all that are left. NULL means to give up. */
    const double *(*block)(void *owner, int64_t start);
    void *owner;
} hl_design;

typedef struct {
    hl_blas blas;
    hl_design design;
    const double *target, *smoothing, *low, *high; /* by row of A */
    const double *size;                            /* the order of magnitude of its dual */
    const double *ridge, *cost;
    double unit, tol; /* the gap is to be within tol of the larger of the objective and `unit` */
} hl_barrier;

int64_t hl_barrier_terms(const hl_design *);
int64_t hl_barrier_room(const hl_design *); /* in doubles */

/* Write x and the duals, and return whether they are optimal. `room` starts as zeros. */
int hl_barrier_minimise(const hl_barrier *, double *room, double *x, double *duals);

#endif
