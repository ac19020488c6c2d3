"""Slow, obvious readers of svmlight and Vowpal Wabbit lines, and a way to call the real ones."""

from fractions import Fraction

import numpy as np
from sklearn.utils import murmurhash3_32

from hingeline import _core


def parse(text, vw=False, **options):
    text = text.encode() if isinstance(text, str) else text
    # Digits after the end would be taken up by a parser that read past it.
    return _core.Parser(vw, **options).parse(text + b"7" * _core.TEXT_PADDING, len(text))


def rows_of(parsed):
    bounds = zip(parsed.indptr[:-1], parsed.indptr[1:], strict=True)
    pairs = list(zip(parsed.indices.tolist(), parsed.data.tolist(), strict=True))
    return [pairs[start:end] for start, end in bounds]


def nearest_float32(text):
    """By exact arithmetic, since going through a double rounds twice."""
    exact, guess = Fraction(text), np.float32(float(text))
    near = [np.nextafter(guess, np.float32(side)) for side in (-np.inf, np.inf)] + [guess]
    near = filter(np.isfinite, near)
    return min(near, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(np.uint32) & 1))


def vw_index(name, seed, hash_all):
    if name.isascii() and name.isdigit() and not hash_all:
        return (seed + int(name)) % 2**32
    return murmurhash3_32(name.encode(), seed, positive=True)


def vw_features(line, bits=18, hash_all=False, ngram=1, ignored=""):
    """Values by index, summed."""
    features = {}
    for section in line.split("|")[1:]:
        words = section.split()
        named = bool(section) and not section[0].isspace()
        space, _, scale = (words.pop(0) if named else "").partition(":")
        seed = vw_index(space, 0, hash_all) if named else 0
        entries, n_unnamed = [], 0
        for name, _, value in (word.partition(":") for word in words):
            index = vw_index(name, seed, hash_all) if name else seed + n_unnamed
            n_unnamed += not name
            if value := nearest_float32(value or "1") * nearest_float32(scale or "1"):
                entries.append((index, float(value)))
        indices = [index for index, _ in entries]
        for size in range(2, ngram + 1):
            for start in range(len(indices) - size + 1):
                gram = 0
                for index in indices[start : start + size]:
                    gram = gram * 27942141 + index
                entries.append((gram, 1.0))
        for index, value in entries if (space or " ")[0] not in ignored else []:
            features[index % 2**bits] = features.get(index % 2**bits, 0) + value
    return features
