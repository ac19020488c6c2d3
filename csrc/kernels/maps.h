/* The loops of the kernel approximations. Results have the batch's precision, unless typed. */
#include "elementary.h"
#include "rows.h"

INLINE vec load_some(const value_t *from, int64_t left) {
    return left >= WIDTH ? load_any(from) : load_first(from, left);
}

INLINE void store_some(value_t *to, vec x, int64_t left) {
    typedef value_t values __attribute__((vector_size(sizeof(value_t) * WIDTH), aligned(4)));
    if (left >= WIDTH) *(values *)to = __builtin_convertvector(x, values);
    else
        for (int u = 0; u < WIDTH - 1; u++)
            if (u < left) to[u] = (value_t)x[u];
}

#define STRIP 8 /* vectors of sums, which stay in registers */

/* X W, for W of n_columns x width. */
static void dense_product(const hl_batch *batch, const void *weights, int64_t width, void *result) {
    for (int64_t i = 0; i < batch->n_rows; i++) {
        const Row x = row_at(batch, i);
        value_t *out = (value_t *)result + i * width;
        for (int64_t c = 0; c < width; c += STRIP * WIDTH) {
            const int64_t left = width - c;
            vec sums[STRIP] = {{0}};
            for (int64_t e = 0; e < x.size; e++) {
                const value_t *w = (const value_t *)weights + cell_column(x, e) * width + c;
                const vec value = splat(x.values[e]);
                if (left >= STRIP * WIDTH)
                    for (int u = 0; u < STRIP; u++) sums[u] += value * load_any(w + u * WIDTH);
                else
                    for (int u = 0; u < STRIP; u++)
                        if (u * WIDTH < left)
                            sums[u] += value * load_some(w + u * WIDTH, left - u * WIDTH);
            }
            for (int u = 0; u < STRIP; u++)
                if (u * WIDTH < left) store_some(out + c + u * WIDTH, sums[u], left - u * WIDTH);
        }
    }
}

/* out += X W, for a sparse W of n_columns x width. */
static void sparse_product(const hl_batch *batch, const hl_csr *w, int64_t width,
                           double *restrict out) {
    for (int64_t i = 0; i < batch->n_rows; i++, out += width) {
        const Row x = row_at(batch, i);
        for (int64_t e = 0; e < x.size; e++) {
            const int64_t j = cell_column(x, e);
            const double value = x.values[e];
            for (int64_t p = w->indptr[j]; p < w->indptr[j + 1]; p++)
                out[w->indices[p]] += value * w->data[p];
        }
    }
}

/* z_ij = scale cos(z_ij + offset_j) */
static void cosines(void *matrix, int64_t n_rows, int64_t width, const void *offsets,
                    double scale) {
    const value_t *offset = offsets;
    for (value_t *z = matrix; n_rows--; z += width)
        for (int64_t j = 0; j < width; j += WIDTH) {
            const vec angle = load_some(z + j, width - j) + load_some(offset + j, width - j);
            store_some(z + j, scale * vec_cos(angle), width - j);
        }
}

/* z_ij = exp(z_ij - row_term_i - column_term_j), where the exponent is positive only by rounding */
static void gaussians(void *matrix, int64_t n_rows, int64_t width, const void *row_terms,
                      const void *column_terms) {
    const value_t *row_term = row_terms, *column_term = column_terms;
    for (value_t *z = matrix; n_rows--; z += width, row_term++)
        for (int64_t j = 0; j < width; j += WIDTH) {
            const vec exponent = load_some(z + j, width - j) - splat(*row_term) -
                                 load_some(column_term + j, width - j);
            store_some(z + j, vec_exp(vec_min(splat(0), exponent)), width - j);
        }
}

/* Each row becomes 2 n_steps - 1 runs of its own length: height_0 sqrt(x), and then for each k > 0,
 * height_k sqrt(x) times the cosine and the sine of k interval ln x. */
static void chi2_waves(const hl_batch *batch, const double *heights, int64_t n_steps,
                       double interval, void *result, void *result_columns) {
    value_t *out = result;
    column_t *columns = result_columns;
    for (int64_t i = 0; i < batch->n_rows; i++) {
        const Row x = row_at(batch, i);
        for (int64_t e = 0; e < x.size; e += WIDTH) {
            const int64_t left = x.size - e;
            const vec value = load_some(x.values + e, left), root = vec_sqrt(value);
            const vec angle = interval * vec_log(choose(value > 0, value, splat(1)));
            store_some(out + e, heights[0] * root, left);
            for (int64_t k = 1; k < n_steps; k++) {
                const vec height = heights[k] * root, turned = (double)k * angle;
                store_some(out + (2 * k - 1) * x.size + e, height * vec_cos(turned), left);
                store_some(out + 2 * k * x.size + e, height * vec_sin(turned), left);
            }
        }
        out += (2 * n_steps - 1) * x.size;
        for (int64_t run = 0; SPARSE && run < 2 * n_steps - 1; run++)
            for (int64_t e = 0; e < x.size; e++)
                *columns++ = (column_t)(run * batch->n_columns + cell_column(x, e));
    }
}
