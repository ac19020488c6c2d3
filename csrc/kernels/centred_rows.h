/* Rows less their columns' centres. A sparse row gains an entry for every centred column. */
#ifndef HL_CENTRED_ROWS_H
#define HL_CENTRED_ROWS_H

#include <stdlib.h>

#include "rows.h"

typedef struct {
    hl_frame frame;
    double *values;
    column_t *columns;
    void *memory;
} Workspace;

/* Also makes room for `extra` doubles, and returns them; NULL without memory. */
INLINE double *open_workspace(Workspace *space, const hl_batch *batch, const hl_frame *frame,
                              int64_t extra) {
    int64_t room = round_up(batch->longest_row + frame->n_centred + 1, HL_PADDING);
    space->frame = *frame;
    if (!(space->memory = malloc(8 * (2 * room + extra) + 64))) return 0;
    space->values = (double *)round_up((intptr_t)space->memory, 64);
    space->columns = (column_t *)(space->values + room);
    return space->values + 2 * room;
}

#if SPARSE

typedef Row Centred;

INLINE Centred centred_row(const Workspace *space, const hl_batch *batch, int64_t i) {
    const Row x = row_at(batch, i);
    const hl_frame *frame = &space->frame;
    if (!frame->n_centred) return x;
    value_t *values = (value_t *)space->values;
    int64_t size = 0;
    for (; size < frame->n_centred; size++) {
        values[size] = -frame->centres[size];
        space->columns[size] = frame->columns[size];
    }
    for (int64_t e = 0; e < x.size; e++) {
        int64_t slot = frame->slots[x.columns[e]], centred = slot < frame->n_centred;
        values[size] = 0;
        space->columns[size] = x.columns[e];
        values[centred ? slot : size] += x.values[e];
        size += !centred;
    }
    return (Row){values, space->columns, size};
}

#define centred_value cell_value
#define centred_column cell_column
INLINE int64_t slot_of(const Workspace *space, Centred x, int64_t e) {
    return space->frame.slots[x.columns[e]];
}
#define centred_dot dot

#else

typedef struct {
    const double *values;
    int64_t size; /* padded with zeros to whole vectors */
} Centred;

INLINE Centred centred_row(const Workspace *space, const hl_batch *batch, int64_t i) {
    const Row x = row_at(batch, i);
    EACH_CELL (x, e) store(space->values + e, cell_value(x, e) - load(space->frame.centres + e));
    return (Centred){space->values, round_up(x.size, WIDTH)};
}

INLINE cell centred_value(Centred x, int64_t e) { return load(x.values + e); }
INLINE int64_t centred_column(Centred x, int64_t e) { return (void)x, e; }
INLINE int64_t slot_of(const Workspace *space, Centred x, int64_t e) {
    return (void)space, (void)x, e;
}

INLINE double centred_dot(Centred x, const double *w) {
    vec sums[4] = {{0}};
    int64_t e = 0;
    for (; e + 4 * WIDTH <= x.size; e += 4 * WIDTH)
        for (int u = 0; u < 4; u++)
            sums[u] += load(x.values + e + u * WIDTH) * load(w + e + u * WIDTH);
    for (; e < x.size; e += WIDTH) sums[0] += load(x.values + e) * load(w + e);
    return vec_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

#endif

#endif
