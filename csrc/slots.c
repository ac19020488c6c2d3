/* Numbers the features of a stream by their first appearance. */
#include "hingeline.h"
#include "scalar.h"

/* Where a key's slot is, or would be. `far` is never over half full. */
INLINE int32_t *cell_of(const hl_slots *table, uint32_t key) {
    if (!UNLIKELY(key >= table->n_near)) return table->near + key;
    uint64_t at = key * 0x9e3779b97f4a7c15u >> (__builtin_clzll(table->n_far) + 1);
    while (table->far[at] && (uint32_t)table->keys[table->far[at]] != key)
        at = (at + 1) & (table->n_far - 1);
    return table->far + at;
}

int64_t hl_assign_slots(hl_slots *shared, int32_t *indices, int64_t count) {
    hl_slots table = *shared;
    int64_t e = 0;
    for (; e < count; e++) {
        const int32_t key = indices[e];
        int32_t *cell = cell_of(&table, key);
        if (UNLIKELY(!*cell)) {
            const int crowded = key >= table.n_near && 2 * table.room >= table.n_far;
            if (key < 0 || crowded || table.n_slots == table.room) break;
            table.keys[table.n_slots] = key;
            *cell = table.n_slots++;
        }
        indices[e] = *cell;
    }
    shared->n_slots = table.n_slots;
    return e;
}

void hl_find_slots(const hl_slots *shared, int32_t *indices, int64_t count) {
    const hl_slots table = *shared;
    for (int64_t e = 0; e < count; e++) indices[e] = *cell_of(&table, indices[e]);
}
