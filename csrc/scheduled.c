/* Epochs, stopping and bookkeeping around the steps of scheduled SGD. */
#include <stdlib.h>
#include <string.h>

#include "hingeline.h"
#include "pacer.h"
#include "scalar.h"

/* scikit-learn's permutation, which depends on the seed alone and is applied before each epoch. */
static void shuffle(int32_t *order, int64_t count, uint32_t seed) {
    uint32_t state = seed ? seed : 1;
    for (uint32_t i = 0; i + 1 < count; i++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        uint32_t j = i + (state & INT32_MAX) % ((uint32_t)count - i);
        int32_t swapped = order[i];
        order[i] = order[j];
        order[j] = swapped;
    }
}

static void prepare_order(const hl_scheduled_task *task, int32_t *order, int first_epoch) {
    if (first_epoch)
        for (int32_t i = 0; i < task->batch->n_rows; i++) order[i] = i;
    if (task->schedule->shuffle) shuffle(order, task->batch->n_rows, task->seed);
}

void hl_scheduled_fold(const hl_scheduled_model *model, int64_t n_columns) {
    hl_scheduled_scalars *s = model->scalars;
    const double scale = s->scale, scale_sum = s->scale_sum;
    if (scale_sum > 0)
        for (int64_t j = 0; j < n_columns; j++) model->sums[j] += scale_sum * model->v[j];
    for (int64_t j = 0; j < n_columns; j++) model->v[j] *= scale;
    s->square_norm *= scale * scale;
    s->abs_norm *= scale;
    s->scale = 1;
    s->scale_sum = 0;
}

int hl_scheduled_ran_away(const hl_scheduled_scalars *s) {
    return s->runaway > 0 || s->inflation > HL_INFLATED * fabs(s->peak_target) * s->n_averaged;
}

void hl_scheduled_judge(const hl_schedule *schedule, hl_scheduled_scalars *s, double measure) {
    s->stalls = measure > s->best - schedule->tol ? s->stalls + 1 : 0;
    s->best = lesser(measure, s->best);
    if (s->stalls < schedule->patience) return;
    if (schedule->rate == HL_ADAPTIVE && s->eta > 1e-6) {
        s->eta /= 5;
        s->stalls = 0;
    } else s->stopped = 1;
}

static void measure_norms(const hl_scheduled_model *model, int64_t n_columns) {
    double square_norm = 0, abs_norm = 0;
    for (int64_t j = 0; j < n_columns; j++) {
        square_norm += model->v[j] * model->v[j];
        abs_norm += fabs(model->v[j]);
    }
    model->scalars->square_norm = square_norm;
    model->scalars->abs_norm = abs_norm;
}

hl_status hl_scheduled_run(const hl_scheduled_task *task, const hl_scheduled_model *model,
                           int32_t *order, double *costs, int64_t n_epochs, int judge) {
    const hl_batch *batch = task->batch;
    hl_scheduled_scalars *s = model->scalars;
    Pacer pacer = pace(batch, 1);
    for (int64_t done = 0; done < n_epochs && !s->stopped; done++) {
        /* The steps keep the norms up to date; where it is cheap, shed their rounding errors. */
        if (64 * batch->n_columns <= batch->n_entries) measure_norms(model, batch->n_columns);
        prepare_order(task, order, s->epoch == 0);
        s->cost = 0;
        hl_status status = batch->kernels->scheduled_steps(task, model, order, 1);
        if (status != HL_OK) return status;
        s->epoch += 1;
        costs[done] = s->cost / task->n_trained;
        if (judge) hl_scheduled_judge(task->schedule, s, costs[done]);
        if (interrupted_after(&pacer, batch->n_rows)) return HL_INTERRUPTED;
    }
    return HL_OK;
}

hl_scheduled_model hl_scheduled_lane(const hl_scheduled_model *lanes, int64_t k, int64_t stride) {
    /* The lanes take turns with l1_paid, which a pass leaves at zero. */
    return (hl_scheduled_model){lanes->scalars + k, lanes->v + k * stride,
                                lanes->sums ? lanes->sums + k * stride : 0, lanes->l1_paid};
}

static hl_status try_lane(const hl_scheduled_task *task, const hl_scheduled_model *model,
                          int32_t *order, const int64_t *columns, int64_t count, double limit) {
    hl_scheduled_scalars *s = model->scalars;
    s->eta = task->schedule->eta0;
    s->l1_due = 0;
    prepare_order(task, order, 1);
    hl_status status = task->batch->kernels->scheduled_steps(task, model, order, 0);
    for (int64_t e = 0; e < count; e++) {
        if (!(fabs(s->scale * model->v[columns[e]]) <= limit)) status = HL_NOT_FINITE;
        if (model->l1_paid) model->l1_paid[columns[e]] = 0;
    }
    return status == HL_OK && hl_scheduled_ran_away(s) ? HL_NOT_FINITE : status;
}

hl_status hl_scheduled_try_pass(const hl_scheduled_task *shared, const hl_scheduled_model *lanes,
                                int64_t n_lanes, int64_t stride, const uint32_t *seeds, double step,
                                double weight_limit) {
    const hl_batch *batch = shared->batch;
    const int64_t room = batch->indices ? batch->n_entries : batch->n_columns;
    const int64_t scalar_bytes = n_lanes * sizeof *lanes->scalars;
    int64_t *columns = malloc(8 * room * (1 + 2 * n_lanes) + scalar_bytes + 4 * batch->n_rows);
    if (!columns) return HL_NO_MEMORY;
    double *saved_v = (double *)(columns + room), *saved_sums = saved_v + n_lanes * room;
    char *saved_scalars = (char *)(saved_sums + n_lanes * room);
    int32_t *order = (int32_t *)(saved_scalars + scalar_bytes);
    const int64_t count = batch->kernels->list_columns(batch, columns);
    memcpy(saved_scalars, lanes->scalars, scalar_bytes);

    hl_status status = HL_OK;
    int64_t k = 0;
    for (; k < n_lanes && status == HL_OK; k++) {
        hl_scheduled_model model = hl_scheduled_lane(lanes, k, stride);
        for (int64_t e = 0; e < count; e++) {
            saved_v[k * count + e] = model.v[columns[e]];
            if (model.sums) saved_sums[k * count + e] = model.sums[columns[e]];
        }
        hl_scheduled_task task = *shared;
        task.lane += k;
        task.seed = seeds ? seeds[k] : 0;
        model.scalars->step = step;
        status = try_lane(&task, &model, order, columns, count, weight_limit);
    }
    if (status != HL_OK) {
        memcpy(lanes->scalars, saved_scalars, scalar_bytes);
        while (k--) {
            hl_scheduled_model model = hl_scheduled_lane(lanes, k, stride);
            for (int64_t e = 0; e < count; e++) {
                model.v[columns[e]] = saved_v[k * count + e];
                if (model.sums) model.sums[columns[e]] = saved_sums[k * count + e];
            }
        }
    }
    free(columns);
    return status;
}

double hl_scheduled_report(const hl_scheduled_model *model, const int64_t *columns, int64_t count,
                           void *coef, int single_precision) {
    const hl_scheduled_scalars s = *model->scalars;
    const int averaged = model->sums && s.n_averaged > 0;
    for (int64_t e = 0; e < count; e++) {
        int64_t j = columns ? columns[e] : e;
        double weight = averaged ? (model->sums[j] + s.scale_sum * model->v[j]) / s.n_averaged
                                 : s.scale * model->v[j];
        store_real(coef, j, weight, single_precision);
    }
    return averaged ? s.intercept_sum / s.n_averaged : s.intercept;
}
