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
} Window;

typedef struct {
    vec first, second;
} Pair;

/* A row, less another if the batch has pairs. */
typedef struct {
    Row plus, minus;
} Difference;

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

/* Once the homes have outgrown the second-level cache, waiting for them is much of a step's time.
 */
INLINE int homes_are_far(const hl_adaptive *model) {
    return outgrows_cache(4 * model->n_columns * model->column_stride);
}

/* The later cache lines of a vector of guests' homes, which hold all lanes but the first. */
INLINE void prefetch_lanes(const hl_adaptive *model, const Window *window, int64_t e) {
    for (int64_t at = HL_PADDING; at < hl_n_fields(model) && homes_are_far(model); at += HL_PADDING)
        for (int u = 0; u < WIDTH; u++) prefetch_far(window->homes[e + u] + at);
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

INLINE void prefetch_homes(const hl_adaptive *model, Row x) {
    if (homes_are_far(model)) prefetch_weights(x, model->fields, model->column_stride);
}

INLINE int64_t column_at(const hl_adaptive *model, const Window *window, int64_t e) {
    return (window->homes[e] - model->fields) / model->column_stride;
}

/* During a pass, a resident's home is marked with 1 + its place. Any other mark is 0. */
typedef uint64_t __attribute__((may_alias)) Mark;
#define NOWHERE (-1)

INLINE void set_place(double *home, int64_t place) { *(Mark *)(home + HL_MARK) = place + 1; }
INLINE uint64_t place_of(const double *home) { return *(const Mark *)(home + HL_MARK) - 1; }

/* Where column j's fields are up to date. */
INLINE hl_column current_column(const hl_adaptive *model, const Window *window, int64_t j) {
    const uint64_t place = place_of(home_of(model, j));
    return place < (uint64_t)window->n_resident
               ? (hl_column){window->fields + place, window->stride}
               : hl_column_of(model, j);
}

static Window move_in(const hl_adaptive *model, Window window) {
    const int64_t count = (int64_t)model->stream->n_centred;
    window.n_resident = round_up(count, WIDTH);
    for (int64_t e = 0; e < window.n_resident; e++) {
        window.homes[e] = home_of(model, e < count ? model->centred[e] : model->n_columns);
        set_place(window.homes[e], e < count ? e : NOWHERE);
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
    for (int64_t e = 0; e < window.n_resident; e++) set_place(window.homes[e], NOWHERE);
}

/* Fill the last vector with the spare column. */
INLINE void end_window(const hl_adaptive *model, Window *window, int64_t size) {
    for (int u = 0; u < WIDTH; u++) window->homes[size + u] = home_of(model, model->n_columns);
    store(window->x + size, splat(0));
    window->size = round_up(size, WIDTH);
}

/* Move the residents that sat down among the guests to their own places, and return the new size.
 * Those places lie apart, so they queue up first, with their values in `tamed`. */
INLINE int64_t sort_out(const Window *window, int64_t size) {
    int64_t kept = window->n_resident, n_queued = 0;
    EACH_GUEST (window, e) {
        const vec x = load(window->x + e), homes = load_words(window->homes + e);
        const vec marks = read_pair(window, GUESTS, e, HL_MARK - 1).second;
        const vec_mask places = (vec_mask)marks - 1;
        const vec_mask in_range = ~places & (places - window->n_resident); /* by its sign */
        const uint64_t residents = bits_of(in_range), guests = residents ^ ((1 << WIDTH) - 1);
        store(window->tamed + n_queued, compress(x, residents));
        store_words(window->queue + n_queued, compress((vec)places, residents));
        store(window->x + kept, compress(x, guests));
        store_words(window->homes + kept, compress(homes, guests));
        n_queued += count_bits(residents), kept += count_bits(guests);
    }
    EACH_RESIDENT (window, e) store(window->x + e, splat(0));
#pragma GCC unroll 4
    for (int64_t e = 0; e < n_queued; e++) window->x[window->queue[e]] = window->tamed[e];
    return size - n_queued;
}

/* Returns the new size. Whether a column is there already is as good as random: hence no branch. */
static int64_t subtract(const hl_adaptive *model, Window window, int64_t size, Row minus) {
    const int64_t n_marked = size;
    for (int64_t e = window.n_resident; e < n_marked; e++) set_place(window.homes[e], e);
    for (int64_t e = 0; e < minus.size; e++) {
        window.homes[size] = home_of(model, minus.columns[e]), window.x[size] = 0;
        const uint64_t place = place_of(window.homes[size]), is_new = place >= (uint64_t)n_marked;
        window.x[place + is_new * (size - place)] -= minus.values[e];
        size += is_new;
    }
    for (int64_t e = window.n_resident; e < n_marked; e++) set_place(window.homes[e], NOWHERE);
    return size;
}

/* Rows must not repeat a column. */
INLINE void open_window(const hl_adaptive *model, Window *window, Difference x) {
    double *values = window->x + window->n_resident, **homes = window->homes + window->n_resident;
    for (int64_t e = 0; e < x.plus.size; e++)
        homes[e] = home_of(model, x.plus.columns[e]), values[e] = x.plus.values[e];
    int64_t size = window->n_resident + x.plus.size;
    end_window(model, window, size);
    if (window->n_resident) size = sort_out(window, size);
    if (x.minus.size) size = subtract(model, *window, size, x.minus);
    end_window(model, window, size);
}

#else

INLINE int64_t window_room(const hl_batch *batch, const hl_stream *stream) {
    return (void)stream, round_up(batch->n_columns, HL_PADDING);
}

#define column_at(model, window, e) (e)
#define current_column(model, window, j) ((void)(window), hl_column_of(model, j))
#define prefetch_homes(model, x) ((void)(model))
#define write_home(...) ((void)0)
#define move_out(...) ((void)0)

INLINE Window move_in(const hl_adaptive *model, Window window) {
    window.n_resident = window.size = round_up(model->n_columns, WIDTH);
    return window;
}

INLINE void open_window(const hl_adaptive *model, Window *window, Difference x) {
    (void)model;
    EACH_CELL (x.plus, e) store(window->x + e, cell_value(x.plus, e));
    EACH_CELL (x.minus, e) add_to(window->x + e, -cell_value(x.minus, e));
}

#endif
#endif
