"""Tables laid out for a terminal. No number is ever cut short, and users' text stays text."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from curecast.arrays import Floats
from curecast.cli.console import note, printable
from curecast.notes import in_shell, worded
from curecast.register.schema import Column
from curecast.units import specimen_in

MAX_ROWS = 100
MAX_CHARACTERS = 1000
WIDTH_WHEN_PIPED = 100
# Text wraps, but into a column no narrower than this.
_WRAPPED_WIDTH = 22
_GAP = 2


@dataclass(frozen=True)
class _Column:
    words: str
    unit: str
    cells: list[str]
    numeric: bool

    def width(self, most: int) -> int:
        """The width that holds every word of the header, and each cell if not wider than `most`."""
        longest = max(map(cell_len, self.cells), default=0)
        header = max(map(cell_len, [*self.words.split(), self.unit]))
        return max(min(header, most), longest if self.numeric else min(longest, most))


def print_tables(
    tables: Mapping[str, pd.DataFrame], system: str, materials: Collection[str] = ()
) -> None:
    """Print the first rows of each SI table, in the "si" or the "us" system."""
    width = shutil.get_terminal_size((WIDTH_WHEN_PIPED, 24)).columns
    console = Console(width=width, highlight=False, markup=False, emoji=False)
    for position, (title, table) in enumerate(tables.items()):
        if position:
            console.print()
        if title:
            console.print(Text(printable(worded(title, system, in_shell)), style="bold"))
        if table.empty:
            console.print("(none)")
            continue
        head = table.head(MAX_ROWS)
        columns = [_column(str(name), values, system, materials) for name, values in head.items()]
        filled = [column for column in columns if any(column.cells)]
        for number, block in enumerate(_blocks(filled or columns, width)):
            if number:
                console.print()
            console.print(_laid_out(block, width))
        if len(table) > MAX_ROWS:
            note(
                f"These are the first {MAX_ROWS} of {len(table):,} rows. "
                "For all of them, add -o FILE.xlsx or --format csv."
            )


def _column(name: str, values: pd.Series, system: str, materials: Collection[str]) -> _Column:
    if (inferred := values.infer_objects()).dtype.kind in "iuf":
        column = Column.of(name, system, materials)
        cells = _numbers(column.unit.from_si(inferred.to_numpy(dtype=float, na_value=np.nan)))
        return _Column(printable(column.label), column.unit.label, cells, numeric=True)
    cells = [_text(worded(value, system, in_shell)) for value in values.tolist()]
    if name == "specimen":
        cells = [specimen_in(system, cell) for cell in cells]
    return _Column(printable(Column.of(name).label), "", cells, numeric=False)


def _numbers(values: Floats) -> list[str]:
    """One number of decimals for a column: as typed if it was, else about three figures."""
    finite = np.abs(values[np.isfinite(values)])
    largest = finite.max(initial=0)
    typical = np.median(finite[finite > 0]) if largest else 0
    if largest >= 1e12 or 0 < largest < 0.01:
        return ["" if np.isnan(value) else f"{value:.3g}" for value in values]
    decimals = 0 if typical >= 100 else 1 if typical >= 10 else 2 if typical >= 1 else 3
    most = 0 if typical >= 1000 else max(decimals, 1) + 1
    typed = (d for d in range(most + 1) if (abs(finite.round(d) - finite) < 1e-9).all())
    decimals = next(typed, decimals)
    return ["" if np.isnan(value) else f"{value:z.{decimals}f}" for value in values]


def _text(value: object) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}" if value == value.normalize() else f"{value:%Y-%m-%d %H:%M}"
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    cut = text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}..."
    return printable(cut).replace("\n", " ")


def _blocks(columns: list[_Column], width: int) -> Iterator[list[_Column]]:
    """Split a table that is too wide into several, each led by the first column."""
    block = columns[:1]
    for column in columns[1:]:
        if len(block) > 1 and _needed([*block, column], _WRAPPED_WIDTH) > width:
            yield block
            block = columns[:1]
        block.append(column)
    yield block


def _needed(columns: list[_Column], most: int) -> int:
    return sum(column.width(most) + _GAP for column in columns) - _GAP


def _laid_out(columns: list[_Column], width: int) -> Table:
    fitting = (most for most in range(width, 0, -1) if _needed(columns, most) <= width)
    most = next(fitting, _WRAPPED_WIDTH)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in columns:
        table.add_column(
            Text(f"{column.words}\n{column.unit}".strip()),
            justify="right" if column.numeric else "left",
            width=column.width(most),
            overflow="fold",
        )
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*map(Text, row))
    return table
