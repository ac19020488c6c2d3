/* Numbers the features of a stream by their first appearance. */
#include "hingeline.h"
#include "scalar.h"

int64_t hl_assign_slots(hl_slots *shared, int32_t *indices, int64_t count) {
    hl_slots table = *shared;
    int64_t e = 0;
    for (; e < count; e++) {
        const uint32_t key = indices[e];
        if (UNLIKELY(key >= table.n_keys)) break;
        if (UNLIKELY(!table.slots[key])) {
            if (table.n_slots == table.room) break;
            table.keys[table.n_slots] = key;
            table.slots[key] = table.n_slots++;
        }
        indices[e] = table.slots[key];
    }
    shared->n_slots = table.n_slots;
    return e;
}

void hl_find_slots(const hl_slots *shared, int32_t *indices, int64_t count) {
    const hl_slots table = *shared;
    for (int64_t e = 0; e < count; e++)
        indices[e] = (uint32_t)indices[e] < table.n_keys ? table.slots[indices[e]] : 0;
}
