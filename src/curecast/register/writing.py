"""Tables as CSV, JSON or xlsx. Text stays text: a spreadsheet never runs it as a formula."""

import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from curecast.errors import InputError
from curecast.files import write_file

Tables: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame]
"""One table, or several by title."""

_XLSX_ROWS, _XLSX_COLUMNS, _SHEET_NAME_LENGTH = 1_048_576, 16_384, 31
_XLSX_TEXT = 32_767
FORMULA_START = r"'*(?:\s*[=+\-@]|[\t\r])"
"""Text that gets an apostrophe in CSV. So does the same behind apostrophes, to be read back."""


def to_csv(tables: Tables) -> str:
    """CSV text. Several tables follow one another, each under its title."""
    if isinstance(tables, pd.DataFrame):
        safe = tables.apply(_defused_column) if len(tables) else tables
        safe = safe.rename(columns=_defused)
        return safe.to_csv(index=False, lineterminator="\n", float_format="%.15g")
    if len(tables) == 1:
        return to_csv(*tables.values())
    titled = (to_csv(pd.DataFrame(columns=[title])) + to_csv(t) for title, t in tables.items())
    return "\n".join(titled)


def to_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as plain Python values: None for a blank, ISO text for a date."""
    dates = {name: _iso(values) for name, values in table.items() if values.dtype.kind == "M"}
    plain = table.copy(deep=False)
    for name, text in dates.items():
        plain[name] = text
    return json.loads(plain.to_json(orient="records", date_format="iso", default_handler=str))


def to_json(tables: Tables) -> str:
    """A list of rows, or for several tables an object of such lists by title."""
    if isinstance(tables, pd.DataFrame):
        return json.dumps(to_records(tables)) + "\n"
    return json.dumps({title: to_records(table) for title, table in tables.items()}) + "\n"


def to_xlsx(tables: Tables) -> bytes:
    """A workbook with a sheet for each table, its header bold and frozen."""
    from rustpy_xlsxwriter import write_worksheets

    sheets: dict[str, Any] = {}
    titled = {"Sheet1": tables} if isinstance(tables, pd.DataFrame) else tables
    for title, table in titled.items():
        if len(table) >= _XLSX_ROWS or table.shape[1] > _XLSX_COLUMNS:
            raise InputError(f"{len(table):,} rows do not fit on an xlsx sheet. Write a CSV.")
        plain = table.apply(_fitted).astype(object).where(table.notna(), None).rename(columns=str)
        # The header is taken from the first row.
        rows = plain.to_dict("records") or [dict.fromkeys(plain)]
        sheets[_sheet_name(title, list(sheets))] = rows
    write_worksheets(
        list(sheets.items()),
        buffer := io.BytesIO(),
        freeze_panes={"general": {"row": 1}},
        datetime_format="yyyy-mm-dd",
        inf_value="inf",
        bold_headers=True,
        column_width={"general": 18},
    )
    return buffer.getvalue()


def write(tables: Tables, path: str | os.PathLike[str]) -> None:
    """Write the kind of file that `path` ends in: all of it, or nothing."""
    match Path(path).suffix.lower():
        case ".xlsx":
            content = to_xlsx(tables)
        case ".json":
            content = to_json(tables).encode()
        case ".csv":
            # Excel takes a CSV for UTF-8 only if it starts with a byte-order mark.
            content = (text := to_csv(tables)).encode("ascii" if text.isascii() else "utf-8-sig")
        case _:
            raise InputError(f"Cannot write {path}. End the name in .csv, .json or .xlsx.")
    write_file(path, content)


def _defused(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and re.match(FORMULA_START, value) else value


def _defused_column(values: pd.Series) -> pd.Series:
    return values if values.dtype.kind in "biufMm" else values.astype(object).map(_defused)


def _iso(dates: pd.Series) -> pd.Series:
    whole_days = (dates.dropna() == dates.dropna().dt.normalize()).all()
    return dates.dt.strftime("%Y-%m-%d" if whole_days else "%Y-%m-%dT%H:%M:%S")


def _fitted(cells: pd.Series) -> pd.Series:
    """A cell holds only so much text, and no date before 1900."""
    if cells.dtype.kind == "M" and (cells.dt.year < 1900).any():
        return _iso(cells)
    if cells.dtype.kind == "O":
        return cells.map(lambda value: value[:_XLSX_TEXT] if isinstance(value, str) else value)
    return cells


def _sheet_name(title: str, taken: list[str]) -> str:
    name = re.sub(r"[\[\]:*?/\\']", " ", title)[:_SHEET_NAME_LENGTH].strip() or "Sheet"
    clash = name.lower() in (other.lower() for other in taken)
    return f"{name[: _SHEET_NAME_LENGTH - 4]} {len(taken) + 1}" if clash else name
