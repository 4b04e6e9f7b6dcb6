"""Checking a register, and starting one."""

import os
from pathlib import Path

from curecast.errors import InputError
from curecast.reader import export
from curecast.reader.mapping import Columns
from curecast.reader.reading import ReadReport, RegisterLike, examine
from curecast.reader.sheets import Source
from curecast.register import writing


def check(
    register: RegisterLike,
    *,
    columns: Columns | None = None,
    mixes: Source | None = None,
    sheet: str | None = None,
) -> ReadReport:
    """How each column of a register is read, and what looks wrong in it.

    The options are those of `read`. A file that cannot be read raises nothing: the report lists
    its `problems`, beside the columns as far as they were understood.
    """
    return examine(register, columns=columns, mixes=mixes, sheet=sheet)


def template(path: str | os.PathLike[str], units: str = "si") -> None:
    """Write a blank xlsx or CSV register with one example row. It never replaces a file."""
    target, tables = Path(path), export.blank_tables(units)
    if target.suffix.lower() not in (".xlsx", ".csv"):
        raise InputError(f"Cannot write {target}. End the name in .xlsx or .csv.")
    if target.exists():
        raise InputError(f"{target} exists, and may hold your results. Name another file.")
    writing.write(tables if target.suffix.lower() == ".xlsx" else tables["Register"], target)
