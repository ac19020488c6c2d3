/* Decimal numbers, correctly rounded and in no locale. */
#ifndef HL_DECIMAL_H
#define HL_DECIMAL_H

#include <float.h>

#include "bytes.h"

#define MOST_DIGITS 19 /* that always fit in 64 bits */

extern const uint64_t hl_tens[MOST_DIGITS + 1];
extern const double hl_signed_tens[46], hl_signed_tenths[46]; /* 1, -1, 10, -10...; 1 / those */

/* As read_number, for every spelling. */
int hl_read_any_number(const char *begin, const char *end, int single_precision, double *value);

/* "nan", "inf" or "infinity", signed or not, in any case. */
int hl_read_non_finite(const char *begin, const char *end, double *value);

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

/* Whether [begin, end) is one or more digits; their number is modulo 2^64. */
INLINE int read_whole(const char *begin, const char *end, uint64_t *number) {
    if (UNLIKELY((uint64_t)(end - begin - 1) >= 8))
        return *number = 0, begin < end && read_digits(begin, number) == end;
    uint64_t x;
    memcpy(&x, begin, sizeof x);
    x = (x ^ 0x3030303030303030) << (64 - 8 * (end - begin));
    *number = eight_digits(x);
    return !(((x + 0x7676767676767676) | x) & 0x8080808080808080);
}

INLINE int is_digit(char c) { return (unsigned char)(c - '0') < 10; }

/* Rounding such a double to float32 could go the wrong way, as it is already a little off. */
INLINE int is_between_floats(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return ((bits - 0x10000000 + 4) & 0x1fffffff) <= 8;
}

/* Whether [begin, end) is a number. The byte at `end` must not be one that a number can hold. For
 * single precision, the value is one that rounds to the right float.
 *
 * Up to 15 digits, a point and an exponent like e-05 take no branch that depends on their lengths.
 * The digits are padded with zeros to 16: that is even and under 2^54, and so an exact double. So
 * is a power of ten up to 1e22, and the one rounding of their quotient is right (Clinger 1990). */
INLINE int read_number(const char *begin, const char *end, int single_precision, double *value) {
    const int negative = *begin == '-';
    const char *first = begin + negative;
    int64_t size = end - first, exponent = 0;
    if (size > 4 && (end[-4] | 0x20) == 'e' && (end[-3] == '-' || end[-3] == '+') &&
        is_digit(end[-2]) && is_digit(end[-1]))
        size -= 4, exponent = (',' - end[-3]) * (10 * end[-2] + end[-1] - 11 * '0');
    if (UNLIKELY(size > 16)) return hl_read_any_number(begin, end, single_precision, value);

    const bytes text = load_bytes(first) - '0', after_point = load_bytes(first + 1) - '0';
    const uint32_t others = byte_bits((bytes)(text > 9)) & ((1u << size) - 1);
    const uint32_t points = byte_bits((bytes)(text == (unsigned char)('.' - '0'))) & others;
    const int64_t whole = __builtin_ctz(others | 1u << size), count = size - (others != 0);
    const uint64_t down = 16 - whole - exponent;
    if (UNLIKELY(others != (points & -points) || (uint64_t)(count - 1) >= 15 || down > 22))
        return hl_read_any_number(begin, end, single_precision, value);

    const bytes before = first_bytes(whole);
    const int64_t digits =
        sixteen_digits((text & before) | (after_point & ~before & first_bytes(count)));
    if (!single_precision) return *value = digits / hl_signed_tens[2 * down + negative], 1;
    *value = digits * hl_signed_tenths[2 * down + negative];
    return !UNLIKELY(is_between_floats(*value)) || hl_read_any_number(begin, end, 1, value);
}

/* A number that training can take: its square, and sums of those, are still finite. */
INLINE int read_bounded(const char *begin, const char *end, int single_precision, double *value) {
    return read_number(begin, end, single_precision, value) && fabsf((float)*value) <= FLT_MAX;
}

#endif
