"""However the same numbers arrive, the model is the same."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from models import SUPERVISED, assert_same_model, classifier, regressor, stream
from numpy.testing import assert_allclose, assert_array_equal
from strategies import CSR, DENSE, make_rows, make_targets, memory_mapped, read_only

X = (3 * make_rows(80)).round()


def unaligned(array):
    memory = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[...] = array
    return memory


def with_arrays(matrix, **arrays):
    vars(matrix).update(arrays)
    return matrix


ARRAYS = {
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "backwards": lambda a: a[::-1].copy()[::-1],
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "read-only": read_only,
    "memory-mapped": memory_mapped,
    "int8": lambda a: a.astype(np.int8),
}
CONTAINERS = ARRAYS | {"list": np.ndarray.tolist}
DENSE_FORMS = CONTAINERS | {
    "fortran": np.asfortranarray,
    "half": lambda a: a.astype(np.float16),
    "object": lambda a: a.astype(object),
    "pandas": pd.DataFrame,
    "pandas-nullable": lambda a: pd.DataFrame(a).astype("Int64"),
    "polars": pl.DataFrame,
}
SPARSE_FORMS = {
    **{name: getattr(sp, f"{name}_array") for name in ("csc", "coo", "lil", "dok", "bsr")},
    "csr-matrix": sp.csr_matrix,
    "integers": lambda a: sp.csr_array(a.astype(int)),
    "mixed-indices": lambda a: with_arrays(CSR(a), indptr=CSR(a).indptr.astype(np.int64)),
    "spare-room": lambda a: with_arrays(CSR(a), data=np.append(CSR(a).data, np.nan)),
    **{
        name: lambda a, f=ARRAYS[name]: CSR(a, f) for name in ("strided", "big-endian", "unaligned")
    },
}
VECTOR_FORMS = CONTAINERS | {"pandas": pd.Series, "polars": pl.Series, "tuple": tuple}


@pytest.mark.parametrize(
    ("plain", "form"),
    [pytest.param(DENSE, form, id=name) for name, form in DENSE_FORMS.items()]
    + [pytest.param(CSR, form, id=f"sparse-{name}") for name, form in SPARSE_FORMS.items()],
)
def test_any_form_of_x(plain, form):
    for task in SUPERVISED:
        y = task.targets(X)
        odd, usual = (
            task.model(eta0=0.01).fit(rows, y).partial_fit(rows, y) for rows in (form(X), plain(X))
        )
        assert_same_model(odd, usual, 1e-12)
        assert_allclose(odd.predict(form(X)), usual.predict(X), atol=1e-12)


@pytest.mark.parametrize("form", VECTOR_FORMS.values(), ids=VECTOR_FORMS)
@pytest.mark.parametrize("make", [classifier, regressor])
def test_any_form_of_y_and_weights(make, form):
    labels, weights = make_targets(X, 3), 1.0 + np.arange(len(X)) % 2
    for y in (labels, labels.astype(float)):
        odd = make(eta0=0.005).fit(X, form(y), sample_weight=form(weights))
        usual = make(eta0=0.005).fit(X, y, sample_weight=weights)
        assert_same_model(odd.partial_fit(X, form(y)), usual.partial_fit(X, y))


@pytest.mark.parametrize(
    "classes",
    [
        np.array([False, True]),
        np.array([-1, 1]),
        np.array([-7, 0, 2**40]),
        np.array([3, 200, 255], np.uint8),
        np.array([0, 5, 127], np.int8),
        np.array([-2.0, 0.0, 1e10]),
        np.array(["", "a", "ab"]),
        np.array(["cat", "dog", "émeu"], object),
    ],
    ids=str,
)
@pytest.mark.parametrize("size", [1, 80])
def test_any_labels_are_learnt_and_given_back(classes, size):
    codes = make_targets(X, len(classes))
    named, coded = (stream(classifier().fit(X, y), X, y, size) for y in (classes[codes], codes))
    assert_same_model(named, coded)
    assert_array_equal(named.predict(X), classes[coded.predict(X)], strict=True)
