"""A `Batch` is one row of a `Register` with its specimens, under the register's own column names.

The store, the importer and the REST API all hold batches in this one form.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from curecast.register.columns import CONDITIONS, IDENTITY, MEASUREMENTS, PAPERWORK, RESULT
from curecast.register.register import Register

COVARIATE = "covariate"
Inputs = Mapping[str, Any]
"""Each material's role, and `COVARIATE` for any other numeric input."""
VALUES = (*RESULT, "specimen_id")
"""What a file can say of a specimen."""
MAX_SPECIMENS = 500
"""Of one batch."""

_ESSENTIAL = ("cement", "water")
_NOT_FACTORS = (*IDENTITY, *PAPERWORK, *CONDITIONS, "specimen")
_TYPES = {"cast_date": "datetime64[ns]", "trial": "bool", "void": "bool"}
_TYPES |= dict.fromkeys(("batch", "specimen", "curing", "specimen_id"), "object")


class Specimen(NamedTuple):
    """A row of `Register.specimens`, and where it came from: no `import_id` if it was typed."""

    age_days: float
    strength_mpa: float
    specimen: str = ""
    curing: str = ""
    void: bool = False
    specimen_id: str = ""
    id: int = 0
    import_id: int | None = None


@dataclass(slots=True, eq=False)
class Batch:
    """`facts` holds the register's columns that are known, with dates as ISO text.

    A recipe has none of a material that it does not list. An amount that is unknown is None.
    `flag` says what an import left for someone to check. `former`, which `batches.recall` fills,
    has the values that were corrected by hand: by specimen id (None for the batch) and field.
    """

    name: str
    facts: dict[str, Any]
    specimens: list[Specimen] = field(default_factory=list)
    named: bool = True
    flag: str = ""
    removed: bool = False
    merged_into: int | None = None
    id: int = 0
    revision: int = 0
    former: dict[int | None, dict[str, list[Any]]] = field(default_factory=dict)

    @property
    def content(self) -> Hashable:
        """All that is known of it."""
        results = tuple([specimen[:-2] for specimen in self.specimens])
        return self.named and self.name, frozenset(self.facts.items()), results

    def recipe(self, inputs: Inputs) -> dict[str, float | None]:
        """The amount of every material in `inputs`."""
        materials = [name for name, role in inputs.items() if role != COVARIATE]
        unlisted = 0.0 if any(map(self.facts.get, materials)) else None
        return {m: self.facts.get(m, None if m in _ESSENTIAL else unlisted) for m in materials}

    def agrees(self, own: Specimen, other: Specimen, *names: str) -> bool:
        """Whether two specimens have or had these values in common, and no two different IDs."""

        def held(one: Specimen, name: str) -> set[Any]:
            values = (getattr(one, name), *self.former.get(one.id, {}).get(name, ()))
            return {comparable(value) or ("tank" if name == "curing" else 0) for value in values}

        for name in (*names, "specimen_id"):
            ours, theirs = getattr(own, name), getattr(other, name)
            blank = theirs == "" or (ours == "" and name != "curing")
            if ours != theirs and not blank and held(own, name).isdisjoint(held(other, name)):
                return False
        return True

    def twins(self, others: Sequence[Specimen]) -> list[Specimen | None]:
        """For each of these, one of its own that is the same result, if there is one left."""
        left, found = list(self.specimens), []
        for other in (s._replace(curing=s.curing or "tank") for s in others):
            twin = next((s for s in left if self.agrees(s, other, *RESULT[:4])), None)
            left = [s for s in left if s is not twin]
            found.append(twin)
        return found


def comparable(value: Any) -> Any:
    """A value without the last digits, which a unit's conversion or a spreadsheet may change."""
    return round(value, 6) if isinstance(value, float) else value


def inputs_of(register: Register) -> dict[str, str]:
    return {**register.materials, **dict.fromkeys(register.covariates, COVARIATE)}


def to_register(batches: Sequence[Batch], inputs: Inputs, units: str = "si") -> Register:
    materials = {name: role for name, role in inputs.items() if role != COVARIATE}
    rows = [{**batch.facts, **batch.recipe(materials), "batch": batch.name} for batch in batches]
    present = {"batch", *inputs}.union(*rows)
    ordered = dict.fromkeys([*IDENTITY, *inputs, *CONDITIONS, *MEASUREMENTS, *sorted(present)])
    columns = {n: _column(n, [row.get(n) for row in rows]) for n in ordered if n in present}
    crushed = [specimen for batch in batches for specimen in batch.specimens]
    specimens = {"row": np.array([n for n, b in enumerate(batches) for _ in b.specimens], int)}
    for place, name in enumerate(VALUES if any(s.specimen_id for s in crushed) else RESULT):
        specimens[name] = np.array([s[place] for s in crushed], _TYPES.get(name, float))
    factors = tuple(n for n, v in columns.items() if v.dtype == object and n not in _NOT_FACTORS)
    covariates = tuple(name for name in inputs if name not in materials)
    return Register(columns, specimens, materials, covariates, factors=factors, units=units)


def from_register(register: Register) -> list[Batch]:
    table, batches = register.batches, []
    if "cast_date" in table:
        table = table.assign(cast_date=table["cast_date"].dt.strftime("%Y-%m-%d"))
    names = list(table)
    for values in table.astype(object).where(table.notna(), "").to_numpy().tolist():
        facts = {name: value for name, value in zip(names, values, strict=True) if value != ""}
        if any(map(facts.get, register.materials)):
            facts = dict.fromkeys(register.materials) | facts
        batches.append(Batch(facts.pop("batch"), facts))
    crushed = register.specimens.filter(["row", *VALUES])
    for row, *specimen in zip(*(crushed[name].tolist() for name in crushed), strict=True):
        batches[row].specimens.append(Specimen(*specimen))
    return batches


def _column(name: str, values: list[Any]) -> np.ndarray:
    kind = _TYPES.get(name) or ("object" if str in set(map(type, values)) else "float")
    if kind == "object":
        values = ["" if value is None else str(value) for value in values]
    return np.array(values, kind)
