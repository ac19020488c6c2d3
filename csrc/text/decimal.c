/* The rare paths of reading a decimal number, and all of writing one. */
#include "decimal.h"

#include <stdio.h>
#include <stdlib.h>

#include "text.h"

typedef unsigned __int128 wide;

#define MOST_FIVES 27 /* the highest power of 5 in 64 bits */

#define TENS(X)                                                                                    \
    X(1e0), X(1e1), X(1e2), X(1e3), X(1e4), X(1e5), X(1e6), X(1e7), X(1e8), X(1e9), X(1e10),       \
        X(1e11), X(1e12), X(1e13), X(1e14), X(1e15), X(1e16), X(1e17), X(1e18), X(1e19)
#define EXACT_TENS(X) TENS(X), X(1e20), X(1e21), X(1e22)
#define SIGNED(x) x, -x
#define SIGNED_INVERSE(x) 1 / x, -1 / x
const uint64_t hl_tens[] = {TENS((uint64_t))};
const double hl_signed_tens[] = {EXACT_TENS(SIGNED)},
             hl_signed_tenths[] = {EXACT_TENS(SIGNED_INVERSE)};

INLINE uint64_t power_of_five(int n) {
    const int half = n / 2;
    return (hl_tens[half] >> half) * (hl_tens[n - half] >> (n - half));
}

INLINE double power_of_two(int n) {
    const uint64_t bits = (uint64_t)(1023 + n) << 52;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The next two spell out what would be calls of a runtime library that Windows lacks. */

/* For x < 2^127. A last bit that records all those dropped makes the rest round like x. */
INLINE double to_double(wide x) {
    if (x >> 63 == 0) return (int64_t)x;
    const int shift = 64 - __builtin_clzll(x >> 63);
    const int64_t sticky = (uint64_t)(x >> shift) | ((uint64_t)x << (64 - shift) != 0);
    return sticky * power_of_two(shift);
}

/* The quotient must fit. */
INLINE uint64_t divide(wide dividend, uint64_t divisor) {
#ifdef __x86_64__
    uint64_t low = dividend, high = dividend >> 64;
    __asm__("divq %2" : "+a"(low), "+d"(high) : "r"(divisor) : "cc");
    return low;
#else
    return dividend / divisor;
#endif
}

/* digits x 10^power, for |power| <= MOST_FIVES. */
INLINE double scale(uint64_t digits, int power) {
    if (digits == 0) return 0;
    if (digits <= 1ull << 53 && -22 <= power && power <= 0)
        return (int64_t)digits / hl_signed_tens[-2 * power];
    if (power >= 0) return to_double((wide)digits * power_of_five(power)) * power_of_two(power);
    /* A quotient of 62 or 63 bits, the last of which records a remainder, rounds like the truth. */
    const uint64_t divisor = power_of_five(-power);
    const int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(divisor);
    const wide dividend = (wide)digits << shift;
    const uint64_t quotient = divide(dividend, divisor);
    const int64_t sticky = quotient | (quotient * divisor != (uint64_t)dividend);
    return sticky * power_of_two(power - shift);
}

/* Any well-formed number without its sign, however long. */
static double read_slowly(const char *at, const char *end, int single_precision) {
    /* No tie between doubles has more digits than this, so of the rest it matters only whether all
     * are 0. The copy has no point, which is what strtod would read by the locale. */
    enum { KEPT = 780 };
    char copy[KEPT + 32] = "0";
    int64_t size = 1, power = 0;
    int in_fraction = 0, dropped = 0;
    for (; at < end && (*at | 0x20) != 'e'; at++) {
        if (*at == '.') {
            in_fraction = 1;
            continue;
        }
        power -= in_fraction;
        if (size == KEPT) dropped |= *at != '0', power++;
        else if (size > 1 || *at != '0') copy[size++] = *at;
    }
    const double exponent = at < end ? clip(strtoll(at + 1, 0, 10), -1e12, 1e12) : 0;
    snprintf(copy + size, 32, "%de%.0f", dropped, exponent + power - 1);
    return single_precision ? strtof(copy, 0) : strtod(copy, 0);
}

INLINE int64_t significant_digits(const char *at, int64_t count) {
    for (; count && (*at == '0' || *at == '.'); at++) count -= *at == '0';
    return count;
}

int hl_read_any_number(const char *begin, const char *end, int single_precision, double *value) {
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
    if (count == 0) return 0;
    if (at != end) {
        if ((*at | 0x20) != 'e') return 0;
        const int down = at[1] == '-';
        at += 1 + (down | (at[1] == '+'));
        int64_t exponent = 0;
        if (!is_digit(*at)) return 0;
        for (; is_digit(*at); at++) exponent = fewer(10 * exponent + (*at - '0'), INT32_MAX);
        if (at != end) return 0;
        power += down ? -exponent : exponent;
    }
    double x;
    if ((count > MOST_DIGITS && significant_digits(first, count) > MOST_DIGITS) ||
        power < -MOST_FIVES || power > MOST_FIVES ||
        (x = scale(digits, (int)power), single_precision && is_between_floats(x)))
        x = read_slowly(first, end, single_precision);
    *value = x * (1 - 2 * negative);
    return 1;
}

int hl_read_non_finite(const char *begin, const char *end, double *value) {
    const int negative = *begin == '-';
    char word[9] = "";
    begin += negative | (*begin == '+');
    if (end - begin > 8) return 0;
    for (int u = 0; begin + u < end; u++) word[u] = begin[u] | 0x20;
    const int infinite = !strcmp(word, "inf") || !strcmp(word, "infinity");
    *value = !infinite ? NAN : negative ? -INFINITY : INFINITY;
    return infinite || !strcmp(word, "nan");
}

/* ---- Writing ---- */

typedef struct {
    uint64_t digits;
    int power;
} Decimal;

/* x > 0, rounded to `count` digits or, after a carry, one more. */
static Decimal rounded(double x, int count) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    const int twos = (int)(bits >> 52) - 1075;
    const uint64_t mantissa = (bits & ((1ull << 52) - 1)) | 1ull << 52;
    /* 1233 / 4096 is log10(2), so this is the decimal exponent or one less. */
    for (int power = ((twos + 52) * 1233 >> 12) - count + 1;; power++) {
        const int shift = power - twos;
        if (power > 0 || power < -MOST_FIVES || shift < 1) break;
        const wide exact = (wide)mantissa * power_of_five(-power);
        const uint64_t digits = ((exact >> (shift - 1)) + 1) >> 1;
        if (digits <= hl_tens[count]) return (Decimal){digits, power};
    }
    char text[48], *at = text;
    Decimal decimal = {0, 1 - count};
    snprintf(text, sizeof text, "%.*e", count - 1, x);
    for (; *at != 'e'; at++)
        if (is_digit(*at)) decimal.digits = 10 * decimal.digits + (*at - '0');
    decimal.power += atoi(at + 1);
    return decimal;
}

static int reads_back(Decimal decimal, double x, int single_precision) {
    double back = 0;
    const int near = abs(decimal.power) <= MOST_FIVES;
    if (near) back = scale(decimal.digits, decimal.power);
    if (!near || (single_precision && is_between_floats(back))) {
        char text[48];
        snprintf(text, sizeof text, "%llue%d", (unsigned long long)decimal.digits, decimal.power);
        back = single_precision ? strtof(text, 0) : strtod(text, 0);
    }
    return (single_precision ? (float)back : back) == x;
}

char *hl_write_integer(char *out, uint64_t value) {
    int count = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    count += (value | 1) >= hl_tens[count];
    char *at = out + count;
    for (; value >= 10; value /= 100) {
        const unsigned pair = value % 100;
        *--at = '0' + pair % 10;
        *--at = '0' + pair / 10;
    }
    if (at > out) *out = '0' + value;
    return out + count;
}

INLINE char *copied(char *out, const char *from, int64_t size) {
    return (char *)memcpy(out, from, size) + size;
}

/* In the style of %.16g. */
char *hl_write_number(char *out, double x, int single_precision) {
    if (isnan(x)) return copied(out, "nan", 3);
    if (x < 0) *out++ = '-';
    x = fabs(x);
    if (isinf(x)) return copied(out, "inf", 3);
    if (x < 1e16 && x == (int64_t)x) return hl_write_integer(out, (int64_t)x);

    int count = single_precision ? FLT_DIG : DBL_DIG;
    const int enough = single_precision ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    Decimal decimal = rounded(x, count);
    while (count < enough && !reads_back(decimal, x, single_precision))
        decimal = rounded(x, ++count);
    while (decimal.digits % 10000 == 0) decimal.digits /= 10000, decimal.power += 4;
    while (decimal.digits % 10 == 0) decimal.digits /= 10, decimal.power++;

    char digits[24];
    const int size = hl_write_integer(digits, decimal.digits) - digits;
    const int exponent = size - 1 + decimal.power, plain = -5 < exponent && exponent < 16;
    if (plain && exponent < 0) return copied(copied(out, "0.000", 1 - exponent), digits, size);
    const int whole = plain ? exponent + 1 : 1;
    out = copied(out, digits, whole);
    if (size > whole) *out++ = '.', out = copied(out, digits + whole, size - whole);
    if (plain) return out;
    out = copied(out, exponent < 0 ? "e-0" : "e+0", 2 + (abs(exponent) < 10));
    return hl_write_integer(out, abs(exponent));
}
