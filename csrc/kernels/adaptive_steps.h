/* A pass of adaptive SGD (see adaptive.h). Each row is seated in the window, added to the sums of
 * its columns and targets, and scored; lane_steps.h then takes the step. */
#include <stdlib.h>

#include "lane_steps.h"
#include "pacer.h"
#include "targets.h"

/* Bring the lanes' weights and targets up to date. Returns whether a spread has doubled. */
INLINE int add_targets(const hl_batch *batch, const hl_adaptive *model, int64_t i,
                       const Step *step) {
    const hl_loss *loss = &model->objective.loss;
    int outgrown = 0;
    EACH_LANE (model, k) {
        hl_stream_lane *lane = model->scalars + k;
        const double y = step->y[k] = target_of(batch, model->lanes + k, i);
        const double weight = step->s[k] = row_weight(batch, i) * class_weight(model->lanes + k, y);
        if (weight == 0) continue;
        if (lane->weight == 0 && lane->intercept == 0 && model->objective.fit_intercept &&
            !loss->signed_targets)
            lane->intercept = (loss->family == HL_POISSON ? log(y + 0.5) : y) - row_base(batch, i);
        lane->weight += weight;
        if (!has_real_scores(loss)) continue;
        add_target(loss, lane, y - row_base(batch, i), weight);
        outgrown |= target_spread(model, lane) > 2 * lane->spread;
    }
    return outgrown;
}

/* Take the window's row in, and return the first lane's w.x. */
INLINE double take_row(const hl_adaptive *model, const Window *window, Intake row) {
    const Coordinates c = coordinates(model, window, 0);
    vec sum = splat(0), count = splat(0);
    EACH_RESIDENT (window, e) {
        count += take_in(window, RESIDENTS, e, row);
        sum += read_weights(window, RESIDENTS, e, c);
    }
    EACH_GUEST (window, e) {
        prefetch_lanes(model, window, e);
        count += take_in(window, GUESTS, e, row);
        sum += read_weights(window, GUESTS, e, c);
    }
    if (row.adds) model->stream->entries += row.weight * vec_sum(count);
    return vec_sum(sum);
}

/* Take a row in, and choose the centres anew. The row must then be seated again. */
static __attribute__((noinline)) Window refreshed(Window window, Intake row, Difference x) {
    open_window(row.model, &window, x);
    take_row(row.model, &window, row);
    move_out(row.model, window);
    hl_adaptive_refresh(row.model);
    return move_in(row.model, window);
}

/* The scores of a row that is not to be learnt, or not yet. */
static __attribute__((noinline)) void score_only(const hl_adaptive *model, Window window,
                                                 Difference x, double base, Signals *hidden,
                                                 double *scores) {
    open_window(model, &window, x);
    EACH_RESIDENT (&window, e) add_to(window.x + e, -centres_at(&window, RESIDENTS, e));
    EACH_GUEST (&window, e) fetch_pair(&window, e, HL_SCALE);
    EACH_LANE (model, k)
        scores[k] = product(&window, coordinates(model, &window, k), 1) +
                    (model->scalars[k].intercept + base);
    if (!hidden) return;
    layer_forward(model, &window, hidden, 0);
    EACH_LANE (model, k) scores[k] += hidden->score[k];
}

/* Those of the whole model, without dropout. */
INLINE void report_scores(const hl_adaptive *model, const Step *step, double *scores) {
    EACH_LANE (model, k) scores[k] = step->f[k] + (step->hidden ? step->hidden->dropped[k] : 0);
}

/* The order is shuffled, so rows and then their columns' homes are asked for well ahead. */
INLINE void prefetch_steps(const hl_batch *batch, const hl_adaptive *model, const hl_pass *pass,
                           int64_t position, int64_t ahead) {
    prefetch_rows(batch, pass->order, position, pass->count, ahead);
    if (position + 2 < pass->count) prefetch_homes(model, row_at(batch, pass->order[position + 2]));
}

/* What a pass learns at a position of its order. */
INLINE Difference difference_at(const hl_batch *batch, const int32_t *order) {
    return (Difference){row_at(batch, order[0]), batch->pairs ? row_at(batch, order[1]) : (Row){0}};
}

/* `model` is a private copy of `shared`, which no store can alias and the compiler may know. */
INLINE hl_status steps_of(const hl_batch *batch, const hl_adaptive *model,
                          const hl_adaptive *shared, const hl_pass *pass, Window window,
                          Step step) {
    hl_stream *stream = model->stream;
    Pacer pacer = pace(batch, 4 * model->n_lanes + (step.hidden ? model->layer->stride : 0));
    const int64_t hop = batch->pairs ? 2 : 1, count = pass->count, ahead = rows_ahead(batch);
    const int tames = !isinf(model->objective.loss.lower);
    int64_t position = 0;
    window = move_in(shared, window);
    for (; position < count; position += hop) {
        if (pass->may_interrupt && interrupted_after(&pacer, 1)) break;
        for (int u = 0; u < hop; u++) prefetch_steps(batch, model, pass, position + u, ahead);
        const int64_t i = pass->order[position];
        const Difference x = difference_at(batch, pass->order + position);
        const double weight = row_weight(batch, i), base = row_base(batch, i);
        double *scores = pass->scores ? pass->scores + position * model->n_lanes : 0;
        /* The first target sets the intercept, and so must not be in before its own score. */
        if (scores && UNLIKELY(weight == 0 || stream->n_rows == 0))
            score_only(shared, window, x, base, step.hidden, scores), scores = 0;
        if (weight == 0) continue;

        stream->n_rows += 1;
        stream->weight += pass->revisits ? 0 : weight;
        Intake row = {shared, weight, stream->weight, stream->n_rows, tames, 1, pass->revisits};
        const int due = add_targets(batch, model, i, &step) | (row.n_rows >= stream->next_refresh);
        if (UNLIKELY(due) && stream->next_refresh < INFINITY)
            window = refreshed(window, row, x), row.adds = 0;

        open_window(model, &window, x);
        find_scores(model, &window, &step, take_row(model, &window, row), base);
        if (scores) report_scores(model, &step, scores);
        if (step.coupled) step.label = batch->classes[i];
        find_pulls(model, &step, pass->floor, pass->ceiling);
        step_lanes(model, &window, &step);
        if (UNLIKELY(stream->n_rows >= stream->next_snapshot)) take_snapshot(*shared, window);
    }
    move_out(shared, window);
    return position < count ? HL_INTERRUPTED : HL_OK;
}

/* Compiled apart, so that the numbers of its one lane stay in registers. */
static __attribute__((noinline)) hl_status steps_of_one_lane(const hl_batch *batch,
                                                             const hl_adaptive *shared,
                                                             const hl_pass *pass, Window window) {
    hl_adaptive model = *shared;
    model.n_lanes = 1, model.column_stride = SPARSE ? round_up(hl_n_fields(&model), HL_PADDING) : 1;
    double numbers[STEP_ARRAYS];
    return steps_of(batch, &model, shared, pass, window, step_in(numbers, 1));
}

static hl_status adaptive_steps(const hl_batch *batch, const hl_adaptive *shared,
                                const hl_pass *pass) {
    const hl_adaptive model = *shared;
    const int64_t room = window_room(batch, model.stream);
    const int64_t layer_size = model.layer ? round_up(signals_room(&model, room), HL_PADDING) : 0;
    const int64_t window_size = room * arrays_in_window(&model);
    void *memory = malloc(8 * (layer_size + window_size + STEP_ARRAYS * model.n_lanes) + 64);
    if (!memory) return HL_NO_MEMORY;
    double *start = (double *)round_up((intptr_t)memory, 64);
    const Window window = window_in(start + layer_size, &model, room);
    Step step = step_in(start + layer_size + window_size, model.n_lanes);
    Signals signals;
    if (model.layer) signals = signals_in(start, &model, room), step.hidden = &signals;
    step.coupled = couples_lanes(&model.objective.loss);
    const hl_status status = model.n_lanes == 1 && !step.coupled && !step.hidden
                                 ? steps_of_one_lane(batch, shared, pass, window)
                                 : steps_of(batch, &model, shared, pass, window, step);
    free(memory);
    return status;
}
