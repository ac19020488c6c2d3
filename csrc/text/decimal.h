/* Decimal numbers, correctly rounded and in no locale. */
#ifndef HL_DECIMAL_H
#define HL_DECIMAL_H

#include <float.h>
#include <string.h>

#include "scalar.h"

#define MOST_DIGITS 19 /* that always fit in 64 bits */
#define MOST_FIVES 27  /* likewise, the powers of 5 */

extern const uint64_t hl_tens[MOST_DIGITS + 1];
extern const double hl_exact_tens[23];

/* digits x 10^power for |power| <= MOST_FIVES, by way of 128-bit integers. */
double hl_scale_exactly(uint64_t digits, int power);

/* Any well-formed number without its sign, however long. */
double hl_read_slowly(const char *begin, const char *end, int single_precision);

/* "nan", "inf" or "infinity", signed or not, in any case. */
int hl_read_non_finite(const char *begin, const char *end, double *value);

/* Bytes of 0 to 9, the first the most significant. */
INLINE uint64_t eight_digits(uint64_t x) {
    x = (x * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    x = (x * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return x * (1 + (10000ull << 32)) >> 32;
}

/* Append a run of digits to `number`, modulo 2^64, and return its end. */
INLINE const char *read_digits(const char *at, uint64_t *number) {
    for (;; at += 8) {
        uint64_t x;
        memcpy(&x, at, sizeof x);
        x ^= 0x3030303030303030;
        const uint64_t others = ((x + 0x7676767676767676) | x) & 0x8080808080808080;
        if (others) {
            const int bits = __builtin_ctzll(others) - 7;
            *number = *number * hl_tens[bits / 8] + eight_digits(x << 1 << (63 - bits));
            return at + bits / 8;
        }
        *number = *number * 100000000 + eight_digits(x);
    }
}

INLINE int is_digit(char c) { return (unsigned char)(c - '0') < 10; }

/* When both factors are exact, so is the one rounding of their product (Clinger 1990). */
INLINE double scale(uint64_t digits, int power) {
    if (UNLIKELY(digits > 1ull << 53 || power < -22 || power > 22))
        return hl_scale_exactly(digits, power);
    return power < 0 ? (int64_t)digits / hl_exact_tens[-power]
                     : (int64_t)digits * hl_exact_tens[power];
}

/* Rounding such a double to float32 could round the wrong way, as it is already rounded. */
INLINE int is_between_floats(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return (bits & 0x1fffffff) == 0x10000000;
}

INLINE int64_t significant_digits(const char *at, int64_t count) {
    for (; count && (*at == '0' || *at == '.'); at++) count -= *at == '0';
    return count;
}

/* Whether [begin, end) is a number. The byte at `end` must not be one that a number can hold. */
INLINE int read_number(const char *begin, const char *end, int single_precision, double *value) {
    const int negative = *begin == '-';
    const char *first = begin + (negative | (*begin == '+')), *at = first;
    uint64_t digits = 0;
    if (is_digit(at[0]) && !is_digit(at[1])) digits = *at++ - '0';
    else at = read_digits(at, &digits);
    int64_t count = at - first, power = 0;
    if (*at == '.') {
        const char *fraction = at + 1;
        at = read_digits(fraction, &digits);
        count += at - fraction;
        power = fraction - at;
    }
    if (UNLIKELY(count == 0)) return 0;
    if (at != end) {
        if ((*at | 0x20) != 'e') return 0;
        const int down = at[1] == '-';
        at += 1 + (down | (at[1] == '+'));
        int64_t exponent = 0;
        if (UNLIKELY(!is_digit(*at))) return 0;
        for (; is_digit(*at); at++) exponent = fewer(10 * exponent + (*at - '0'), INT32_MAX);
        if (UNLIKELY(at != end)) return 0;
        power += down ? -exponent : exponent;
    }
    double x;
    if (UNLIKELY((count > MOST_DIGITS && significant_digits(first, count) > MOST_DIGITS) ||
                 power < -MOST_FIVES || power > MOST_FIVES ||
                 (x = scale(digits, (int)power), single_precision && is_between_floats(x))))
        x = hl_read_slowly(first, end, single_precision);
    *value = x * (1 - 2 * negative);
    return 1;
}

/* A number that training can take: its square, and sums of those, are still finite. */
INLINE int read_bounded(const char *begin, const char *end, int single_precision, double *value) {
    return read_number(begin, end, single_precision, value) && fabsf((float)*value) <= FLT_MAX;
}

#endif
