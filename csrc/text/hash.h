/* MurmurHash3 (Appleby), x86, 32 bits: Vowpal Wabbit's feature hash. Saved models depend on it. */
#ifndef HL_HASH_H
#define HL_HASH_H

#include "bytes.h"

INLINE uint32_t rotate(uint32_t x, int by) { return x << by | x >> (32 - by); }

INLINE uint32_t mixed_block(const char *at, uint32_t mask) {
    uint32_t block;
    memcpy(&block, at, sizeof block);
    return rotate((block & mask) * 0xcc9e2d51u, 15) * 0x1b873593u;
}

INLINE uint32_t absorb(uint32_t h, const char *block) {
    return rotate(h ^ mixed_block(block, ~0u), 13) * 5 + 0xe6546b64u;
}

/* Up to 8 bytes after the text are read. */
INLINE uint32_t murmur(const char *text, int64_t size, uint32_t h) {
    const char *tail = text + (size & ~3);
    for (; text + 8 < tail; text += 4) h = absorb(h, text);
    /* Most words have at most two blocks. To work out both costs less than to mispredict. */
    const uint32_t once = absorb(h, text);
    h = (uint32_t[]){h, once, absorb(once, text + 4)}[(tail - text) / 4];
    h ^= mixed_block(tail, (1u << 8 * (size & 3)) - 1) ^ (uint32_t)size;
    h = (h ^ h >> 16) * 0x85ebca6bu;
    h = (h ^ h >> 13) * 0xc2b2ae35u;
    return h ^ h >> 16;
}

/* The index of an n-gram, from that of its first n - 1 words and that of its last. */
INLINE uint32_t extend_gram(uint32_t gram, uint32_t word) { return gram * 27942141u + word; }

#endif
