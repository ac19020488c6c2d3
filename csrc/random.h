/* Shuffles for the rules that need not reproduce scikit-learn's. */
#ifndef HL_RANDOM_H
#define HL_RANDOM_H

#include "scalar.h"

/* SplitMix64 (Steele et al. 2014). */
INLINE uint64_t scramble(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9u;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebu;
    return z ^ (z >> 31);
}

INLINE uint64_t random_bits(uint64_t *state) { return scramble(*state += 0x9e3779b97f4a7c15u); }

INLINE void permute(int32_t *items, int64_t count, uint64_t *state) {
    for (int64_t i = count - 1; i > 0; i--) {
        int64_t j = (random_bits(state) >> 32) * (uint64_t)(i + 1) >> 32;
        int32_t swapped = items[i];
        items[i] = items[j];
        items[j] = swapped;
    }
}

#endif
