#include "violators.h"

#include <stdlib.h>
#include <string.h>

#define GOLDEN_RATIO_BITS 0x9e3779b97f4a7c15u /* its multiples spread a sample evenly */

INLINE double gain_of(const hl_block *b, int64_t r) { return b->slope[r] + rise_of(b, r); }
INLINE double loss_of(const hl_block *b, int64_t r) { return b->slope[r] + fall_of(b, r); }

hl_balance hl_balance_of(const hl_block *b) {
    double highest = -INFINITY, lowest = INFINITY, free_sum = 0;
    int64_t n_free = 0;
    int finite = 1;
    for (int64_t r = 0; r < b->n; r++) {
        const double gain = gain_of(b, r), loss = loss_of(b, r);
        highest = greater(highest, gain), lowest = lesser(lowest, loss);
        if (gain == loss) free_sum += gain, n_free++;
        finite &= b->coef[r] * 0 + b->slope[r] * 0 == 0;
    }
    const double high = isfinite(highest) ? highest : isfinite(lowest) ? lowest : 0;
    const double middle = (high + (isfinite(lowest) ? lowest : high)) / 2;
    return (hl_balance){highest, lowest, n_free ? free_sum / n_free : middle, n_free, finite};
}

/* The value that k others would precede in falling order. Scrambles the values. */
static double kth_largest(double *values, int64_t count, int64_t k) {
    for (;;) {
        const double pivot = values[(count * GOLDEN_RATIO_BITS >> 32) % count];
        int64_t n_above = 0, n_below = 0;
        for (int64_t i = 0; i < count; i++)
            n_above += values[i] > pivot, n_below += values[i] < pivot;
        if (n_above <= k && k < count - n_below) return pivot;
        const double sign = k < n_above ? 1 : -1;
        if (sign < 0) k -= count - n_below;
        int64_t n_kept = 0;
        for (int64_t i = 0; i < count; i++) {
            const double value = values[n_kept] = values[i];
            n_kept += sign * value > sign * pivot;
        }
        count = n_kept;
    }
}

/* `ranks` has twice the room of `rows`. */
static void choose_side(const hl_block *b, const hl_balance *balance, int rising, int64_t wanted,
                        double share, uint8_t *chosen, int64_t *rows, double *ranks) {
    const double level = balance->intercept;
    const double worst = rising ? balance->gain - level : level - balance->loss;
    int64_t count = 0, first = 0;
    double most = -INFINITY;
    for (int64_t r = 0; r < b->n; r++) {
        const double excess = rising ? gain_of(b, r) - level : level - loss_of(b, r);
        if (chosen[r] || !(excess > -INFINITY)) continue;
        const double luck = 1 + 0x1p-53 * (int64_t)(r * GOLDEN_RATIO_BITS >> 11);
        if (excess > most) most = excess, first = count;
        rows[count] = r, ranks[count++] = excess > share * worst ? fabs(worst) * luck : excess;
    }
    if (!count) return;
    ranks[first] = INFINITY, wanted = fewer(wanted, count);
    const double cut =
        kth_largest(memcpy(ranks + count, ranks, count * sizeof *ranks), count, wanted - 1);
    for (int64_t at = 0; at < count; at++) wanted -= chosen[rows[at]] = ranks[at] > cut;
    for (int64_t at = 0; at < count && wanted; at++)
        if (ranks[at] == cut) chosen[rows[at]] = 1, wanted--;
}

hl_status hl_choose_rows(const hl_block *b, const hl_balance *balance, int with_free,
                         int64_t per_side, double share, uint8_t *chosen) {
    double *ranks = malloc(3 * b->n * sizeof *ranks);
    if (!ranks) return HL_NO_MEMORY;
    for (int64_t r = 0; with_free && r < b->n; r++) chosen[r] = gain_of(b, r) == loss_of(b, r);
    for (int rising = 1; rising >= 0; rising--)
        choose_side(b, balance, rising, per_side, share, chosen, (int64_t *)(ranks + 2 * b->n),
                    ranks);
    free(ranks);
    return HL_OK;
}
