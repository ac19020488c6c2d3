/* Some rows of a batch, transposed for their inner products with many sparse sources.
 *
 * A column becomes a *line* of cells, with a SIMD lane for each row. Lines of mostly zeros would
 * crowd the cache, so among *wide* sparse rows a column that few of them have becomes a list. */
#include <stdlib.h>

#include "rows.h"

enum {
    RUN_VECTORS = 8, /* whose sums stay in the registers */
    RUN_ROWS = RUN_VECTORS * WIDTH,
    MOST_PANEL_ROWS = SPARSE ? 512 : RUN_ROWS, /* longer lists repay their mispredicted ends */
    NARROW = 1024, /* columns, whose lines all fit in the second-level cache */
    RARITY = 6,    /* a column in fewer than 1 of so many rows gets a list */
};

/* A source's non-zeros in the columns that have lines. */
typedef struct {
    const int64_t *lines;
    const double *values;
    int64_t size;
} Terms;

typedef struct {
    int32_t line;       /* or -1 */
    int32_t start, end; /* of its list */
} Column;

typedef struct {
    double value;
    int32_t start, end;
} RareTerm;

typedef struct {
    int64_t n_columns;
    int64_t width; /* the rows, padded to whole vectors */
    double *cells; /* lines by width */
    _Alignas(vec) double norms[MOST_PANEL_ROWS], rare_products[MOST_PANEL_ROWS];
    void *cell_memory;
    /* The rest is for wide rows. */
    int32_t *place_of; /* by column of the batch. Place 0 is for those that the rows lack */
    Column *columns;   /* by place */
    double *listed_values;
    int32_t *listed_rows;
    int64_t *term_lines; /* these three have room for a source */
    double *term_values;
    RareTerm *rare_terms;
} Panel;

INLINE int is_wide(const Panel *p) { return SPARSE && p->n_columns > NARROW; }

INLINE hl_status open_panel(Panel *p, const hl_batch *batch, const hl_batch *sources) {
    *p = (Panel){.n_columns = batch->n_columns};
    if (!is_wide(p)) return HL_OK;
    const int64_t room = sources->longest_row + 1;
    p->place_of = calloc(batch->n_columns, sizeof *p->place_of);
    p->term_lines = malloc(room * sizeof *p->term_lines);
    p->term_values = malloc(room * sizeof *p->term_values);
    p->rare_terms = malloc(room * sizeof *p->rare_terms);
    return p->place_of && p->term_lines && p->term_values && p->rare_terms ? HL_OK : HL_NO_MEMORY;
}

INLINE void clear_panel(Panel *p, const Row *rows, int64_t count) {
    for (int64_t r = 0; is_wide(p) && r < count; r++)
        for (int64_t e = 0; e < rows[r].size; e++) p->place_of[rows[r].columns[e]] = 0;
    free(p->cell_memory), free(p->columns), free(p->listed_values), free(p->listed_rows);
    p->cell_memory = 0, p->columns = 0, p->listed_values = 0, p->listed_rows = 0;
}

INLINE void close_panel(Panel *p) {
    clear_panel(p, 0, 0);
    free(p->place_of), free(p->term_lines), free(p->term_values), free(p->rare_terms);
}

/* Give each column of wide rows a line or an empty list. Counts the lines; -1 without memory. */
INLINE int64_t plan_columns(Panel *p, const Row *rows, int64_t count) {
    int64_t room = 1;
    for (int64_t r = 0; r < count; r++) room += rows[r].size;
    if (room > INT32_MAX) return -1;
    p->columns = calloc(room, sizeof *p->columns);
    p->listed_values = malloc(room * sizeof *p->listed_values);
    p->listed_rows = malloc(room * sizeof *p->listed_rows);
    if (!p->columns || !p->listed_values || !p->listed_rows) return -1;
    int32_t n_places = 1, n_lines = 0, n_listed = 0;
    for (int64_t r = 0; r < count; r++)
        for (int64_t e = 0; e < rows[r].size; e++) {
            int32_t *place = p->place_of + rows[r].columns[e];
            if (!*place) *place = n_places++;
            p->columns[*place].end++;
        }
    for (Column *c = p->columns; c < p->columns + n_places; c++) {
        const int64_t size = c->end, rare = size * RARITY < count;
        *c = (Column){rare ? -1 : n_lines++, n_listed, n_listed};
        n_listed += rare ? size : 0;
    }
    return n_lines;
}

/* Entries that repeat a column of their row add up. */
INLINE void enter(Panel *p, int32_t row, int64_t column, double value) {
    Column *c = p->columns + p->place_of[column];
    if (c->line >= 0) {
        p->cells[c->line * p->width + row] += value;
        return;
    }
    if (c->end == c->start || p->listed_rows[c->end - 1] != row)
        p->listed_rows[c->end] = row, p->listed_values[c->end++] = 0;
    double *sum = p->listed_values + c->end - 1;
    p->norms[row] += value * (value + 2 * *sum);
    *sum += value;
}

/* Only dense rows can be shifted. */
INLINE hl_status fill_panel(Panel *p, const Row *rows, int64_t count, const double *shift) {
    const int64_t width = p->width = round_up(count, WIDTH);
    const int64_t n_lines = is_wide(p) ? plan_columns(p, rows, count) : p->n_columns;
    if (n_lines < 0 || !(p->cell_memory = malloc((n_lines * width + WIDTH) * sizeof *p->cells)))
        return HL_NO_MEMORY;
    p->cells = (double *)round_up((intptr_t)p->cell_memory, sizeof(vec));
    if (SPARSE || count < width) memset(p->cells, 0, n_lines * width * sizeof *p->cells);
    memset(p->norms, 0, sizeof p->norms);
    for (int64_t r = 0; r < count; r++)
        for (int64_t e = 0; e < rows[r].size; e++)
            if (is_wide(p)) enter(p, r, rows[r].columns[e], rows[r].values[e]);
            else if (SPARSE) p->cells[rows[r].columns[e] * width + r] += rows[r].values[e];
            else p->cells[e * width + r] = rows[r].values[e] - (shift ? shift[e] : 0);
    for (const double *line = p->cells; line < p->cells + n_lines * width; line += width)
        for (int64_t r = 0; r < width; r += WIDTH)
            add_to(p->norms + r, load(line + r) * load(line + r));
    return HL_OK;
}

/* Also leaves the source's products with the lists in `rare_products`. */
INLINE Terms terms_of(const hl_batch *sources, int64_t source, Panel *p) {
    const int64_t *indptr = sources->indptr, size = indptr[source + 1] - indptr[source];
    const int64_t *columns = (const int64_t *)sources->indices + indptr[source];
    const double *values = (const double *)sources->values + indptr[source];
    if (!is_wide(p)) return (Terms){columns, values, size};
    int64_t *restrict lines = p->term_lines, n_terms = 0, n_rare = 0;
    for (int64_t e = 0; e < size; e++) { /* without a branch, which could not be predicted */
        const Column c = p->columns[p->place_of[columns[e]]];
        lines[n_terms] = c.line, p->term_values[n_terms] = values[e];
        p->rare_terms[n_rare] = (RareTerm){values[e], c.start, c.end};
        n_terms += c.line >= 0, n_rare += c.start < c.end;
    }
    for (int64_t r = 0; r < p->width; r += WIDTH) store(p->rare_products + r, splat(0));
    for (int64_t e = 0; e < n_rare; e++) {
        const RareTerm term = p->rare_terms[e];
        for (int64_t at = term.start; at < term.end; at++)
            p->rare_products[p->listed_rows[at]] += term.value * p->listed_values[at];
    }
    return (Terms){lines, p->term_values, n_terms};
}
