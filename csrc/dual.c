/* An epoch of the dual rule: its sweeps, and what happens between them. */
#include <string.h>

#include "coupled_loss.h"
#include "pacer.h"
#include "proximal.h"
#include "random.h"

#define MOST_SWEEPS 50
#define N_BLOCKS 64

/* The visits of a sweep, in blocks. The first sweep shortens them to those worth repeating. */
typedef struct {
    hl_visit *visits;
    int64_t starts[N_BLOCKS], sizes[N_BLOCKS];
} Sweep;

/* Deal these lanes' visits into adjacent blocks, by a hash of the ticket. Unlike an ordinary
 * shuffle, this leaves no lane's order depending on which rows the other lanes keep. */
static Sweep deal(const Sweep *old, uint64_t lanes, int shuffle, uint64_t salt, hl_visit *room) {
    Sweep new = {.visits = room};
#define EACH_VISIT(action)                                                                         \
    for (int b = 0; b < N_BLOCKS; b++)                                                             \
        for (const hl_visit *visit = old->visits + old->starts[b], *end = visit + old->sizes[b];   \
             visit < end; visit++)                                                                 \
            if (visit->lanes & lanes) {                                                            \
                const int block = shuffle ? (int)(scramble(visit->ticket + salt) % N_BLOCKS) : b;  \
                action;                                                                            \
            }
    EACH_VISIT (new.sizes[block]++);
    for (int b = 1; b < N_BLOCKS; b++) new.starts[b] = new.starts[b - 1] + new.sizes[b - 1];
    memset(new.sizes, 0, sizeof new.sizes);
    EACH_VISIT (room[new.starts[block] + new.sizes[block]++] = *visit);
#undef EACH_VISIT
    return new;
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

/* What one call of hl_dual_epoch works with. */
typedef struct {
    const hl_dual *dual;
    const hl_epoch *epoch;
    double slots_cost; /* in visits: a pass over the slots waits until those have cost more */
    Pacer pacer;
} Run;

INLINE int snapshot_is_due(const Run *run, int64_t k) {
    const hl_dual_lanes *l = &run->dual->lanes;
    return l->visits[k] - l->averaged_at[k] > 4 * run->slots_cost;
}

/* In a repeat, all the blocks up to the next snapshot go to the kernel as one. */
static hl_status visit_blocks(Run *run, Sweep *sweep, uint64_t going, int first_sweep) {
    const hl_dual *dual = run->dual;
    const hl_dual_lanes *l = &dual->lanes;
    for (int from = 0, b = 0; b < N_BLOCKS; b++) {
        int due = 0;
        for (int64_t k = 0; k < dual->n_lanes; k++) {
            if (!(going & bit_of(dual, k))) continue;
            l->visits[k] += (first_sweep ? run->epoch->count : l->kept[k]) / N_BLOCKS;
            due |= snapshot_is_due(run, k);
        }
        if (!(due || first_sweep || b == N_BLOCKS - 1)) continue;
        int64_t count = sweep->starts[b] + sweep->sizes[b] - sweep->starts[from];
        if (interrupted_after(&run->pacer, count)) return HL_INTERRUPTED;
        hl_visit *visits = sweep->visits + sweep->starts[from];
        const hl_status status =
            count ? dual->batch->kernels->dual_steps(dual, visits, &count, going, first_sweep)
                  : HL_OK;
        if (status != HL_OK) return status;
        if (first_sweep) sweep->sizes[b] = count;
        if (due) FOR_LANES(going, snapshot_is_due(run, k), hl_take_snapshot);
        from = b + 1;
    }
    return HL_OK;
}

/* After sweep number `round`, counted from 0. Returns the lanes that go on to another. */
static uint64_t end_sweep(const Run *run, uint64_t going, int round) {
    const hl_dual *dual = run->dual;
    const hl_dual_lanes *l = &dual->lanes;
    uint64_t ending = 0;
    for (int64_t k = 0; k < dual->n_lanes; k++)
        if (round == MOST_SWEEPS || l->kept[k] == 0 || (round + 1) * l->kept[k] >= l->repeats[k])
            ending |= going & bit_of(dual, k);
    going &= ~ending;
    if (run->epoch->roams)
        FOR_LANES(going, l->visits[k] - l->moved_at[k] > run->slots_cost, hl_move_centre);
    if (run->epoch->pauses || !ending) return going;
    FOR_LANES(ending, l->visits[k] > l->averaged_at[k], hl_take_snapshot);
    FOR_LANES(ending, 1, hl_measure_residual);
    FOR_LANES(ending, 1, (run->epoch->centre_on_mean ? hl_centre_on_mean : hl_move_centre));
    return going;
}

static hl_status run_sweeps(const hl_dual *dual, const hl_epoch *epoch, Sweep sweep, uint64_t going,
                            uint64_t seed) {
    const double row_cost = 8 + (double)dual->batch->n_entries / dual->batch->n_rows;
    const double slots_cost = 4 + (dual->side_by_side ? 16 : 4) * dual->frame.n_slots / row_cost;
    Run run = {dual, epoch, slots_cost, pace(dual->batch, dual->n_lanes)};
    for (int round = 0; going; going = end_sweep(&run, going, round++)) {
        hl_visit *room = epoch->room + round % 2 * epoch->count;
        if (round) sweep = deal(&sweep, going, epoch->shuffle, random_bits(&seed), room);
        const hl_status status = visit_blocks(&run, &sweep, going, round == 0);
        if (status != HL_OK) return status;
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
    Sweep sweep = {.visits = epoch->room};
    for (int32_t v = 0; v < count; v++) sweep.visits[v] = (hl_visit){going, epoch->order[v], v};
    for (int b = 0; b < N_BLOCKS; b++) {
        sweep.starts[b] = b * count / N_BLOCKS;
        sweep.sizes[b] = (b + 1) * count / N_BLOCKS - sweep.starts[b];
    }
    return run_sweeps(dual, epoch, sweep, going, seed);
}
