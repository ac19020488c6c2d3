/* Hashing can give a row the same index twice, which the update rules cannot take. */
#include <float.h>
#include <stdlib.h>

#include "scalar.h"
#include "text.h"

#define SMALLEST_TABLE 4096 /* so sparse that a probe is seldom mispredicted, and still in L1 */

/* Indices that rise, but for one fall to below the first, are distinct. Numbered features in a
 * namespace are like that. */
INLINE int plainly_distinct(const int32_t *indices, int64_t size) {
    int falls = size > 1 && indices[size - 1] >= indices[0];
    for (int64_t e = 1; e < size; e++) falls += indices[e - 1] >= indices[e];
    return falls <= 1;
}

INLINE int64_t sum_repeats(int32_t *indptr, int64_t n_rows, int32_t *indices, void *values,
                           int single_precision) {
    float *floats = values;
    double *doubles = values;
    int64_t longest = 0, size = SMALLEST_TABLE;
    for (int64_t i = 0; i < n_rows; i++)
        if (indptr[i + 1] - indptr[i] > longest) longest = indptr[i + 1] - indptr[i];
    while (size < 2 * longest) size *= 2;
    /* Open addressing. A cell holds 1 + an entry's position, so those of earlier rows are free. */
    int32_t *table = calloc(size, sizeof *table);
    if (!table) return -1;
    int32_t kept = 0, e = 0;
    for (int64_t i = 0; i < n_rows; indptr[++i] = kept) {
        const int32_t first = kept, end = indptr[i + 1];
        if (kept == e && plainly_distinct(indices + e, end - e)) kept = e = end;
        const int shift = __builtin_clzll(end - e > SMALLEST_TABLE / 2 ? size : SMALLEST_TABLE) + 1;
        for (; e < end; e++) {
            const int32_t index = indices[e];
            uint64_t cell = index * 0x9e3779b97f4a7c15u >> shift;
            while (UNLIKELY(table[cell] > first) && indices[table[cell] - 1] != index)
                cell = (cell + 1) & UINT64_MAX >> shift;
            if (UNLIKELY(table[cell] > first)) {
                if (single_precision)
                    floats[table[cell] - 1] =
                        clip((double)floats[table[cell] - 1] + floats[e], -FLT_MAX, FLT_MAX);
                else doubles[table[cell] - 1] += doubles[e];
                continue;
            }
            indices[kept] = index;
            if (single_precision) floats[kept] = floats[e];
            else doubles[kept] = doubles[e];
            table[cell] = ++kept;
        }
    }
    free(table);
    return kept;
}

int64_t hl_sum_repeats(int32_t *indptr, int64_t n_rows, int32_t *indices, void *values,
                       int single_precision) {
    return single_precision ? sum_repeats(indptr, n_rows, indices, values, 1)
                            : sum_repeats(indptr, n_rows, indices, values, 0);
}
