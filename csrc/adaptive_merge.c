/* Adaptive SGD on K shards of a stream. Each starts as a stream that has the model's weights, but
 * only 1 / K of its past: of its rows, its sums and its squared gradients. The merge adds the pasts
 * up again, and takes the mean of the shards' weights by their accumulated gradients:
 *
 *   w_j = sum_k d_jk w_jk / sum_k d_jk,   d_jk = l2 T_k + sigma_jk.
 *
 * Shards that all sit at the optimum therefore stay there. They keep the model's centres. */
#include <string.h>

#include "adaptive_columns.h"

#define EACH_SUM(field) for (int field = HL_NON_ZEROS; field <= HL_SUM; field++)
#define EACH_SHARD(shard)                                                                          \
    for (const hl_adaptive *shard = shards; shard < shards + n_shards; shard++)

/* The part of z that L1 or a sign absorbs. It belongs to the past, as the gradients do. */
INLINE double slack_of(const hl_adaptive *model, int64_t k, Coordinate c) {
    return z_is_weight(model, c) ? 0 : *c.z - weight_of(model, k, c) * denominator(model, k, c);
}

INLINE void place(const hl_adaptive *model, int64_t k, Coordinate c, double w, double slack) {
    *c.z = z_is_weight(model, c) ? w : w * denominator(model, k, c) + slack;
}

void hl_adaptive_fork(const hl_adaptive *model, const hl_adaptive *shard, int64_t n_shards) {
    const double share = 1.0 / n_shards, root_share = sqrt(share);
    hl_stream *stream = shard->stream;
    *stream = *model->stream;
    stream->n_rows *= share, stream->weight *= share, stream->entries *= share;
    stream->last_snapshot *= share, stream->next_snapshot *= share;
    stream->average_from = 1 + (stream->average_from - 1) * share;
    stream->next_refresh = INFINITY;
    memcpy(shard->centred, model->centred, (size_t)stream->n_centred * sizeof *model->centred);
    memcpy(shard->means, model->means, model->n_lanes * model->n_columns * sizeof *model->means);
    EACH_LANE (model, k) {
        hl_stream_lane *lane = shard->scalars + k;
        *lane = model->scalars[k];
        lane->weight *= share, lane->target_squares *= share, lane->intercept_root *= root_share;
    }
    for (int64_t j = 0; j < model->n_columns; j++) {
        *field_of(shard, j, HL_CENTRE) = *field_of(model, j, HL_CENTRE);
        *field_of(shard, j, HL_SCALE) = *field_of(model, j, HL_SCALE);
        EACH_SUM (field) *field_of(shard, j, field) = *field_of(model, j, field) * share;
        EACH_LANE (model, k) {
            const Coordinate from = coordinate_of(model, j, k), to = coordinate_of(shard, j, k);
            *to.root = *from.root * root_share;
            place(shard, k, to, weight_of(model, k, from), slack_of(model, k, from) * share);
        }
    }
}

/* A weighted mean that is exactly the first value if all are equal, or none has any weight. */
typedef struct {
    double value, weight;
} Mean;

INLINE void add_to_mean(Mean *mean, double value, double weight) {
    mean->weight += weight;
    if (weight > 0) mean->value += (value - mean->value) * (weight / mean->weight);
}

static void merge_lane(const hl_adaptive *model, const hl_adaptive *shards, int64_t n_shards,
                       int64_t k) {
    hl_stream_lane *lane = model->scalars + k;
    Mean target = {lane->target_mean, 0}, intercept = {lane->intercept, 0};
    Mean mean_intercept = {lane->mean_intercept, 0};
    lane->intercept_root = lane->target_squares = 0;
    EACH_SHARD (shard) {
        const hl_stream_lane *own = shard->scalars + k;
        add_to_mean(&target, own->target_mean, own->weight);
        add_to_mean(&intercept, own->intercept, own->intercept_root);
        add_to_mean(&mean_intercept, own->mean_intercept, 1);
        lane->intercept_root = hypot(lane->intercept_root, own->intercept_root);
    }
    EACH_SHARD (shard) {
        const hl_stream_lane *own = shard->scalars + k;
        const double off = own->target_mean - target.value;
        lane->target_squares += own->target_squares + own->weight * off * off;
    }
    lane->weight = target.weight, lane->target_mean = target.value;
    lane->intercept = intercept.value, lane->mean_intercept = mean_intercept.value;
}

static void merge_column(const hl_adaptive *model, const hl_adaptive *shards, int64_t n_shards,
                         int64_t j) {
    double *scale = field_of(model, j, HL_SCALE);
    *scale = 0;
    EACH_SUM (field) *field_of(model, j, field) = 0;
    EACH_SHARD (shard) {
        *scale = greater(*scale, *field_of(shard, j, HL_SCALE));
        EACH_SUM (field) *field_of(model, j, field) += *field_of(shard, j, field);
    }
    EACH_LANE (model, k) {
        double *mean = model->means + k * model->n_columns + j, squares = 0, slack = 0;
        Mean w = {0, 0}, average = {0, 0};
        EACH_SHARD (shard) {
            const Coordinate c = coordinate_of(shard, j, k);
            add_to_mean(&w, weight_of(shard, k, c), denominator(shard, k, c));
            add_to_mean(&average, shard->means[mean - model->means], 1);
            squares += *c.root * *c.root;
            slack += slack_of(shard, k, c);
        }
        const Coordinate c = coordinate_of(model, j, k);
        *c.root = sqrt(squares), *mean = average.value;
        place(model, k, c, w.value, slack);
    }
}

void hl_adaptive_merge(const hl_adaptive *model, const hl_adaptive *shards, int64_t n_shards) {
    hl_stream *stream = model->stream;
    stream->n_rows = stream->weight = stream->entries = 0;
    stream->last_snapshot = stream->next_snapshot = 0;
    EACH_SHARD (shard) {
        const hl_stream *own = shard->stream;
        stream->n_rows += own->n_rows, stream->weight += own->weight;
        stream->entries += own->entries, stream->last_snapshot += own->last_snapshot;
        stream->next_snapshot += own->next_snapshot;
    }
    stream->n_rows = round(stream->n_rows);
    stream->last_snapshot = lesser(stream->last_snapshot, stream->n_rows);
    EACH_LANE (model, k) merge_lane(model, shards, n_shards, k);
    for (int64_t j = 0; j < model->n_columns; j++) merge_column(model, shards, n_shards, j);
}
