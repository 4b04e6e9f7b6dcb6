"""Which results are assessed together, and how batches and mixes are named."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Ints
from curecast.errors import InputError
from curecast.quality.rules import Rules
from curecast.register.recipes import mixes
from curecast.register.register import Register
from curecast.register.results import any_known, judged_on

GROUPINGS = ("family", "mix", "class", "location")
# Results that differ in one of these never share a mean.
_APART = ("source", "standard", "shape", "age_days")

Columns = dict[str, np.ndarray]


def concretes(results: Columns, by: str, rules: Rules) -> Columns:
    """Number each `measured` result's `concrete`, and its `member` of a family, or else -1.

    No member has a concrete's number. `name` and `member_name` say what each is called.
    """
    if by not in GROUPINGS:
        raise InputError(f"Cannot assess by '{by}'. Choose from: {', '.join(GROUPINGS)}.")
    grade = np.where(results["grade"] == "", "all results", results["grade"])
    label = grade if by == "class" else np.where(results["mix"] == "", grade, results["mix"])
    if by == "location":
        label = np.where(results["location"] == "", label, results["location"] + ", " + label)
    name, member = label.copy(), np.full(len(label), -1)
    joins = (by == "family") & (results["family"] != "")
    if joins.any():
        cylinder, cube = rules.en206["strongest_in_family"]
        joins &= results["required_mpa"] <= np.where(results["shape"] == "cube", cube, cylinder)
        joins &= results["standard"] == "en206"
        light = pd.Series(results["light"][joins]).groupby(label[joins]).cummax()
        name[joins] = "family " + results["family"][joins] + np.where(light, ", lightweight", "")
    figure = np.where(joins, 0, results["required_mpa"])
    concrete = numbered(name, figure, *(results[column] for column in _APART))
    member[joins] = len(label) + numbered(concrete[joins], label[joins], grade[joins])
    return {"concrete": concrete, "name": name, "member": member, "member_name": label}


def numbered(*keys: np.ndarray) -> Ints:
    """A number for each distinct set of keys, in order of appearance."""
    numbers = np.zeros(len(keys[0]), dtype=int)
    for key in keys:
        numbers = pd.factorize(numbers * (len(key) + 1) + pd.factorize(key)[0] + 1)[0]
    return numbers


def distinct(called: pd.Series, results: Columns, first: pd.Series) -> np.ndarray:
    """The names of the concretes that begin at `first`, each with what tells it from the others."""
    names, rows = called.to_numpy(object, copy=True), first.to_numpy()
    plants = results["source"][rows]
    if len(set(results["source"])) > 1:
        names = np.where(plants == "", names, plants + ", " + names)
    for place in np.flatnonzero(pd.Index(names).duplicated(keep=False)).tolist():
        grade, shape, age = (results[c][rows[place]] for c in ("grade", "shape", "age_days"))
        names[place] += f" ({', '.join(filter(None, (grade, shape, f'{age:g} days')))})"
    repeats = pd.Series(names).groupby(names).cumcount()
    return names + np.where(repeats, " " + (repeats + 1).astype(str), "")


def mix_names(register: Register) -> np.ndarray:
    """Each batch's mix code; failing that, a name for its recipe; failing that, ""."""
    names = register.labels("mix_code").copy()
    uncoded = (names == "") & any_known(register, tuple(register.materials))
    if uncoded.any():
        nameless = register.select(uncoded)
        _, first, which = np.unique(mixes(nameless), return_index=True, return_inverse=True)
        names[uncoded] = "mix of " + nameless.labels("batch")[first][which]
    return names


def batches_named(register: Register, names: str | Sequence[str]) -> Flags:
    """Which batches have these names. A name that the register lacks is refused."""
    wanted = [str(name).strip() for name in np.atleast_1d(np.array(names, dtype=object))]
    held = register.labels("batch")
    if not wanted:
        raise InputError("Name at least one batch.")
    if unknown := sorted(set(wanted) - set(held)):
        raise InputError(f"There is no batch '{unknown[0]}'. The register has {listed(held, 3)}.")
    return pd.Index(held).isin(wanted)


def listed(batches: np.ndarray, most: int = 5) -> str:
    """A few batches by name, and how many more there are."""
    more = f" and {len(batches) - most:,} more" if len(batches) > most else ""
    return f"batch{'es' * (len(batches) > 1)} {', '.join(batches[:most])}{more}"


def sound_specimens(register: Register) -> pd.DataFrame:
    """The specimens behind the results that are judged: tank-cured, of their batch's own kind."""
    specimens = register.specimens
    kind, own = specimens["specimen"].to_numpy(), judged_on(register)[specimens["row"].to_numpy()]
    alike = (specimens["curing"].to_numpy() != "site") & ((kind == own) | (kind == ""))
    return specimens[alike & ~specimens["void"].to_numpy(dtype=bool)]
