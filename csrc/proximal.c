#include "proximal.h"

#include "scalar.h"

/* One lane's slot, or its intercept. */
typedef struct {
    double *w, *z, *h, *centre, *momentum, *mean;
    double stiffness, l1, l2, floor;
    double anchor; /* the anchor's centred entry */
    int is_intercept, keeps_z;
} Slot;

INLINE Slot slot_at(const hl_dual *dual, int64_t k, int64_t s) {
    const hl_frame *frame = &dual->frame;
    const int64_t j = frame->columns ? frame->columns[s] : s;
    const int64_t at = dual->side_by_side ? s * dual->slot_stride + k : k * dual->slot_stride + s;
    return (Slot){dual->w + (dual->side_by_side ? j * dual->stride + k : k * dual->stride + j),
                  dual->z + at,
                  dual->h + at,
                  dual->centre + at,
                  dual->momentum + at,
                  dual->mean + at,
                  dual->stiffness[s] * (dual->easing ? dual->easing[at] : 1),
                  dual->lanes.l1[k],
                  dual->lanes.l2[k],
                  dual->positive ? 0 : -INFINITY,
                  s < frame->n_centred ? -frame->centres[s] : 0,
                  0,
                  dual->thresholded};
}

INLINE Slot intercept_of(const hl_dual *dual, int64_t k) {
    const hl_dual_lanes *l = &dual->lanes;
    return (Slot){l->b + k,
                  l->b_z + k,
                  l->b_h + k,
                  l->b_centre + k,
                  l->b_momentum + k,
                  l->b_mean + k,
                  dual->stiffness[dual->frame.n_slots],
                  0,
                  0,
                  -INFINITY,
                  1,
                  1,
                  1};
}

typedef void (*SlotAction)(const hl_dual_lanes *, int64_t k, Slot);

/* Lanes that share a cache line are taken together. A slot of infinite stiffness never moves. */
INLINE void each_slot(const hl_dual *shared, int64_t n_slots, SlotAction action) {
    const hl_dual dual = *shared;
    const int64_t block = dual.side_by_side ? HL_PADDING : 1;
    for (int64_t first = 0; first < dual.n_lanes; first += block) {
        int64_t chosen[HL_PADDING], count = 0;
        for (int64_t k = first; k < fewer(first + block, dual.n_lanes); k++)
            if (dual.lanes.chosen[k]) chosen[count++] = k;
        for (int64_t s = 0; s < n_slots && count; s++)
            for (int64_t c = 0; c < count && dual.stiffness[s] < INFINITY; c++)
                action(&dual.lanes, chosen[c], slot_at(&dual, chosen[c], s));
        for (int64_t c = 0; c < count && dual.stiffness[dual.frame.n_slots] < INFINITY; c++)
            action(&dual.lanes, chosen[c], intercept_of(&dual, chosen[c]));
    }
}

#define EACH_CHOSEN(k)                                                                             \
    for (int64_t k = 0; k < dual->n_lanes; k++)                                                    \
        if (l->chosen[k])
#define ACTION(name)                                                                               \
    static inline void name(const hl_dual_lanes *l __attribute__((unused)),                        \
                            int64_t k __attribute__((unused)), Slot slot)

INLINE double z_of(Slot slot) { return slot.keeps_z || *slot.h == 0 ? *slot.z : *slot.w / *slot.h; }

INLINE void set_z(Slot slot, double z) {
    if (slot.keeps_z) *slot.z = z;
    *slot.w = greater(*slot.h * soft(z, slot.l1), slot.floor);
}

INLINE void shift_centre(Slot slot, double kappa, double shift) {
    *slot.centre += shift;
    set_z(slot, z_of(slot) + kappa * slot.stiffness * shift);
}

/* ---- A new kappa, or easing ---- */

ACTION(retune) {
    const double old = *slot.h > 0 ? 1 / *slot.h - slot.l2 : 0;
    const double z = z_of(slot) + (l->next_kappa[k] * slot.stiffness - old) * *slot.centre;
    *slot.h = 1 / (slot.l2 + l->next_kappa[k] * slot.stiffness);
    set_z(slot, z);
}

void hl_retune(const hl_dual *dual) {
    const hl_dual_lanes *l = &dual->lanes;
    each_slot(dual, dual->frame.n_slots, retune);
    EACH_CHOSEN (k) l->kappa[k] = l->next_kappa[k];
}

/* ---- The centre follows w, with momentum that restarts when it points the wrong way ---- */

ACTION(align) { l->first[k] += slot.stiffness * (*slot.w - *slot.centre) * *slot.momentum; }

ACTION(follow) {
    *slot.momentum = ((l->first[k] < 0 ? 0 : *slot.momentum) + *slot.w - *slot.centre) / 2;
    shift_centre(slot, l->kappa[k], *slot.momentum);
}

void hl_move_centre(const hl_dual *dual) {
    const hl_dual_lanes *l = &dual->lanes;
    EACH_CHOSEN (k) l->first[k] = 0, l->moved_at[k] = l->visits[k];
    each_slot(dual, dual->frame.n_slots, align);
    each_slot(dual, dual->frame.n_slots, follow);
}

ACTION(jump_to_mean) {
    *slot.momentum = 0;
    shift_centre(slot, l->kappa[k], *slot.mean - *slot.centre);
}

void hl_centre_on_mean(const hl_dual *dual) { each_slot(dual, dual->frame.n_slots, jump_to_mean); }

/* ---- Snapshots, each after a dual step on the anchor ---- */

ACTION(score_anchor) {
    l->first[k] += slot.anchor * *slot.w;
    l->second[k] += slot.anchor * slot.anchor * *slot.h;
}

ACTION(move_by_anchor) { set_z(slot, z_of(slot) + l->first[k] * slot.anchor); }

static void step_anchor(const hl_dual *dual) {
    const hl_dual_lanes *l = &dual->lanes;
    EACH_CHOSEN (k) l->first[k] = l->second[k] = 0;
    each_slot(dual, dual->frame.n_centred, score_anchor);
    EACH_CHOSEN (k) {
        const double f = l->first[k], q = l->second[k], a = l->anchor_dual[k];
        l->anchor_dual[k] = clip((q * a - f) / (l->anchor_smoothing[k] + q), -l->anchor_bound[k],
                                 l->anchor_bound[k]);
        l->first[k] = l->anchor_dual[k] - a;
    }
    each_slot(dual, dual->frame.n_centred, move_by_anchor);
}

ACTION(average) { *slot.mean += l->first[k] * (*slot.w - *slot.mean); }

/* An iterate's weight in the mean grows with the visits made since the mean was restarted. */
void hl_take_snapshot(const hl_dual *dual) {
    const hl_dual_lanes *l = &dual->lanes;
    if (l->anchor_bound[0] > 0) step_anchor(dual);
    EACH_CHOSEN (k) {
        const double weight = (l->visits[k] - l->averaged_at[k]) * l->visits[k];
        l->first[k] = weight / (l->mean_weight[k] += weight);
        l->averaged_at[k] = l->visits[k];
        /* The intercept's mean must not be mixed with weights that have none. */
        if (!dual->frame.n_slots) l->first[k] = 1;
    }
    each_slot(dual, dual->frame.n_slots, average);
}

ACTION(swap_mean) {
    const double w = *slot.w;
    *slot.w = *slot.mean;
    *slot.mean = w;
}

INLINE void each_active_slot(const hl_dual *dual, SlotAction action) {
    for (int64_t k = 0; k < dual->n_lanes; k++) dual->lanes.chosen[k] = dual->lanes.active[k];
    each_slot(dual, dual->frame.n_slots, action);
}

void hl_dual_swap_mean(const hl_dual *dual) { each_active_slot(dual, swap_mean); }

ACTION(threshold) { set_z(slot, z_of(slot)); }

void hl_dual_threshold(const hl_dual *dual) { each_active_slot(dual, threshold); }

/* ---- The duals answer the penalty's gradient at w, plus D (w - c): that is what is left to do
 * ---- */

ACTION(measure) {
    if (*slot.w == 0 && !slot.is_intercept) *slot.mean = 0; /* a mean would blur the zeros of L1 */
    const double d = l->kappa[k] * slot.stiffness, distance = *slot.w - *slot.centre;
    const double extent = *slot.w - (slot.is_intercept ? l->b_origin[k] : 0);
    l->size[k] += d * extent * extent;
    l->residual[k] += d * distance * distance;
    if (slot.is_intercept) {
        l->b_size[k] = d * extent * extent;
        l->b_residual[k] = d * distance * distance;
    } else {
        const double excess = d * distance + slot.l2 * (*slot.w - *slot.mean);
        l->penalty_gap[k] += excess * excess;
    }
}

void hl_measure_residual(const hl_dual *dual) {
    const hl_dual_lanes *l = &dual->lanes;
    EACH_CHOSEN (k) l->size[k] = l->residual[k] = l->penalty_gap[k] = 0;
    each_slot(dual, dual->frame.n_slots, measure);
    EACH_CHOSEN (k)
        l->penalty_gap[k] = l->l2[k] > 0 ? l->penalty_gap[k] / (2 * l->l2[k]) : INFINITY;
}
