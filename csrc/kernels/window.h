/* The adaptive rule's view of one row: its values and its columns' fields, each an array by entry.
 *
 * First come the *residents*, which are in every row. For dense rows those are all the columns, and
 * the arrays are the model's own. For sparse rows they are the centred columns, whose fields move
 * into the window for the length of a pass. Any other entry is a *guest*: its fields are gathered
 * from their home, where they lie side by side, and scattered back to it. */
#ifndef HL_WINDOW_H
#define HL_WINDOW_H

#include "rows.h"

typedef struct {
    double *x;                /* raw at first, and centred once the row is taken in */
    double *tamed;            /* as far as it counts towards scales and roots */
    double **homes;           /* if sparse, where the model has each entry's fields */
    int64_t *queue;           /* scratch: the places of the residents that the row has */
    double *w, *fields;       /* an array for each lane, and one for each field, */
    int64_t room, stride;     /* which are this far apart */
    int64_t n_resident, size; /* both padded to whole vectors */
    int64_t mask;             /* see PLACE */
} Window;

typedef struct {
    vec first, second;
} Pair;

#define EACH_VECTOR(window, e) for (int64_t e = 0; e < (window)->size; e += WIDTH)
#define EACH_RESIDENT(window, e) for (int64_t e = 0; e < (window)->n_resident; e += WIDTH)
#define EACH_GUEST(window, e)                                                                      \
    for (int64_t e = (window)->n_resident; SPARSE && e < (window)->size; e += WIDTH)

enum { RESIDENTS, GUESTS };

INLINE int64_t arrays_in_window(const hl_adaptive *model) {
    return 4 + model->n_lanes + SPARSE * hl_n_fields(model);
}

INLINE Window window_in(double *memory, const hl_adaptive *model, int64_t room) {
    return (Window){.x = memory,
                    .tamed = memory + room,
                    .homes = (double **)(memory + 2 * room),
                    .queue = (int64_t *)(memory + 3 * room),
                    .w = memory + 4 * room,
                    .fields = SPARSE ? memory + (4 + model->n_lanes) * room : model->fields,
                    .room = room,
                    .stride = SPARSE ? room : model->field_stride};
}

INLINE double *field_of(const Window *window, int64_t field) {
    return window->fields + field * window->stride;
}

/* A field and the next, for one vector of entries. */
INLINE Pair read_pair(const Window *window, int kind, int64_t e, int64_t field) {
    Pair both;
    if (kind == GUESTS) gather_pairs(window->homes + e, field, &both.first, &both.second);
    else both = (Pair){load(field_of(window, field) + e), load(field_of(window, field + 1) + e)};
    return both;
}

INLINE void write_pair(const Window *window, int kind, int64_t e, int64_t field, Pair both) {
    if (kind == GUESTS) scatter_pairs(window->homes + e, field, both.first, both.second);
    else
        store(field_of(window, field) + e, both.first),
            store(field_of(window, field + 1) + e, both.second);
}

/* Copy guests' fields into the window. */
INLINE Pair fetch_pair(const Window *window, int64_t e, int64_t field) {
    const Pair both = read_pair(window, GUESTS, e, field);
    write_pair(window, RESIDENTS, e, field, both);
    return both;
}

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

INLINE double *home_of(const hl_adaptive *model, int64_t j) {
    return model->fields + j * model->column_stride;
}

INLINE int64_t column_at(const hl_adaptive *model, const Window *window, int64_t e) {
    return (window->homes[e] - model->fields) / model->column_stride;
}

/* Residents are found by as few of their columns' low bits as tell them apart, so that the table
 * stays in the cache. A cell has the other bits, plus 1 + the place. So this, which takes numbers
 * or vectors, gives a resident's place, and for any other column no number in [0, mask). */
#define PLACE(cell, j, mask) (((cell) ^ ((j) & ~(mask))) - 1)

static void clear_places(const hl_adaptive *model, int64_t mask, int64_t count) {
    for (int64_t e = 0; e < count; e++) model->places[model->centred[e] & mask] = 0;
}

/* Returns the mask. */
static int64_t note_places(const hl_adaptive *model, int64_t count) {
    int64_t mask = 1;
    while (mask < count) mask += mask + 1;
    for (int64_t e = 0; e < count;) {
        const int64_t j = model->centred[e];
        if (model->places[j & mask] && mask < model->n_columns) { /* start anew with one more bit */
            clear_places(model, mask, e);
            mask += mask + 1, e = 0;
        } else model->places[j & mask] = (int32_t)((j & ~mask) + ++e);
    }
    return mask;
}

/* Where column j's fields are up to date. */
INLINE hl_column current_column(const hl_adaptive *model, const Window *window, int64_t j) {
    const uint64_t place = PLACE(model->places[j & window->mask], j, window->mask);
    return place < (uint64_t)window->mask ? (hl_column){window->fields + place, window->stride}
                                          : hl_column_of(model, j);
}

static Window move_in(const hl_adaptive *model, Window window) {
    const int64_t count = (int64_t)model->stream->n_centred;
    window.n_resident = round_up(count, WIDTH), window.mask = note_places(model, count);
    for (int64_t e = 0; e < window.n_resident; e++) {
        window.homes[e] = home_of(model, e < count ? model->centred[e] : model->n_columns);
        for (int64_t field = 0; field < hl_n_fields(model); field++)
            field_of(&window, field)[e] = window.homes[e][field];
    }
    return window;
}

static void write_home(const hl_adaptive *model, Window window) {
    for (int64_t e = 0; e < (int64_t)model->stream->n_centred; e++)
        for (int64_t field = 0; field < hl_n_fields(model); field++)
            window.homes[e][field] = field_of(&window, field)[e];
}

static void move_out(const hl_adaptive *model, Window window) {
    write_home(model, window);
    clear_places(model, window.mask, (int64_t)model->stream->n_centred);
}

/* End the window after `size` entries, filling its last vector with the spare column. */
INLINE void end_window(const hl_adaptive *model, Window *window, int64_t size) {
    for (int u = 0; u < WIDTH; u++) window->homes[size + u] = home_of(model, model->n_columns);
    store(window->x + size, splat(0));
    window->size = round_up(size, WIDTH);
}

/* A column is in the window if its mark points back at it. */
static int64_t subtract(const hl_adaptive *model, Window window, int64_t size, Row minus) {
    for (int64_t e = 0; e < size; e++) window.homes[e][HL_MARK] = e;
    for (int64_t e = 0; e < minus.size; e++) {
        double *home = home_of(model, minus.columns[e]);
        const int64_t at = (int64_t)home[HL_MARK];
        if ((uint64_t)at < (uint64_t)size && window.homes[at] == home)
            window.x[at] -= minus.values[e];
        else window.homes[size] = home, window.x[size++] = -minus.values[e];
    }
    return size;
}

/* Seat a vector's worth of entries, of which `present` has the bits. Guests go straight to their
 * places. Residents queue up, with their values in `tamed`, since their places lie apart. */
INLINE void seat(const hl_adaptive *model, const Window *window, Span span, uint64_t present,
                 int64_t *size, int64_t *n_queued) {
    vec_mask columns, cells;
    for (int u = 0; u < WIDTH; u++) columns[u] = span.columns[u];
    if (window->n_resident) {
        for (int u = 0; u < WIDTH; u++) cells[u] = model->places[span.columns[u] & window->mask];
        const vec_mask places = PLACE(cells, columns, window->mask);
        const vec_mask in_range = ~places & (places - window->mask); /* by its sign */
        const uint64_t residents = present & bits_of(in_range);
        store(window->tamed + *n_queued, compress(span.values, residents));
        store_words(window->queue + *n_queued, compress((vec)places, residents));
        *n_queued += count_bits(residents), present ^= residents;
    }
    const vec_mask homes = (intptr_t)model->fields + 8 * model->column_stride * columns;
    store(window->x + *size, compress(span.values, present));
    store_words(window->homes + *size, compress((vec)homes, present));
    *size += count_bits(present);
}

/* Rows must not repeat a column. */
INLINE void open_window(const hl_adaptive *model, Window *window, Row x, Row minus) {
    int64_t size = window->n_resident, n_queued = 0, at = 0;
    for (; at + WIDTH <= x.size; at += WIDTH)
        seat(model, window, span_at(x, at, 0), (1 << WIDTH) - 1, &size, &n_queued);
    if (x.size) seat(model, window, span_at(x, at, 0), (1 << (x.size - at)) - 1, &size, &n_queued);
    EACH_RESIDENT (window, e) store(window->x + e, splat(0));
#pragma GCC unroll 4
    for (int64_t e = 0; e < n_queued; e++) window->x[window->queue[e]] = window->tamed[e];
    if (minus.size) size = subtract(model, *window, size, minus);
    end_window(model, window, size);
}

#else

INLINE int64_t window_room(const hl_batch *batch, const hl_stream *stream) {
    return (void)stream, round_up(batch->n_columns, HL_PADDING);
}

#define column_at(model, window, e) (e)
#define current_column(model, window, j) ((void)(window), hl_column_of(model, j))
#define write_home(...) ((void)0)
#define move_out(...) ((void)0)

INLINE Window move_in(const hl_adaptive *model, Window window) {
    window.n_resident = window.size = round_up(model->n_columns, WIDTH);
    return window;
}

INLINE void open_window(const hl_adaptive *model, Window *window, Row x, Row minus) {
    (void)model;
    EACH_CELL (x, e) store(window->x + e, cell_value(x, e));
    EACH_CELL (minus, e) add_to(window->x + e, -cell_value(minus, e));
}

#endif
#endif
