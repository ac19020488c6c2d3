"""A lock for each model, kept outside it so that it is never copied, pickled or inherited.

A stream's `coef_` is worked out on demand, and one that differs from the learner's counts as the
user's edit. So a thread that reads the weights in the midst of a batch would undo that batch.
"""

import os
from contextlib import AbstractContextManager
from threading import RLock
from weakref import WeakKeyDictionary

_LOCKS: WeakKeyDictionary[object, AbstractContextManager[bool]] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LOCKS.clear)


def lock_of(model: object) -> AbstractContextManager[bool]:
    return _LOCKS.get(model) or _LOCKS.setdefault(model, RLock())
