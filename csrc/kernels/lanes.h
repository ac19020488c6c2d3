/* One read of a sparse row against feature-major weights, for many lanes at once. */
#ifndef HL_LANES_H
#define HL_LANES_H

#include "rows.h"

typedef double lane_block __attribute__((vector_size(8 * HL_LANE_BLOCK), aligned(8)));

/* With n_blocks a constant, the sums stay in registers. */
INLINE void dot_blocks(Row x, const double *w, int64_t stride, double *scores, int n_blocks) {
    lane_block sums[8] = {{0}};
    for (int64_t e = 0; e < x.size; e++) {
        const lane_block *weights = (const lane_block *)(w + x.columns[e] * stride);
        for (int b = 0; b < n_blocks; b++) sums[b] += (double)x.values[e] * weights[b];
    }
    for (int b = 0; b < n_blocks; b++) ((lane_block *)scores)[b] = sums[b];
}

/* Writes `stride` scores, padding included. */
static inline void dot_lanes(Row x, const double *w, int64_t stride, double *scores) {
    for (int64_t k = 0; k < stride; k += 8 * HL_LANE_BLOCK) {
#define BLOCKS(n) case n: dot_blocks(x, w + k, stride, scores + k, n); break;
        switch (fewer((stride - k) / HL_LANE_BLOCK, 8)) {
            BLOCKS(1) BLOCKS(2) BLOCKS(3) BLOCKS(4) BLOCKS(5) BLOCKS(6) BLOCKS(7) BLOCKS(8)
        }
#undef BLOCKS
    }
}

#endif
