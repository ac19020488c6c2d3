#include "barrier.h"

#include <string.h>

#include "scalar.h"

#define MOST_STEPS 200
#define TO_BOUNDARY 0.995

static const int adjacent = 1;
static const double one = 1, zero = 0;

/* The lower or the upper bounds of the duals. One that is infinite has slack 1 and price 0. */
typedef struct {
    double sign, *bounded, *slack, *price, *pressure, *price_change;
    double *aim; /* the prices that would put every slack times price on target */
} Side;

typedef struct {
    const hl_barrier *problem;
    int64_t n_terms;
    Side sides[2];
    double *x, *dx, *a, *da, *fitted, *dfitted, *give, *pull;
    double *hessian, *factor, *rooted, *by_row;
} State;

enum { N_VECTORS = 18 }; /* that lay_out takes by term */

int64_t hl_barrier_terms(const hl_design *A) {
    return A->copies * A->n_rows + A->n_units + (A->anchor != 0);
}

int64_t hl_barrier_room(const hl_design *A) {
    return N_VECTORS * hl_barrier_terms(A) + (int64_t)A->width * (1 + 2 * A->width + A->height);
}

static State lay_out(const hl_barrier *problem, double *room, double *x, double *a) {
    const int64_t n = hl_barrier_terms(&problem->design), width = problem->design.width;
    State s = {problem, n, {{.sign = 1}, {.sign = -1}}, .x = x, .a = a};
#define TAKE(count) ((room += (count)) - (count))
    for (Side *side = s.sides; side < s.sides + 2; side++) {
        side->bounded = TAKE(n), side->slack = TAKE(n), side->price = TAKE(n);
        side->pressure = TAKE(n), side->price_change = TAKE(n), side->aim = TAKE(n);
    }
    s.da = TAKE(n), s.fitted = TAKE(n), s.dfitted = TAKE(n);
    s.give = TAKE(n), s.pull = TAKE(n), s.by_row = TAKE(n);
    s.dx = TAKE(width), s.hessian = TAKE(width * width), s.factor = TAKE(width * width);
    s.rooted = room;
#undef TAKE
    return s;
}

/* ---- Products with A. Each returns 0 if a block was refused. ---- */

#define EACH_BLOCK(A, start, count, rows)                                                          \
    for (int64_t start = 0; start < (A)->n_rows; start += (A)->height)                             \
        if (count = (int)fewer((A)->height, (A)->n_rows - start),                                  \
            !(rows = (A)->block((A)->owner, start)))                                               \
            return 0;                                                                              \
        else

static double dot(const double *u, const double *v, int64_t count) {
    double sum = 0;
    for (int64_t r = 0; r < count; r++) sum += u[r] * v[r];
    return sum;
}

/* Into by_row. Returns the amounts of the rows that follow the data's. */
static const double *sum_copies(const State *s, const double *by_term) {
    const hl_design *A = &s->problem->design;
    memset(s->by_row, 0, A->n_rows * sizeof(double));
    for (int64_t c = 0; c < A->copies; c++, by_term += A->n_rows)
        for (int64_t i = 0; i < A->n_rows; i++) s->by_row[i] += by_term[i];
    return by_term;
}

/* out = A x */
static int times(const State *s, const double *x, double *out) {
    const hl_design *A = &s->problem->design;
    const double *rows;
    int count;
    EACH_BLOCK (A, start, count, rows)
        s->problem->blas.gemv("T", &A->width, &count, &one, rows, &A->width, x, &adjacent, &zero,
                              out + start, &adjacent);
    for (int64_t c = 1; c < A->copies; c++)
        memcpy(out + c * A->n_rows, out, A->n_rows * sizeof *out);
    memcpy(out + A->copies * A->n_rows, x, A->n_units * sizeof *out);
    if (A->anchor) out[s->n_terms - 1] = dot(A->anchor, x, A->width);
    return 1;
}

/* out += A' a */
static int add_transposed_times(const State *s, const double *a, double *out) {
    const hl_design *A = &s->problem->design;
    const double *rows, *extra = sum_copies(s, a);
    int count;
    for (int64_t j = 0; j < A->n_units; j++) out[j] += extra[j];
    for (int j = 0; A->anchor && j < A->width; j++) out[j] += extra[A->n_units] * A->anchor[j];
    EACH_BLOCK (A, start, count, rows)
        s->problem->blas.gemv("N", &A->width, &count, &one, rows, &A->width, s->by_row + start,
                              &adjacent, &one, out, &adjacent);
    return 1;
}

static void add_squares(const State *s, const double *rows, int count, const double *weights) {
    const int width = s->problem->design.width;
    for (int64_t i = 0; i < count; i++) {
        const double root = sqrt(weights[i]);
        for (int j = 0; j < width; j++) s->rooted[i * width + j] = root * rows[i * width + j];
    }
    s->problem->blas.syrk("L", "N", &width, &count, &one, s->rooted, &width, &one, s->hessian,
                          &width);
}

/* Cholesky of A' diag(give) A + diag(ridge), with as little damping as collinear columns allow. */
static int factorise(const State *s) {
    const hl_design *A = &s->problem->design;
    const double *rows, *extra = sum_copies(s, s->give), dampings[] = {1e-13, 1e-10, 1e-7};
    const int64_t diagonal = A->width + 1, bytes = sizeof(double) * A->width * A->width;
    int count, failed = 1;
    memset(s->hessian, 0, bytes);
    for (int j = 0; j < A->width; j++)
        s->hessian[j * diagonal] = s->problem->ridge[j] + (j < A->n_units ? extra[j] : 0);
    if (A->anchor) add_squares(s, A->anchor, 1, extra + A->n_units);
    EACH_BLOCK (A, start, count, rows) add_squares(s, rows, count, s->by_row + start);
    for (int attempt = 0; failed && attempt < 3; attempt++) {
        memcpy(s->factor, s->hessian, bytes);
        for (int j = 0; j < A->width; j++) s->factor[j * diagonal] *= 1 + dampings[attempt];
        s->problem->blas.potrf("L", &A->width, s->factor, &A->width, &failed);
    }
    return !failed;
}

/* ---- The method ---- */

/* Returns the number of finite bounds, or 1. */
static double start_in_the_middle(const State *s) {
    const hl_barrier *p = s->problem;
    double n_bounds = 0;
    for (int64_t r = 0; r < s->n_terms; r++) {
        s->a[r] = (greater(p->low[r], -p->size[r]) + lesser(p->high[r], p->size[r])) / 2;
        n_bounds += (isfinite(p->low[r]) != 0) + (isfinite(p->high[r]) != 0);
    }
    n_bounds = greater(n_bounds, 1);
    for (const Side *side = s->sides; side < s->sides + 2; side++)
        for (int64_t r = 0; r < s->n_terms; r++) {
            const double bound = side->sign > 0 ? p->low[r] : p->high[r];
            side->bounded[r] = isfinite(bound) != 0;
            side->slack[r] = isfinite(bound) ? side->sign * (s->a[r] - bound) : 1;
            side->price[r] = side->bounded[r] * (1e5 * p->unit / n_bounds) / side->slack[r];
        }
    memset(s->x, 0, p->design.width * sizeof *s->x);
    return n_bounds;
}

INLINE double slack_change(const State *s, const Side *side, int64_t r) {
    return side->bounded[r] * side->sign * s->da[r];
}

/* The sum of slack times price, after a step of this length. */
static double gap_after(const State *s, double step) {
    double gap = 0;
    for (const Side *side = s->sides; side < s->sides + 2; side++)
        for (int64_t r = 0; r < s->n_terms; r++)
            gap += (side->slack[r] + step * slack_change(s, side, r)) *
                   (side->price[r] + step * side->price_change[r]);
    return gap;
}

static double dual_value(const State *s) {
    const hl_barrier *p = s->problem;
    double value = 0;
    for (int64_t r = 0; r < s->n_terms; r++)
        value += s->a[r] * (p->target[r] - p->smoothing[r] / 2 * s->a[r]);
    for (int j = 0; j < p->design.width; j++) value -= p->ridge[j] * s->x[j] * s->x[j] / 2;
    return value;
}

/* Newton's direction towards the aims. Returns how far it may be followed, or 0 after a failure. */
static double find_direction(const State *s) {
    const hl_barrier *p = s->problem;
    const int width = p->design.width;
    for (int64_t r = 0; r < s->n_terms; r++) {
        const double residual = p->target[r] - s->fitted[r] - p->smoothing[r] * s->a[r];
        s->da[r] = s->give[r] * (residual + s->sides[0].aim[r] - s->sides[1].aim[r]);
        s->pull[r] = s->a[r] + s->da[r];
    }
    for (int j = 0; j < width; j++) s->dx[j] = -(p->ridge[j] * s->x[j] + p->cost[j]);
    if (!add_transposed_times(s, s->pull, s->dx)) return 0;
    p->blas.trsv("L", "N", "N", &width, s->factor, &width, s->dx, &adjacent);
    p->blas.trsv("L", "T", "N", &width, s->factor, &width, s->dx, &adjacent);
    for (int j = 0; j < width; j++)
        if (!isfinite(s->dx[j])) return 0;
    if (!times(s, s->dx, s->dfitted)) return 0;
    for (int64_t r = 0; r < s->n_terms; r++) s->da[r] -= s->give[r] * s->dfitted[r];

    double worst = -TO_BOUNDARY; /* relative change of a slack or a price */
    for (const Side *side = s->sides; side < s->sides + 2; side++)
        for (int64_t r = 0; r < s->n_terms; r++) {
            const double dslack = slack_change(s, side, r);
            const double dprice = side->aim[r] - side->price[r] - side->pressure[r] * dslack;
            side->price_change[r] = dprice;
            if (dslack < worst * side->slack[r]) worst = dslack / side->slack[r];
            if (dprice < worst * side->price[r]) worst = dprice / side->price[r];
        }
    return -TO_BOUNDARY / worst;
}

/* At `mean` for each product, less the predictor's second-order error. */
static void take_aim(const State *s, double mean) {
    for (const Side *side = s->sides; side < s->sides + 2; side++)
        for (int64_t r = 0; r < s->n_terms; r++)
            side->aim[r] = side->bounded[r] *
                           (mean - slack_change(s, side, r) * side->price_change[r]) /
                           side->slack[r];
}

static void linearise(const State *s) {
    for (const Side *side = s->sides; side < s->sides + 2; side++)
        for (int64_t r = 0; r < s->n_terms; r++)
            side->pressure[r] = side->price[r] / side->slack[r], side->aim[r] = 0;
    for (int64_t r = 0; r < s->n_terms; r++)
        s->give[r] =
            1 / (s->problem->smoothing[r] + s->sides[0].pressure[r] + s->sides[1].pressure[r]);
}

static void move(const State *s, double step) {
    for (const Side *side = s->sides; side < s->sides + 2; side++)
        for (int64_t r = 0; r < s->n_terms; r++) {
            side->slack[r] += step * slack_change(s, side, r);
            side->price[r] += step * side->price_change[r];
        }
    for (int64_t r = 0; r < s->n_terms; r++)
        s->a[r] += step * s->da[r], s->fitted[r] += step * s->dfitted[r];
    for (int j = 0; j < s->problem->design.width; j++) s->x[j] += step * s->dx[j];
}

int hl_barrier_minimise(const hl_barrier *p, double *room, double *x, double *duals) {
    const State s = lay_out(p, room, x, duals);
    const double n_bounds = start_in_the_middle(&s);
    double infeasible = 1, step;
    for (int n_steps = 0; n_steps < MOST_STEPS; n_steps++) {
        const double gap = gap_after(&s, 0);
        if (infeasible <= p->tol && gap <= p->tol * greater(fabs(dual_value(&s)), p->unit))
            return 1;
        linearise(&s);
        if (!factorise(&s) || !((step = find_direction(&s)) > 0)) return 0;
        if (gap > 0) {
            take_aim(&s, pow(gap_after(&s, step) / gap, 3) * gap / n_bounds);
            if (!((step = find_direction(&s)) > 0)) return 0;
        }
        move(&s, step);
        infeasible *= 1 - step;
    }
    return 0;
}
