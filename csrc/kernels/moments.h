/* Weighted sums over the listed rows, for each centred column: of x != 0, x, x^2 and x^4. */
#include "centred_rows.h"
#include "pacer.h"

typedef double four_sums __attribute__((vector_size(32), aligned(8)));

/* Sparse sums lie column by column, to share a cache line; dense sums lie power by power. */
static hl_status column_moments(const hl_batch *batch, const hl_frame *frame, const int32_t *rows,
                                int64_t count, double *restrict sums) {
    Workspace space;
    if (!open_workspace(&space, batch, frame, 0)) return HL_NO_MEMORY;
    Pacer pacer = pace(batch, 1);
    int64_t position = 0;
    for (; position < count && !interrupted_after(&pacer, 1); position++) {
        const double weight = row_weight(batch, rows[position]);
        const Centred x = centred_row(&space, batch, rows[position]);
        EACH_CELL (x, e) {
            const cell value = centred_value(x, e), square = value * value;
#if SPARSE
            *(four_sums *)(sums + 4 * (int64_t)x.columns[e]) +=
                weight * (four_sums){value != 0, value, square, square * square};
#else
            const int64_t stride = round_up(batch->n_columns, HL_PADDING);
            const vec powers[4] = {choose(value != 0, splat(1), splat(0)), value, square,
                                   square * square};
            for (int p = 0; p < 4; p++)
                store(sums + p * stride + e, load(sums + p * stride + e) + weight * powers[p]);
#endif
        }
    }
    free(space.memory);
    return position < count ? HL_INTERRUPTED : HL_OK;
}
