"""What follows from a recipe: its totals, its ratios, and which batches share it."""

import numpy as np
import pandas as pd

from curecast.arrays import Floats, Ints
from curecast.register.materials import Role
from curecast.register.register import Register

SAME_MIX_KG, SAME_MIX_SHARE = 1.0, 0.005


def total(register: Register, *roles: Role) -> Floats:
    """Each batch's kg/m³ of materials in these roles; NaN where one of them is unknown."""
    amounts = (register.numbers(m) for m, role in register.materials.items() if role in roles)
    return sum(amounts, np.zeros(len(register)))


def ratios(register: Register) -> dict[str, Floats]:
    """The four ratios that describe a mix; NaN where a part is unknown or absent."""
    water, binder = register.numbers("water"), total(register, "cement", "addition")
    aggregate = total(register, "fine", "coarse")
    aggregate[aggregate == 0] = np.nan
    parts = {
        "water_cement_ratio": (water, total(register, "cement")),
        "water_binder_ratio": (water, binder),
        "sand_ratio": (total(register, "fine"), aggregate),
        "aggregate_binder_ratio": (aggregate, binder),
    }
    return {name: top / np.where(base > 0, base, np.nan) for name, (top, base) in parts.items()}


def mixes(register: Register) -> Ints:
    """Number each batch's mix from 0.

    Recipes whose every amount agrees within 1 kg/m³ or 0.5% are one mix, and so are batches
    with one mix code. A batch with neither recipe nor code is a mix of its own.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    count = len(register)
    links = [_to_first(register.labels("mix_code"), np.flatnonzero(register.labels("mix_code")))]
    if register.materials:
        amounts = np.nan_to_num(register.batches[list(register.materials)].to_numpy(dtype=float))
        known = np.flatnonzero(amounts.any(axis=1))
        links.append(_to_first(pd.util.hash_pandas_object(pd.DataFrame(amounts), False), known))
        distinct = np.unique(links[-1][1])
        # On this scale the tolerance is 1 everywhere: kilograms below the knee, a share above.
        knee = SAME_MIX_KG / SAME_MIX_SHARE
        low, high = np.minimum(amounts[distinct], knee), np.maximum(amounts[distinct], knee)
        scaled = low / SAME_MIX_KG + np.log(high / knee) / -np.log1p(-SAME_MIX_SHARE)
        close = KDTree(scaled).query_pairs(1 + 1e-9, p=np.inf, output_type="ndarray")
        links.append(distinct[close.T])
    pairs = np.hstack(links)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _to_first(keys: np.ndarray | pd.Series, rows: Ints) -> Ints:
    """Link each of `rows` to the first of them with the same key. Shape (2, rows)."""
    codes = pd.factorize(np.asarray(keys)[rows])[0]
    return np.array([rows, rows[np.unique(codes, return_index=True)[1]][codes]])
