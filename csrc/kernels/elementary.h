/* exp, log, sin and cos of a vector, within 4 ulp for every double. NaN gives NaN.
 *
 * Each reduces its argument to a short interval and sums a Taylor series there. A constant is
 * subtracted in parts of 32 bits, whose small multiples are exact with or without FMA (Cody and
 * Waite). The rare arguments that this cannot reduce go to the C library, lane by lane.
 */
#ifndef HL_ELEMENTARY_H
#define HL_ELEMENTARY_H

#include "simd.h"

typedef uint64_t vec_bits __attribute__((vector_size(8 * WIDTH)));

/* x + ROUNDER holds the integer nearest to x in its lowest bits. */
#define ROUNDER 0x1.8p52
#define LN2_HIGH 0x1.62e42ffp-1
#define LN2_LOW -0x1.718432a1b0e26p-35
#define INVERSE_PI 0x1.45f306dc9c883p-2
#define LARGEST_REDUCED_ANGLE 0x1p21

/* c[0] + c[1] x + c[2] x^2 + ..., as two chains in x^2, which overlap in the pipeline. */
#define polynomial(x, c) polynomial_of(x, c, sizeof(c) / sizeof(*(c)))
INLINE vec polynomial_of(vec x, const double *c, int even_count) {
    const vec square = x * x;
    vec even = splat(c[even_count - 2]), odd = splat(c[even_count - 1]);
#pragma GCC unroll 8
    for (int k = even_count - 4; k >= 0; k -= 2) {
        even = even * square + c[k];
        odd = odd * square + c[k + 1];
    }
    return even + odd * x;
}

static __attribute__((noinline, cold, unused)) vec in_lanes(uint64_t lanes, double (*f)(double),
                                                            vec x, vec elsewhere) {
    for (int u = 0; u < WIDTH; u++)
        if (lanes >> u & 1) elsewhere[u] = f(x[u]);
    return elsewhere;
}

/* x 2^k for a whole k, which may lie beyond the exponents of a double. */
INLINE vec times_power_of_two(vec x, vec k) {
#if WIDTH == 8
    return _mm512_scalef_pd(x, k);
#else
    const vec half = k * 0.5 + ROUNDER, rest = k - (half - ROUNDER) + ROUNDER;
    return x * (vec)(((vec_bits)half + 1023) << 52) * (vec)(((vec_bits)rest + 1023) << 52);
#endif
}

/* e^x = 2^k e^r, where x = k ln 2 + r. */
INLINE vec vec_exp(vec x) {
    static const double series[] = {1. / 2,       1. / 6,        1. / 24,        1. / 120,
                                    1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
                                    1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    x = vec_min(splat(710), vec_max(splat(-746), x)); /* In this order NaN passes. */
    const vec k = x * (1 / (LN2_HIGH + LN2_LOW)) + ROUNDER - ROUNDER;
    const vec r = x - k * LN2_HIGH - k * LN2_LOW;
    return times_power_of_two(1 + (r + r * r * polynomial(r, series)), k);
}

/* ln x = k ln 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^k m and 1/2 <= m^2 < 2. */
INLINE vec vec_log(vec x) {
    static const double series[] = {2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11,
                                    2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};
    const vec_bits one = (vec_bits)splat(1), root_half = (vec_bits)splat(0x1.6a09e667f3bcdp-1);
    const vec_bits exponent = ((vec_bits)x - root_half + one) >> 52;
    const vec k = (vec)(exponent | (vec_bits)splat(ROUNDER)) - (ROUNDER + 1023);
    const vec f = (vec)((vec_bits)x - (exponent << 52) + one) - 1, s = f / (f + 2);
    const vec log_m = f - s * (f - s * s * polynomial(s * s, series)); /* 2 s = f - s f */
    const vec y = k * LN2_HIGH + (k * LN2_LOW + log_m);
    const uint64_t rare = bits_of(~(vec_mask)((x >= 0x1p-1022) & (x < INFINITY)));
    return UNLIKELY(rare) ? in_lanes(rare, log, x, y) : y;
}

/* sin(x + shift pi) = (-1)^k sin r, where x + shift pi = k pi + r. `exact` is the same function. */
INLINE vec shifted_sine(vec x, double shift, double (*exact)(double)) {
    static const double series[] = {-1. / 6,
                                    1. / 120,
                                    -1. / 5040,
                                    1. / 362880,
                                    -1. / 39916800,
                                    1. / 6227020800,
                                    -1. / 1307674368000,
                                    1. / 355687428096000,
                                    -1. / 121645100408832e3,
                                    1. / 5109094217170944e4};
    const vec k = x * INVERSE_PI + shift + ROUNDER, turns = k - ROUNDER - shift;
    const vec r = x - turns * 0x1.921fb544p+1 - turns * 0x1.0b4611a6p-33 - turns * 0x1.3198a2ep-68 -
                  turns * 0x1.b839a252049c1p-103;
    const vec sine = r + r * (r * r) * polynomial(r * r, series);
    const vec y = (vec)((vec_bits)sine ^ (vec_bits)k << 63);
    const uint64_t rare = bits_of((vec_mask)(vec_abs(x) > LARGEST_REDUCED_ANGLE));
    return UNLIKELY(rare) ? in_lanes(rare, exact, x, y) : y;
}

INLINE vec vec_sin(vec x) { return shifted_sine(x, 0, sin); }
INLINE vec vec_cos(vec x) { return shifted_sine(x, 0.5, cos); }

#endif
