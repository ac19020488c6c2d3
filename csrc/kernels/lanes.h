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

INLINE void add_blocks(Row x, double *restrict w, int64_t stride, const double *amounts, int n_blocks) {
    lane_block factors[8];
    for (int b = 0; b < n_blocks; b++) factors[b] = ((const lane_block *)amounts)[b];
    for (int64_t e = 0; e < x.size; e++) {
        lane_block *weights = (lane_block *)(w + x.columns[e] * stride);
        for (int b = 0; b < n_blocks; b++) weights[b] += (double)x.values[e] * factors[b];
    }
}

#define BLOCKS(operation, n) case n: operation(x, w + k, stride, by_lane + k, n); break;
#define IN_BLOCKS(operation)                                                                    \
    for (int64_t k = 0; k < stride; k += 8 * HL_LANE_BLOCK)                                     \
        switch (fewer((stride - k) / HL_LANE_BLOCK, 8)) {                                       \
            BLOCKS(operation, 1) BLOCKS(operation, 2) BLOCKS(operation, 3) BLOCKS(operation, 4) \
            BLOCKS(operation, 5) BLOCKS(operation, 6) BLOCKS(operation, 7) BLOCKS(operation, 8) \
        }

/* by_lane[k] = w[:, k].x, for all `stride` lanes, padding included. */
static inline void dot_lanes(Row x, const double *w, int64_t stride, double *by_lane) {
    IN_BLOCKS(dot_blocks)
}

/* w[:, k] += by_lane[k] x. */
static inline void add_lanes(Row x, double *w, int64_t stride, const double *by_lane) {
    IN_BLOCKS(add_blocks)
}

#endif
