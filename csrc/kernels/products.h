/* Expands rows by their crosses (see crosses.h).
 *
 * A product's index comes from a sum over its factors. A hashed factor adds its scrambled key, so
 * that the order of a line's features does not matter. A numbered one subtracts the products that
 * come later on its account: with f followers, and r factors of its group from itself on, that is
 * its stride times C(f + r - 1, r). */
#include <float.h>
#include <stdlib.h>

#include "random.h"
#include "rows.h"

#define RUN HL_CROSS_PADDING
typedef value_t run_of_values __attribute__((vector_size(RUN * sizeof(value_t)), aligned(4)));
typedef uint32_t run_of_codes __attribute__((vector_size(RUN * 4), aligned(4)));

/* A row's entries, sorted by group. */
typedef struct {
    int64_t *starts; /* by group, and one more */
    value_t *values;
    int32_t *keys;
    uint32_t *codes; /* for each r from 1, an array of `room`; only one if hashed */
    int64_t room;
} Grouped;

typedef struct {
    int64_t begin, end; /* its group's entries */
    const uint32_t *codes;
    uint32_t stride;
    int repeats; /* the group of the factor before */
} Factor;

/* The products of a term's last factors, and the sums of their codes. */
typedef struct {
    value_t *values;
    uint32_t *sums; /* NULL for dense rows */
    int64_t size;
} Products;

INLINE int64_t group_of(const hl_crosses *crosses, int64_t index) {
    if (crosses->groups) return crosses->groups[index];
    return fewer(index >> crosses->shift, crosses->n_groups - 1);
}

INLINE int32_t key_of(const hl_crosses *crosses, int64_t index) {
    return (int32_t)(crosses->groups ? index : index & (((int64_t)1 << crosses->shift) - 1));
}

/* One bare scramble will not do, as it often turns 2 k into twice what it makes of k. */
INLINE uint32_t code_of(uint64_t key) { return (uint32_t)scramble(random_bits(&key)); }

/* Leaves the size of group g in counts[g], and returns their sum. */
INLINE int64_t count_groups(const hl_crosses *crosses, Row x, int keeps_zeros, int64_t *counts) {
    int64_t total = 0;
    memset(counts, 0, crosses->n_groups * sizeof *counts);
    for (int64_t e = 0; e < x.size; e++) {
        const int kept = keeps_zeros | (x.values[e] != 0);
        if (crosses->n_groups > 1) counts[group_of(crosses, cell_column(x, e))] += kept;
        total += kept;
    }
    if (crosses->n_groups == 1) counts[0] = total;
    return total;
}

INLINE double count_products(const hl_crosses *crosses, const int64_t *counts) {
    double total = 0;
    for (int64_t t = 0; t < crosses->n_terms; t++) {
        const int32_t *term = crosses->terms + t * crosses->degree;
        double count = 1;
        for (int64_t f = 0, r = 0; f < crosses->degree && term[f] < crosses->n_groups; f++) {
            r = f && term[f] == term[f - 1] ? r + 1 : 1;
            count = count * (counts[term[f]] + r - 1) / r;
        }
        total += count;
    }
    return total;
}

static hl_status crossed_sizes(const hl_batch *batch, const hl_crosses *crosses, double *sizes) {
    int64_t *counts = malloc(crosses->n_groups * sizeof *counts);
    if (!counts) return HL_NO_MEMORY;
    for (int64_t i = 0; i < batch->n_rows; i++) {
        const int64_t own = count_groups(crosses, row_at(batch, i), 0, counts);
        sizes[i] = own + count_products(crosses, counts);
    }
    free(counts);
    return HL_OK;
}

/* A bit for each of 64 entries from `first` on that is to be kept. */
INLINE uint64_t kept_entries(Row x, int64_t first, int keeps_zeros) {
    const int64_t count = fewer(x.size - first, 64);
    if (keeps_zeros) return UINT64_MAX >> (64 - count);
    uint64_t bits = 0;
    for (int64_t e = 0; e < count; e += WIDTH) {
        const value_t *from = x.values + first + e;
        const vec values = e + WIDTH <= count ? load_any(from) : load_first(from, count - e);
        bits |= bits_of((vec_mask)(values != 0)) << e;
    }
    return bits;
}

/* Write the row's own entries and sort them, turning the counts in starts + 1 into starts. */
INLINE void take_entries(const hl_crosses *crosses, Row x, Grouped row, hl_crossed out,
                         int64_t at) {
    for (int64_t g = 1, start = 0; g <= crosses->n_groups; g++) {
        const int64_t count = row.starts[g];
        row.starts[g] = start, start += count;
    }
    for (int64_t first = 0; first < x.size; first += 64)
        EACH_BIT (kept_entries(x, first, !out.indices), bit) {
            const int64_t e = first + bit;
            const int64_t index = cell_column(x, e),
                          to = row.starts[1 + group_of(crosses, index)]++;
            row.keys[to] = key_of(crosses, index);
            if (out.indices) out.indices[at] = row.keys[to];
            ((value_t *)out.values)[at++] = row.values[to] = x.values[e];
            if (!crosses->groups) row.codes[to] = code_of(row.keys[to]);
            else if (out.indices) {
                uint64_t later = row.codes[to] = crosses->followers[index];
                for (int64_t r = 2; r <= crosses->degree; r++)
                    row.codes[(r - 1) * row.room + to] = later =
                        later * (row.codes[to] + r - 1) / r;
            }
        }
}

typedef struct {
    const hl_crosses *crosses;
    Grouped row;
    hl_crossed out;
    int64_t size, n_factors;
    uint32_t last; /* the number of the term's last product */
    Factor factors[HL_MOST_FACTORS];
    int64_t *skips;    /* by entry: the products in a tail whose first factor is an earlier entry */
    Products tails[2]; /* taking turns */
} Crossing;

/* Write the keys behind the products from `at` on, choosing factor f from entry `from` on. */
static int64_t name_products(const Crossing *c, int64_t f, int64_t from, int32_t *chosen,
                             int64_t at) {
    for (int64_t e = from; e < c->factors[f].end; e++) {
        const Factor *next = c->factors + f + 1;
        chosen[f] = c->row.keys[e];
        if (f + 1 < c->n_factors)
            at = name_products(c, f + 1, next->repeats ? e : next->begin, chosen, at);
        else memcpy(c->out.factors + at++ * c->crosses->degree, chosen, 4 * c->n_factors);
    }
    return at;
}

/* Put each entry of factor f before the products of the later ones, which makes for long runs. The
 * first factor turns the sums into indices. Returns the number of products. */
INLINE int64_t multiply(const Crossing *c, int64_t f, Products tail, Products out) {
    const Factor factor = c->factors[f], next = c->factors[f + 1];
    const int is_pair = f + 2 == c->n_factors, hashes = f == 0 && !c->crosses->groups;
    const int unused_bits = 32 - c->crosses->bits;
    const uint32_t stride = is_pair ? next.stride : 1;
    int64_t size = 0;
    for (int64_t e = factor.begin; e < factor.end; e++) {
        const value_t value = c->row.values[e];
        const uint32_t code = (f ? 0 : c->last) + factor.stride * factor.codes[e];
        const int64_t skip = !next.repeats ? 0 : is_pair ? e - next.begin : c->skips[e];
        for (int64_t u = skip, at = size; u < tail.size; u += RUN, at += RUN) {
            *(run_of_values *)(out.values + at) = value * *(const run_of_values *)(tail.values + u);
            if (!out.sums) continue;
            run_of_codes sum = code + stride * *(const run_of_codes *)(tail.sums + u);
            if (hashes) sum = (sum ^ sum >> 16) * 0x85ebca6bu >> unused_bits;
            *(run_of_codes *)(out.sums + at) = sum;
        }
        c->skips[e] = size, size += tail.size - skip;
    }
    return size;
}

INLINE void cross_term(Crossing *c, int64_t t) {
    const hl_crosses *crosses = c->crosses;
    const int32_t *term = crosses->terms + t * crosses->degree;
    int64_t n = 0;
    for (; n < crosses->degree && term[n] < crosses->n_groups; n++)
        if (c->row.starts[term[n]] == c->row.starts[term[n] + 1]) return;
    c->n_factors = n;
    for (int64_t f = n - 1, r = 0; f >= 0; f--) {
        r = crosses->groups && f + 1 < n && term[f] == term[f + 1] ? r + 1 : 1;
        c->factors[f] =
            (Factor){c->row.starts[term[f]], c->row.starts[term[f] + 1],
                     c->row.codes + (r - 1) * c->row.room,
                     crosses->groups ? -(uint32_t)crosses->strides[t * crosses->degree + f] : 1,
                     f && term[f] == term[f - 1]};
    }
    if (n < 2) return;
    c->last = crosses->groups ? crosses->lasts[t] : 0;
    const Factor end = c->factors[n - 1];
    Products tail = {c->row.values + end.begin, (uint32_t *)end.codes + end.begin,
                     end.end - end.begin};
    for (int64_t f = n - 2; f > 0; f--) {
        c->tails[f % 2].size = multiply(c, f, tail, c->tails[f % 2]);
        tail = c->tails[f % 2];
    }
    int32_t chosen[HL_MOST_FACTORS];
    if (UNLIKELY(c->out.factors)) name_products(c, 0, c->factors[0].begin, chosen, c->size);
    uint32_t *indices = c->out.indices ? (uint32_t *)c->out.indices + c->size : 0;
    c->size += multiply(c, 0, tail, (Products){(value_t *)c->out.values + c->size, indices, 0});
}

/* A tail has no more products than its row. Returns the memory, or NULL. */
static void *make_tails(Crossing *c, int64_t n_products) {
    const int64_t room = round_up(n_products + RUN, RUN);
    value_t *values = calloc(2 * room, sizeof(value_t) + 4);
    for (int turn = 0; values && turn < 2; turn++)
        c->tails[turn] =
            (Products){values + turn * room,
                       c->out.indices ? (uint32_t *)(values + 2 * room) + turn * room : 0, 0};
    return values;
}

/* Hashed rows come from files, whose values all lie within the range of float32. */
INLINE int overflows(const hl_crosses *crosses, const value_t *values, int64_t size) {
    const value_t limit = HL_VALUE_BITS == 64 && crosses->groups ? (value_t)DBL_MAX : FLT_MAX;
    int beyond = 0;
    for (int64_t e = 0; e < size; e++) beyond |= !((values[e] <= limit) & (values[e] >= -limit));
    return beyond;
}

static hl_status cross(const hl_batch *batch, const hl_crosses *crosses, const hl_crossed *out) {
    const int64_t room = round_up(batch->longest_row + RUN, RUN), n_starts = crosses->n_groups + 1;
    int64_t *memory = calloc(n_starts + room * (3 + crosses->degree), 8);
    if (!memory) return HL_NO_MEMORY;
    int64_t *arrays = memory + n_starts;
    Crossing c = {.crosses = crosses, .out = *out, .skips = arrays + room * (2 + crosses->degree)};
    void *tails = 0;
    double most_products = 0; /* for which they have room */
    c.row = (Grouped){memory, (value_t *)arrays, (int32_t *)(arrays + room),
                      (uint32_t *)(arrays + 2 * room), room};
    hl_status status = HL_OK;
    out->indptr[0] = 0;
    for (int64_t i = 0; i < batch->n_rows && status == HL_OK; i++) {
        const Row x = row_at(batch, i);
        const int64_t first = c.size, own = count_groups(crosses, x, !out->indices, memory + 1);
        const double n_products = count_products(crosses, memory + 1);
        int fits = first + own + n_products <= out->room;
        if (fits && crosses->degree > 2 && n_products > most_products) {
            free(tails);
            fits = (tails = make_tails(&c, (int64_t)(most_products = n_products))) != 0;
        }
        if (!fits) {
            status = HL_NO_MEMORY;
            break;
        }
        take_entries(crosses, x, c.row, *out, first);
        c.size += own;
        for (int64_t t = 0; t < crosses->n_terms; t++) cross_term(&c, t);
        out->indptr[i + 1] = (int32_t)c.size;
        if (overflows(crosses, (value_t *)out->values + first, c.size - first))
            status = HL_NOT_FINITE;
    }
    free(tails);
    free(memory);
    return status;
}
