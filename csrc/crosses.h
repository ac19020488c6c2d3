/* Feature crosses: products of a row's entries. Part of hingeline.h.
 *
 * Each entry is in one group. A term lists groups, and stands for every product of one entry from
 * each. Where a group repeats, order does not count: x0 x0, x0 x1, x1 x1, but no x1 x0. */

#define HL_MOST_FACTORS 16
#define HL_CROSS_PADDING 8 /* entries after the last that may be written */

typedef struct {
    const int32_t *terms; /* n_terms x degree groups: a term's in rising order, and then n_groups */
    int64_t n_terms, degree, n_groups;
    /* Either products are numbered. By column: its group, and how many of that group follow it. */
    const int32_t *groups, *followers;
    const int32_t *strides; /* by factor: the products of its term's later groups */
    const int32_t *lasts;   /* by term: the number of its last product */
    /* Or they are hashed, to keys of so many bits. An index is then a key plus
     * (its group << shift). Saved models depend on this hash. */
    int32_t bits, shift;
} hl_crosses;

/* Each row's own entries, and then its products. */
typedef struct {
    void *values;     /* in the batch's precision */
    int32_t *indices; /* NULL for dense rows, which keep their zeros */
    int32_t *indptr;
    int32_t *factors; /* or NULL: the `degree` keys behind each product, and -1 for the rest */
    int64_t room;     /* in entries, without the padding */
} hl_crossed;
