"""Array types and the few array idioms that every layer uses."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]


def members(groups: Ints) -> list[Ints]:
    """Positions of each group's members, as one (groups, size) array per group size.

    Work on groups of one size can then be done at once, as a stack of small matrices.
    """
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return [order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes)]


def fingerprint(*parts: Floats | Ints) -> Ints:
    """A 64-bit label for each row of the arrays set side by side. Equal rows get equal labels.

    Model files hold such labels, so the formula is part of their format.
    """
    # Adding zero turns −0.0 into 0.0.
    wide = [(part + 0).astype(f"{part.dtype.kind}8").view(np.uint64) for part in parts]
    bits = np.column_stack(wide)
    bits += np.arange(1, bits.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(30)
        bits *= np.uint64(multiplier)
    return (bits ^ (bits >> np.uint64(31))).sum(axis=1)


def look_up(labels: Ints, ordered: Ints) -> tuple[Ints, Flags]:
    """Where each label stands in `ordered`, which is not empty, and whether it is there at all."""
    places = np.minimum(np.searchsorted(ordered, labels), len(ordered) - 1)
    return places, ordered[places] == labels
