/* An epoch of the dual rule: its sweeps, and what happens between them. */
#include <string.h>

#include "coupled_loss.h"
#include "pacer.h"
#include "proximal.h"
#include "random.h"

#define MOST_SWEEPS 50
#define N_BLOCKS 64

/* The visits of a sweep, in blocks that the kernel shortens to those worth repeating. */
typedef struct {
    hl_visit *visits, *spare;
    int64_t starts[N_BLOCKS], sizes[N_BLOCKS];
} Sweep;

/* Deal the visits into new blocks by a hash of the ticket. Unlike an ordinary shuffle, this leaves
 * no lane's order depending on which rows the other lanes keep. */
static void deal(Sweep *sweep, uint64_t salt) {
    const Sweep old = *sweep;
#define EACH_VISIT(block)                                                                          \
    for (int b = 0; b < N_BLOCKS; b++)                                                             \
        for (const hl_visit *visit = old.visits + old.starts[b], *end = visit + old.sizes[b];      \
             visit < end && (block = scramble(visit->ticket + salt) % N_BLOCKS, 1); visit++)
    int64_t block;
    memset(sweep->sizes, 0, sizeof sweep->sizes);
    EACH_VISIT (block) sweep->sizes[block]++;
    for (int b = 1; b < N_BLOCKS; b++)
        sweep->starts[b] = sweep->starts[b - 1] + sweep->sizes[b - 1];
    memset(sweep->sizes, 0, sizeof sweep->sizes);
    EACH_VISIT (block) old.spare[sweep->starts[block] + sweep->sizes[block]++] = *visit;
#undef EACH_VISIT
    sweep->visits = old.spare;
    sweep->spare = old.visits;
}

INLINE uint64_t bit_of(const hl_dual *dual, int64_t k) {
    return couples_lanes(&dual->loss) ? 1 : (uint64_t)1 << k;
}

/* Choose the lanes of the mask that meet a condition on k, and act if there are any. */
#define FOR_LANES(mask, condition, action)                                                         \
    do {                                                                                           \
        int any = 0;                                                                               \
        for (int64_t k = 0; k < dual->n_lanes; k++) {                                              \
            l->chosen[k] = ((mask) & bit_of(dual, k)) && (condition);                              \
            any |= l->chosen[k] != 0;                                                              \
        }                                                                                          \
        if (any) action(dual);                                                                     \
    } while (0)

static hl_status run_sweeps(const hl_dual *dual, const hl_epoch *epoch, Sweep *sweep,
                            uint64_t going, uint64_t seed) {
    const hl_dual_lanes *l = &dual->lanes;
    /* A pass over the slots waits until the visits have cost several times as much. */
    const double row_cost = 8 + (double)dual->batch->n_entries / dual->batch->n_rows;
    const double slots_cost = 4 + (dual->side_by_side ? 16 : 4) * dual->frame.n_slots / row_cost;
    Pacer pacer = pace(dual->batch, dual->n_lanes);
    for (int round = 0; going; round++) {
        if (round && epoch->shuffle) deal(sweep, random_bits(&seed));
        for (int b = 0; b < N_BLOCKS; b++) {
            if (interrupted_after(&pacer, sweep->sizes[b])) return HL_INTERRUPTED;
            hl_status status =
                !sweep->sizes[b]
                    ? HL_OK
                    : dual->batch->kernels->dual_steps(dual, sweep->visits + sweep->starts[b],
                                                       sweep->sizes + b, going, round == 0);
            if (status != HL_OK) return status;
            for (int64_t k = 0; k < dual->n_lanes; k++)
                if (going & bit_of(dual, k))
                    l->visits[k] += (round ? l->kept[k] : epoch->count) / N_BLOCKS;
            FOR_LANES(going, l->visits[k] - l->averaged_at[k] > 4 * slots_cost, hl_take_snapshot);
        }
        uint64_t ending = 0;
        for (int64_t k = 0; k < dual->n_lanes; k++)
            if (round == MOST_SWEEPS || l->kept[k] == 0 ||
                (round + 1) * l->kept[k] >= l->repeats[k])
                ending |= going & bit_of(dual, k);
        going &= ~ending;
        if (epoch->roams)
            FOR_LANES(going, l->visits[k] - l->moved_at[k] > slots_cost, hl_move_centre);
        if (epoch->pauses) continue;
        FOR_LANES(ending, l->visits[k] > l->averaged_at[k], hl_take_snapshot);
        FOR_LANES(ending, 1, hl_measure_residual);
        FOR_LANES(ending, 1, (epoch->centre_on_mean ? hl_centre_on_mean : hl_move_centre));
    }
    return HL_OK;
}

hl_status hl_dual_epoch(const hl_dual *dual, const hl_epoch *epoch) {
    const hl_dual_lanes *l = &dual->lanes;
    const int64_t count = epoch->count;
    uint64_t going = 0, seed = epoch->seed;
    for (int64_t k = 0; k < dual->n_lanes; k++) {
        if (!l->active[k]) continue;
        going |= bit_of(dual, k);
        l->kept[k] = 0;
        if (epoch->resumes) continue;
        l->dual_square[k] = l->stepped[k] = l->score_change[k] = l->gain[k] = 0;
        l->stepped_square[k] = l->stepped_size[k] = 0;
        if (epoch->restart_mean)
            l->visits[k] = l->moved_at[k] = l->averaged_at[k] = l->mean_weight[k] = 0;
    }
    FOR_LANES(going, !epoch->resumes, hl_retune);
    if (epoch->shuffle) permute(epoch->order, count, &seed);
    Sweep sweep = {.visits = epoch->room, .spare = epoch->room + count};
    for (int32_t v = 0; v < count; v++) sweep.visits[v] = (hl_visit){going, epoch->order[v], v};
    for (int b = 0; b < N_BLOCKS; b++) {
        sweep.starts[b] = b * count / N_BLOCKS;
        sweep.sizes[b] = (b + 1) * count / N_BLOCKS - sweep.starts[b];
    }
    return run_sweeps(dual, epoch, &sweep, going, seed);
}
