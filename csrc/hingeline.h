/* The C core's interface. The caller owns all memory and threads; nothing here is global. */
#ifndef HINGELINE_H
#define HINGELINE_H

#include <stdint.h>

/* Columns and lanes are padded with zeros to whole vectors of the widest instruction set. */
#define HL_PADDING 8

typedef enum { HL_OK, HL_NOT_FINITE, HL_NEEDS_FOLD, HL_NO_MEMORY, HL_INTERRUPTED } hl_status;

/* ---- Data ---- */

typedef struct hl_kernels hl_kernels;

typedef struct {
    const hl_kernels *kernels; /* compiled for this layout */
    const void *values;
    const void *indices, *indptr; /* NULL if dense */
    int64_t n_rows, n_columns, n_entries, longest_row;
    const int32_t *classes; /* a code per row, or NULL */
    const double *targets;  /* n_rows x n_outputs, or NULL; with neither, every target is 1 */
    int64_t n_outputs;
    const double *weights; /* per row, or NULL */
    const double *base;    /* per row, or NULL: the adaptive rule adds it to every score */
    const int32_t *pairs;  /* if set, the adaptive rule visits x[pairs[2p]] - x[pairs[2p + 1]] */
    int64_t n_pairs;
    int (*interrupted)(void *); /* asked every few milliseconds, so that Ctrl-C works */
    void *owner;                /* its argument */
} hl_batch;

void hl_take_rows(const char *matrix, int64_t row_bytes, const int32_t *rows, int64_t count,
                  char *taken);

/* One of the models that are trained side by side. Lanes live in arrays of doubles. */
typedef struct {
    double output; /* the positive class, or the column of the targets */
    double positive_weight, negative_weight;
} hl_lane;

/* ---- Losses: see loss.h ---- */

typedef enum { HL_QUADRATIC, HL_LOGISTIC, HL_POISSON, HL_MULTINOMIAL, HL_CRAMMER_SINGER } hl_family;

typedef struct {
    int family;
    int signed_targets; /* y is +-1, and the bounds hold for y a instead of a */
    double margin, smoothing, epsilon, lower, upper;
} hl_loss;

typedef struct {
    hl_loss loss;
    double l1, l2;         /* l1 |w|_1 + l2 |w|^2 / 2 */
    double intercept_cost; /* the one-class term, intercept_cost * b */
    int fit_intercept, positive;
} hl_objective;

#include "adaptive.h"
#include "crosses.h"
#include "dual.h"
#include "machine.h"
#include "scheduled.h"

/* ---- Slots: a model from files has a column only for the features that it has met ---- */

typedef struct {
    int32_t *near; /* slots by key, for keys under n_near; 0 for one that has none */
    int32_t *far;  /* slots of other keys, by open addressing; n_far is a power of two */
    int32_t *keys; /* by slot */
    int64_t n_near, n_far, n_slots, room;
} hl_slots;

/* Replace keys by slots. Returns how many were done before an array proved too short. */
int64_t hl_assign_slots(hl_slots *, int32_t *indices, int64_t count);
void hl_find_slots(const hl_slots *, int32_t *indices, int64_t count);

/* ---- Feature maps: see kernels/maps.h ---- */

typedef struct {
    const int32_t *indptr, *indices;
    const double *data;
} hl_csr;

/* ---- Prediction ---- */

typedef struct {
    const void *coef; /* n_lanes x n_columns; or, if stride > 0, n_columns x stride doubles */
    const double *intercept;
    int64_t n_lanes, stride;
    int single_precision;
} hl_linear;

void hl_feature_major(const hl_linear *, int64_t n_columns, int64_t stride, double *transposed);
void hl_winners(const double *scores, int64_t n_rows, int64_t n_lanes, intptr_t *winners);

/* ---- Kernels, per instruction set and layout of X ---- */

struct hl_kernels {
    int (*well_formed)(hl_batch *, int64_t capacity);
    int (*repeats_a_column)(const hl_batch *); /* -1 without memory */
    hl_status (*scores)(const hl_batch *, const hl_linear *, const int32_t *rows, int64_t count,
                        double *scores);
    void (*dense_product)(const hl_batch *, const void *weights, int64_t width, void *out);
    void (*sparse_product)(const hl_batch *, const hl_csr *weights, int64_t width, double *out);
    void (*cosines)(void *z, int64_t n_rows, int64_t width, const void *offsets, double scale);
    void (*gaussians)(void *z, int64_t n_rows, int64_t width, const void *row_terms,
                      const void *column_terms);
    void (*chi2_waves)(const hl_batch *, const double *heights, int64_t n_steps, double interval,
                       void *out, void *out_columns);
    hl_status (*crossed_sizes)(const hl_batch *, const hl_crosses *, double *sizes);
    hl_status (*cross)(const hl_batch *, const hl_crosses *, const hl_crossed *);
    int64_t (*list_columns)(const hl_batch *, int64_t *columns);
    hl_status (*scheduled_steps)(const hl_scheduled_task *, const hl_scheduled_model *,
                                 const int32_t *order, int may_fold);
    hl_status (*column_moments)(const hl_batch *, const hl_frame *, const int32_t *rows,
                                int64_t count, const double *pulls, double *sums);
    hl_status (*dual_steps)(const hl_dual *, hl_visit *, int64_t *count, uint64_t lanes,
                            int first_sweep);
    hl_status (*dual_evaluate)(const hl_dual *);
    hl_status (*dual_combine)(const hl_dual *);
    hl_status (*expand)(const hl_batch *, const int32_t *rows, int64_t count, const hl_expansion *);
    void (*similarities_of_products)(const hl_similarity *, double *products, int64_t n_sources,
                                     int64_t stride, const double *source_norms,
                                     const double *row_norms);
    int64_t (*pair_steps)(const hl_block *, int64_t most_steps);
    double (*square_sum)(const hl_batch *);
    hl_status (*adaptive_steps)(const hl_batch *, const hl_adaptive *, const hl_pass *);
};

enum { HL_BASELINE, HL_AVX2, HL_AVX512 };

int hl_best_instruction_set(void);
const hl_kernels *hl_select_kernels(int instruction_set, int value_bytes, int index_bytes);

#endif
