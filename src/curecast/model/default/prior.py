"""What the model believes before it sees a register."""

import csv
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

from curecast.errors import InputError

Beliefs: TypeAlias = Mapping[str, Sequence[float]]

_FOLDER = files("curecast.model.default")
LEARNED = "learned.csv"
PARTS = ("coefficients", "hyperparameters", "ranges")
"""The parts of a prior that are learned."""
WITHOUT = "without "
# Up to this many batches are one study, whose strengths vary smoothly with its few factors. A
# larger register is as rough as the large data sets.
MAX_STUDY_BATCHES = 17


@dataclass(frozen=True)
class Prior:
    """Beliefs by name; see `prior.toml`. `families` holds what differs for some registers."""

    coefficients: Beliefs = field(default_factory=dict)
    hyperparameters: Beliefs = field(default_factory=dict)
    ranges: Beliefs = field(default_factory=dict)
    fresh: Beliefs = field(default_factory=dict)
    properties: Beliefs = field(default_factory=dict)
    families: Mapping[str, "Prior"] = field(default_factory=dict)

    @classmethod
    @cache
    def base(cls) -> "Prior":
        """The beliefs that learning starts from, and that stay where no lab has data."""
        tables = tomllib.loads((_FOLDER / "prior.toml").read_text("utf-8"))
        families = {name: cls(**own) for name, own in tables.pop("families").items()}
        return cls(**tables, families=families)

    @classmethod
    @cache
    def learned(cls, excludes: str | None = None) -> "Prior":
        """The beliefs from all labs, or from all but one of the large data sets."""
        rows = list(csv.DictReader((_FOLDER / LEARNED).read_text("utf-8").splitlines()))
        sets = [name.removeprefix(WITHOUT) for name in rows[0] if name.startswith(WITHOUT)]
        if excludes is not None and excludes not in sets:
            raise InputError(
                f"The prior was not built from '{excludes}'. It can exclude: {', '.join(sets)}."
            )

        def column(name: str) -> "Prior":
            parts: dict[str, Any] = {part: {} for part in PARTS}
            for row in filter(lambda row: row.get(name), rows):
                parts[row["part"]][row["name"]] = [float(value) for value in row[name].split()]
            return cls(**parts)

        families = {name: own.with_(column(name)) for name, own in cls.base().families.items()}
        ordinary = column(WITHOUT + excludes if excludes else "portland")
        return replace(cls.base().with_(ordinary), families=families)

    def suited(self, family: str, batches: int) -> "Prior":
        """The beliefs for a register of this family, and this many tested batches."""
        if family == "portland":
            return self.with_(self.families["study"]) if batches <= MAX_STUDY_BATCHES else self
        start = self if family == "production" else self.with_(self.families["study"])
        return start.with_(self.families[family])

    def with_(self, other: "Prior") -> "Prior":
        """These beliefs, but `other`'s where it has any."""
        return replace(self, **{p: {**getattr(self, p), **getattr(other, p)} for p in PARTS})


def belief(table: Beliefs, name: str) -> Sequence[float]:
    """The entry for `name`, or else for its family."""
    return table[name if name in table else generic(name)]


def generic(name: str) -> str:
    """The name that stands for all like this one: "k:" for "k:ash", ".trend" for "mix.trend"."""
    return name[: name.index(":") + 1] if ":" in name else name[name.index(".") :]
