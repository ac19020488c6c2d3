"""Keys become columns by their first appearance, whatever their size."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hingeline.features.slots import Slots
from hingeline.io.rows import Rows

KEYS = st.lists(st.integers(0, 40) | st.integers(0, 2**31 - 1), max_size=50)


def rows(keys):
    return Rows(np.array([0, len(keys)]), np.array(keys, np.int32), np.ones(len(keys)), np.ones(1))


@given(st.lists(KEYS, max_size=5), KEYS, st.sampled_from([0, 3, 17]))
def test_against_a_dictionary(batches, others, shift):
    slots, known = Slots(), {}
    for keys in [*batches, (np.arange(10_000) << shift).tolist(), *batches]:
        expected = [known.setdefault(key, len(known) + 1) for key in keys]
        assert slots.assign(rows(keys)).indices.tolist() == expected
    assert slots.keys[1:].tolist() == list(known)
    asked = others + list(known)
    for same in slots, Slots(slots.keys):
        assert same.find(rows(asked)).indices.tolist() == [known.get(key, 0) for key in asked]
