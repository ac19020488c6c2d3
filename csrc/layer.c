/* The hidden layer's part in the rare events of adaptive SGD. */
#include "adaptive_columns.h"

/* A scale that grows by more has met values that the weights were not learnt on. */
#define MOST_GROWTH 2

void hl_layer_reframe(const hl_adaptive *model) {
    const hl_layer *layer = model->layer;
    for (int64_t j = 0; j < model->n_columns; j++) {
        hl_input *input = layer->inputs + j + 1;
        if (input->scale == 0) continue;
        const double centre = *field_of(model, j, HL_CENTRE), scale = *field_of(model, j, HL_SCALE);
        const double kept = lesser(scale, MOST_GROWTH * input->scale);
        const double factor = kept / input->scale;
        const double shift = scale > 0 ? (centre - input->centre) / scale : 0;
        for (int mean = 0; mean < 2; mean++) {
            double *biases = mean ? layer->mean_weights : layer->weights;
            double *weights = biases + (j + 1) * layer->stride;
            for (int64_t u = 0; u < layer->n_units; u++) {
                weights[u] *= factor;
                biases[u] += shift * weights[u];
            }
        }
        *input = (hl_input){centre, scale, scale > 0 ? input->squares : 0, input->decayed};
    }
}

INLINE void blend(double *mean, const double *now, int64_t count, double share) {
    for (int64_t e = 0; e < count; e++) mean[e] += share * (now[e] - mean[e]);
}

void hl_layer_snapshot(const hl_adaptive *model, double share) {
    const hl_layer *layer = model->layer;
    const int64_t stride = layer->stride;
    for (int64_t j = 0; j <= model->n_columns; j++)
        if (layer->inputs[j].scale > 0)
            blend(layer->mean_weights + j * stride, layer->weights + j * stride, stride, share);
    blend(layer->mean_outputs, layer->outputs, model->n_lanes * stride, share);
}
