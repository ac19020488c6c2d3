/* The running spread of a stream's targets, which sets the size of its steps. */
#ifndef HL_TARGETS_H
#define HL_TARGETS_H

#include "hingeline.h"
#include "scalar.h"

/* Are the scores in the units of the targets? */
INLINE int has_real_scores(const hl_loss *loss) {
    return loss->family == HL_QUADRATIC && !loss->signed_targets;
}

/* Welford's update; the lane's weight already includes this row's. A loss whose pull is bounded
 * shrugs off a wild target, and so must the spread. */
INLINE void add_target(const hl_loss *loss, hl_stream_lane *lane, double y, double weight) {
    const double limit = isinf(loss->upper) || lane->spread == 0 ? INFINITY : 8 * lane->spread;
    const double deviation = clip(y - lane->target_mean, -limit, limit),
                 share = weight / lane->weight;
    lane->target_mean += deviation * share;
    lane->target_squares += weight * deviation * deviation * (1 - share);
}

/* Without an intercept, the weights must supply the mean as well. */
INLINE double target_spread(const hl_adaptive *model, const hl_stream_lane *lane) {
    const double mean = model->objective.fit_intercept ? 0 : lane->target_mean;
    return sqrt(lane->target_squares / lane->weight + mean * mean);
}

#endif
