/* Rows of X in the layout that this compilation is for, read where they lie.
 *
 * An update rule is written once, over the *cells* of a row: vectors of adjacent columns if X is
 * dense, single stored entries if it is sparse. */
#ifndef HL_ROWS_H
#define HL_ROWS_H

#include "hingeline.h"
#include "simd.h"

#define SPARSE (HL_INDEX_BITS > 0)

#if HL_VALUE_BITS == 32
typedef float value_t;
#else
typedef double value_t;
#endif

#if HL_INDEX_BITS == 64
typedef int64_t column_t;
#else
typedef int32_t column_t;
#endif

typedef struct {
    const value_t *values;
    const column_t *columns; /* unused if dense */
    int64_t size;
} Row;

#if SPARSE

INLINE Row row_at(const hl_batch *batch, int64_t i) {
    const column_t *indptr = batch->indptr;
    return (Row){(const value_t *)batch->values + indptr[i],
                 (const column_t *)batch->indices + indptr[i], indptr[i + 1] - indptr[i]};
}

typedef double cell;
#define CELL_WIDTH 1
INLINE cell cell_value(Row x, int64_t e) { return x.values[e]; }
INLINE int64_t cell_column(Row x, int64_t e) { return x.columns[e]; }
INLINE cell cell_load(const double *from) { return *from; }
INLINE void cell_store(double *to, cell value) { *to = value; }
INLINE cell cell_of(double value) { return value; }
INLINE double cell_sum(cell value) { return value; }
INLINE cell cell_abs(cell value) { return fabs(value); }
INLINE cell cell_min(cell a, cell b) { return lesser(a, b); }
INLINE cell cell_max(cell a, cell b) { return greater(a, b); }

typedef double pair __attribute__((vector_size(16)));

/* Loads are the limit, so values and columns come two at a time. */
#define DEFINE_DOT(name, weight_t)                                                                 \
    INLINE double name(Row x, const weight_t *w) {                                                 \
        pair sums[4] = {{0}};                                                                      \
        int64_t e = 0;                                                                             \
        for (; e + 8 <= x.size; e += 8)                                                            \
            for (int u = 0; u < 4; u++) {                                                          \
                const value_t *values = x.values + e + 2 * u;                                      \
                const column_t *columns = x.columns + e + 2 * u;                                   \
                sums[u] += (pair){values[0], values[1]} *                                          \
                           (pair){w[first_of_two(columns)], w[second_of_two(columns)]};            \
            }                                                                                      \
        const pair sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);                                \
        double rest = 0;                                                                           \
        for (; e < x.size; e++) rest += (double)x.values[e] * w[x.columns[e]];                     \
        return sum[0] + sum[1] + rest;                                                             \
    }

#if HL_INDEX_BITS == 32 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
typedef uint64_t two_columns __attribute__((aligned(4), may_alias));
INLINE uint64_t first_of_two(const column_t *columns) {
    return (uint32_t)*(const two_columns *)columns;
}
INLINE uint64_t second_of_two(const column_t *columns) {
    return *(const two_columns *)columns >> 32;
}
#else
INLINE int64_t first_of_two(const column_t *columns) { return columns[0]; }
INLINE int64_t second_of_two(const column_t *columns) { return columns[1]; }
#endif

#else

INLINE Row row_at(const hl_batch *batch, int64_t i) {
    return (Row){(const value_t *)batch->values + i * batch->n_columns, 0, batch->n_columns};
}

typedef vec cell;
#define CELL_WIDTH WIDTH
INLINE cell cell_value(Row x, int64_t e) {
    return e + WIDTH <= x.size ? load_any(x.values + e) : load_first(x.values + e, x.size - e);
}
INLINE int64_t cell_column(Row x, int64_t e) { return (void)x, e; }
#define cell_load load
#define cell_store store
#define cell_of splat
#define cell_sum vec_sum
#define cell_abs vec_abs
#define cell_min vec_min
#define cell_max vec_max

#define DEFINE_DOT(name, weight_t)                                                                 \
    INLINE double name(Row x, const weight_t *w) {                                                 \
        vec sums[4] = {{0}};                                                                       \
        int64_t e = 0;                                                                             \
        for (; e + 4 * WIDTH <= x.size; e += 4 * WIDTH)                                            \
            for (int u = 0; u < 4; u++)                                                            \
                sums[u] += load_any(x.values + e + u * WIDTH) * load_any(w + e + u * WIDTH);       \
        for (; e + WIDTH <= x.size; e += WIDTH)                                                    \
            sums[0] += load_any(x.values + e) * load_any(w + e);                                   \
        if (e < x.size)                                                                            \
            sums[3] += load_first(x.values + e, x.size - e) * load_first(w + e, x.size - e);       \
        return vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));                                 \
    }

#endif

/* A vector's worth of a row's entries. Past a sparse row's end, zeros lie in the `spare` column. */
typedef struct {
    vec values;
    int64_t columns[SPARSE ? WIDTH : 1];
} Span;

INLINE Span span_at(Row x, int64_t e, int64_t spare) {
    Span span = {.columns = {e}};
    if (e + WIDTH <= x.size) {
        span.values = load_any(x.values + e);
        for (int u = 0; u < SPARSE * WIDTH; u++) span.columns[u] = x.columns[e + u];
    } else {
        span.values = load_first(x.values + e, x.size - e);
        for (int u = 0; u < SPARSE * WIDTH; u++) {
            const int64_t last = x.columns[fewer(e + u, x.size - 1)], inside = -(e + u < x.size);
            span.columns[u] = (last & inside) | (spare & ~inside);
        }
    }
    return span;
}

INLINE vec gather(const double *from, Span span) {
    if (!SPARSE) return load(from + span.columns[0]);
    vec gathered = splat(0);
    for (int u = 0; u < SPARSE * WIDTH; u++) gathered[u] = from[span.columns[u]];
    return gathered;
}

INLINE void scatter(double *to, Span span, vec values) {
    if (!SPARSE) store(to + span.columns[0], values);
    for (int u = 0; u < SPARSE * WIDTH; u++) to[span.columns[u]] = values[u];
}

DEFINE_DOT(dot, double)
DEFINE_DOT(dot_floats, float)

#define EACH_CELL(x, e) for (int64_t e = 0; e < (x).size; e += CELL_WIDTH)

INLINE double square_length(Row x) {
    vec sum = splat(0);
    int64_t e = 0;
    for (; e + WIDTH <= x.size; e += WIDTH) sum += load_any(x.values + e) * load_any(x.values + e);
    const vec rest = load_first(x.values + e, x.size - e);
    return vec_sum(sum + rest * rest);
}

/* By its sign bit, since a compiler would branch on the class, which no processor can predict. */
INLINE double target_of(const hl_batch *batch, const hl_lane *lane, int64_t i) {
    if (batch->classes) return copysign(1, -(batch->classes[i] != (int32_t)lane->output));
    return batch->targets ? batch->targets[i * batch->n_outputs + (int64_t)lane->output] : 1;
}

INLINE double row_weight(const hl_batch *batch, int64_t i) {
    return batch->weights ? batch->weights[i] : 1;
}

INLINE double row_base(const hl_batch *batch, int64_t i) {
    return batch->base ? batch->base[i] : 0;
}

INLINE double class_weight(const hl_lane *lane, double y) {
    /* Indexed, since the sign of y is the least predictable of branches. */
    return (double[]){lane->negative_weight, lane->positive_weight}[y > 0];
}

/* ---- Prefetching: in a shuffled order, waiting for memory is most of a step's time ---- */

/* Into the second-level cache, which can have more requests in flight than the first. On Zen 4 that
 * halves the time for long rows and wide models. */
INLINE void prefetch_far(const void *address) { __builtin_prefetch(address, 0, 2); }

/* The count of lines does not depend on alignment, so that the loop's exit is more predictable. */
INLINE void prefetch_bytes(const void *start, int64_t size) {
    for (int64_t offset = 0; offset < size; offset += 64)
        prefetch_far((const char *)start + offset);
    prefetch_far((const char *)start + size - 1);
}

/* About 4 KiB in flight fills the memory pipeline. */
INLINE int64_t rows_ahead(const hl_batch *batch) {
    int64_t row_bytes = batch->n_entries / batch->n_rows * (sizeof(value_t) + HL_INDEX_BITS / 8);
    return SPARSE ? 6 : 1 + fewer(15, 4096 / (row_bytes + 1));
}

/* Where a sparse row starts must arrive well before the row can be asked for. */
INLINE void prefetch_extent(const hl_batch *batch, int64_t i) {
    if (SPARSE) prefetch_far((const column_t *)batch->indptr + i);
}

INLINE void prefetch_row(const hl_batch *batch, int64_t i) {
    const Row x = row_at(batch, i);
    const int64_t size = SPARSE ? fewer(x.size, 1024) : x.size; /* the hardware follows the rest */
    prefetch_bytes(x.values, size * sizeof(value_t));
    if (SPARSE) prefetch_bytes(x.columns, size * sizeof(column_t));
    if (batch->classes) prefetch_far(batch->classes + i);
    if (batch->targets) prefetch_far(batch->targets + i * batch->n_outputs);
    if (batch->weights) prefetch_far(batch->weights + i);
}

/* A short dense row is over too soon to hide even the second-level cache. */
INLINE void prefetch_next(const hl_batch *batch, int64_t i) {
    const int64_t size = batch->n_columns * sizeof(value_t);
    if (SPARSE || size > 1024) return;
    for (int64_t offset = 0; offset < size + 63; offset += 64)
        __builtin_prefetch((const char *)row_at(batch, i).values + offset);
}

/* Fetch what the steps after `position` will read. */
INLINE void prefetch_rows(const hl_batch *batch, const int32_t *order, int64_t position,
                          int64_t count, int64_t ahead) {
    if (position + 3 * ahead < count) prefetch_extent(batch, order[position + 3 * ahead]);
    if (position + ahead < count) prefetch_row(batch, order[position + ahead]);
    if (position + 1 < count) prefetch_next(batch, order[position + 1]);
}

/* Fetching weights ahead is a loss while they fit in the second-level cache. */
INLINE int outgrows_cache(int64_t n_weights) { return SPARSE && n_weights > (1 << 18); }

INLINE void prefetch_weights(Row x, const double *w, int64_t stride) {
    for (int64_t e = 0; e < x.size; e++) prefetch_far(w + x.columns[e] * stride);
}

#endif
