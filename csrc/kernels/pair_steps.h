/* Sequential minimal optimisation of an hl_block, with the second-order choice of pairs (Fan, Chen
 * and Lin 2005).
 *
 * Raising b_i gains slope_i + rise_i per unit and lowering b_j loses slope_j + fall_j. Each offset
 * is +-epsilon, or infinite at a bound, so one loop serves classification and regression. The block
 * is solved when no gain exceeds a loss by more than the tolerance. */
#include <stdlib.h>

#include "hingeline.h"
#include "simd.h"

#define LEAST_CURVATURE 1e-12 /* for equal rows and indefinite kernels */

typedef struct {
    hl_block block;
    double *rise, *fall, *diagonal;
    int64_t riser;     /* has the highest gain */
    double gain, loss; /* the highest and the lowest */
} Pairs;

typedef struct {
    vec value, at;
} Best;

INLINE void keep_best(Best *best, vec value, vec at) {
    best->at = choose(value > best->value, at, best->at);
    best->value = vec_max(value, best->value);
}

/* Ties go to the first position, whatever the width of a vector. */
INLINE int64_t best_position(Best best, double *value) {
    double highest = best.value[0], first = INFINITY;
    for (int u = 1; u < WIDTH; u++) highest = greater(highest, best.value[u]);
    const vec tied = choose(best.value == highest, best.at, splat(INFINITY));
    for (int u = 0; u < WIDTH; u++) first = lesser(first, tied[u]);
    *value = highest;
    return (int64_t)first;
}

INLINE vec first_positions(void) {
    static const double positions[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return load(positions);
}

INLINE void set_coef(Pairs *p, int64_t i, double coef) {
    p->block.coef[i] = coef;
    p->rise[i] = rise_of(&p->block, i), p->fall[i] = fall_of(&p->block, i);
}

/* slope -= step (K_i - K_j), and find the extremes of the result. */
INLINE void move_slopes(Pairs *p, int64_t i, int64_t j, double step) {
    const int64_t n = p->block.n;
    const double *row_i = p->block.gram + i * n, *row_j = p->block.gram + j * n;
    const double *rise = p->rise, *fall = p->fall;
    double *slopes = p->block.slope;
    Best gain = {splat(-INFINITY), splat(0)};
    vec loss = splat(INFINITY), at = first_positions();
    for (int64_t r = 0; r < n; r += WIDTH, at += WIDTH) {
        const vec slope = load(slopes + r) - step * (load(row_i + r) - load(row_j + r));
        store(slopes + r, slope);
        keep_best(&gain, slope + load(rise + r), at);
        loss = vec_min(slope + load(fall + r), loss);
    }
    p->riser = best_position(gain, &p->gain);
    double lowest = loss[0];
    for (int u = 1; u < WIDTH; u++) lowest = lesser(lowest, loss[u]);
    p->loss = lowest;
}

/* The j whose unclipped step with the riser would improve the objective most. */
INLINE int64_t best_faller(const Pairs *p) {
    const int64_t n = p->block.n;
    const double *row = p->block.gram + p->riser * n, own = p->diagonal[p->riser];
    const double unit = 1 / (p->gain - p->loss); /* keeps the squares in range */
    Best best = {splat(-1), splat(0)};
    vec at = first_positions();
    for (int64_t r = 0; r < n; r += WIDTH, at += WIDTH) {
        const vec loss = load(p->block.slope + r) + load(p->fall + r);
        const vec excess = vec_max((p->gain - loss) * unit, splat(0));
        const vec curvature = own + load(p->diagonal + r) - 2 * load(row + r);
        keep_best(&best, excess * excess / vec_max(curvature, splat(LEAST_CURVATURE)), at);
    }
    double improvement;
    return best_position(best, &improvement);
}

/* b_i += step and b_j -= step, as far as a bound or the kink of |b| at 0. */
INLINE void step_pair(Pairs *p, int64_t i, int64_t j) {
    const hl_block *b = &p->block;
    const double curvature = p->diagonal[i] + p->diagonal[j] - 2 * b->gram[i * b->n + j];
    const double top = b->coef[i] < 0 ? 0 : b->upper[i], bottom = b->coef[j] > 0 ? 0 : b->lower[j];
    const double room_i = top - b->coef[i], room_j = b->coef[j] - bottom;
    const double excess = greater(p->gain - (b->slope[j] + p->fall[j]), 0);
    const double step =
        lesser(excess / greater(curvature, LEAST_CURVATURE), lesser(room_i, room_j));
    set_coef(p, i, step == room_i ? top : lesser(b->coef[i] + step, top));
    set_coef(p, j, step == room_j ? bottom : greater(b->coef[j] - step, bottom));
    move_slopes(p, i, j, step);
}

static int64_t pair_steps(const hl_block *, int64_t most_steps);

/* Shrinking: solve a compact copy of the rows that are part of some violating pair, if that is much
 * smaller, and bring the other slopes up to date. Without the memory for it, do nothing. */
static int64_t steps_on_active_rows(Pairs *p, int64_t *active, int64_t most_steps) {
    const hl_block *b = &p->block;
    int64_t count = 0;
    for (int64_t r = 0; r < b->n; r++) {
        active[count] = r;
        count += (b->slope[r] + p->rise[r] >= p->loss) | (b->slope[r] + p->fall[r] <= p->gain);
    }
    const int64_t n = round_up(count, HL_PADDING);
    double *memory = 3 * n <= 2 * b->n ? calloc((n + 4) * n + WIDTH, sizeof *memory) : 0;
    if (!memory) return 0;
    double *coef = (double *)round_up((intptr_t)memory, sizeof(vec)), *slope = coef + n;
    double *lower = slope + n, *upper = lower + n, *gram = upper + n;
    for (int64_t a = 0; a < count; a++) {
        const int64_t r = active[a];
        coef[a] = b->coef[r], slope[a] = b->slope[r];
        lower[a] = b->lower[r], upper[a] = b->upper[r];
        for (int64_t c = 0; c < count; c++) gram[a * n + c] = b->gram[r * b->n + active[c]];
    }
    const double tolerance = greater(b->tolerance, (p->gain - p->loss) / 16);
    const hl_block part = {n, gram, coef, slope, lower, upper, b->epsilon, tolerance, 1};
    const int64_t n_steps = pair_steps(&part, most_steps);
    for (int64_t a = 0; a < count; a++) {
        const double change = coef[a] - b->coef[active[a]], *row = b->gram + active[a] * b->n;
        if (change == 0) continue;
        set_coef(p, active[a], coef[a]);
        for (int64_t r = 0; r < b->n; r += WIDTH) add_to(b->slope + r, -change * load(row + r));
    }
    free(memory);
    move_slopes(p, 0, 0, 0);
    return n_steps;
}

/* Returns the number of steps taken, or -1 without memory. */
static int64_t pair_steps(const hl_block *block, int64_t most_steps) {
    const int64_t n = block->n, period = 32 + n / 4; /* a compact copy costs about so many steps */
    double *memory = malloc((4 * n + WIDTH) * sizeof *memory);
    if (!memory) return -1;
    double *rise = (double *)round_up((intptr_t)memory, sizeof(vec));
    Pairs p = {.block = *block, .rise = rise, .fall = rise + n, .diagonal = rise + 2 * n};
    for (int64_t r = 0; r < n; r++) {
        set_coef(&p, r, block->coef[r]);
        p.diagonal[r] = block->gram[r * n + r];
    }
    move_slopes(&p, 0, 0, 0);
    int64_t n_steps = 0;
    for (int64_t turn = 1; n_steps < most_steps && p.gain - p.loss > block->tolerance; turn++) {
        if (block->shrinking && turn % period == 0) {
            const int64_t more =
                steps_on_active_rows(&p, (int64_t *)(rise + 3 * n), most_steps - n_steps);
            n_steps += more > 0 ? more : 0;
        } else {
            step_pair(&p, p.riser, best_faller(&p));
            n_steps++;
        }
    }
    free(memory);
    return n_steps;
}
