/* The adaptive rule takes a row in: it adds to its columns' sums, and may renew their scales. */
#include "window.h"

#define SCALE_TOLERANCE 1.12
#define LARGEST_GRADIENT 1e50

/* One sentinel value must not freeze its column for good. Unless the loss itself grows faster than
 * the error, a value counts towards scales and roots by at most this many scales, once
 * the scale rests on enough values. */
#define WILDEST 10
#define ENOUGH_VALUES 15.5

/* What is the same for all of a row's entries. */
typedef struct {
    const hl_adaptive *model;
    double weight, total, n_rows;
    int tames;
    int adds;     /* to the sums: not when it is taken in anew after the centres have changed */
    int revisits; /* see hl_pass */
} Intake;

INLINE vec tamed(Intake row, vec x, vec scale, vec non_zeros) {
    if (!row.tames) return x;
    const vec limit = WILDEST * scale;
    const vec enough = splat(ENOUGH_VALUES * row.total);
    return choose((limit > 0) & (non_zeros * row.n_rows > enough), vec_clip(x, -limit, limit), x);
}

/* A weight that was learnt on small values would be wild on a sudden large one, and so shrinks. */
static void rescale(const hl_adaptive *model, Window window, int64_t e, double count, double weight,
                    double added) {
    const int64_t j = column_at(model, &window, e);
    const hl_column column = current_column(model, &window, j);
    const double squares = column.fields[HL_SQUARES * column.stride];
    const double now = squares / count, older = count - weight;
    const double before = older > 0 ? (squares - weight * added * added) / older : now;
    const int jumped = now > SCALE_TOLERANCE * SCALE_TOLERANCE * before;
    hl_adaptive_rescale(model, j, column, sqrt(now), jumped ? sqrt(greater(before, 0) / now) : 1);
}

/* A weighted mean of equal values may miss them by a rounding error. */
INLINE vec_mask is_off_centre(vec off, vec centre) {
    return (vec_mask)(off * off > 1e-30 * centre * centre);
}

/* Guests have no centre. */
INLINE vec centres_at(const Window *window, int kind, int64_t e) {
    return kind == GUESTS ? splat(0) : load(field_of(window, HL_CENTRE) + e);
}

/* For one vector of a row that is already in the sums. */
INLINE void take_in_again(const Window *window, int kind, int64_t e, Intake row) {
    const vec centre = centres_at(window, kind, e),
              scale = read_pair(window, kind, e, HL_SCALE).first;
    const vec off = load(window->x + e) - centre, x = only(is_off_centre(off, centre), off);
    store(window->x + e, x);
    store(window->tamed + e, tamed(row, x, scale, splat(INFINITY)));
    if (kind == GUESTS) store(field_of(window, HL_SCALE) + e, scale);
}

/* For one vector of a new row. Returns 1 for each non-zero. */
INLINE vec take_in_new(const Window *window, int kind, int64_t e, Intake row) {
    const Pair sizes = read_pair(window, kind, e, HL_SCALE),
               sums = read_pair(window, kind, e, HL_SQUARES);
    const vec raw = load(window->x + e), centre = centres_at(window, kind, e), off = raw - centre;
    const vec non_zero = only((vec_mask)(raw != 0), splat(1));
    const double weight = row.adds ? row.weight : 0;
    vec scale = sizes.first;

    const vec non_zeros = sizes.second + weight * non_zero;
    const vec added = tamed(row, off, scale, non_zeros),
              squares = sums.first + weight * added * added;
    if (kind == GUESTS) write_pair(window, kind, e, HL_SCALE, (Pair){scale, non_zeros});
    else store(field_of(window, HL_NON_ZEROS) + e, non_zeros);
    write_pair(window, kind, e, HL_SQUARES, (Pair){squares, sums.second + weight * added});

    const vec_mask varies = is_off_centre(off, centre);
    const vec count = choose(centre != 0, splat(row.total), non_zeros);
    const vec x = only(varies, off), expected = scale * scale * count;
    const double tolerance = SCALE_TOLERANCE * SCALE_TOLERANCE;
    vec counted = only(varies, added);
    uint64_t stale = bits_of(
        varies & (vec_mask)((squares > tolerance * expected) | (tolerance * squares < expected)));
    if (UNLIKELY(stale)) {
        double counts[WIDTH], values[WIDTH];
        store(counts, count), store(values, counted);
        EACH_BIT (stale, u) rescale(row.model, *window, e + u, counts[u], row.weight, values[u]);
        scale = read_pair(window, kind, e, HL_SCALE).first;
        counted = tamed(row, x, scale, non_zeros);
    }
    store(window->x + e, x);
    store(window->tamed + e, counted);
    if (kind == GUESTS) store(field_of(window, HL_SCALE) + e, scale);
    return non_zero;
}

INLINE vec take_in(const Window *window, int kind, int64_t e, Intake row) {
    if (!row.revisits) return take_in_new(window, kind, e, row);
    take_in_again(window, kind, e, row);
    return splat(0);
}
