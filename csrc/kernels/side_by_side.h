/* One read of a row against a vector of lanes, whose weights for column j start at w[j stride]. */
#ifndef HL_SIDE_BY_SIDE_H
#define HL_SIDE_BY_SIDE_H

#include "centred_rows.h"

/* The sum of a vector `term` over the entries e of x. Four partial sums hide the latency. */
#define SUM_OVER_ENTRIES(x, term)                                                                  \
    vec sums[4] = {{0}};                                                                           \
    int64_t e = 0;                                                                                 \
    while (e + 4 <= (x).size)                                                                      \
        for (int u = 0; u < 4; u++, e++) sums[u] += (term);                                        \
    for (; e < (x).size; e++) sums[0] += (term);                                                   \
    return (sums[0] + sums[1]) + (sums[2] + sums[3])

INLINE vec dot_lanes(Centred x, const double *w, int64_t stride) {
    SUM_OVER_ENTRIES(x, (double)x.values[e] * load(w + centred_column(x, e) * stride));
}

/* w += amounts x. */
INLINE void add_lanes(Centred x, double *restrict w, int64_t stride, vec amounts) {
    for (int64_t e = 0; e < x.size; e++)
        add_to(w + centred_column(x, e) * stride, (double)x.values[e] * amounts);
}

#endif
