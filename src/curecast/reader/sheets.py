"""A file or a DataFrame as grids of cells."""

import csv
import io
import os
import re
import zipfile
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from curecast.errors import InputError
from curecast.register.writing import FORMULA_START

MAX_ROWS = 2_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 100_000_000
MAX_WORKBOOK_CELLS = 40_000_000
MAX_BYTES = 1_000_000_000
"""For a file, and for a workbook once unpacked."""
TOP_ROWS = 60
"""A header must lie within this many rows of the top."""

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CODECS = ["ascii", "utf_8", "utf_16", "cp1252", "cp1251", "gb2312"]
_DEFUSED = re.compile(f"'(?:{FORMULA_START})")
_STRAY_ROWS = 50_000
_FILLED_CELL = rb'c r="([A-Z]{%d,3})(\d+)"[^>/]*>\s*<[^/]'


@dataclass(frozen=True)
class Upload:
    """A file that is held in memory."""

    name: str
    content: bytes = field(repr=False)


Source: TypeAlias = pd.DataFrame | Upload | str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Sheet:
    """A grid of cells, column by column.

    Attributes:
        headers: A DataFrame's column names. In a file the header is still among the cells.
        merged: The last (row, column) of each merged range, by its first.
        strays: The addresses of the workbook's cells that lie far below all others, left unread.
        fields: How many fields the `separator` makes of each of a text file's first lines.
    """

    file: str
    name: str
    columns: list[np.ndarray]
    headers: tuple[str, ...] | None = None
    merged: dict[tuple[int, int], tuple[int, int]] = field(default_factory=dict)
    hidden: bool = False
    strays: tuple[str, ...] = ()
    separator: str = ""
    fields: tuple[int, ...] = ()

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def title(self) -> str:
        return f"{self.file}, sheet '{self.name}'" if self.name else self.file

    def rows(self, count: int | None = None) -> list[list[Any]]:
        return [list(row) for row in zip(*(c[:count].tolist() for c in self.columns), strict=True)]


def load(source: Source) -> list[Sheet]:
    """The sheets of an xlsx, xls or ods workbook, or the one sheet of a text file or DataFrame."""
    if isinstance(source, pd.DataFrame):
        return [_from_frame(source)]
    upload = source if isinstance(source, Upload) else opened(source)
    _limit(upload.name, len(upload.content), MAX_BYTES, "bytes")
    is_workbook = upload.content.startswith((_ZIP, _OLD_EXCEL))
    return _from_workbook(upload) if is_workbook else [_from_text(upload)]


def opened(source: object) -> Upload:
    """The file at a path, read into memory."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A register is a path or a DataFrame, not a {type(source).__name__}.")
    try:
        _limit((path := Path(source)).name, path.stat().st_size, MAX_BYTES, "bytes")
        return Upload(path.name, path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the file's name.") from error


def _limit(file: str, size: int, most: int, what: str) -> None:
    if size > most:
        remedy = "Split it, or remove what is not part of the register."
        raise InputError(f"{file} has {size:,} {what}, and the limit is {most:,}. {remedy}")


def _limit_grid(file: str, rows: int, columns: int, max_cells: int) -> None:
    _limit(file, columns, MAX_COLUMNS, "columns")
    _limit(file, rows if rows > MAX_ROWS + TOP_ROWS else 0, MAX_ROWS, "rows")
    _limit(file, rows * columns, max_cells, "cells")


def _from_frame(frame: pd.DataFrame) -> Sheet:
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    _limit_grid("The table", len(frame), len(frame.columns), MAX_CELLS)
    levels = (map(str, header if isinstance(header, tuple) else [header]) for header in frame)
    headers = tuple(" ".join(p for p in parts if not p.startswith("Unnamed: ")) for parts in levels)
    return Sheet("The table", "", [np.asarray(cells.array) for _, cells in frame.items()], headers)


def _from_text(upload: Upload) -> Sheet:
    from charset_normalizer import from_bytes

    name, content = upload.name, upload.content
    # With a longer sample, UTF-8 can be taken for Chinese; with gb18030, so can Windows-1252.
    found = from_bytes(content, cp_isolation=_CODECS, threshold=1, steps=1, chunk_size=48).best()
    if found is None or "\0" in (text := str(found)):
        raise InputError(f"{name} is neither a workbook nor text. Save it as xlsx or CSV.")
    if not text or text.isspace():
        raise InputError(f"{name} is empty. Start from curecast's template.")

    def parsed(width: int) -> pd.DataFrame:
        _limit_grid(name, max(text.count("\n"), text.count("\r")), width, MAX_CELLS)
        # A first line of full width keeps the parser from taking surplus fields for an index.
        lines = io.BytesIO((separator.join("-" * width) + "\n" + text).encode())
        as_typed: dict[str, Any] = {"dtype": object, "na_filter": False, "skip_blank_lines": False}
        return pd.read_csv(lines, sep=separator, skipinitialspace=True, **as_typed)

    csv.field_size_limit(max(csv.field_size_limit(), 1_000_000))
    try:
        top = list(islice(io.StringIO(text[:1_000_000], newline=""), 4 * TOP_ROWS))
        counts = {mark: [len(row) for row in csv.reader(top, delimiter=mark)] for mark in "\t;|,"}
        # The separator splits the most lines, and into the most equal numbers of fields.
        split = {mark: [count for count in counts[mark] if count > 1] for mark in counts}
        separator = max(split, key=lambda mark: (len(split[mark]), -len(set(split[mark]))))
        try:
            grid = parsed(max(counts[separator]))
        except pd.errors.ParserError:  # A later line has more fields.
            every = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            grid = parsed(max(map(len, every)))
    except (csv.Error, pd.errors.ParserError) as error:
        cause = "has a quotation mark that is never closed, or is cut short"
        raise InputError(f"{name} {cause}. Save it again.") from error
    columns = [values.to_numpy() for _, values in grid.items()]
    if _DEFUSED.search(text):
        columns = [np.array([v[bool(_DEFUSED.match(v)) :] for v in c], object) for c in columns]
    return Sheet(name, "", columns, separator=separator, fields=tuple(counts[separator]))


def _from_workbook(upload: Upload) -> list[Sheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sheets, cells, ods = [], 0, b"opendocument" in upload.content[:200]
    try:
        content, strays = _trimmed(upload) if upload.content[:4] == _ZIP else (upload.content, ())
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for about in (one for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet):
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=not ods)
            height, width = (sheet.end[0] + 1, sheet.end[1] + 1) if sheet.end else (0, 0)
            _limit_grid(upload.name, height, width, MAX_WORKBOOK_CELLS)
            _limit(upload.name, cells := cells + height * width, MAX_WORKBOOK_CELLS, "cells")
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            columns = list(np.array(rows, dtype=object).T)
            merged = {} if ods else dict(sheet.merged_cell_ranges)
            hidden = about.visible != SheetVisibleEnum.Visible
            sheets.append(Sheet(upload.name, about.name, columns, None, merged, hidden, strays))
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # The library's panics do not derive from Exception.
        raise InputError(
            f"{upload.name} is damaged, has a password or is not a workbook ({error}). "
            "Open it in your spreadsheet program and save it again as xlsx."
        ) from error
    return sheets


def _trimmed(upload: Upload) -> tuple[bytes, tuple[str, ...]]:
    """A workbook without its stray cells, each of which would make a vast grid of blanks."""
    strays: list[str] = []
    with zipfile.ZipFile(io.BytesIO(upload.content)) as archive:
        size = sum(part.file_size for part in archive.infolist())
        _limit(upload.name, size, MAX_BYTES, "bytes when unpacked")
        parts = {name: archive.read(name) for name in archive.namelist()}
    for name, xml in parts.items():
        last = re.match(rb'<row r="(\d+)', xml[max(xml.rfind(b"<row r="), 0) :])
        sparse = last and int(last[1]) > _STRAY_ROWS + xml.count(b"<row r=")
        if not name.endswith(".xml") or not (sparse or re.search(_FILLED_CELL % 2, xml)):
            continue
        cells = re.findall(_FILLED_CELL % 1, xml)
        rows = np.array([0, *(int(row) for _, row in cells)])
        kept = next(iter(np.flatnonzero(np.diff(rows) > _STRAY_ROWS)), len(cells))
        if 0 < len(cells) - kept <= TOP_ROWS:
            strays += [(letters + row).decode() for letters, row in cells[kept:]]
            start = xml.index(b'<row r="%d"' % rows[kept + 1])
            parts[name], cells = xml[:start] + xml[xml.rindex(b"</sheetData>") :], cells[:kept]
        widest = max((letters for letters, _ in cells), key=lambda t: (len(t), t), default=b"")
        width = sum((letter - 64) * 26**place for place, letter in enumerate(widest[::-1]))
        _limit_grid(upload.name, int(rows[len(cells)]), width, MAX_WORKBOOK_CELLS)
    if not strays:
        return upload.content, ()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return packed.getvalue(), tuple(strays)
