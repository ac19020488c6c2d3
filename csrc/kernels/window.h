/* The adaptive rule's view of one row: its values, and the way to its columns' fields, a vector at
 * a time. Fields come in pairs. A sparse row finds each pair side by side, in its column's cache
 * line; for a dense row, each field is an array. */
#include "rows.h"

typedef struct {
    double *x;     /* raw at first, and centred once the row is taken in */
    double *tamed; /* as far as it counts towards scales and roots */
    double *scales;
    double **homes; /* if sparse, each entry's fields */
    double *fields; /* if dense, all of them, */
    int64_t stride; /* which are this far apart */
    int64_t size;
} Window;

typedef struct {
    vec first, second;
} Pair;

#define EACH_VECTOR(window, e) for (int64_t e = 0; e < (window)->size; e += WIDTH)

#if SPARSE

/* More columns can become centred during a pass. But each of them is non-zero in most rows, so
 * there are at most twice as many as a row has entries on average. */
INLINE int64_t window_room(const hl_batch *batch, const hl_stream *stream) {
    const double past = stream->weight > 0 ? stream->entries / stream->weight : 0;
    const int64_t longest = batch->longest_row * (batch->pairs ? 2 : 1);
    const double centred = greater(stream->n_centred, 2 * greater(past, longest) + 2);
    /* An odd number of cache lines, so that the arrays fall in different sets of the cache. */
    return round_up(longest + (int64_t)lesser(centred, batch->n_columns) + 3 * HL_PADDING,
                    HL_PADDING) |
           HL_PADDING;
}

INLINE Pair read_pair(const Window *window, int64_t e, int64_t field) {
    Pair fields;
    gather_pairs(window->homes + e, field, &fields.first, &fields.second);
    return fields;
}

INLINE void write_pair(const Window *window, int64_t e, int64_t field, vec first, vec second) {
    scatter_pairs(window->homes + e, field, first, second);
}

INLINE void write_marks(const Window *window, int64_t e, double mark) {
    for (int u = 0; u < WIDTH; u++) window->homes[e + u][HL_MARK] = mark;
}

INLINE double *home_of(const hl_adaptive *model, int64_t j) {
    return model->fields + j * model->column_stride;
}

INLINE int64_t column_at(const hl_adaptive *model, const Window *window, int64_t e) {
    return (window->homes[e] - model->fields) / model->column_stride;
}

/* End the window after `size` entries, filling its last vector with the spare column. */
INLINE void end_window(const hl_adaptive *model, Window *window, int64_t size) {
    for (int u = 0; u < WIDTH; u++) window->homes[size + u] = home_of(model, model->n_columns);
    store(window->x + size, splat(0));
    window->size = round_up(size, WIDTH);
}

/* Differences are never centred, so the marks are free to say where a column stands: it is in the
 * window if its mark points back at it. */
static int64_t subtract(const hl_adaptive *model, const Window *window, int64_t size, Row minus) {
    for (int64_t e = 0; e < size; e++) window->homes[e][HL_MARK] = e;
    for (int64_t e = 0; e < minus.size; e++) {
        double *home = home_of(model, minus.columns[e]);
        const int64_t at = (int64_t)home[HL_MARK];
        if ((uint64_t)at < (uint64_t)size && window->homes[at] == home)
            window->x[at] -= minus.values[e];
        else window->homes[size] = home, window->x[size++] = -minus.values[e];
    }
    return size;
}

/* Rows must not repeat a column. */
INLINE void open_window(const hl_adaptive *model, Window *window, Row x, Row minus) {
    double **restrict homes = window->homes, *spare = home_of(model, model->n_columns);
    int64_t e = 0;
    for (; e + WIDTH <= x.size; e += WIDTH) {
        store(window->x + e, load_any(x.values + e));
        for (int u = 0; u < WIDTH; u++) homes[e + u] = home_of(model, x.columns[e + u]);
    }
    store(window->x + e, load_first(x.values + e, x.size - e));
    for (int u = 0; u < WIDTH && x.size; u++) { /* without a branch that depends on the size */
        double *home = home_of(model, x.columns[fewer(e + u, x.size - 1)]);
        homes[e + u] = e + u < x.size ? home : spare;
    }
    window->size = round_up(x.size, WIDTH);
    if (minus.size) end_window(model, window, subtract(model, window, x.size, minus));
}

/* Add, as zeros, the centred columns that do not bear this mark. */
INLINE void add_unmarked_centres(const hl_adaptive *model, Window *window, double mark) {
    int64_t size = window->size;
    for (int64_t c = 0; c < (int64_t)model->stream->n_centred; c++) {
        double *home = window->homes[size] = home_of(model, model->centred[c]);
        size += home[HL_MARK] != mark;
    }
    for (int64_t e = window->size; e < size; e += WIDTH) store(window->x + e, splat(0));
    if (size > window->size) end_window(model, window, size);
}

#else

INLINE int64_t window_room(const hl_batch *batch, const hl_stream *stream) {
    return (void)stream, round_up(batch->n_columns, HL_PADDING);
}

INLINE Pair read_pair(const Window *window, int64_t e, int64_t field) {
    const double *first = window->fields + field * window->stride + e;
    return (Pair){load(first), load(first + window->stride)};
}

INLINE void write_pair(const Window *window, int64_t e, int64_t field, vec first, vec second) {
    store(window->fields + field * window->stride + e, first);
    store(window->fields + (field + 1) * window->stride + e, second);
}

#define column_at(model, window, e) (e)
#define write_marks(...) ((void)0)
#define add_unmarked_centres(...) ((void)0)

INLINE void open_window(const hl_adaptive *model, Window *window, Row x, Row minus) {
    EACH_CELL (x, e) store(window->x + e, cell_value(x, e));
    EACH_CELL (minus, e) add_to(window->x + e, -cell_value(minus, e));
    window->fields = model->fields;
    window->stride = model->field_stride;
    window->size = round_up(x.size, WIDTH);
}

#endif
