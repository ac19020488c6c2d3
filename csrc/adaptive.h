/* Adaptive SGD for streams: FTRL-Proximal with AdaGrad (McMahan et al. 2013) and implicit steps, on
 * columns that are centred and scaled as the rows arrive. Part of hingeline.h. In each lane,
 *
 *   w_j = soft(z_j, l1 T) / (l2 T + sigma_j),   sigma_j = scale_j root_j / eta,
 *
 * where T is the total weight so far and root_j^2 the sum of the squared gradients. Until its first
 * gradient, a weight is z_j itself. The model that is reported is a mean of snapshots of w.
 *
 * Without a penalty, w_j does not depend on T. It is then kept in place of z_j, so that a score
 * needs no division. */

#include "layer.h"

/* A column's fields. Each lane then adds its z and root. Sums are weighted, and about the centre.
 * The mark is scratch: see window.h. */
enum { HL_CENTRE, HL_SCALE, HL_NON_ZEROS, HL_SQUARES, HL_SUM, HL_MARK, HL_COLUMN_FIELDS };

typedef struct {
    double n_rows, weight, entries; /* entries: the weighted count of non-zeros */
    double n_centred;
    double next_refresh, last_snapshot, next_snapshot; /* in rows; a shard never refreshes */
    double average_from; /* the first row of a plain mean; infinite for growing weights */
    double step_factor;  /* on eta */
    double is_compact;   /* all columns are in use or soon will be, so their number means nothing */
} hl_stream;

typedef struct {
    double weight, eta, spread; /* eta is 0 until the targets have a spread */
    double intercept, intercept_root, mean_intercept;
    double target_mean, target_squares;
} hl_stream_lane;

typedef struct {
    hl_objective objective;
    const hl_lane *lanes;
    int64_t n_lanes, n_columns;
    hl_stream *stream;
    hl_stream_lane *scalars;
    double *fields; /* field by field for dense rows, column by column for sparse; both padded */
    int64_t field_stride, column_stride;
    double *means;         /* lanes x columns */
    int32_t *centred;      /* the columns that have a centre */
    const hl_layer *layer; /* or NULL */
} hl_adaptive;

#define EACH_LANE(model, k) for (int64_t k = 0; k < (model)->n_lanes; k++)

typedef struct {
    double *fields;
    int64_t stride;
} hl_column;

static inline hl_column hl_column_of(const hl_adaptive *model, int64_t j) {
    return (hl_column){model->fields + j * model->column_stride, model->field_stride};
}

static inline int64_t hl_n_fields(const hl_adaptive *model) {
    return HL_COLUMN_FIELDS + 2 * model->n_lanes;
}

/* In place of z. */
static inline int hl_keeps_weights(const hl_objective *objective) {
    return objective->l1 == 0 && objective->l2 == 0 && !objective->positive;
}

typedef struct {
    const int32_t *order; /* of the rows; or, if the batch has pairs, those */
    int64_t count;
    double *scores;        /* by position and lane, each from before its own step; or NULL */
    double floor, ceiling; /* to which scores will be clipped: beyond them, they pull no harder */
    int revisits;          /* the rows are already in the columns' sums, which saves work */
    int may_interrupt;
} hl_pass;

/* A pass over all rows or pairs. No pass can fail on values that are finite and at most 1e50. */
hl_status hl_adaptive_pass(const hl_batch *, const hl_adaptive *, int shuffle, uint64_t seed,
                           int may_interrupt);

/* Choose the centres and eta anew. No score changes. */
void hl_adaptive_refresh(const hl_adaptive *);

/* Give column j another scale, and multiply its weights by `shrink`. */
void hl_adaptive_rescale(const hl_adaptive *, int64_t j, hl_column, double scale, double shrink);

/* The rest of a snapshot, once a kernel has blended the weights of the columns it has seen. */
void hl_adaptive_end_snapshot(const hl_adaptive *, double share, int64_t n_seen);

/* The current weights' share of the mean. By default a row counts in proportion to its number. */
double hl_current_share(const hl_stream *);

/* The layer's parts of a refresh and of a snapshot. */
void hl_layer_reframe(const hl_adaptive *);
void hl_layer_snapshot(const hl_adaptive *, double share);

/* Begin one of so many shards, which has the model's shape; and end them all. */
void hl_adaptive_fork(const hl_adaptive *, const hl_adaptive *shard, int64_t n_shards);
void hl_adaptive_merge(const hl_adaptive *, const hl_adaptive *shards, int64_t n_shards);

/* Make these the current and the mean weights of a lane. */
void hl_adaptive_assign(const hl_adaptive *, int64_t k, const double *coef, double intercept);

/* As hl_scheduled_report. */
double hl_adaptive_report(const hl_adaptive *, int64_t k, const int64_t *columns, int64_t count,
                          void *coef, int single_precision);
