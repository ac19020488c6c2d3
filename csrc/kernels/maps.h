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

/* X W, for W of n_columns x width. Four rows of W at a time keep as many reads from memory going.
 */
static void dense_product(const hl_batch *batch, const void *weights, int64_t width, void *result) {
    for (int64_t i = 0; i < batch->n_rows; i++) {
        const Row x = row_at(batch, i);
        value_t *restrict out = memset((value_t *)result + i * width, 0, width * sizeof *out);
        for (int64_t e = 0; e < x.size; e += 4) {
            const value_t *w[4];
            value_t v[4];
            for (int u = 0; u < 4; u++) {
                w[u] = (const value_t *)weights + cell_column(x, fewer(e + u, x.size - 1)) * width;
                v[u] = e + u < x.size ? x.values[e + u] : 0;
            }
            for (int64_t c = 0; c < width; c++)
                out[c] += v[0] * w[0][c] + v[1] * w[1][c] + v[2] * w[2][c] + v[3] * w[3][c];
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

typedef float floats __attribute__((vector_size(8 * WIDTH), aligned(4)));
typedef uint32_t float_bits __attribute__((vector_size(8 * WIDTH)));

/* As vec_cos with twice the lanes, to 2e-7. Pi is in parts of 11 bits, so |x| must be under 2^13.
 */
INLINE floats short_cos(floats x) {
    const floats k = x * (float)INVERSE_PI + 0.5f + 0x1.8p23f, turns = k - 0x1.8p23f - 0.5f;
    const floats r = x - turns * 0x1.92p+1f - turns * 0x1.fb4p-11f - turns * 0x1.4442d2p-23f;
    const floats s = r * r, high = 1.f / 362880 + s * (-1.f / 39916800 + s * (1.f / 6227020800));
    const floats sine = r + r * s * (-1.f / 6 + s * (1.f / 120 + s * (-1.f / 5040 + s * high)));
    return (floats)((float_bits)sine ^ (float_bits)k << 31);
}

/* Does what it can of one row of `cosines`, from the left, and returns how much that was. */
INLINE int64_t short_cosines(float *z, int64_t width, const float *offset, float scale) {
    int64_t j = 0;
    for (; j + 2 * WIDTH <= width; j += 2 * WIDTH) {
        const floats angle = *(floats *)(z + j) + *(const floats *)(offset + j);
        const vec_mask large = (vec_mask)(angle * angle > 0x1p26f);
        if (UNLIKELY(bits_of(large | (vec_mask)((vec_bits)large << 32)))) break;
        *(floats *)(z + j) = scale * short_cos(angle);
    }
    return j;
}

/* z_ij = scale cos(z_ij + offset_j) */
static void cosines(void *matrix, int64_t n_rows, int64_t width, const void *offsets,
                    double scale) {
    const value_t *offset = offsets;
    for (value_t *z = matrix; n_rows--; z += width) {
        int64_t j =
            HL_VALUE_BITS == 32 ? short_cosines((void *)z, width, offsets, (float)scale) : 0;
        for (; j < width; j += WIDTH) {
            const vec angle = load_some(z + j, width - j) + load_some(offset + j, width - j);
            store_some(z + j, scale * vec_cos(angle), width - j);
        }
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
