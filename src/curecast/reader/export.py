"""Workbooks that `read` understands: a whole register, a marked copy, and a blank one."""

import io
from datetime import date
from functools import cache

import numpy as np
import pandas as pd

from curecast.notes import in_shell, worded
from curecast.reader.report import ReadReport
from curecast.reader.typed import as_text
from curecast.reader.vocabulary import data
from curecast.register.register import Register
from curecast.register.writing import to_xlsx
from curecast.units import check_units

_SHOWN = {False: {}, True: {"num_format": "yyyy-mm-dd"}}
_FILLS = {"": {}, "set aside": {"bg_color": "#FFC7CE"}, "repaired": {"bg_color": "#FFEB9C"}}


def specimen_table(register: Register) -> pd.DataFrame:
    """One row per specimen, void ones too, each with all of its batch's columns.

    A batch has a further row with no strength if it has no specimen, or none but of another kind
    than it is judged on.
    """
    specimens, judged_on = register.specimens, register.labels("specimen")
    rows = specimens["row"].to_numpy()
    other = (specimens["specimen"].to_numpy() != judged_on[rows]) | (specimens["curing"] == "site")
    waiting = np.union1d(np.setdiff1d(np.arange(len(register)), rows), rows[other])
    blanks = {"row": waiting, "specimen": judged_on[waiting], "curing": "", "void": False}
    parts = [part for part in (specimens, pd.DataFrame(blanks)) if len(part)] or [specimens]
    lines = pd.concat(parts).reindex(columns=specimens.columns).sort_values("row", kind="stable")
    details = register.batches.drop(columns="specimen", errors="ignore").iloc[lines["row"]]
    lines = lines.drop(columns="row").reset_index(drop=True)
    return pd.concat([details.reset_index(drop=True), lines], axis=1)


def marked_workbook(report: ReadReport) -> bytes:
    """A copy of the file's values, with each cell that was set aside in red and each that was
    repaired in yellow, and the reason in its comment."""
    import xlsxwriter
    from xlsxwriter.utility import xl_cell_to_rowcol

    options = {"in_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(buffer := io.BytesIO(), options) as book:
        style = cache(lambda colour, dated: book.add_format(_FILLS[colour] | _SHOWN[dated]))
        for sheet in report.trace.sheets:
            page = book.add_worksheet(sheet.name[:31] or None)
            page.set_column(0, len(sheet.columns), 14)
            marked = report.cells[report.cells["sheet"] == sheet.name]
            actions = {xl_cell_to_rowcol(cell.cell): cell.action for cell in marked.itertuples()}
            for place, values in enumerate(sheet.columns):
                for row in np.flatnonzero(values != "").tolist():
                    shown = style(actions.get((row, place), ""), isinstance(values[row], date))
                    if isinstance(values[row], float | int | date):
                        page.write(row, place, values[row], shown)
                    else:
                        page.write_string(row, place, as_text(values[row]), shown)
            for cell in marked.itertuples():
                reason = worded(cell.reason, option=in_shell)
                page.write_comment(cell.cell, f"'{cell.typed}' {reason}")
    return buffer.getvalue()


def blank_tables(system: str = "si") -> dict[str, pd.DataFrame]:
    """A blank register with one example row, in "si" or "us" units, and a guide to its columns."""
    check_units(system)
    columns = data("template")["columns"]
    example = dict(column[2:4] if system == "us" else column[:2] for column in columns)
    guide = pd.DataFrame({"Heading": list(example), "What to enter": [c[-1] for c in columns]})
    return {"Register": pd.DataFrame([example]), "Guide": guide}


def blank_workbook(system: str = "si") -> bytes:
    """`blank_tables` as an xlsx file."""
    return to_xlsx(blank_tables(system))
