"""Text files for the benchmarks, made at random and kept in the cache folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from bench.datasets import CACHE
from hingeline.io.atomic import writing
from hingeline.io.writing import entry_lines, side_by_side, split

_VOCABULARY, _ROWS_AT_ONCE = 47_236, 20_000


def _documents(seed: int) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
    """Like RCV1's vectors: about 75 of 47,236 words by Zipf's law, in rows of length 1."""
    truth = np.random.default_rng(0)
    places, effects = truth.permutation(_VOCABULARY), truth.standard_normal(_VOCABULARY)
    random = np.random.default_rng(seed + 1)
    while True:
        indptr = np.append(0, (1 + random.gamma(2, 46, _ROWS_AT_ONCE).astype(int)).cumsum())
        ranks = (10 * (_VOCABULARY / 10 + 1) ** random.random(indptr[-1])).astype(int) - 10
        values = np.log(ranks + 2) * random.uniform(0.5, 1.5, len(ranks))
        X = sparse.csr_array((values, places[ranks], indptr), (_ROWS_AT_ONCE, _VOCABULARY))
        X.sum_duplicates()
        X.data /= np.repeat(np.sqrt(X.power(2).sum(axis=1)), np.diff(X.indptr))
        yield X.astype(np.float32), X @ effects + random.normal(0, 0.3, _ROWS_AT_ONCE) > 0


def _numbered(X: sparse.csr_array) -> list[bytes]:
    return split(entry_lines(X.indptr, X.indices, X.data, 1))


def _worded(X: sparse.csr_array) -> list[bytes]:
    letters = np.random.default_rng(0).integers(97, 123, (_VOCABULARY, 11), np.uint8)
    words = np.array([bytes(row[: 4 + j % 8]) for j, row in enumerate(letters)], object)
    return list(map(b" ".join, np.split(words[X.indices], X.indptr[1:-1])))


STYLES: dict[str, tuple[Callable[[sparse.csr_array], list[bytes]], bytes]] = {
    "numbers.vw": (_numbered, b" |f"),
    "words.vw": (_worded, b" |text"),
    "numbers.svm": (_numbered, b""),
}


def text_file(style: str, gigabytes: float, seed: int = 0, by_label: bool = False) -> Path:
    """With `by_label`, the same rows, all of one class first."""
    path = Path(CACHE, "files", f"{gigabytes:g}GB-{seed}{'-sorted' * by_label}-{style}")
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path) as file:
        if by_label:
            for negative in True, False:
                with open(text_file(style, gigabytes, seed), "rb") as lines:
                    file.writelines(line for line in lines if line.startswith(b"-") == negative)
            return path
        spell, bar = STYLES[style]
        for X, y in _documents(seed):
            file.write(side_by_side([(b"1" if up else b"-1") + bar for up in y], spell(X)))
            if file.tell() >= gigabytes * 1e9:
                return path
    raise AssertionError("the documents never end")
