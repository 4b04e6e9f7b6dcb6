"""The options that say how to read a register."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import curecast
from curecast.cli.console import note, shown_units
from curecast.cli.options import option
from curecast.errors import InputError

PANEL = "Reading the register"


@dataclass
class Reading:
    """Shared by every command that reads a register.

    Columns are read as they were for a saved model, and a second file's as the first's were.
    """

    column: list[str] | None = option(
        'How to read a column, such as "Binder A=cement". Repeat for others.',
        metavar="HEADER=NAME[UNIT]",
        panel=PANEL,
    )
    mapping: Path | None = option("Saved by `check --save-mapping`.", metavar="FILE", panel=PANEL)
    mixes: Path | None = option("The recipe of each mix code.", metavar="FILE", panel=PANEL)
    sheet: str | None = option("Read only this sheet's results.", metavar="NAME", panel=PANEL)
    like: Mapping[str, str] = field(default_factory=dict, init=False)
    said: tuple[str, ...] = field(default=(), init=False)

    def model(self, path: Path | None) -> curecast.Model | None:
        """The model in this file, if one is named."""
        if path is None:
            return None
        model = curecast.load(path)
        note(*model.history)
        self.like = model.mapping
        return model

    def read(self, path: Path) -> curecast.Register:
        """Read a register, and pass on what was assumed."""
        return self._noted(curecast.read(path, **self._options()))

    def examine(self, path: Path, *, strict: bool = True) -> curecast.ReadReport:
        """Read as `read` does, with a report. Unless `strict`, problems are left in it."""
        from curecast.reader.reading import examine

        report = examine(path, **self._options())
        if report.register is not None:
            self._noted(report.register)
        elif strict:
            raise InputError(*report.problems)
        return report

    def _options(self) -> dict[str, Any]:
        from curecast.reader.mapping import as_mapping

        like = {**self.like, **as_mapping(self.mapping)}
        return {"columns": self.column, "mixes": self.mixes, "sheet": self.sheet, "like": like}

    def _noted(self, register: curecast.Register) -> curecast.Register:
        shown_units.setdefault("register", register.units)
        note(*(text for text in register.notes if text not in self.said))
        self.like, self.said, self.sheet = register.mapping, register.notes, None
        return register
