"""A sheet's columns under their headers, and the log of what was made of them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from typing import Any

import numpy as np

from curecast.arrays import Flags, Ints
from curecast.notes import Note, Option, joined
from curecast.reader.cells import Cells
from curecast.reader.headers import AMOUNTS, RESULTS, Meaning
from curecast.reader.quantities import RATIOS
from curecast.reader.sheets import Sheet
from curecast.reader.typed import as_text
from curecast.register.columns import MATERIALS

Line = list[str]
REPAIRED = "repaired"
_MAX_ALIKE, _MAX_LISTED = 3, 6
# Without such a cell, a result is lost or has no recipe.
_COSTLY = (*RESULTS, *AMOUNTS, *RATIOS, "curing", "void", "valid", "batch", "mix_code", "surplus")
_ALL = "Checking the register lists them all."
_COUNT = "Cells set aside: {aside:,}. Cells repaired: {repaired:,}. One is {{first}}. " + _ALL


@dataclass
class Log:
    """Problems stop the reading, and notes say what was assumed.

    Attributes:
        findings: The check, place, batch and detail of each thing that looks wrong.
        faults: By column and row, the reason why a cell was set aside or repaired.
        settled: The readings that the user or the values decided, by header.
    """

    problems: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    findings: list[tuple[str, str, str, str]] = field(default_factory=list)
    faults: dict[tuple[SheetColumn, int], Note] = field(default_factory=dict)
    settled: dict[str, str] = field(default_factory=dict)

    def note(self, text: str, /, **values: Any) -> None:
        self.notes.append(Note(text, **values))

    def add(self, other: Log) -> None:
        for name in ("problems", "notes", "findings"):
            getattr(self, name).extend(getattr(other, name))
        self.faults |= other.faults
        self.settled |= other.settled

    def brief(self) -> tuple[str, ...]:
        """The count of bad cells, then the notes. One that recurs on many sheets is said once."""
        brief, alike = list[str](), dict[str, list[Note]]()
        aside = [cell for cell, reason in self.faults.items() if reason.kind != REPAIRED]
        for column, row in (aside or list(self.faults))[:1]:
            counts = {"aside": len(aside), "repaired": len(self.faults) - len(aside)}
            brief.append(Note(_COUNT.format(**counts), kind="cells", first=column.where(row)))
        for note in dict.fromkeys(self.notes):
            alike.setdefault(note.text if note.place and not note.kind else note, []).append(note)
        for note, *more in alike.values():
            again = joined([note, f"Likewise in {len(more):,} more places."])
            brief += [again] if len(more) >= _MAX_ALIKE else [note, *more]
        return tuple(brief)

    def refuse_losses(self) -> None:
        """Log a problem for each cause of lost results, with its first cell."""
        alike: dict[str, list[tuple[SheetColumn, int]]] = {}
        for (column, row), reason in self.faults.items():
            if column.kind in _COSTLY and not reason.kind:
                alike.setdefault(reason.text, []).append((column, row))
        for (column, row), *more in alike.values():
            text = "'{value}' {reason}" + f" The same goes for {len(more):,} more." * any(more)
            value, reason = short(column.shown(row)), self.faults[column, row]
            self.problems.append(Note(text, place=column.where(row), value=value, reason=reason))


@dataclass(eq=False, kw_only=True)
class SheetColumn(Cells, Meaning):
    """A column's cells and their meaning.

    Attributes:
        parts: The rows of its header, from the top.
        values: What it was read as: dates, or amounts and strengths in SI units.
        bad: Which of its cells are set aside.
        unit: With `treatment`, what became of its values, for the report.
    """

    table: Table
    place: int
    parts: tuple[str, ...]
    unit: str = ""
    treatment: str = ""
    values: np.ndarray = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.bad = np.zeros(len(self.raw), bool)
        if type(self.table) is Table:  # With no cycle, a large table is freed at once.
            self.table = weakref.proxy(self.table)

    @property
    def header(self) -> str:
        return " ".join(self.parts) or f"column {letters(self.place)}"

    @property
    def key(self) -> str:
        """What a mapping calls this column and no other."""
        shared = sum(other.parts == self.parts for other in self.table.columns) > 1 and self.parts
        return f"{self.header} (column {letters(self.place)})" if shared else self.header

    def reading(self, unit: str = "") -> str:
        """The column's meaning as a mapping would state it."""
        kind = self.kind
        if kind == "material":
            kind = self.name if self.name in MATERIALS else f"{self.role}:{self.name}"
        elif kind in ("covariate", "property", "factor"):
            kind = f"{kind}:{self.name}"
        return f"{kind}[{unit}]" if unit else kind

    def option(self, reading: str) -> Option:
        return Option("columns", {self.key: reading})

    def settle(self, unit: str = "") -> None:
        """Remember a reading that the values decided."""
        self.table.log.settled[self.key] = self.reading(unit)

    def where(self, row: int | np.integer | None = None) -> str:
        across = f"row {self.place + 1}" if self.table.turned else f"column {letters(self.place)}"
        return f"{self.table.where(row)}, {across}" + f" ('{short(self.header)}')" * any(self.parts)

    def note(self, text: str, /, **values: Any) -> None:
        """Log a note that may name the `header`."""
        self.table.log.note(text, header=self.header, **values)

    def refuse(self, text: str, row: int | None = None, **values: Any) -> None:
        self.table.log.problems.append(Note(text, place=self.where(row), **values))

    def set_aside(self, bad: Flags, reason: str, **values: Any) -> None:
        """Log the `bad` cells as not used. The `reason` follows each one's value."""
        if bad.any():
            self.bad, note = self.bad | bad, Note(reason, **values)
            self.table.log.faults |= {(self, row): note for row in np.flatnonzero(bad).tolist()}

    def repaired(self, bad: Flags, became: np.ndarray, reason: str) -> None:
        """Log the `bad` cells as read otherwise than they are typed, and so not set aside."""
        self.bad &= ~bad
        repair = cache(lambda text: Note(f"{reason}: read as {text}.", kind=REPAIRED))
        for row in np.flatnonzero(bad).tolist():
            self.table.log.faults[self, row] = repair(as_text(became[row]))


@dataclass(eq=False)
class Table:
    """The data under one header.

    Attributes:
        rows: Each data row's number on the sheet.
        titles: The lines above the `header`'s own.
        specimen: The specimen that the title, the sheet's name or the loads show.
        age: The age that the title or the sheet's name states.
        verbatim: Whether curecast or a program wrote the table, so that no label is a slip.
        turned: Whether the sheet has a batch in each column.
    """

    sheet: Sheet
    rows: Ints
    header: list[Line]
    titles: list[Line] = field(default_factory=list)
    columns: list[SheetColumn] = field(default_factory=list)
    log: Log = field(default_factory=Log)
    specimen: str = ""
    age: float | None = None
    verbatim: bool = False
    turned: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, rows: Flags) -> Table:
        """Drop all other rows."""
        if not rows.all():
            self.columns = [replace(column, raw=column.raw[rows]) for column in self.columns]
            self.rows = self.rows[rows]
        return self

    def of(self, *kinds: str) -> list[SheetColumn]:
        return [column for column in self.columns if column.kind in kinds]

    def first(self, *kinds: str) -> SheetColumn | None:
        return next(iter(self.of(*kinds)), None)

    def at(self, age: float | None, kind: str = "strength_mpa") -> list[SheetColumn]:
        """The columns of results whose header has this age."""
        return [column for column in self.of(kind) if column.age == age]

    def filled(self, *kinds: str) -> Flags:
        """Which rows have anything in a column of these kinds."""
        return self.any_of(column.filled for column in self.of(*kinds))

    def tested_ages(self) -> list[Flags]:
        """For each age in the headers that has results, the rows that have one."""
        tested = {column: column.numbers().values > 0 for column in self.of(*RESULTS) if column.age}
        ages = {column.age for column, rows in tested.items() if rows.any()}
        return [self.any_of(rows for c, rows in tested.items() if c.age == age) for age in ages]

    def any_of(self, masks: Iterable[Flags] = ()) -> Flags:
        return reduce(np.logical_or, masks, np.zeros(len(self), bool))

    def every_cell(self, test: Callable[[Any], object]) -> Flags:
        """Which rows have no number, and only cells that pass `test`."""
        rows = ~self.any_of(column.filled for column in self.columns if not column.has_text)
        for column in reversed(self.columns):
            if (open_ := rows & column.filled).any():
                rows[open_] = Cells(column.raw[open_]).each(test, bool)
        return rows

    def line(self, row: int | np.integer) -> Line:
        return [column.shown(row) for column in self.columns]

    def where(self, row: int | np.integer | None = None) -> str:
        if row is None:
            return self.sheet.title
        down = f"column {letters(self.rows[row] - 1)}" if self.turned else f"row {self.rows[row]}"
        return f"{self.sheet.title}, {down}"

    def flag(self, rows: Flags, check: str, detail: str | np.ndarray, note: str = "") -> None:
        """Log a finding for each of `rows`, and a note that lists the first few."""
        at, details = np.flatnonzero(rows), np.broadcast_to(np.array(detail, object), len(self))
        self.log.findings += [(check, self.where(row), "", details[row]) for row in at]
        if len(at) and note:
            numbers, remedy = listed(self.rows[at]), _ALL * (len(at) > _MAX_LISTED)
            said = f"rows {numbers}" if len(at) > 1 else f"row {numbers}"
            self.log.note(note, place=self.where(), remedy=remedy, rows=said)


def letters(place: int) -> str:
    """A column's letters in a spreadsheet; place 0 is A."""
    return letters(place // 26 - 1) + chr(ord("A") + place % 26) if place >= 0 else ""


def short(text: str) -> str:
    """A user's text, cut to fit in a message."""
    text = " ".join(text[:200].split())
    return text if len(text) <= 60 else f"{text[:59]}…"


def listed(items: Iterable[object], most: int = _MAX_LISTED) -> str:
    """The first few distinct `items`, and how many more there are."""
    every = list(dict.fromkeys(items))
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(short(str(item)) for item in every[:most]) + more


def quoted(columns: Iterable[SheetColumn]) -> str:
    return listed((f"'{column.header}'" for column in columns), 40)
