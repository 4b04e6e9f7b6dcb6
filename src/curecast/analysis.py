"""The shape that the result of every public function shares."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import pandas as pd

from curecast.notes import worded
from curecast.register.schema import table_in
from curecast.units import check_units


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """A main table, and what the user should know beside it. Subclasses add further tables.

    Attributes:
        table: One row for each thing that was asked about.
        notes: What was assumed, and what to beware of.
        materials: The user's own materials, where a table holds amounts of them.
    """

    table: pd.DataFrame
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    materials: tuple[str, ...] = field(default=(), kw_only=True)

    @property
    def summary(self) -> pd.DataFrame:
        """The part of `table` that a person reads first."""
        return self.table

    def in_units(self, units: str) -> Self:
        """This SI result with its tables and notes in "si" or "us" units."""
        check_units(units)
        if units == "si":
            return self
        changed: dict[str, Any] = {"notes": tuple(worded(note, units) for note in self.notes)}
        for name, held in self._parts().items():
            if isinstance(held, pd.DataFrame):
                changed[name] = table_in(units, held, self.materials)
            else:
                changed[name] = {k: table_in(units, t, self.materials) for k, t in held.items()}
        return replace(self, **changed)

    def __repr__(self) -> str:
        sizes = [
            f"{title}: {len(table):,} rows"
            for name, held in self._parts().items()
            for title, table in (held if isinstance(held, dict) else {name: held}).items()
        ]
        return f"<{type(self).__name__} {', '.join(sizes)}, notes: {len(self.notes)}>"

    def _parts(self) -> dict[str, Any]:
        """The fields that hold a table, or tables by title."""
        parts = {part.name: getattr(self, part.name) for part in fields(self) if part.init}
        return {
            name: held
            for name, held in parts.items()
            if isinstance(
                next(iter(held.values()), 0) if type(held) is dict else held, pd.DataFrame
            )
        }
