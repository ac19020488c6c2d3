/* Copies chosen rows of a dense matrix. In a random order, most of that is waiting for memory. */
#include <string.h>

#include "hingeline.h"
#include "scalar.h"

#define BYTES_AHEAD 4096 /* as in kernels/rows.h */

void hl_take_rows(const char *matrix, int64_t row_bytes, const int32_t *rows, int64_t count,
                  char *taken) {
    const int64_t ahead = 1 + fewer(15, BYTES_AHEAD / (row_bytes + 1));
    for (int64_t i = 0; i < count; i++) {
        for (int64_t at = 0; i + ahead < count && at < fewer(row_bytes + 63, BYTES_AHEAD); at += 64)
            __builtin_prefetch(matrix + rows[i + ahead] * row_bytes + at, 0, 2);
        memcpy(taken + i * row_bytes, matrix + rows[i] * row_bytes, row_bytes);
    }
}
