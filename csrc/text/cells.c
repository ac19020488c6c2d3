/* From a table's columns to the rows that a model learns on. */
#include "decimal.h"
#include "hash.h"
#include "table.h"

#define LONGEST_CELL 64 /* that is tried as a number */

static double read_cell(const char *at, const char *end, char mark) {
    while (at < end && *at == ' ') at++;
    while (at < end && end[-1] == ' ') end--;
    const int64_t size = end - at;
    if (size == 1 && is_digit(*at)) return *at - '0';
    if (!size || size > LONGEST_CELL) return NAN;
    char padded[LONGEST_CELL + 16] = {0};
    for (int64_t i = 0; i < size; i++) padded[i] = at[i] == mark ? '.' : at[i] == '.' ? '?' : at[i];
    double value;
    return read_number(padded, padded + size, 0, &value) && isfinite(value) ? value : NAN;
}

void hl_read_numbers(hl_strings s, char mark, double *values) {
    for (int64_t i = 0; i < s.count; i++)
        values[i] = read_cell(s.text + s.offsets[i], s.text + s.offsets[i + 1], mark);
}

/* Saved models depend on these classes, as they do on the hash. */
typedef enum { GAP, LETTER, SIGN } character;

INLINE character class_of(uint32_t c) {
    if (c < 0x80) {
        if ((c | 0x20) - 'a' < 26 || c - '0' < 10) return LETTER;
        return c == '!' || c == '?' || c == '$' || c == '%' ? SIGN : GAP;
    }
    if (c < 0xc0) return c - 0xa2 < 4 ? SIGN : GAP; /* currencies; punctuation */
    if (c - 0x2000 < 0x70 || c - 0x3000 < 0x40 || c - 0xfe00 < 0x110) return GAP;
    /* Symbols, kana, ideographs and emoji, which come without spaces between them. */
    return c - 0x20a0 < 0xa000 - 0x20a0 || c >= 0x1f000 ? SIGN : LETTER;
}

/* Of the UTF-8 character at `at`, which moves past it. */
INLINE character next_class(const char *text, int32_t *at, int32_t end) {
    uint32_t c = (uint8_t)text[(*at)++];
    if (UNLIKELY(c >= 0xc0)) {
        int more = 1 + (c >= 0xe0) + (c >= 0xf0);
        for (c &= 0x3f >> more; more-- && *at < end;) c = c << 6 | (text[(*at)++] & 0x3f);
    }
    return class_of(c);
}

void hl_hash_words(hl_strings s, uint32_t seed, uint32_t mask, int ngram, int32_t *indptr,
                   int32_t *keys, int32_t *spans) {
    int64_t e = indptr[0] = 0;
    for (int64_t i = 0; i < s.count; indptr[++i] = e) {
        uint32_t grams[HL_LONGEST_GRAM]; /* those that end at this word, the shortest first */
        int32_t starts[HL_LONGEST_GRAM], n_grams = 0;
        for (int32_t at = s.offsets[i], end = s.offsets[i + 1]; at < end;) {
            const int32_t start = at;
            const character first = next_class(s.text, &at, end);
            if (first == GAP) continue;
            for (int32_t next = at;
                 first == LETTER && next < end && next_class(s.text, &next, end) == LETTER;)
                at = next;
            const uint32_t word = murmur(s.text + start, at - start, seed);
            n_grams += n_grams < ngram;
            for (int n = n_grams - 1; n >= 0; n--, e++) {
                grams[n] = n ? extend_gram(grams[n - 1], word) : word;
                starts[n] = n ? starts[n - 1] : start;
                keys[e] = grams[n] & mask;
                if (spans) spans[2 * e] = starts[n], spans[2 * e + 1] = at;
            }
        }
    }
}

INLINE void put(void *values, int64_t e, double x, int single_precision) {
    if (single_precision) ((float *)values)[e] = clip(x, -FLT_MAX, FLT_MAX);
    else ((double *)values)[e] = x;
}

/* A part's value in one row, by the kind of part. The row gets an entry unless it is 0 or NaN. */
enum { REAL, WHOLE, KEYED };

INLINE double deviation(hl_part p, int kind, int64_t i) {
    return kind == KEYED ? p.keys[i] >= 0
                         : (kind == WHOLE ? p.integers[i] : p.values[i]) - p.centre;
}

INLINE void count_entries(hl_part p, int kind, int64_t first, int n, int32_t *restrict counts) {
    for (int i = 0; i < n; i++) counts[i] += fabs(deviation(p, kind, first + i)) > 0;
}

INLINE void place_entries(hl_part p, int kind, int64_t first, int n, int32_t *restrict next,
                          int32_t *restrict keys, void *values, int single_precision) {
    for (int i = 0; i < n; i++) {
        const double x = deviation(p, kind, first + i);
        if (!(fabs(x) > 0)) continue;
        keys[next[i]] = kind == KEYED ? p.keys[first + i] : p.key;
        put(values, next[i]++, kind == KEYED ? 1 : x * p.factor, single_precision);
    }
}

/* Down the columns, which lie far apart, for so few rows that their entries stay in the cache. */
#define TILE 256

INLINE void assemble(const hl_part *parts, int64_t n_parts, int64_t n_rows, int32_t *indptr,
                     int32_t *keys, void *values, int single) {
    indptr[0] = 0;
    for (int64_t first = 0; first < n_rows; first += TILE) {
        const int n = fewer(TILE, n_rows - first);
        int32_t next[TILE] = {0};
        for (const hl_part *p = parts; p < parts + n_parts; p++)
            if (p->indptr)
                for (int i = 0; i < n; i++)
                    next[i] += p->indptr[first + i + 1] - p->indptr[first + i];
            else if (p->keys) count_entries(*p, KEYED, first, n, next);
            else if (p->integers) count_entries(*p, WHOLE, first, n, next);
            else count_entries(*p, REAL, first, n, next);
        for (int i = 0; i < n; i++) {
            indptr[first + i + 1] = indptr[first + i] + next[i];
            next[i] = indptr[first + i];
        }
        for (const hl_part *p = parts; p < parts + n_parts; p++)
            if (p->indptr)
                for (int i = 0; i < n; i++)
                    for (int32_t k = p->indptr[first + i]; k < p->indptr[first + i + 1]; k++) {
                        keys[next[i]] = p->keys[k];
                        put(values, next[i]++, p->values[k], single);
                    }
            else if (p->keys) place_entries(*p, KEYED, first, n, next, keys, values, single);
            else if (p->integers) place_entries(*p, WHOLE, first, n, next, keys, values, single);
            else place_entries(*p, REAL, first, n, next, keys, values, single);
    }
}

void hl_assemble(const hl_part *parts, int64_t n_parts, int64_t n_rows, int32_t *indptr,
                 int32_t *keys, void *values, int single_precision) {
    if (single_precision) assemble(parts, n_parts, n_rows, indptr, keys, values, 1);
    else assemble(parts, n_parts, n_rows, indptr, keys, values, 0);
}
