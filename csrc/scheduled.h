/* Scheduled SGD: scikit-learn's algorithm, one lane at a time. Part of hingeline.h. */

typedef enum { HL_OPTIMAL, HL_INVSCALING, HL_CONSTANT, HL_ADAPTIVE, HL_PA1, HL_PA2 } hl_rate;

typedef struct {
    hl_objective objective;
    int rate;
    double alpha, eta0, power_t;
    double average_from; /* the first averaged step; infinite for none */
    double tol;          /* minus infinity never stops */
    int64_t patience;
    int shuffle;
} hl_schedule;

#define HL_INFLATED 100 /* times the largest target */

/* The weights are scale * v, and the sum of their iterates is sums + scale_sum * v. */
typedef struct {
    double scale, intercept;
    double scale_sum, intercept_sum, n_averaged;
    double inflation, peak_target, runaway; /* see watch_for_runaway */
    /* The rest starts afresh in every call of fit or partial_fit. */
    double step, eta, l1_due;
    double square_norm, abs_norm, cost; /* norms of v; this epoch's summed objective */
    double epoch, best, stalls, stopped;
} hl_scheduled_scalars;

typedef struct {
    hl_scheduled_scalars *scalars;
    double *v;       /* padded, with at least one spare column */
    double *sums;    /* NULL without averaging */
    double *l1_paid; /* NULL without L1 or a sign */
} hl_scheduled_model;

typedef struct {
    const hl_batch *batch;
    const hl_schedule *schedule;
    const hl_lane *lane;
    const uint8_t *held_out; /* per row, or NULL */
    int64_t n_trained;
    uint32_t seed;
} hl_scheduled_task;

hl_scheduled_model hl_scheduled_lane(const hl_scheduled_model *first, int64_t k, int64_t stride);
void hl_scheduled_fold(const hl_scheduled_model *, int64_t n_columns);
int hl_scheduled_ran_away(const hl_scheduled_scalars *);
void hl_scheduled_judge(const hl_schedule *, hl_scheduled_scalars *, double measure);

/* Train for at most n_epochs more, writing each one's mean cost, and judging it unless the caller
 * does. `order` carries the shuffle from call to call. */
hl_status hl_scheduled_run(const hl_scheduled_task *, const hl_scheduled_model *, int32_t *order,
                           double *costs, int64_t n_epochs, int judge);

/* One pass of every lane at the cost of the batch's entries. Unless the result is HL_OK, nothing
 * has changed. `lanes` points at the first of n_lanes models, `stride` weights apart. */
hl_status hl_scheduled_try_pass(const hl_scheduled_task *, const hl_scheduled_model *lanes,
                                int64_t n_lanes, int64_t stride, const uint32_t *seeds, double step,
                                double weight_limit);

/* Write one lane's reported weights for the listed columns (NULL: the first `count`). */
double hl_scheduled_report(const hl_scheduled_model *, const int64_t *columns, int64_t count,
                           void *coef, int single_precision);
