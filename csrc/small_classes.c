#include "small_classes.h"

#include <stdlib.h>
#include <string.h>

#include "violators.h"

#define POLISH 1e-12 /* the share of its first violation that a polished pair keeps */

/* The first class is the positive one. */
typedef struct {
    int64_t starts[2], sizes[2], terms[2], number;
} Pair;

static Pair pair_of(const hl_small_classes *c, int64_t first, int64_t second) {
    const int64_t a = c->listed[first], b = c->listed[second];
    const int32_t *s = c->starts;
    return (Pair){{s[first], s[second]},
                  {s[first + 1] - s[first], s[second + 1] - s[second]},
                  {b - 1, a},
                  a * c->n_classes - a * (a + 1) / 2 + b - a - 1};
}

/* r is the position in the block, and `at` that among rows by terms. */
#define EACH_MEMBER(c, pair, side, place, r, at)                                                   \
    for (int64_t side = 0, r = 0, at; side < 2; side++)                                            \
        for (int64_t place = (pair).starts[side];                                                  \
             place < (pair).starts[side] + (pair).sizes[side] &&                                   \
             (at = (c)->rows[place] * ((c)->n_classes - 1) + (pair).terms[side], 1);               \
             place++, r++)

/* `between` has a line for each row of the first class, of its values with the second's. */
static hl_block gather(const hl_small_classes *c, Pair pair, const double *between, int64_t stride,
                       double *room) {
    const int64_t n = round_up(pair.sizes[0] + pair.sizes[1], HL_PADDING), split = pair.sizes[0];
    double *coef = room, *slope = coef + n, *lower = slope + n, *upper = lower + n;
    double *gram = upper + n;
    memset(room, 0, (n + 4) * n * sizeof *room);
    EACH_MEMBER (c, pair, side, place, r, at) {
        const double cost = c->costs[c->rows[place]];
        coef[r] = c->coef[at], slope[r] = c->slopes[at];
        lower[r] = side || c->regression ? -cost : 0, upper[r] = side ? 0 : cost;
        memcpy(gram + r * n + side * split, c->own + place * c->height,
               pair.sizes[side] * sizeof *gram);
    }
    for (int64_t i = 0; i < split; i++)
        for (int64_t j = 0; j < pair.sizes[1]; j++)
            gram[i * n + split + j] = gram[(split + j) * n + i] = between[i * stride + j];
    return (hl_block){n, gram, coef, slope, lower, upper, c->epsilon, c->tolerance, c->shrinking};
}

static hl_status solve_pair(const hl_kernels *kernels, const hl_small_classes *c, Pair pair,
                            hl_block block) {
    if (pair.sizes[0] + pair.sizes[1] <= c->most_polished) {
        const hl_balance start = hl_balance_of(&block);
        if (start.gain - start.loss > c->tolerance)
            block.tolerance = lesser(c->tolerance, POLISH * (start.gain - start.loss));
    }
    if ((c->n_steps[pair.number] = kernels->pair_steps(&block, c->most_steps)) < 0)
        return HL_NO_MEMORY;
    EACH_MEMBER (c, pair, side, place, r, at)
        c->coef[at] = block.coef[r], c->slopes[at] = block.slope[r];
    const hl_balance end = hl_balance_of(&block);
    c->intercepts[pair.number] = end.intercept;
    c->converged[pair.number] = end.gain - end.loss <= c->tolerance;
    return end.finite ? HL_OK : HL_NOT_FINITE;
}

hl_status hl_solve_strip(const hl_kernels *kernels, const hl_small_classes *c, int64_t first,
                         int64_t last, const double *strip, int64_t stride) {
    const int64_t most = round_up(2 * c->height, HL_PADDING), origin = c->starts[first];
    double *memory = malloc(((most + 4) * most + HL_PADDING) * sizeof *memory);
    double *room = (double *)round_up((intptr_t)memory, HL_PADDING * sizeof *memory);
    hl_status status = memory ? HL_OK : HL_NO_MEMORY;
    for (int64_t a = last - 1; a >= first; a--) {
        const int64_t start = c->starts[a], size = c->starts[a + 1] - start;
        const double *lines = strip + (start - origin) * stride;
        for (int64_t i = 0; i < size; i++)
            memcpy(c->own + (start + i) * c->height, lines + i * stride + (start - origin),
                   size * sizeof *lines);
        if (c->regression && status == HL_OK) {
            const Pair alone = {.starts = {start}, .sizes = {size}};
            status = solve_pair(kernels, c, alone, gather(c, alone, lines, stride, room));
        }
        for (int64_t b = a + 1; b < c->n_listed && status == HL_OK; b++) {
            const Pair pair = pair_of(c, a, b);
            const double *between = lines + (c->starts[b] - origin);
            status = solve_pair(kernels, c, pair, gather(c, pair, between, stride, room));
        }
    }
    free(memory);
    return status;
}
