#include "small_classes.h"

#include <stdlib.h>
#include <string.h>

#include "scalar.h"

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
        lower[r] = side ? -cost : 0, upper[r] = side ? 0 : cost;
        memcpy(gram + r * n + side * split, c->own + place * c->height,
               pair.sizes[side] * sizeof *gram);
    }
    for (int64_t i = 0; i < split; i++)
        for (int64_t j = 0; j < pair.sizes[1]; j++)
            gram[i * n + split + j] = gram[(split + j) * n + i] = between[i * stride + j];
    return (hl_block){n, gram, coef, slope, lower, upper, 0, c->tolerance, c->shrinking};
}

/* The intercept is the free rows' mean slope or, without any, midway between gains and losses. */
static hl_status scatter(const hl_small_classes *c, Pair pair, const hl_block *b) {
    double gain = -INFINITY, loss = INFINITY, free_sum = 0, n_free = 0, poison = 0;
    EACH_MEMBER (c, pair, side, place, r, at) {
        const int may_rise = b->coef[r]<b->upper[r], may_fall = b->coef[r]> b->lower[r];
        c->coef[at] = b->coef[r], c->slopes[at] = b->slope[r];
        gain = greater(gain, may_rise ? b->slope[r] : -INFINITY);
        loss = lesser(loss, may_fall ? b->slope[r] : INFINITY);
        free_sum += may_rise && may_fall ? b->slope[r] : 0, n_free += may_rise && may_fall;
        poison += b->coef[r] * 0 + b->slope[r] * 0;
    }
    const double high = isfinite(gain) ? gain : isfinite(loss) ? loss : 0;
    const double middle = (high + (isfinite(loss) ? loss : high)) / 2;
    c->intercepts[pair.number] = n_free > 0 ? free_sum / n_free : middle;
    c->converged[pair.number] = gain - loss <= c->tolerance;
    return poison == 0 ? HL_OK : HL_NOT_FINITE;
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
        for (int64_t b = a + 1; b < c->n_listed && status == HL_OK; b++) {
            const Pair pair = pair_of(c, a, b);
            const hl_block block = gather(c, pair, lines + (c->starts[b] - origin), stride, room);
            c->n_steps[pair.number] = kernels->pair_steps(&block, c->most_steps);
            status = c->n_steps[pair.number] < 0 ? HL_NO_MEMORY : scatter(c, pair, &block);
        }
    }
    free(memory);
    return status;
}
