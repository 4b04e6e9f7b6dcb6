"""The options that say where a table goes, and showing it."""

from __future__ import annotations

import io
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from curecast.cli.console import note, printable, shown_units, units_on_screen
from curecast.cli.options import destination, option
from curecast.notes import in_shell

if TYPE_CHECKING:
    import pandas as pd

Units = Literal["si", "us"]


@dataclass(frozen=True)
class UnitsOption:
    """Shared by every command that takes or shows a quantity."""

    asked_units: Units | None = option(
        "si or us, for what you type and get. Default: si, but shown as in the register.", "--units"
    )

    def __post_init__(self) -> None:
        shown_units["asked"] = self.asked_units or ""

    @property
    def units(self) -> str:
        """Of typed figures, and of data for a program."""
        return self.asked_units or "si"

    def strength_mpa(self, typed: float) -> float:
        from curecast.register.schema import to_si

        return to_si(typed, "strength_mpa", self.units)


@dataclass(frozen=True)
class Output(UnitsOption):
    """Shared by every command that gives a table."""

    format: Literal["table", "csv", "json"] = option("table, csv or json.", default="table")
    output: Path | None = destination(
        "Write to a csv, json or xlsx file.", "--output", "-o", suffixes=("csv", "json", "xlsx")
    )

    @property
    def on_screen(self) -> bool:
        """Whether a person, and not a program, will read the table."""
        return self.output is None and self.format == "table"

    @property
    def to_workbook(self) -> bool:
        return self.output is not None and self.output.suffix.lower() == ".xlsx"

    def show(
        self,
        tables: Mapping[Any, pd.DataFrame],
        screen: Mapping[Any, pd.DataFrame] | None = None,
        materials: Collection[str] = (),
    ) -> None:
        """Print or write titled SI tables. A person gets those of `screen` that have rows.

        `materials` names the columns that hold kg/m³ of the user's own materials.
        """
        if self.on_screen:
            from curecast.cli.screen import print_tables

            if screen is not None:
                tables = {title: table for title, table in screen.items() if len(table)}
            print_tables(tables, units_on_screen(), materials)
            return
        from curecast.register import schema, writing

        shown = {
            str(title): schema.table_in(self.units, table, materials, in_shell)
            for title, table in tables.items()
        }
        content = next(iter(shown.values())) if len(shown) == 1 else shown
        if self.output is not None:
            writing.write(content, self.output)
            note(f"Wrote {self.output}")
        else:
            _print_data((writing.to_csv if self.format == "csv" else writing.to_json)(content))


def save_chart(chart: Any, path: Path) -> None:
    from curecast.present import rendering

    rendering.save(chart, path)
    note(f"Wrote {path}")


def _print_data(text: str) -> None:
    """A file or a pipe gets UTF-8, whatever the console's encoding, so that no name is lost."""
    if sys.stdout.isatty():
        text = printable(text)
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # Flushed here, a pipe that closes early fails inside Typer, which then exits quietly.
    print(text, end="", flush=True)
