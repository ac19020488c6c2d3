/* Before and after the scores of a prediction. */
#include "hingeline.h"
#include "scalar.h"

void hl_feature_major(const hl_linear *model, int64_t n_columns, int64_t stride,
                      double *transposed) {
    for (int64_t j = 0; j < n_columns; j++, transposed += stride) {
        for (int64_t k = 0; k < model->n_lanes; k++)
            transposed[k] = model->single_precision
                                ? ((const float *)model->coef)[k * n_columns + j]
                                : ((const double *)model->coef)[k * n_columns + j];
        for (int64_t k = model->n_lanes; k < stride; k++) transposed[k] = 0;
    }
}

/* One lane separates class 1 from class 0; among several, the first maximum wins. */
void hl_winners(const double *scores, int64_t n_rows, int64_t n_lanes, intptr_t *winners) {
    for (int64_t i = 0; i < n_rows; i++, scores += n_lanes) {
        intptr_t winner = n_lanes == 1 && scores[0] > 0;
        double best = scores[0];
        for (int64_t k = 1; k < n_lanes; k++) {
            winner += (k - winner) * (scores[k] > best);
            best = scores[k] > best ? scores[k] : best;
        }
        winners[i] = winner;
    }
}
