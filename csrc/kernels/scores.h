/* Prediction. A NaN or infinity in a row shows in its score, so X needs no pass of its own. */
#include <stdlib.h>

#include "pacer.h"
#include "side_by_side.h"

/* Of the listed rows or, without a list, of the first `count`. */
static hl_status scores(const hl_batch *batch, const hl_linear *model, const int32_t *rows,
                        int64_t count, double *out) {
    const int64_t n_lanes = model->n_lanes, n_columns = batch->n_columns;
    double *padded = 0, poison = 0;
    if (model->stride && !(padded = malloc(model->stride * sizeof *padded))) return HL_NO_MEMORY;
    const int far __attribute__((unused)) = outgrows_cache(n_columns * model->stride);
    Pacer pacer = pace(batch, n_lanes);
    const int64_t ahead = rows ? rows_ahead(batch) : 0;
    int64_t i = 0;
    for (; i < count && !interrupted_after(&pacer, 1); i++, out += n_lanes) {
        if (rows) prefetch_rows(batch, rows, i, count, ahead);
        Row x = row_at(batch, rows ? rows[i] : i);
#if SPARSE
        for (int64_t k = 0; far && i + 2 < count && k < n_lanes; k += HL_PADDING)
            prefetch_weights(row_at(batch, rows ? rows[i + 2] : i + 2),
                             (const double *)model->coef + k, model->stride);
        for (int64_t k = 0; padded && k < n_lanes; k += WIDTH)
            store(padded + k, dot_lanes(x, (const double *)model->coef + k, model->stride));
#endif
        for (int64_t k = 0; k < n_lanes; k++) {
            double score = SPARSE && padded ? padded[k]
                           : model->single_precision
                               ? dot_floats(x, (const float *)model->coef + k * n_columns)
                               : dot(x, (const double *)model->coef + k * n_columns);
            out[k] = score + model->intercept[k];
        }
        poison += out[0] * 0;
    }
    free(padded);
    return i < count ? HL_INTERRUPTED : poison == 0 ? HL_OK : HL_NOT_FINITE;
}
