/* The rare events of adaptive SGD, which touch every column: new centres, snapshots, reports. */
#include <stdlib.h>

#include "adaptive_columns.h"
#include "coupled_loss.h"
#include "random.h"
#include "targets.h"

#define ETA 1.5 /* in spreads of the targets, for a row of one entry */

void hl_adaptive_rescale(const hl_adaptive *model, int64_t j, hl_column at, double scale,
                         double shrink) {
    EACH_LANE (model, k) {
        Coordinate c = coordinate(at, k);
        if (*c.root == 0) continue;
        /* Only as far as sigma holds the weight: L2 holds it the same at any scale. */
        const double w = weight_of(model, k, c), held = denominator(model, k, c);
        const double ridge = model->objective.l2 * model->scalars[k].weight;
        const double factor =
            shrink < 1 ? shrink * held / (shrink * ridge + held - ridge + 1e-300) : 1;
        c.scale = scale;
        set_weight(model, k, c, factor * w);
        if (factor < 1) model->means[k * model->n_columns + j] *= factor;
    }
    at.fields[HL_SCALE * at.stride] = scale;
}

/* Centre a column that is mostly non-zero on its mean, and any other on 0. */
static void recentre(const hl_adaptive *model, int64_t j) {
    double *centre = field_of(model, j, HL_CENTRE), *sum = field_of(model, j, HL_SUM);
    double *squares = field_of(model, j, HL_SQUARES);
    const double total = model->stream->weight, non_zeros = *field_of(model, j, HL_NON_ZEROS);
    const double old_scale = *field_of(model, j, HL_SCALE);
    const int centred = model->objective.fit_intercept && non_zeros > total / 2;
    const double shift = centred ? *sum / total : -*centre;
    if (shift == 0 && (old_scale > 0 || *squares == 0)) return;
    *squares = greater(*squares - shift * (2 * *sum - shift * total), 0);
    if (model->stream->n_rows == 1 && centred) *squares = 0; /* what is left is rounding error */
    *sum -= shift * total;
    *centre += shift;
    const double scale = *squares > 0 ? sqrt(*squares / (*centre != 0 ? total : non_zeros)) : 0;
    EACH_LANE (model, k) {
        Coordinate c = coordinate_of(model, j, k);
        const double w = weight_of(model, k, c);
        model->scalars[k].intercept += shift * w;
        model->scalars[k].mean_intercept += shift * model->means[k * model->n_columns + j];
        /* The old gradients would have been this much smaller, had the centre been known. */
        if (scale < old_scale) *c.root *= scale / old_scale;
        c.scale = scale;
        set_weight(model, k, c, w);
    }
    *field_of(model, j, HL_SCALE) = scale;
}

/* How far apart the scores will be. One-class weights are near the mean row, which sets theirs. */
static double spread_of(const hl_adaptive *model, int64_t k, const int32_t *seen, int64_t n_seen) {
    const hl_stream_lane *lane = model->scalars + k;
    if (model->objective.intercept_cost == 0)
        return has_real_scores(&model->objective.loss) ? target_spread(model, lane) : 1;
    const double total = model->stream->weight;
    double variance = 0;
    for (int64_t e = 0; e < n_seen; e++) {
        const double squares = *field_of(model, seen[e], HL_SQUARES) / total;
        const double mean =
            *field_of(model, seen[e], HL_CENTRE) + *field_of(model, seen[e], HL_SUM) / total;
        variance += (mean * mean + squares) * squares;
    }
    return sqrt(variance);
}

static void renew_eta(const hl_adaptive *model, const int32_t *seen, int64_t n_seen) {
    const hl_stream *stream = model->stream;
    const double unit = ETA * stream->step_factor / sqrt(1 + stream->entries / stream->weight);
    EACH_LANE (model, k) {
        const double spread = spread_of(model, k, seen, n_seen);
        if (spread > 0) model->scalars[k].spread = spread;
    }
    /* z holds sigma w, besides the gradients. */
    for (int64_t e = 0; e < n_seen && !hl_keeps_weights(&model->objective); e++)
        EACH_LANE (model, k) {
            const hl_stream_lane *lane = model->scalars + k;
            const Coordinate c = coordinate_of(model, seen[e], k);
            if (*c.root == 0) continue;
            const double stiffening = 1 / (unit * lane->spread) - 1 / lane->eta;
            *c.z += c.scale * *c.root * stiffening * weight_of(model, k, c);
        }
    EACH_LANE (model, k) model->scalars[k].eta = unit * model->scalars[k].spread;
}

void hl_adaptive_refresh(const hl_adaptive *model) {
    /* A young stream has seen few of its columns. Their list narrows to that of the centred. */
    int32_t *seen = model->centred;
    int64_t n_seen = 0, n_centred = 0;
    for (int64_t j = 0; j < model->n_columns; j++) seen[n_seen] = j, n_seen += is_seen(model, j);
    for (int64_t e = 0; e < n_seen; e++) recentre(model, seen[e]);
    renew_eta(model, seen, n_seen);
    for (int64_t e = 0; e < n_seen; e++)
        if (*field_of(model, seen[e], HL_CENTRE) != 0) model->centred[n_centred++] = seen[e];
    model->stream->n_centred = n_centred;
    model->stream->next_refresh = 2 * model->stream->n_rows;
    if (model->layer) hl_layer_reframe(model);
}

double hl_current_share(const hl_stream *stream) {
    const double now = stream->n_rows, then = stream->last_snapshot,
                 skipped = stream->average_from - 1;
    if (isinf(skipped)) return now > 0 ? 1 - (then / now) * (then / now) : 1;
    return then <= skipped ? 1 : (now - then) / (now - skipped);
}

void hl_adaptive_end_snapshot(const hl_adaptive *model, double share, int64_t n_seen) {
    hl_stream *stream = model->stream;
    for (hl_stream_lane *lane = model->scalars; lane < model->scalars + model->n_lanes; lane++)
        lane->mean_intercept += share * (lane->intercept - lane->mean_intercept);
    if (model->layer) hl_layer_snapshot(model, share);
    /* Often enough to average the noise away, seldom enough to cost less than the rows between. */
    const int64_t n_columns = stream->is_compact ? n_seen : model->n_columns;
    const double fewest_rows = 4 * n_columns / (1 + stream->entries / stream->weight);
    stream->last_snapshot = stream->n_rows;
    stream->next_snapshot = stream->n_rows + greater(stream->n_rows / 256, fewest_rows);
}

void hl_adaptive_assign(const hl_adaptive *model, int64_t k, const double *coef, double intercept) {
    for (int64_t j = 0; j < model->n_columns; j++) {
        const double w = coef[j];
        const Coordinate c = coordinate_of(model, j, k);
        if (w == 0 && *c.z == 0 && !is_seen(model, j)) continue; /* leaves its page unwritten */
        set_weight(model, k, c, w);
        model->means[k * model->n_columns + j] = w;
        intercept += w * *field_of(model, j, HL_CENTRE);
    }
    model->scalars[k].intercept = model->scalars[k].mean_intercept = intercept;
}

INLINE double reported(const hl_adaptive *model, int64_t k, int64_t j, double share) {
    const double w = weight_of(model, k, coordinate_of(model, j, k));
    const double mean = model->means[k * model->n_columns + j];
    return w == 0 ? 0 : mean + share * (w - mean); /* a mean would blur the zeros of L1 */
}

double hl_adaptive_report(const hl_adaptive *model, int64_t k, const int64_t *columns,
                          int64_t count, void *coef, int single_precision) {
    const hl_stream_lane *lane = model->scalars + k;
    const double share = hl_current_share(model->stream);
    for (int64_t e = 0; e < count; e++) {
        const int64_t j = columns ? columns[e] : e;
        store_real(coef, j, reported(model, k, j, share), single_precision);
    }
    double intercept = lane->mean_intercept + share * (lane->intercept - lane->mean_intercept);
    for (int64_t e = 0; e < model->stream->n_centred; e++) {
        const int64_t j = model->centred[e];
        intercept -= reported(model, k, j, share) * *field_of(model, j, HL_CENTRE);
    }
    return intercept;
}

hl_status hl_adaptive_pass(const hl_batch *batch, const hl_adaptive *model, int shuffle,
                           uint64_t seed, int may_interrupt) {
    hl_pass pass = {batch->pairs, 2 * batch->n_pairs, 0, -INFINITY, INFINITY, 0, may_interrupt};
    if (batch->pairs) return batch->kernels->adaptive_steps(batch, model, &pass);
    int32_t *order = malloc(batch->n_rows * sizeof *order);
    if (!order) return HL_NO_MEMORY;
    for (int32_t i = 0; i < batch->n_rows; i++) order[i] = i;
    /* One seed, yet a new order each call. */
    seed = scramble(seed) + (uint64_t)model->stream->n_rows;
    if (shuffle) permute(order, batch->n_rows, &seed);
    pass.order = order, pass.count = batch->n_rows;
    hl_status status = batch->kernels->adaptive_steps(batch, model, &pass);
    free(order);
    return status;
}
