/* A *run* is features of the usual form with one space between them, read a vector at a time.
 *
 * Each function starts at a space, takes what it can, and leaves the scanner at the stop after
 * that. It finds no faults: a run just ends before anything unusual. It appends entries from `*e`
 * on, and returns how many features to read singly before trying again. */
#ifndef HL_RUNS_H
#define HL_RUNS_H

#include "scanner.h"

#ifdef __AVX2__
#include <float.h>

#include "tokens.h"

#define LONGEST_NAME 48
#define SHORTEST_RUN 3 /* a vector of features costs about as much as so many single ones */
_Static_assert(2 * ABREAST <= STOPS_IN_SIGHT && 64 + LONGEST_NAME < HL_TEXT_PADDING,
               "a run reads too far");

/* A bit for each of the next 32. */
INLINE uint32_t stops_of_kind(const Scanner *scanner, char kind) {
    const __m256i next = _mm256_loadu_si256((const void *)(scanner->ahead->kinds + scanner->next));
    return _mm256_movemask_epi8(_mm256_cmpeq_epi8(next, _mm256_set1_epi8(kind)));
}

/* How many of the next features look like `name` (stride 1) or `name:value` (stride 2). */
INLINE int run_length(const Scanner *scanner, int stride) {
    const uint64_t colons = stops_of_kind(scanner, ':'), spaces = stops_of_kind(scanner, ' ');
    const uint64_t usual_colons = stride == 2 ? 0x55555555 : 0;
    /* Any stop but a colon can end a feature, but only a space lets the run go on. */
    const uint64_t misplaced = colons ^ usual_colons, last = ~(colons | spaces);
    return __builtin_ctzll(misplaced | last << 1 | 1ull << stride * ABREAST) / stride;
}

INLINE uint32_t first_bits(int count) { return (1u << count) - 1; }

/* By a branch, so that the next vector need not wait until this one has proved sound. */
INLINE int count_leading(ints sound, int most) {
    const uint32_t odd = ~token_bits(sound) & first_bits(most);
    if (!UNLIKELY(odd)) return most;
    __asm__ volatile(""); /* or it becomes a conditional move */
    return __builtin_ctz(odd);
}

INLINE Tokens next_tokens(const Scanner *scanner, int offset, int stride) {
    return find_tokens(scanner->text, scanner->ahead->stops + scanner->next + offset, stride);
}

INLINE ints has_size_up_to(const Tokens *tokens, int most) {
    return (uints)(tokens->size - 1) < (uint32_t)most;
}

INLINE void pass_over(Scanner *scanner, int count, int stride) {
    if (UNLIKELY(!count)) return;
    const int32_t *stop = scanner->ahead->stops + (scanner->next += count * stride);
    scanner->begin = scanner->text + stop[-1] + 1;
    scanner->end = scanner->text + stop[0];
}

INLINE int may_go_on(const hl_text *text, Scanner *scanner, int64_t e) {
    if (*scanner->end != ' ' || e + ABREAST > text->entry_room) return 0;
    return keep_in_sight(scanner), 1;
}

/* Where a run has failed, the next features are likely to be no better. */
INLINE int pause_after(int64_t taken) { return taken < SHORTEST_RUN ? 16 : 1; }

/* As index_of in vw.c. */
INLINE ints read_names(Tokens *names, uint32_t seed, int hash_all, int count, uints *index) {
    names->size &= has_size_up_to(names, LONGEST_NAME);
    load_quads(names, 0);
    const ints numbered = read_wholes(names, index) & -!hash_all;
    *index += seed;
    if (~token_bits(numbered) & first_bits(count))
        *index = where(numbered, *index, murmur_each(names, seed));
    return ~(numbered & (names->size > 8));
}

INLINE int vw_vector(const hl_text *text, Scanner *scanner, uint32_t seed, float scale, int stride,
                     int64_t *e) {
    int count = run_length(scanner, stride);
    if (count < SHORTEST_RUN) return 0;
    Tokens names = next_tokens(scanner, 0, stride), values = names;
    ints sound = has_size_up_to(&names, LONGEST_NAME);
    if (stride == 2) values = next_tokens(scanner, 1, 2), sound &= has_size_up_to(&values, 16);
    if (count_leading(sound, count) < SHORTEST_RUN) return 0;

    uints index;
    floats scaled = (floats){0} + scale;
    if (stride == 2) {
        doubles value;
        load_quads(&values, 0);
        sound &= read_numbers(&values, first_bits(count), 1, &value);
        scaled *= __builtin_convertvector(value, floats);
        sound &= (scaled <= FLT_MAX) & (scaled >= -FLT_MAX);
    }
    sound &= read_names(&names, seed, text->hash_all, count, &index);
    count = count_leading(sound, count);
    const uint32_t kept = token_bits(scaled != 0) & first_bits(count);
    store_chosen((int32_t *)text->indices + *e, index & text->mask, kept);
    store_chosen((float *)text->values + *e, (uints)scaled, kept);
    *e += __builtin_popcount(kept);
    pass_over(scanner, count, stride);
    return count;
}

INLINE int vw_run(const hl_text *text, Scanner *scanner, uint32_t seed, float scale, int64_t *e) {
    int64_t taken = 0;
    for (int count = ABREAST; count == ABREAST && may_go_on(text, scanner, *e); taken += count)
        count = scanner->ahead->kinds[scanner->next] == ':'
                    ? vw_vector(text, scanner, seed, scale, 2, e)
                    : vw_vector(text, scanner, seed, scale, 1, e);
    return pause_after(taken);
}

INLINE int svmlight_vector(const hl_text *text, Scanner *scanner, int single_precision,
                           int64_t *e) {
    int count = run_length(scanner, 2);
    Tokens names = next_tokens(scanner, 0, 2), values = next_tokens(scanner, 1, 2);
    ints sound = has_size_up_to(&names, 8) & has_size_up_to(&values, 16);
    if (count_leading(sound, count) < SHORTEST_RUN) return 0;

    uints index;
    doubles value;
    load_quads(&values, 0);
    sound &= read_numbers(&values, first_bits(count), single_precision, &value);
    load_quads(&names, 0);
    sound &= read_wholes(&names, &index);
    count = count_leading(sound, count);
    const floats rounded = __builtin_convertvector(value, floats);
    memcpy((int32_t *)text->indices + *e, &index, sizeof index);
    if (single_precision) memcpy((float *)text->values + *e, &rounded, sizeof rounded);
    else memcpy((double *)text->values + *e, &value, sizeof value);
    *e += count;
    pass_over(scanner, count, 2);
    return count;
}

INLINE int svmlight_run(const hl_text *text, Scanner *scanner, int single_precision, int64_t *e) {
    const int64_t first = *e;
    while (may_go_on(text, scanner, *e))
        if (svmlight_vector(text, scanner, single_precision, e) < ABREAST) break;
    return pause_after(*e - first);
}
#else /* The baseline has no quick products and shifts of vectors of 32 bits. */
#define vw_run(text, scanner, seed, scale, e) 1
#define svmlight_run(text, scanner, single_precision, e) 1
#endif

#endif
