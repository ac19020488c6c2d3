/* Questions about a batch as a whole. */
#include <stdlib.h>

#include "rows.h"

/* May every row be read? `capacity` is the length of the arrays of values and indices. Also fills
 * in the batch's counts. */
static int well_formed(hl_batch *batch, int64_t capacity) {
    const column_t *indptr = batch->indptr, *columns = batch->indices;
    int broken = indptr[0] != 0 || indptr[batch->n_rows] > capacity;
    for (int64_t i = 0; i < batch->n_rows; i++) broken |= indptr[i] > indptr[i + 1];
    if (broken) return 0;
    column_t longest = 0;
    for (int64_t i = 0; i < batch->n_rows; i++)
        longest = indptr[i + 1] - indptr[i] > longest ? indptr[i + 1] - indptr[i] : longest;
    batch->longest_row = longest;
    batch->n_entries = indptr[batch->n_rows];
    column_t lowest = 0, highest = 0;
    for (int64_t e = 0, end = indptr[batch->n_rows]; e < end; e++) {
        lowest = columns[e] < lowest ? columns[e] : lowest;
        highest = columns[e] > highest ? columns[e] : highest;
    }
    return lowest >= 0 && highest < batch->n_columns;
}

static int ascending(Row x) {
    int disorder = 0;
    for (int64_t e = 1; e < x.size; e++) disorder |= x.columns[e - 1] >= x.columns[e];
    return !disorder;
}

static int repeats_a_column(const hl_batch *batch) {
    if (!SPARSE) return 0;
    /* Marks, by the low bits of the column, say which entries are worth a search. They are
     * cleared only when the mark wraps around, and sized so that one row costs no more than it has
     * entries. */
    int64_t n_marks = 1024;
    while (n_marks < batch->n_columns && n_marks < 64 * batch->n_entries) n_marks *= 2;
    uint16_t *marks = 0, mark = 0;
    int repeats = 0;
    for (int64_t i = 0; i < batch->n_rows && !repeats; i++) {
        Row x = row_at(batch, i);
        if (ascending(x)) continue;
        if (!marks && !(marks = calloc(n_marks, sizeof *marks))) return -1;
        if (++mark == 0) memset(marks, 0, n_marks * sizeof *marks), mark = 1;
        for (int64_t e = 0; e < x.size; e++) {
            uint16_t *seen = marks + (x.columns[e] & (n_marks - 1));
            if (UNLIKELY(*seen == mark))
                for (int64_t earlier = 0; earlier < e; earlier++)
                    repeats |= x.columns[earlier] == x.columns[e];
            *seen = mark;
        }
    }
    free(marks);
    return repeats;
}

/* The columns that a pass may touch, with repeats. There are at most n_entries. */
static int64_t list_columns(const hl_batch *batch, int64_t *columns) {
    const int64_t count = SPARSE ? batch->n_entries : batch->n_columns;
    const Row all = row_at(batch, 0);
    for (int64_t e = 0; e < count; e++) columns[e] = SPARSE ? all.columns[e] : e;
    return count;
}

/* The sum of the squares of all values, which is not finite if one of them is not. */
static double square_sum(const hl_batch *batch) {
    return square_length((Row){row_at(batch, 0).values, 0, batch->n_entries});
}
