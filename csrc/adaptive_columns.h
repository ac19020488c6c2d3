/* A stream's state, one number at a time, for what is too rare to need a kernel. */
#ifndef HL_ADAPTIVE_COLUMNS_H
#define HL_ADAPTIVE_COLUMNS_H

#include "hingeline.h"
#include "scalar.h"

/* One lane's view of one column. */
typedef struct {
    double *z, *root;
    double scale;
} Coordinate;

INLINE Coordinate coordinate(hl_column column, int64_t k) {
    double *z = column.fields + (HL_COLUMN_FIELDS + 2 * k) * column.stride;
    return (Coordinate){z, z + column.stride, column.fields[HL_SCALE * column.stride]};
}

INLINE Coordinate coordinate_of(const hl_adaptive *model, int64_t j, int64_t k) {
    return coordinate(hl_column_of(model, j), k);
}

INLINE double *field_of(const hl_adaptive *model, int64_t j, int field) {
    return hl_column_of(model, j).fields + field * model->field_stride;
}

INLINE int is_seen(const hl_adaptive *model, int64_t j) {
    return *field_of(model, j, HL_NON_ZEROS) > 0;
}

INLINE double denominator(const hl_adaptive *model, int64_t k, Coordinate c) {
    const hl_stream_lane *lane = model->scalars + k;
    return greater(model->objective.l2 * lane->weight + c.scale * *c.root / lane->eta, 1e-300);
}

INLINE int z_is_weight(const hl_adaptive *model, Coordinate c) {
    return hl_keeps_weights(&model->objective) || *c.root == 0;
}

INLINE double weight_of(const hl_adaptive *model, int64_t k, Coordinate c) {
    if (z_is_weight(model, c)) return *c.z;
    double w =
        soft(*c.z, model->objective.l1 * model->scalars[k].weight) / denominator(model, k, c);
    return model->objective.positive ? greater(w, 0) : w;
}

INLINE void set_weight(const hl_adaptive *model, int64_t k, Coordinate c, double w) {
    const double threshold = model->objective.l1 * model->scalars[k].weight;
    if (z_is_weight(model, c)) *c.z = w;
    else if (w != 0) *c.z = w * denominator(model, k, c) + copysign(threshold, w);
    else if (weight_of(model, k, c) != 0) *c.z = 0;
}

#endif
