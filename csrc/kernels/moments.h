/* Four sums over the listed rows, for each centred column. They are the weighted sums of
 *
 *   x != 0,  x,  x^2  and  x^4;
 *
 * or, given each row's pull p, the sums of
 *
 *   |p| x,  p x,  |p| x^2 where p x > 0,  and  |p| x^2 where p x < 0. */
#include "centred_rows.h"
#include "pacer.h"

typedef double four_sums __attribute__((vector_size(32), aligned(8)));

/* Sparse sums lie column by column, to share a cache line; dense sums lie kind by kind. */
INLINE void add_terms(double *restrict sums, int64_t stride, int64_t j, const cell terms[4]) {
#if SPARSE
    (void)stride;
    *(four_sums *)(sums + 4 * j) += (four_sums){terms[0], terms[1], terms[2], terms[3]};
#else
    for (int kind = 0; kind < 4; kind++) add_to(sums + kind * stride + j, terms[kind]);
#endif
}

INLINE cell is_nonzero(cell value) {
#if SPARSE
    return value != 0;
#else
    return only((vec_mask)(value != 0), splat(1));
#endif
}

static hl_status column_moments(const hl_batch *batch, const hl_frame *frame, const int32_t *rows,
                                int64_t count, const double *pulls, double *restrict sums) {
    const int64_t stride = round_up(batch->n_columns, HL_PADDING);
    Workspace space;
    if (!open_workspace(&space, batch, frame, 0)) return HL_NO_MEMORY;
    Pacer pacer = pace(batch, 1);
    int64_t position = 0;
    for (; position < count && !interrupted_after(&pacer, 1); position++) {
        const double s = pulls ? pulls[rows[position]] : row_weight(batch, rows[position]);
        const Centred x = centred_row(&space, batch, rows[position]);
        EACH_CELL (x, e) {
            const cell value = centred_value(x, e), square = value * value, zero = cell_of(0);
            const cell push = s * value, size = cell_abs(value);
            if (pulls)
                add_terms(sums, stride, centred_column(x, e),
                          (cell[]){fabs(s) * value, push, size * cell_max(push, zero),
                                   size * cell_max(-push, zero)});
            else
                add_terms(sums, stride, centred_column(x, e),
                          (cell[]){s * is_nonzero(value), push, s * square, s * (square * square)});
        }
    }
    free(space.memory);
    return position < count ? HL_INTERRUPTED : HL_OK;
}
