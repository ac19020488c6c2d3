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
    const int32_t *slots;       /* by column, if sparse; n_slots, a spare one, for those without */
    const int64_t *columns;     /* by slot, if sparse */
    int64_t n_slots, n_centred; /* if sparse, only the first n_centred slots are centred */
} hl_frame;

/* Each is an array with one number per lane, padded. */
typedef struct {
    double *output, *positive_weight, *negative_weight; /* as in hl_lane */
    double *l1, *l2, *active;
    double *plain_h;            /* 1 / l2, if no column has a slot */
    double *kappa, *next_kappa; /* D_j = kappa stiffness_j */
    /* The intercept of the centred rows, its part of the proximal loop, and its first centre. */
    double *b, *b_z, *b_h, *b_centre, *b_momentum, *b_mean, *b_origin;
    /* That intercept is always free. A penalty on the true one is the loss of an extra row, x = 0,
     * called the anchor: these are its smoothing, the bound of its dual, and that dual. */
    double *anchor_smoothing, *anchor_bound, *anchor_dual;
    /* A row earns more visits in an epoch by a step that gains at least `least_gain`, or by a score
     * within `reach` of the loss's kink. There are at most `repeats` such visits. */
    double *least_gain, *reach, *repeats;
    /* Gathered by an epoch's first sweep. Over all rows: those kept, and s a^2. Over those that
     * stepped: 1, q |a' - a|, s q (a' - a)^2, s a^2 and s q a^2. */
    double *kept, *dual_square, *stepped, *score_change, *gain, *stepped_square, *stepped_size;
    /* At its end: |w|_D^2, |w - c|_D^2, the intercept's part of each, and the penalty's share of
     * the duality gap. */
    double *size, *residual, *b_size, *b_residual, *penalty_gap;
    double *loss, *loss_gap;                               /* gathered by an evaluation */
    double *visits, *moved_at, *averaged_at, *mean_weight; /* since the mean was restarted */
    double *chosen, *first, *second;                       /* scratch */
} hl_dual_lanes;

typedef struct {
    const hl_batch *batch;
    hl_dual_lanes lanes;
    int64_t n_lanes;
    hl_loss loss;
    int thresholded, positive; /* without L1 or a sign, z is w / H and is not kept */
    hl_frame frame;
    const double *stiffness; /* by slot, then the intercept's; infinite for a weight that stays 0 */
    /* With lanes side by side, a column's weights are `stride` apart and a vector holds several
     * lanes. Otherwise a lane's are, and it holds several columns. Likewise for slots. */
    int side_by_side;
    int64_t stride, slot_stride;
    double *w, *z, *h, *centre, *momentum, *mean;
    const double *easing; /* a lane's own factor on a slot's stiffness, or NULL */
    double *duals;        /* rows x lanes */
    /* By row, a bit for each lane that learns from it; NULL if all do. Not for coupled lanes. */
    const uint64_t *members;
} hl_dual;

static inline uint64_t hl_members_of(const hl_dual *dual, int64_t i) {
    return dual->members ? dual->members[i] : ~(uint64_t)0;
}

/* A row to visit, and its lanes that need it. Lanes that a loss couples all share bit 0. */
typedef struct {
    uint64_t lanes;
    int32_t row, ticket; /* the ticket is its place in the epoch's first sweep */
} hl_visit;

#define HL_MOST_LANES 64

typedef struct {
    int32_t *order; /* the rows of positive weight */
    int64_t count;
    hl_visit *room; /* for twice `count` */
    uint64_t seed;
    int shuffle, restart_mean;
    int centre_on_mean; /* end with the centre at the mean, which damps a cycle */
    /* Blocks and shards give an epoch its rows in parts, the last of which ends it. */
    int resumes, pauses;
    int roams; /* the centre may follow w between sweeps, for the rows are a fair sample */
} hl_epoch;

/* Visit the rows once, then again those that earned it. Only active lanes change. */
hl_status hl_dual_epoch(const hl_dual *, const hl_epoch *);

/* Work out the active lanes' w from z. */
void hl_dual_threshold(const hl_dual *);

/* Exchange w and its mean. */
void hl_dual_swap_mean(const hl_dual *);
