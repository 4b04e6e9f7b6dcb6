"""`curecast check`, `template` and `due`."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import typer

import curecast
from curecast.cli.console import note
from curecast.cli.options import DATE, REGISTER, destination, option
from curecast.cli.output import Output, Units
from curecast.cli.reading import Reading
from curecast.errors import InputError
from curecast.files import write_file

SHOWN_OF_A_KIND = 8


def check(
    register: Path = REGISTER,
    *,
    show: Literal["table", "columns", "findings", "cells"] | None = option(
        "Give the table, columns, findings or cells in full. A file, csv or json gets the table."
    ),
    save_mapping: Path | None = destination("Save how columns were settled, as JSON."),
    reading: Reading,
    out: Output,
) -> None:
    """Show how each column is read, what is skipped and what looks wrong. Nothing is deleted.

    Examples:

      curecast check register.xlsx
      curecast check register.xlsx -o tidy.csv
      curecast check register.xlsx -o marked.xlsx --show cells
      curecast check cubes.csv --column "Binder A=cement" --save-mapping lab.json
    """
    from curecast.reader import export, mapping

    report = reading.examine(register, strict=False)
    if show == "cells" and out.output and out.to_workbook and report.trace.sheets:
        write_file(out.output, export.marked_workbook(report))
        note(f"Wrote {out.output}: cells set aside are red, and repaired ones yellow.")
    elif show == "cells":
        out.show({"Cells": report.cells})
    if (read := report.register) is None:
        if out.on_screen and show != "cells":
            out.show({}, {"Columns": report.summary})
        raise InputError(*report.problems)
    if show is None and out.on_screen:
        found = report.findings.groupby("check", sort=False).head(SHOWN_OF_A_KIND)
        found = found.assign(where=[at.removeprefix(f"{register.name}, ") for at in found["where"]])
        cells = report.cells.groupby("action", sort=False).head(3 * SHOWN_OF_A_KIND)
        out.show({}, {"Columns": report.summary, "Cells": cells, "Findings": found})
    elif show is None or show == "table":
        out.show({"Register": read.to_frame()}, materials=read.materials)
    elif show != "cells":
        out.show({show.title(): getattr(report, show)})
    note(_summary(read, report))
    if save_mapping is not None:
        mapping.save_mapping(report.mapping, save_mapping)
        note(f"Wrote {save_mapping}. Give it to any command with --mapping.")


def _summary(register: curecast.Register, report: curecast.ReadReport) -> str:
    read = (
        f"Batches: {len(register):,} ({register.pending().sum():,} pending). "
        f"Results: {len(register.results):,}. Specimens: {len(register.specimens):,}."
    )
    counts = {
        "columns whose role is not sure": (report.columns["certainty"] != "sure").sum(),
        **{f"cells {done}": n for done, n in report.cells["action"].value_counts().items()},
        **report.findings["check"].value_counts(sort=False),
    }
    if not (found := ", ".join(f"{what} ({n:,})" for what, n in counts.items() if n)):
        return f"{read} Nothing looks wrong."
    more = " --show cells and --show findings list them all."
    return f"{read} Flagged: {found}.{more * bool(max(counts.values()) > SHOWN_OF_A_KIND)}"


def template(
    file: Path | None = typer.Argument(None, help="xlsx or CSV. Default: register.xlsx."),
    output: Path | None = option("The same as FILE.", "--output", "-o"),
    units: Units = option("si or us, for the headers.", default="si"),
) -> None:
    """Write a blank register with units and one example row. It never replaces a file.

    Examples:

      curecast template
      curecast template breaks.xlsx --units us
    """
    if file and output:
        raise InputError("Name the file once: either as FILE or with -o.")
    path = file or output or Path("register.xlsx")
    curecast.template(path, units)
    note(f"Wrote {path}. Add a row for each batch, then run: curecast check {path}")


def due(
    register: Path = REGISTER,
    *,
    today: str | None = option("Default: the computer's date.", metavar=DATE),
    days_ahead: int = option("List later days too.", default=0, metavar="DAYS"),
    plan: list[str] | None = option("Such as P101=7,28x2, or 7,28 for all.", metavar="MIX=AGES"),
    reading: Reading,
    out: Output,
) -> None:
    """List the specimens to test today, and the late ones.

    A mix is tested at the ages that its latest batches were, unless --plan says otherwise.

    Examples:

      curecast due register.xlsx
      curecast due register.xlsx --days-ahead 2 --plan 7,28x2 --plan P101=3,7,28x2,56
    """
    plans = dict(map(_plan, plan or ()))
    found = curecast.due(reading.read(register), today, plans=plans, days_ahead=days_ahead)
    note(*found.notes)
    if found.table.empty:
        note(f"Nothing is due on {found.today}, and nothing is late.")
    titles = {"due": f"Due on {found.today}", "upcoming": "Coming up", "late": "Late"}
    parts = found.table.groupby("status", sort=False)
    out.show({"Due": found.table}, {titles[of]: rows.drop(columns="status") for of, rows in parts})


def _plan(text: str) -> tuple[str, dict[float, float]]:
    mix, _, tests = text.rpartition("=")
    parts = (test.lower().partition("x") for test in tests.split(","))
    try:
        return mix.strip(), {float(age): float(count or "nan") for age, _, count in parts}
    except ValueError:
        raise InputError(f"'{text}' is not a plan. Write it like P101=7,28x2.") from None
