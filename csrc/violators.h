/* How far an hl_block is from its optimum, and which of its rows to work on. Neither reads K, nor
 * needs padding. */
#ifndef HL_VIOLATORS_H
#define HL_VIOLATORS_H

#include "hingeline.h"

/* At the optimum every gain is at most the intercept, and every loss at least. */
typedef struct {
    double gain, loss; /* the highest and the lowest */
    double intercept;  /* the free rows' mean gain or, without any, midway between those two */
    int64_t n_free;
    int finite; /* all coefficients and slopes */
} hl_balance;

hl_balance hl_balance_of(const hl_block *);

/* Mark in `chosen`, which starts at 0, the free rows if asked, and then `per_side` rows that should
 * rise and as many that should fall: the worst, a sample of those whose violation is over `share`
 * of that, and the nearest misses. The worst alone would be outliers, which pull each round too far
 * their way. */
hl_status hl_choose_rows(const hl_block *, const hl_balance *, int with_free, int64_t per_side,
                         double share, uint8_t *chosen);

#endif
