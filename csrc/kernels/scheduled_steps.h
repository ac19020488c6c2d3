/* The steps of scheduled SGD, with rate eta and pull a = -L'(y, w.x + b):
 *
 *   w <- (1 - eta l2) w + eta a x,   then L1 by the cumulative penalty (Tsuruoka et al. 2009).
 *
 * With w = scale v, and the sum of the iterates kept as sums + scale_sum v, a step costs only the
 * row's entries. */
#include "loss.h"
#include "pacer.h"
#include "rows.h"

#define LARGEST_PULL 1e12
/* Averages cancel to within epsilon / scale, so the scale is folded in well before it vanishes. */
#define SMALLEST_SCALE 1e-9
#define SMALLEST_AVERAGED_SCALE 1e-6

INLINE double rate_at(const hl_schedule *schedule, const hl_scheduled_scalars *s, double t0) {
    if (schedule->rate == HL_OPTIMAL) return 1 / (schedule->alpha * (t0 + s->step - 1));
    if (schedule->rate != HL_INVSCALING) return s->eta;
    if (schedule->power_t == 0.5) return schedule->eta0 / sqrt(s->step);
    if (schedule->power_t == 0.25) return schedule->eta0 / sqrt(sqrt(s->step));
    return schedule->eta0 / pow(s->step, schedule->power_t);
}

/* Overshooting steps can inflate a regression's scores without overflowing. `runaway` counts down
 * the sane rows that must follow before the model is believed again; a mean never forgets. */
INLINE void watch_for_runaway(hl_scheduled_scalars *s, Row x, int64_t n_columns, double y,
                              double score, double step) {
    if (UNLIKELY(s->peak_target < 0)) /* the weights were given, and their scores are sane */
        s->peak_target = fabs(score) + sqrt(s->square_norm * square_length(x) / n_columns);
    s->peak_target = greater(s->peak_target, fabs(y));
    if (UNLIKELY(fabs(score) > HL_INFLATED * s->peak_target)) {
        if (s->runaway > 0 || fabs(step) * square_length(x) > 2 * fabs(score - y)) s->runaway = 8;
    } else if (UNLIKELY(s->runaway > 0)) s->runaway -= 1;
}

/* v += amount x. A sparse row may repeat a column. */
INLINE void add_row(const hl_scheduled_model *model, hl_scheduled_scalars *s, Row x, double amount,
                    int with_sums) {
    double *restrict v = model->v, *restrict sums = model->sums;
    const double scale_sum = s->scale_sum;
    cell growth[4] = {cell_of(0), cell_of(0), cell_of(0), cell_of(0)};
#define ADD(e, u)                                                                                  \
    {                                                                                              \
        const int64_t j = cell_column(x, e);                                                       \
        const cell value = cell_value(x, e), before = cell_load(v + j);                            \
        const cell after = before + amount * value;                                                \
        cell_store(v + j, after);                                                                  \
        if (with_sums) cell_store(sums + j, cell_load(sums + j) - scale_sum * (after - before));   \
        growth[u] += value * (before + after);                                                     \
    }
    int64_t e = 0;
    for (; e + 4 * CELL_WIDTH <= x.size; e += 4 * CELL_WIDTH)
        for (int u = 0; u < 4; u++) ADD(e + u * CELL_WIDTH, u)
    for (; e < x.size; e += CELL_WIDTH) ADD(e, 0)
#undef ADD
    s->square_norm += amount * cell_sum((growth[0] + growth[1]) + (growth[2] + growth[3]));
}

/* v += amount x, less the L1 penalty that each of the row's weights still owes, and no lower than
 * the floor. A sparse row must not repeat a column. */
INLINE void add_row_and_clip(const hl_scheduled_model *model, hl_scheduled_scalars *s, Row x,
                             int64_t spare, double amount, double floor, int with_sums) {
    double *restrict v = model->v, *restrict sums = model->sums, *restrict paid = model->l1_paid;
    const double scale = s->scale, scale_sum = s->scale_sum, unscale = 1 / scale, due = s->l1_due;
    vec square_growth = splat(0), abs_growth = splat(0);
    for (int64_t e = 0; e < x.size; e += WIDTH) {
        const Span span = span_at(x, e, spare);
        const vec before = gather(v, span), so_far = gather(paid, span);
        const vec moved = before + amount * span.values;
        const vec payment = vec_clip(moved, vec_min((so_far - due) * unscale, splat(0)),
                                     vec_max((so_far + due) * unscale, splat(0)));
        const vec after = vec_max(splat(floor), moved - payment);
        scatter(v, span, after);
        scatter(paid, span, so_far - scale * payment);
        if (with_sums) scatter(sums, span, gather(sums, span) - scale_sum * (after - before));
        abs_growth += vec_abs(after) - vec_abs(before);
        square_growth += (after - before) * (after + before);
    }
    s->square_norm += vec_sum(square_growth);
    s->abs_norm += vec_sum(abs_growth);
}

#define LONGEST_SIEVE 2048

/* For a step of length 0, which ignores the values: the row's columns whose weights are not 0.
 * The penalty changes no others, and under L1 those are most. */
INLINE Row with_weight(Row x, const double *v, column_t *columns) {
    int64_t count = 0;
#pragma GCC unroll 4
    for (int64_t e = 0; e < x.size; e++) {
        uint64_t bits;
        memcpy(&bits, v + x.columns[e], sizeof bits);
        columns[count] = x.columns[e];
        count += bits << 1 != 0;
    }
    return (Row){x.values, columns, count};
}

static hl_status scheduled_steps(const hl_scheduled_task *task,
                                 const hl_scheduled_model *lane_model, const int32_t *order,
                                 int may_fold) {
    /* Local copies, which no store to the weights can alias. */
    const hl_batch batch = *task->batch;
    const hl_schedule schedule = *task->schedule;
    const hl_lane lane = *task->lane;
    const hl_scheduled_model model = *lane_model;
    hl_scheduled_scalars s = *model.scalars;
    /* In memory, or GCC packs the scalars into one vector, where each waits for all the others. */
    __asm__("" : : "r"(&s) : "memory");

    const hl_objective *objective = &schedule.objective;
    const hl_loss *loss = &objective->loss;
    const int aggressive = schedule.rate == HL_PA1 || schedule.rate == HL_PA2;
    /* The first steps of "optimal" overshoot by design, and may yet settle. */
    const double watch_from = !isinf(loss->lower)           ? INFINITY
                              : schedule.rate == HL_OPTIMAL ? 100
                                                            : 0;
    const double t0 = schedule.rate == HL_OPTIMAL ? pow(schedule.alpha, -0.75) : 0;
    const double intercept_rate = !objective->fit_intercept ? 0 : SPARSE ? 0.01 : 1;
    const double floor = objective->positive ? 0 : -INFINITY;
    const double smallest_scale = model.sums ? SMALLEST_AVERAGED_SCALE : SMALLEST_SCALE;
    const int64_t count = batch.n_rows, ahead = rows_ahead(&batch);
    const int far_weights = outgrows_cache(batch.n_columns * (1 + !!model.sums + !!model.l1_paid));
    Pacer pacer = pace(task->batch, 1);

    for (int64_t position = 0; position < count; position++) {
        if (interrupted_after(&pacer, 1)) return HL_INTERRUPTED;
        prefetch_rows(&batch, order, position, count, ahead);
        if (far_weights && position + 2 < count) {
            Row later = row_at(&batch, order[position + 2]);
            prefetch_weights(later, model.v, 1);
            if (model.sums) prefetch_weights(later, model.sums, 1);
            if (model.l1_paid) prefetch_weights(later, model.l1_paid, 1);
        }
        const int64_t i = order[position];
        if (task->held_out && task->held_out[i]) continue;
        Row x = row_at(&batch, i);
        const double y = target_of(&batch, &lane, i);
        const double weight = row_weight(&batch, i) * class_weight(&lane, y);
        /* All that does not depend on the score comes first, to be ready when the score is. */
        const double eta = rate_at(&schedule, &s, t0);
        const double shrunk = s.scale * greater(0, 1 - eta * objective->l2);
        double unscale = 1 / shrunk;
        if (!aggressive)
            s.cost += s.scale * (0.5 * objective->l2 * s.scale * s.square_norm +
                                 objective->l1 * s.abs_norm) +
                      objective->intercept_cost * s.intercept;

        const double score = s.scale * dot(x, model.v) + s.intercept;
        if (UNLIKELY(!isfinite(score))) return HL_NOT_FINITE;
        const double pull = loss_pull(loss, y, score), value = loss_value(loss, y, score);
        s.cost += weight * value;

        double step = eta * weight * clip(pull, -LARGEST_PULL, LARGEST_PULL);
        if (aggressive) {
            const double length = square_length(x);
            if (schedule.rate == HL_PA1 && length == 0) continue;
            step = weight * pull *
                   (schedule.rate == HL_PA1 ? lesser(schedule.eta0, value / length)
                                            : value / (length + 0.5 / schedule.eta0));
        }
        if (s.step > watch_from) watch_for_runaway(&s, x, batch.n_columns, y, score, step);

        s.scale = shrunk;
        if (UNLIKELY(s.scale < smallest_scale)) {
            if (!may_fold) return HL_NEEDS_FOLD;
            *model.scalars = s;
            hl_scheduled_fold(lane_model, batch.n_columns);
            s = *model.scalars;
            unscale = 1;
        }

        s.l1_due += eta * objective->l1;
        /* Before averaging begins scale_sum is 0, and the sums have nothing to make up for. */
        const double amount = step * unscale;
        column_t sieved[LONGEST_SIEVE];
        if (SPARSE && model.l1_paid && pull == 0 && x.size <= LONGEST_SIEVE)
            x = with_weight(x, model.v, sieved);
        if (model.l1_paid && s.scale_sum > 0)
            add_row_and_clip(&model, &s, x, batch.n_columns, amount, floor, 1);
        else if (model.l1_paid) add_row_and_clip(&model, &s, x, batch.n_columns, amount, floor, 0);
        else if (pull != 0 && s.scale_sum > 0) add_row(&model, &s, x, amount, 1);
        else if (pull != 0) add_row(&model, &s, x, amount, 0);
        s.intercept += intercept_rate * (step - eta * objective->intercept_cost);

        if (s.step >= schedule.average_from) {
            s.scale_sum += s.scale;
            s.intercept_sum += s.intercept;
            s.n_averaged += 1;
            if (UNLIKELY(s.runaway > 0)) s.inflation += fabs(score);
        }
        s.step += 1;
    }
    *model.scalars = s;
    return isfinite(s.intercept) ? HL_OK : HL_NOT_FINITE;
}
