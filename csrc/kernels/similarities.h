/* Kernel values between sparse sources and the rows of a batch.
 *
 * Rows are transposed into a *panel*, with a line per column and a SIMD lane per row. A source then
 * costs one multiply-add per non-zero and vector, and its values never leave the registers. */
#include <stdlib.h>

#include "elementary.h"
#include "pacer.h"
#include "rows.h"

enum { PANEL_VECTORS = 8, PANEL_ROWS = PANEL_VECTORS * WIDTH };
#define LEAST_EXPONENT (-700.0) /* keeps later products clear of the slow subnormal numbers */

/* 2^x for x <= 0, to 13 digits. RBF values are bound by the multipliers, and this needs half as
 * many as vec_exp. The series interpolates (2^r - 1) / r at the Chebyshev nodes of |r| <= 1/2. */
INLINE vec decay(vec x) {
    static const double series[] = {
        0.6931471805599451,     0.24022650695813072,    0.05550410866476186,
        0.009618129159390348,   0.0013333558178987854,  0.00015403455858367096,
        1.5252686763236703e-05, 1.3255224395122794e-06, 1.0203188375278126e-07};
    x = vec_max(splat(LEAST_EXPONENT), vec_min(splat(0), x)); /* In this order NaN passes. */
    const vec k = x + ROUNDER, r = x - (k - ROUNDER);
    vec sum = splat(series[8]);
#pragma GCC unroll 8
    for (int term = 7; term >= 0; term--) sum = sum * r + series[term];
    return (vec)((vec_bits)(sum * r + 1) + ((vec_bits)k << 52));
}

INLINE vec whole_power(vec base, int64_t degree) {
    vec power = splat(1);
    for (; degree; degree >>= 1, base *= base)
        if (degree & 1) power *= base;
    return power;
}

/* k(x, z) from x.z and |x|^2 + |z|^2. */
INLINE vec similarity_of(int kind, hl_similarity k, vec product, vec norms) {
    switch (kind) {
    case HL_RBF:
        return decay(k.gamma * (1 / (LN2_HIGH + LN2_LOW)) * (product + product - norms));
    case HL_POLY:
        return whole_power(k.gamma * product + k.coef0, k.degree);
    case HL_SIGMOID:
        return 1 - 2 / (vec_exp(2 * (k.gamma * product + k.coef0)) + 1);
    default:
        return product;
    }
}

static void similarities_of_products(const hl_similarity *k, double *products, int64_t n_sources,
                                     int64_t stride, const double *source_norms,
                                     const double *row_norms) {
    for (int64_t s = 0; s < n_sources; s++, products += stride)
        for (int64_t r = 0; r < stride; r += WIDTH)
            store(products + r, similarity_of(k->kind, *k, load(products + r),
                                              load(row_norms + r) + source_norms[s]));
}

typedef struct {
    vec *lines;       /* n_vectors apiece */
    int32_t *line_of; /* by column, if the rows are sparse. Line 0 is for the columns they lack */
    vec norms[PANEL_VECTORS];
} Panel;

INLINE void fill_panel(Panel *panel, const Row *rows, int64_t count, const double *shift,
                       int n_vectors) {
    const int64_t width = n_vectors * WIDTH;
    int64_t n_lines = SPARSE ? 1 : rows[0].size;
    double *cells = (double *)panel->lines;
    if (SPARSE || count < width) memset(cells, 0, n_lines * width * sizeof *cells);
    for (int64_t r = 0; r < count; r++)
        for (int64_t e = 0; e < rows[r].size; e++) {
            if (!SPARSE) {
                cells[e * width + r] = rows[r].values[e] - (shift ? shift[e] : 0);
                continue;
            }
            int32_t *line = panel->line_of + rows[r].columns[e];
            if (!*line) memset(cells + (*line = n_lines++) * width, 0, width * sizeof *cells);
            cells[*line * width + r] += rows[r].values[e];
        }
    vec norms[PANEL_VECTORS] = {{0}};
    for (const vec *line = panel->lines; n_lines--; line += n_vectors)
        for (int u = 0; u < n_vectors; u++) norms[u] += line[u] * line[u];
    memcpy(panel->norms, norms, sizeof norms);
}

INLINE void compare_with_panel(const hl_expansion *task, const Panel *panel, double *out,
                               int n_vectors, int kind) {
    const hl_expansion t = *task;
    const int64_t *indptr = t.sources->indptr, *columns = t.sources->indices;
    const double *values = t.sources->values;
    for (int64_t s = 0; s < t.n_listed; s++) {
        const int64_t source = t.listed ? t.listed[s] : s;
        vec k[PANEL_VECTORS] = {{0}};
        for (int64_t e = indptr[source]; e < indptr[source + 1]; e++) {
            const vec *line =
                panel->lines + n_vectors * (SPARSE ? panel->line_of[columns[e]] : columns[e]);
#pragma GCC unroll 8
            for (int u = 0; u < n_vectors; u++) k[u] += values[e] * line[u];
        }
#pragma GCC unroll 8
        for (int u = 0; u < n_vectors; u++)
            k[u] = similarity_of(kind, t.similarity, k[u], panel->norms[u] + t.norms[source]);
        if (!t.coef) {
#pragma GCC unroll 8
            for (int u = 0; u < n_vectors; u++) store(out + s * t.stride + u * WIDTH, k[u]);
        }
        for (int64_t term = s * t.n_terms; term < (s + 1) * t.n_terms; term++) {
            const double coef = t.coef[term];
            if (coef == 0) continue;
            double *sums = out + (t.outputs ? t.outputs[term] : 0) * t.stride;
#pragma GCC unroll 8
            for (int u = 0; u < n_vectors; u++) add_to(sums + u * WIDTH, coef * k[u]);
        }
    }
}

INLINE void expand_panel(const hl_expansion *task, Panel *panel, const Row *rows, int64_t count,
                         double *out, int n_vectors) {
    const int kind = task->similarity.kind;
    fill_panel(panel, rows, count, task->shift, n_vectors);
    if (kind == HL_RBF) compare_with_panel(task, panel, out, n_vectors, HL_RBF);
    else compare_with_panel(task, panel, out, n_vectors, kind);
    for (int64_t r = 0; SPARSE && r < count; r++)
        for (int64_t e = 0; e < rows[r].size; e++) panel->line_of[rows[r].columns[e]] = 0;
}

/* For the listed rows or, without a list, the first `count`. */
static hl_status expand(const hl_batch *batch, const int32_t *listed, int64_t count,
                        const hl_expansion *task) {
    const int64_t n_lines = 1 + fewer(batch->n_columns, PANEL_ROWS * batch->longest_row);
    if (n_lines > INT32_MAX) return HL_NO_MEMORY;
    char *memory = malloc((n_lines * PANEL_VECTORS + 1) * sizeof(vec));
    Panel panel = {.lines = (vec *)round_up((intptr_t)memory, sizeof(vec)),
                   .line_of = calloc(SPARSE ? batch->n_columns : 1, sizeof(int32_t))};
    hl_status status = memory && panel.line_of ? HL_OK : HL_NO_MEMORY;
    Pacer pacer = pace(batch, 1 + task->n_listed / 16);
    for (int64_t at = 0, size; at < count && status == HL_OK; at += size) {
        Row rows[PANEL_ROWS];
        size = count - at >= PANEL_ROWS ? PANEL_ROWS : fewer(count - at, WIDTH);
        for (int64_t r = 0; r < size; r++)
            rows[r] = row_at(batch, listed ? listed[at + r] : at + r);
        if (size == PANEL_ROWS)
            expand_panel(task, &panel, rows, size, task->out + at, PANEL_VECTORS);
        else expand_panel(task, &panel, rows, size, task->out + at, 1);
        if (interrupted_after(&pacer, size)) status = HL_INTERRUPTED;
    }
    free(memory);
    free(panel.line_of);
    return status;
}
