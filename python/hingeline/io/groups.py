"""Groups of features, for crosses: the namespaces or columns that an option names.

They count from 1, and all other features are in group 0. A reader marks each key with its group, in
the highest bits of the int32, so that rows and caches need no further array.
"""

from collections.abc import Iterable

from hingeline.io.errors import InputError
from hingeline.io.soundness import require

MOST_GROUPS = 63


def mark_shift(n_groups: int) -> int:
    return 31 - n_groups.bit_length()


def numbered(names: list[str], bits: int, spare_bits: int = 0) -> dict[str, int]:
    """For a reader whose keys take `bits` + `spare_bits`."""
    if len(names) > MOST_GROUPS:
        raise InputError(
            f"-q and --cubic name {len(names)} namespaces or columns, and the limit is "
            f"{MOST_GROUPS}. The wildcard : has none."
        )
    if bits > (most := mark_shift(len(names)) - spare_bits):
        raise InputError(f"With {len(names)} names in -q and --cubic, -b can be at most {most}.")
    return {name: group for group, name in enumerate(names, 1)}


def check(groups: dict[str, int], in_use: Iterable[int] = ()) -> None:
    numbers = *groups.values(), *in_use
    sound = all(type(group) is int and 0 <= group <= len(groups) for group in numbers)
    require(sound and len(groups) <= MOST_GROUPS, "the groups of the crosses are impossible")
