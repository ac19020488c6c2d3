/* Dual coordinate ascent in a proximal loop. Part of hingeline.h; docs/mathematics.md derives it.
 *
 * Each lane minimises  sum_i s_i L(y_i, w.x_i + b) + l1 |w|_1 + l2 |w|^2 / 2  through proximal
 * problems that add  sum_j D_j (w_j - c_j)^2 / 2.  With one dual a_i per row,
 *
 *   z_j = sum_i s_i a_i x_ij + D_j c_j,   w_j = H_j soft(z_j, l1),   H_j = 1 / (l2 + D_j).
 *
 * The arrays of the proximal loop are indexed by *slot*. A dense column is its own slot. Sparse
 * columns have one only if they are used, and none has if L2 alone keeps the steps short. */

/* How rows are centred, and where their columns' slots are. */
typedef struct {
    const double *centres;      /* by slot */
    const int32_t *slots;       /* by column, if sparse; n_slots for a column without one */
    const int64_t *columns;     /* by slot, if sparse */
    int64_t n_slots, n_centred; /* if sparse, only the first n_centred slots are centred */
} hl_frame;

/* The slots, then one that stands for all columns without, and last the intercept's. */
#define HL_SLOT_STRIDE(n_slots) (((n_slots) + 2 * HL_PADDING - 1) / HL_PADDING * HL_PADDING)

typedef struct {
    double l1, l2;
    /* The intercept of centred rows is always free. A penalty on the true one is the loss of an
     * extra row, x = 0, called the anchor: its smoothing, the bound of its dual, and that dual. */
    double anchor_smoothing, anchor_bound, anchor_dual;
    double intercept, intercept_origin;
    double kappa, next_kappa; /* D_j = kappa stiffness_j */
    double active;
    double least_gain; /* a step that gains less does not earn its row another visit */
    /* Gathered by the first sweep of an epoch: sums of s q (a' - a)^2, of s a^2, and of s a^2 and
     * s q a^2 over the rows whose q was needed. */
    double gain, dual_square, stepped_square, stepped_size;
    /* At its end: |w|_D^2, |w - c|_D^2, the intercept's part of each, and the penalty's share of
     * the duality gap. */
    double size, residual, intercept_size, intercept_residual, penalty_gap;
    /* Gathered by an evaluation */
    double loss, loss_gap;
    /* Counts of visits */
    double visits, kept, moved_at, averaged_at, mean_weight;
} hl_dual_lane;

typedef struct {
    const hl_batch *batch;
    const hl_lane *lanes;
    hl_dual_lane *scalars;
    int64_t n_lanes;
    hl_loss loss;
    int thresholded, positive; /* without L1 or a sign, z is w / H and is not kept */
    double repeats;            /* most visits of a lane after an epoch's first sweep */
    hl_frame frame;
    const double *stiffness; /* by slot; infinite for a weight that stays 0 */
    double *w;               /* dense: lane by lane. Sparse: column by column */
    int64_t column_stride, lane_stride;
    double *z, *h, *centre, *momentum, *mean; /* lanes x slots */
    double *duals;                            /* rows x lanes */
} hl_dual;

/* A row to visit, and its lanes that need it. Lanes that a loss couples all share bit 0. */
typedef struct {
    uint64_t lanes;
    int32_t row, ticket; /* the ticket is its place in the epoch's first sweep */
} hl_visit;

#define HL_MOST_LANES 64

/* Visit the rows once, then again those that moved. Only active lanes change. `room` holds
 * twice `count` visits. */
hl_status hl_dual_epoch(const hl_dual *, int32_t *order, int64_t count, hl_visit *room,
                        int shuffle, uint64_t seed, int restart_mean);

/* Exchange w and its mean. */
void hl_dual_swap_mean(const hl_dual *);
