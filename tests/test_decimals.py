"""Numbers are read with correct rounding, and written so that they read back."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from text_reference import nearest_float32, parse

from hingeline.io.writing import number_lines


def read(texts, single_precision=False):
    text = "".join(f"1 0:{text}\n" for text in texts)
    parsed = parse(text, any_magnitude=True, single_precision=single_precision)
    assert parsed.fault is None
    return parsed.data


SPELLINGS = st.from_regex(
    r"[-+]?([0-9]{1,24}\.?[0-9]{0,24}|\.[0-9]{1,24})([eE][-+]?[0-3]?[0-9])?", fullmatch=True
)


@given(st.lists(SPELLINGS, max_size=50))
def test_any_spelling_is_rounded_correctly(texts):
    np.testing.assert_array_equal(read(texts), [float(text) for text in texts])
    texts = [text for text in texts if abs(float(text)) < 3e38]
    np.testing.assert_array_equal(read(texts, True), [nearest_float32(text) for text in texts])


@pytest.mark.parametrize("digits", [3, 8, 15, 16, 17, 18, 19, 20, 30])
def test_many_random_numbers(digits):
    random = np.random.default_rng(digits)
    values = random.standard_normal(5000) * 10.0 ** random.integers(-35, 35, 5000)
    texts = [f"{value:.{digits}{style}}" for value in values for style in "gf"]
    np.testing.assert_array_equal(read(texts), list(map(float, texts)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ties_and_their_neighbours(dtype):
    random = np.random.default_rng(0)
    lows = (random.random(300) * 2.0 ** random.integers(-149, 100, 300)).astype(dtype)
    lows[:100] = 2.0 ** (np.finfo(dtype).nmant + random.uniform(-3, 8, 100))  # short ties
    texts = []
    with localcontext(prec=2000):
        for low in lows:
            tie = (Decimal(float(low)) + Decimal(float(np.nextafter(low, dtype(np.inf))))) / 2
            nudges = tie.scaleb(-900), tie.scaleb(-18), 0
            texts += [str(tie + sign * nudge) for nudge in nudges for sign in (-1, 1)]
            texts += [f"{tie:.{digits}e}" for digits in (14, 16, 18)]
    exact = nearest_float32 if dtype is np.float32 else float
    np.testing.assert_array_equal(read(texts, dtype is np.float32), list(map(exact, texts)))


def test_extremes():
    texts = ["5e-324", "2e-324", "1e-400", "1.7976931348623157e308", "1e309", "0e999999999999"]
    texts += ["0." + "0" * 5000 + "1e5001", "1" + "0" * 5000 + "e-5000", "1e-" + "9" * 30]
    texts += ["nan", "-INF", "Infinity"]
    np.testing.assert_array_equal(read(texts), list(map(float, texts)))


@pytest.mark.parametrize(
    "text", ["", ".", "-", "e5", "1e", "1e+", "1.2.3", "0x10", "1,5", "1_0", "--1"]
)
def test_what_is_no_number(text):
    assert parse(f"1 0:{text}\n", any_magnitude=True).fault == ("value", f"0:{text}".encode())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_written_numbers_read_back_in_few_digits(dtype):
    random = np.random.default_rng(0)
    bits = random.integers(0, 256, 8 * 5000, np.uint8).view(dtype)
    usual = (random.standard_normal(20_000) * 10.0 ** random.integers(-14, 18, 20_000)).astype(
        dtype
    )
    powers = 10.0 ** np.arange(-30, 30)
    values = np.concatenate([bits[np.isfinite(bits)], usual, usual.round(3), powers], dtype=dtype)
    values = np.append(values, [np.nextafter(values[-60:], dtype(side)) for side in (0, np.inf)])
    texts = number_lines(values).decode().split()
    np.testing.assert_array_equal(read(texts, dtype is np.float32), values)

    def digits(text):
        return len(text.split("e")[0].replace(".", "").strip("-0"))

    for text, value in zip(texts, values, strict=True):
        if abs(value) >= np.finfo(dtype).tiny and not float(value).is_integer():
            assert digits(text) <= digits(str(value)) + (np.frexp(abs(value))[0] == 0.5)


def test_the_style_of_written_numbers():
    values = [0, -3, 2.1, 1e9, 2e18, 1e-4, 1.5e-5, 0.1 + 0.2, 1e-300, np.nan, -np.inf]
    expected = "0 -3 2.1 1000000000 2e+18 0.0001 1.5e-05 0.30000000000000004 1e-300 nan -inf"
    assert number_lines(np.array(values)).decode().split() == expected.split()
