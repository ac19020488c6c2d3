/* Kernel values between sparse sources and the rows of a batch.
 *
 * With the rows in a panel, a source costs one multiply-add per non-zero and vector, and its values
 * never leave the registers. */
#include <stdlib.h>

#include "elementary.h"
#include "pacer.h"
#include "panel.h"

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

/* Listed source s against n_vectors of the panel's rows, from row `at` on. */
INLINE void compare(const hl_expansion *t, int64_t s, double norm, Terms terms, const Panel *panel,
                    int64_t at, int n_vectors, int kind) {
    vec k[RUN_VECTORS];
#pragma GCC unroll 8
    for (int u = 0; u < n_vectors; u++)
        k[u] = is_wide(panel) ? load(panel->rare_products + at + u * WIDTH) : splat(0);
    for (int64_t e = 0; e < terms.size; e++) {
        const double *cells = panel->cells + terms.lines[e] * panel->width + at;
#pragma GCC unroll 8
        for (int u = 0; u < n_vectors; u++) k[u] += terms.values[e] * load(cells + u * WIDTH);
    }
#pragma GCC unroll 8
    for (int u = 0; u < n_vectors; u++)
        k[u] = similarity_of(kind, t->similarity, k[u], load(panel->norms + at + u * WIDTH) + norm);
    if (!t->coef) {
#pragma GCC unroll 8
        for (int u = 0; u < n_vectors; u++) store(t->out + s * t->stride + at + u * WIDTH, k[u]);
    }
    for (int64_t term = s * t->n_terms; term < (s + 1) * t->n_terms; term++) {
        const double coef = t->coef[term];
        if (coef == 0) continue;
        double *sums = t->out + (t->outputs ? t->outputs[term] : 0) * t->stride + at;
#pragma GCC unroll 8
        for (int u = 0; u < n_vectors; u++) add_to(sums + u * WIDTH, coef * k[u]);
    }
}

INLINE void compare_all(hl_expansion t, Panel *panel, int kind) {
    for (int64_t s = 0; s < t.n_listed; s++) {
        const int64_t source = t.listed ? t.listed[s] : s;
        const Terms terms = terms_of(t.sources, source, panel);
        int64_t at = 0;
        for (; at + RUN_ROWS <= panel->width; at += RUN_ROWS)
            compare(&t, s, t.norms[source], terms, panel, at, RUN_VECTORS, kind);
        for (; at < panel->width; at += WIDTH)
            compare(&t, s, t.norms[source], terms, panel, at, 1, kind);
    }
}

/* For the listed rows or, without a list, the first `count`. */
static hl_status expand(const hl_batch *batch, const int32_t *listed, int64_t count,
                        const hl_expansion *task) {
    Panel panel;
    hl_status status = open_panel(&panel, batch, task->sources);
    hl_expansion t = *task;
    Pacer pacer = pace(batch, 1 + t.n_listed / 16);
    const int64_t height = is_wide(&panel) ? MOST_PANEL_ROWS : RUN_ROWS;
    for (int64_t at = 0; at < count && status == HL_OK; at += height, t.out += height) {
        Row rows[MOST_PANEL_ROWS];
        const int64_t size = fewer(count - at, height);
        for (int64_t r = 0; r < size; r++)
            rows[r] = row_at(batch, listed ? listed[at + r] : at + r);
        if ((status = fill_panel(&panel, rows, size, t.shift)) != HL_OK) break;
        if (t.similarity.kind == HL_RBF) compare_all(t, &panel, HL_RBF);
        else compare_all(t, &panel, t.similarity.kind);
        clear_panel(&panel, rows, size);
        if (interrupted_after(&pacer, size)) status = HL_INTERRUPTED;
    }
    close_panel(&panel);
    return status;
}
