#include "hash.h"
#include "text.h"

uint32_t hl_hash(const char *text, int64_t size, uint32_t seed) { return murmur(text, size, seed); }
