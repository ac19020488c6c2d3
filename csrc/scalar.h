/* Small scalar helpers. Unlike fmin and fmax, these compile to one instruction. */
#ifndef HL_SCALAR_H
#define HL_SCALAR_H

#include <math.h>
#include <stdint.h>

#ifdef HL_SANITIZE /* which would take minutes to instrument each specialised copy */
#define INLINE static inline __attribute__((unused))
#else
#define INLINE static inline __attribute__((always_inline, unused))
#endif
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

INLINE double lesser(double a, double b) { return a < b ? a : b; }
INLINE double greater(double a, double b) { return a > b ? a : b; }
INLINE double clip(double x, double low, double high) { return lesser(greater(x, low), high); }
INLINE double soft(double x, double threshold) { return x - clip(x, -threshold, threshold); }
INLINE int64_t fewer(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t round_up(int64_t n, int64_t unit) { return (n + unit - 1) / unit * unit; }

INLINE void store_real(void *reals, int64_t at, double value, int single_precision) {
    if (single_precision) ((float *)reals)[at] = (float)value;
    else ((double *)reals)[at] = value;
}

#endif
