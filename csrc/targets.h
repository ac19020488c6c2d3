/* The running spread of a stream's targets, which sets the size of its steps. */
#ifndef HL_TARGETS_H
#define HL_TARGETS_H

#include "hingeline.h"
#include "scalar.h"

/* Are the scores in the units of the targets? */
INLINE int has_real_scores(const hl_loss *loss) {
    return loss->family == HL_QUADRATIC && !loss->signed_targets;
}

/* Welford's update; the lane's weight already includes this row's. */
INLINE void add_target(hl_stream_lane *lane, double y, double weight) {
    const double deviation = y - lane->target_mean;
    lane->target_mean += deviation * (weight / lane->weight);
    lane->target_squares += weight * deviation * (y - lane->target_mean);
}

/* Without an intercept, the weights must supply the mean as well. */
INLINE double target_spread(const hl_adaptive *model, const hl_stream_lane *lane) {
    const double mean = model->objective.fit_intercept ? 0 : lane->target_mean;
    return sqrt(lane->target_squares / lane->weight + mean * mean);
}

#endif
