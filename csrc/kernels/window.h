/* The adaptive rule's view of one row: its values, and its columns' fields, each in a vector-wide
 * array. For a dense row that is the model itself. For a sparse row it is a gathered copy. */
#include "rows.h"

typedef struct {
    double *fields, *x;
    int64_t stride, size;
    int64_t *columns; /* if sparse */
    uint8_t *changed; /* if sparse, for each WIDTH fields */
} Window;

#define FIELD(window, field) ((window)->fields + (field) * (window)->stride)
#define EACH_VECTOR(window, e) for (int64_t e = 0; e < (window)->size; e += WIDTH)

#if SPARSE

/* More columns can become centred during a pass. But each of them is non-zero in most rows, so
 * there are at most twice as many as a row has entries on average. */
INLINE int64_t window_room(const hl_batch *batch, const hl_stream *stream) {
    const double past = stream->weight > 0 ? stream->entries / stream->weight : 0;
    const int64_t longest = batch->longest_row * (batch->pairs ? 2 : 1);
    const double centred = greater(stream->n_centred, 2 * greater(past, longest) + 2);
    /* An odd number of cache lines, so that the fields fall in different sets of the cache. */
    return (round_up(fewer(longest + (int64_t)centred, batch->n_columns), HL_PADDING) +
            HL_PADDING) |
           HL_PADDING;
}

INLINE void copy_fields(const hl_adaptive *model, const Window *window, int inwards) {
    EACH_VECTOR (window, e) {
        double *homes[WIDTH];
        for (int u = 0; u < WIDTH; u++)
            homes[u] = model->fields + window->columns[e + u] * model->column_stride;
        for (int64_t f = 0; f < model->column_stride; f += WIDTH) {
            if (!inwards && !window->changed[f / WIDTH]) continue;
            vec block[WIDTH];
            for (int u = 0; u < WIDTH; u++)
                block[u] = load(inwards ? homes[u] + f : FIELD(window, f + u) + e);
            transpose(block);
            for (int u = 0; u < WIDTH; u++)
                store(inwards ? FIELD(window, f + u) + e : homes[u] + f, block[u]);
        }
    }
    for (int64_t f = 0; f < model->column_stride; f += WIDTH) window->changed[f / WIDTH] = 0;
}

INLINE double *position_of(const hl_adaptive *model, int64_t j) {
    return model->fields + j * model->column_stride + HL_POSITION;
}

/* All centred columns, whose positions are fixed, and then the row's others. */
INLINE int64_t list_row(const hl_adaptive *model, const Window *window, Row x) {
    const int64_t n_centred = (int64_t)model->stream->n_centred;
    for (int64_t e = 0; e < n_centred; e++)
        window->x[e] = 0, window->columns[e] = model->centred[e];
    int64_t size = n_centred;
    for (int64_t e = 0; e < x.size; e++) {
        /* Masks instead of branches, which could not be predicted. */
        const int64_t position = (int64_t)*position_of(model, x.columns[e]) - 1;
        const int64_t centred = -((uint64_t)position < (uint64_t)n_centred);
        window->columns[size] = x.columns[e];
        window->x[(position & centred) | (size & ~centred)] = x.values[e];
        size += 1 + centred;
    }
    return size;
}

/* The columns of x - minus. Differences are never centred, so the positions are free to serve as
 * marks: a column is listed if its position points back at it. */
INLINE int64_t list_difference(const hl_adaptive *model, const Window *window, Row x, Row minus) {
    int64_t size = list_row(model, window, x);
    for (int64_t e = 0; e < size; e++) *position_of(model, window->columns[e]) = e;
    for (int64_t e = 0; e < minus.size; e++) {
        const int64_t j = minus.columns[e], position = (int64_t)*position_of(model, j);
        if ((uint64_t)position < (uint64_t)size && window->columns[position] == j)
            window->x[position] -= minus.values[e];
        else window->columns[size] = j, window->x[size++] = -minus.values[e];
    }
    return size;
}

/* Rows must not repeat a column. The last vector is filled with the spare column, which stays 0. */
INLINE void open_window(const hl_adaptive *model, Window *window, Row x, Row minus) {
    const int64_t size = window->size =
        minus.size ? list_difference(model, window, x, minus) : list_row(model, window, x);
    for (int u = 0; u < WIDTH; u++) {
        window->x[size + u] = 0;
        window->columns[size + u] = model->n_columns;
    }
    copy_fields(model, window, 1);
}

INLINE void mark_changed(const Window *window, int64_t first, int64_t count) {
    for (int64_t f = first / WIDTH; f * WIDTH < first + count; f++) window->changed[f] = 1;
}

INLINE void close_window(const hl_adaptive *model, const Window *window) {
    mark_changed(window, 0, HL_COLUMN_FIELDS);
    copy_fields(model, window, 0);
}

#else

INLINE int64_t window_room(const hl_batch *batch, const hl_stream *stream) {
    return (void)stream, round_up(batch->n_columns, HL_PADDING);
}

INLINE void open_window(const hl_adaptive *model, Window *window, Row x, Row minus) {
    EACH_CELL (x, e) store(window->x + e, cell_value(x, e));
    EACH_CELL (minus, e) add_to(window->x + e, -cell_value(minus, e));
    window->fields = model->fields;
    window->stride = model->field_stride;
    window->size = x.size;
}

#define mark_changed(...) ((void)0)
#define close_window(...) ((void)0)

#endif
