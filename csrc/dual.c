/* The proximal loop around the dual steps: sweeps, centres and means. */
#include <stdlib.h>
#include <string.h>

#include "coupled_loss.h"
#include "pacer.h"
#include "random.h"

#define MOST_SWEEPS 50
#define N_BLOCKS 64

/* One lane's slot, with everything that differs for the intercept's resolved. */
typedef struct {
    double *w, *z, *h, *centre, *momentum, *mean;
    double stiffness, l1, l2, floor;
    int keeps_z;
} Slot;

INLINE Slot slot_at(const hl_dual *dual, int64_t k, int64_t index) {
    const hl_frame *frame = &dual->frame;
    hl_dual_lane *lane = dual->scalars + k;
    const int intercept = index == frame->n_slots;
    const int64_t s = intercept ? HL_SLOT_STRIDE(frame->n_slots) - 1 : index;
    const int64_t at = k * HL_SLOT_STRIDE(frame->n_slots) + s;
    return (Slot){
        .w = intercept ? &lane->intercept
                       : dual->w + k * dual->lane_stride +
                             (frame->columns ? frame->columns[s] : s) * dual->column_stride,
        .z = dual->z + at, .h = dual->h + at, .centre = dual->centre + at,
        .momentum = dual->momentum + at, .mean = dual->mean + at,
        .stiffness = dual->stiffness[s],
        .l1 = intercept ? 0 : lane->l1,
        .l2 = intercept ? 0 : lane->l2,
        .floor = dual->positive && !intercept ? 0 : -INFINITY,
        .keeps_z = intercept || dual->thresholded,
    };
}

/* The intercept comes last. A slot of infinite stiffness never moves. */
#define EACH_SLOT(dual, k, slot)                                  \
    for (int64_t s_ = 0; s_ <= (dual)->frame.n_slots; s_++)       \
        for (Slot slot = slot_at(dual, k, s_); slot.stiffness < INFINITY; slot.stiffness = INFINITY)

INLINE double z_of(Slot slot) { return slot.keeps_z || *slot.h == 0 ? *slot.z : *slot.w / *slot.h; }

INLINE void set_z(Slot slot, double z) {
    *slot.z = z;
    *slot.w = greater(*slot.h * soft(z, slot.l1), slot.floor);
}

static void retune(const hl_dual *dual, int64_t k) {
    hl_dual_lane *lane = dual->scalars + k;
    EACH_SLOT(dual, k, slot) {
        double z = z_of(slot) + (lane->next_kappa - lane->kappa) * slot.stiffness * *slot.centre;
        *slot.h = 1 / (slot.l2 + lane->next_kappa * slot.stiffness);
        set_z(slot, z);
    }
    lane->kappa = lane->next_kappa;
}

/* Move the centre towards w with momentum, which restarts when it points the wrong way. */
static void move_centre(const hl_dual *dual, int64_t k) {
    hl_dual_lane *lane = dual->scalars + k;
    double alignment = 0;
    EACH_SLOT(dual, k, slot) alignment += slot.stiffness * (*slot.w - *slot.centre) * *slot.momentum;
    EACH_SLOT(dual, k, slot) {
        *slot.momentum = ((alignment < 0 ? 0 : *slot.momentum) + *slot.w - *slot.centre) / 2;
        *slot.centre += *slot.momentum;
        set_z(slot, z_of(slot) + lane->kappa * slot.stiffness * *slot.momentum);
    }
    lane->moved_at = lane->visits;
}

/* The dual step on the anchor, whose centred entries are minus the centres, and 1. */
static void step_anchor(const hl_dual *dual, int64_t k) {
    hl_dual_lane *lane = dual->scalars + k;
    const hl_frame *frame = &dual->frame;
    const int64_t n_centred = frame->columns ? frame->n_centred : frame->n_slots;
    const Slot intercept = slot_at(dual, k, frame->n_slots);
    double f = *intercept.w, q = *intercept.h;
    for (int64_t s = 0; s < n_centred; s++) {
        const Slot slot = slot_at(dual, k, s);
        f -= frame->centres[s] * *slot.w;
        q += frame->centres[s] * frame->centres[s] * *slot.h;
    }
    const double a = lane->anchor_dual, bound = lane->anchor_bound;
    lane->anchor_dual = clip((q * a - f) / (lane->anchor_smoothing + q), -bound, bound);
    set_z(intercept, *intercept.z + (lane->anchor_dual - a));
    for (int64_t s = 0; s < n_centred; s++) {
        const Slot slot = slot_at(dual, k, s);
        set_z(slot, z_of(slot) - (lane->anchor_dual - a) * frame->centres[s]);
    }
}

/* Add w to the mean, with a weight that grows with the visits made since it was restarted. */
static void take_snapshot(const hl_dual *dual, int64_t k) {
    hl_dual_lane *lane = dual->scalars + k;
    const double weight = (lane->visits - lane->averaged_at) * lane->visits;
    if (weight == 0) return;
    if (lane->anchor_bound > 0) step_anchor(dual, k);
    const double share = weight / (lane->mean_weight += weight);
    EACH_SLOT(dual, k, slot) *slot.mean += share * (*slot.w - *slot.mean);
    lane->averaged_at = lane->visits;
}

/* The duals answer the gradient of the penalty at w, plus D (w - c): that is what is left to do. */
static void measure_residual(const hl_dual *dual, int64_t k) {
    hl_dual_lane *lane = dual->scalars + k;
    double size = 0, residual = 0, penalty_gap = 0;
    EACH_SLOT(dual, k, slot) {
        const int intercept = slot.w == &lane->intercept;
        /* A mean would blur the zeros of L1, and must not be mixed with unaveraged weights. */
        if ((*slot.w == 0 && !intercept) || dual->frame.n_slots == 0) *slot.mean = *slot.w;
        const double d = lane->kappa * slot.stiffness, distance = *slot.w - *slot.centre;
        const double extent = *slot.w - (intercept ? lane->intercept_origin : 0);
        const double excess = d * distance + slot.l2 * (*slot.w - *slot.mean);
        size += d * extent * extent;
        residual += d * distance * distance;
        if (slot.l2 > 0)
            penalty_gap += excess * excess / (2 * slot.l2);
        else if (intercept) {
            lane->intercept_size = d * extent * extent;
            lane->intercept_residual = d * distance * distance;
        }
    }
    lane->size = size;
    lane->residual = residual;
    lane->penalty_gap = lane->l2 > 0 ? penalty_gap : INFINITY;
}

void hl_dual_swap_mean(const hl_dual *dual) {
    for (int64_t k = 0; k < dual->n_lanes; k++)
        if (dual->scalars[k].active) EACH_SLOT(dual, k, slot) {
            double w = *slot.w;
            *slot.w = *slot.mean;
            *slot.mean = w;
        }
}

/* The visits of a sweep, in blocks that the kernel shortens to those worth repeating. */
typedef struct {
    hl_visit *visits, *spare;
    int64_t starts[N_BLOCKS], sizes[N_BLOCKS];
} Sweep;

/* Deal the visits into new blocks by a hash of the ticket. Unlike an ordinary shuffle, this leaves no
 * lane's order depending on which rows the other lanes keep. */
static void deal(Sweep *sweep, uint64_t salt) {
    const Sweep old = *sweep;
#define EACH_VISIT(block)                                                                   \
    for (int b = 0; b < N_BLOCKS; b++)                                                      \
        for (const hl_visit *visit = old.visits + old.starts[b], *end = visit + old.sizes[b]; \
             visit < end && (block = scramble(visit->ticket + salt) % N_BLOCKS, 1); visit++)
    int64_t block;
    memset(sweep->sizes, 0, sizeof sweep->sizes);
    EACH_VISIT(block) sweep->sizes[block]++;
    for (int b = 1; b < N_BLOCKS; b++) sweep->starts[b] = sweep->starts[b - 1] + sweep->sizes[b - 1];
    memset(sweep->sizes, 0, sizeof sweep->sizes);
    EACH_VISIT(block) old.spare[sweep->starts[block] + sweep->sizes[block]++] = *visit;
#undef EACH_VISIT
    sweep->visits = old.spare;
    sweep->spare = old.visits;
}

INLINE uint64_t bit_of(const hl_dual *dual, int64_t k) {
    return couples_lanes(&dual->loss) ? 1 : (uint64_t)1 << k;
}

static hl_status run_sweeps(const hl_dual *dual, Sweep *sweep, uint64_t going,
                            int shuffle, uint64_t seed) {
    /* A pass over the slots waits until the visits have cost several times as much. */
    const double row_cost = 8 + (double)dual->batch->n_entries / dual->batch->n_rows;
    const double slots_cost = (dual->column_stride > 1 ? 8 : 4) * dual->frame.n_slots / row_cost;
    Pacer pacer = pace(dual->batch, dual->n_lanes);
    for (int round = 0; going; round++) {
        if (round && shuffle) deal(sweep, random_bits(&seed));
        for (int b = 0; b < N_BLOCKS; b++) {
            if (!sweep->sizes[b]) continue;
            if (interrupted_after(&pacer, sweep->sizes[b])) return HL_INTERRUPTED;
            hl_status status = dual->batch->kernels->dual_steps(
                dual, sweep->visits + sweep->starts[b], sweep->sizes + b, going, round == 0);
            if (status != HL_OK) return status;
            for (int64_t k = 0; k < dual->n_lanes; k++) {
                const hl_dual_lane *lane = dual->scalars + k;
                if (!(going & bit_of(dual, k)) || lane->visits - lane->averaged_at <= 4 * slots_cost) continue;
                take_snapshot(dual, k);
            }
        }
        uint64_t still_going = 0;
        for (int64_t k = 0; k < dual->n_lanes; k++) {
            if (!(going & bit_of(dual, k))) continue;
            const hl_dual_lane *lane = dual->scalars + k;
            if (round < MOST_SWEEPS && lane->kept > 0 && (round + 1) * lane->kept < dual->repeats) {
                still_going |= bit_of(dual, k);
                if (lane->visits - lane->moved_at > slots_cost) move_centre(dual, k);
            } else {
                take_snapshot(dual, k);
                measure_residual(dual, k);
                move_centre(dual, k);
            }
        }
        going = still_going;
    }
    return HL_OK;
}

hl_status hl_dual_epoch(const hl_dual *dual, int32_t *order, int64_t count, hl_visit *room,
                        int shuffle, uint64_t seed, int restart_mean) {
    uint64_t going = 0;
    for (int64_t k = 0; k < dual->n_lanes; k++) {
        hl_dual_lane *lane = dual->scalars + k;
        if (!lane->active) continue;
        going |= bit_of(dual, k);
        retune(dual, k);
        lane->gain = lane->dual_square = lane->stepped_square = lane->stepped_size = lane->kept = 0;
        if (restart_mean) lane->visits = lane->moved_at = lane->averaged_at = lane->mean_weight = 0;
    }
    if (shuffle) permute(order, count, &seed);
    Sweep sweep = {.visits = room, .spare = room + count};
    for (int64_t v = 0; v < count; v++) room[v] = (hl_visit){going, order[v], v};
    for (int b = 0; b < N_BLOCKS; b++) {
        sweep.starts[b] = b * count / N_BLOCKS;
        sweep.sizes[b] = (b + 1) * count / N_BLOCKS - sweep.starts[b];
    }
    return run_sweeps(dual, &sweep, going, shuffle, seed);
}
