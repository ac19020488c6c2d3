/* Asks the batch's owner, every few milliseconds of work, whether to give up. */
#ifndef HL_PACER_H
#define HL_PACER_H

#include "hingeline.h"
#include "scalar.h"

typedef struct {
    const hl_batch *batch;
    int64_t period, left; /* in rows */
} Pacer;

INLINE Pacer pace(const hl_batch *batch, int64_t n_lanes) {
    int64_t period = 1 + (1 << 22) / (n_lanes * (16 + batch->n_entries / batch->n_rows));
    return (Pacer){batch, period, period};
}

INLINE int interrupted_after(Pacer *pacer, int64_t n_rows) {
    if (!UNLIKELY((pacer->left -= n_rows) < 0)) return 0;
    pacer->left = pacer->period;
    return pacer->batch->interrupted(pacer->batch->owner);
}

#endif
