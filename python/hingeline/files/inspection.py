"""What a model has learnt, by name."""

from dataclasses import asdict
from itertools import pairwise
from math import log1p
from typing import TYPE_CHECKING, Any

import numpy as np

from hingeline.engine.problem import Weights
from hingeline.files.crossing import Origins, crosses_for
from hingeline.files.steps import CROSSES_AT_ONCE, cuts
from hingeline.io.atomic import writing
from hingeline.io.options import given
from hingeline.io.rows import Reader
from hingeline.io.sources import Path, Source

if TYPE_CHECKING:
    from hingeline.files.model import FileModel

NAMES_KEPT = 1000
_LINES_AT_ONCE = 1 << 16


def largest(weights: np.ndarray, count: int) -> np.ndarray:
    """The columns of the non-zero weights that are largest in size, in falling order."""
    sizes = -np.abs(weights)
    columns = np.argpartition(sizes, count)[:count] if count < len(sizes) else np.arange(len(sizes))
    columns = columns[np.lexsort([columns, sizes[columns]])]
    return columns[sizes[columns] < 0]


def _linear_term(model: "FileModel") -> Weights:
    """No lanes, if the model has none."""
    return model.weights or Weights(np.zeros((0, model.slots.width)), np.zeros(0))


def _spelt(
    model: "FileModel",
    reader: Reader,
    keys: np.ndarray,
    origins: Origins,
    sources: list[Source],
    thorough: bool,
) -> dict[int, str]:
    """The names that can be found. A product's is those of its factors, joined by `*`."""
    # Any svmlight key passes for an index, though it may be a product's.
    guesses = not (reader.format == "svmlight" and crosses_for(model.task.goal, reader))
    made = {key: origins.get(key, (key,)) for key in keys.tolist() if guesses or key in origins}
    plain = np.array(sorted({key for factors in made.values() for key in factors}), np.int32)
    names = reader.names(plain, sources, thorough)
    return {
        key: "*".join(sorted(names.get(factor) or f"#{factor}" for factor in factors))
        for key, factors in made.items()
        if any(factor in names for factor in factors)
    }


def _search(model: "FileModel", reader: Reader, keys: np.ndarray, sources: list[Source]) -> Origins:
    origins: Origins = {}
    crosses = crosses_for(model.task.goal, reader)
    for rows in reader.read(sources, None, False) if crosses and sources and len(keys) else ():
        assert crosses is not None
        for start, end in pairwise(cuts(crosses.sizes(rows), CROSSES_AT_ONCE)):
            origins |= (found := crosses.origins(rows.take(np.arange(start, end)), keys))
            if not len(keys := np.setdiff1d(keys, [*found]).astype(np.int32)):
                return origins
    return origins


def names_to_keep(
    model: "FileModel", reader: Reader, sources: list[Source], origins: Origins
) -> dict[int, str]:
    sizes = np.abs(_linear_term(model).coef).max(axis=0, initial=0)
    keys = model.slots.keys[largest(sizes, NAMES_KEPT)]
    known = {key: model.names[key] for key in keys.tolist() if key in model.names}
    return _spelt(model, reader, keys, origins, sources, thorough=False) | known


def _names(
    model: "FileModel", reader: Reader, keys: np.ndarray, sources: list[Source]
) -> list[str]:
    distinct = np.unique(keys)
    origins = _search(model, reader, distinct, sources)
    names = model.names | _spelt(model, reader, distinct, origins, sources, thorough=True)
    return [names.get(key) or f"#{key}" for key in keys.tolist()]


def _lane_names(model: "FileModel") -> list[str]:
    task = model.task
    if model.weights is None:
        return []
    return ["target"] if task.kind == "regression" else [task.classes[c] for c in task.outputs]


def _hash_load(model: "FileModel", reader: Reader) -> dict[str, Any]:
    """Hashing n features into m cells fills m (1 - exp(-n / m)) of them, which gives n."""
    cells = 1 << reader.bits
    used = int(reader.is_hashed(model.slots.keys[1:]).sum())
    features = round(-cells * log1p(-min(used, cells - 0.5) / cells))
    load = {"bits": reader.bits, "used": used, "load": used / cells, "features": features}
    return load if used else {}


def report(model: "FileModel", reader: Reader, sources: list[Source], top: int) -> dict[str, Any]:
    task, (coef, intercept) = model.task, _linear_term(model)
    columns = [largest(weights, max(top, 0)) for weights in coef]
    keys = model.slots.keys[np.concatenate([np.zeros(0, int), *columns])]
    names, lanes = iter(_names(model, reader, keys, sources)), _lane_names(model)
    goal = asdict(task.goal)
    return {
        "input": reader.describe(),
        "task": task.kind,
        "loss": task.loss_name,
        "classes": list(task.classes),
        "settings": {name: goal[name] for name in given(task.goal)},
        "training": {name: value for name, value in model.summary.items() if name != "rows_key"},
        "features": model.slots.width - 1,
        "non_zero_weights": int(np.count_nonzero(coef)),
        "hash": _hash_load(model, reader),
        "intercepts": dict(zip(lanes, intercept.tolist(), strict=True)),
        "top_weights": {
            lane: [[next(names), weight] for weight in weights[chosen].tolist()]
            for lane, weights, chosen in zip(lanes, coef, columns, strict=True)
        },
    }


def write_weights(model: "FileModel", reader: Reader, sources: list[Source], path: Path) -> None:
    """Lines of `name:index:weight`, with `name[class]` if there are several lanes."""
    (coef, intercept), keys = _linear_term(model), model.slots.keys
    names = _names(model, reader, keys[1:], sources)
    with writing(path) as file:
        for lane, weights, constant in zip(
            _lane_names(model), coef, intercept.tolist(), strict=True
        ):
            suffix = f"[{lane}]" * (len(coef) > 1)
            file.write(f"Constant{suffix}::{constant!r}\n".encode(errors="surrogateescape"))
            used = np.flatnonzero(weights)
            for part in np.array_split(used, 1 + len(used) // _LINES_AT_ONCE):
                entries = zip(
                    part.tolist(), keys[part].tolist(), weights[part].tolist(), strict=True
                )
                lines = (
                    f"{names[at - 1]}{suffix}:{key}:{weight!r}\n" for at, key, weight in entries
                )
                file.write("".join(lines).encode(errors="surrogateescape"))
