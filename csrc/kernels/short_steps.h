/* Implicit steps of the logistic losses to first order, which needs no further exp. A hidden
 * layer's q is no more exact than that. Each takes the pull from before the step, and gives up,
 * returning 0, if a score would move far. */
#include "scalar.h"

#define LONGEST_SHORT_STEP 0.25

/* a = g - p (1 - p) q a, where p = |g|. */
INLINE int short_logistic_step(double q, double *pull) {
    const double p = fabs(*pull);
    if (!(q * p < LONGEST_SHORT_STEP)) return 0;
    *pull /= 1 + q * p * (1 - p);
    return 1;
}

/* a_k = g_k - p_k (q_k a_k - level), where p = onehot(label) - g and the level makes a sum to 0. */
INLINE int short_multinomial_step(int64_t label, const double *q, int64_t n, double *pull) {
    double pulls = 0, shares = 0;
    for (int64_t k = 0; k < n; k++) {
        if (!(q[k] * fabs(pull[k]) < LONGEST_SHORT_STEP)) return 0;
        const double p = (k == label) - pull[k], damping = 1 / (1 + q[k] * p);
        pulls += damping * pull[k], shares += damping * p;
    }
    const double level = -pulls / shares;
    for (int64_t k = 0; k < n; k++) {
        const double p = (k == label) - pull[k];
        pull[k] = (pull[k] + p * level) / (1 + q[k] * p);
    }
    return 1;
}
