"""The report of one reading: how each column was treated, what was set aside, and what looks
wrong. The checks flag, and never delete."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.notes import Note
from curecast.reader.batches import MAX_RANGE, contents, very_high
from curecast.reader.cells import first_rows, groups_of, turn_within
from curecast.reader.headers import RESULTS
from curecast.reader.records import Records
from curecast.reader.roles import LIKELY, SURE
from curecast.reader.sheets import Sheet
from curecast.reader.table import REPAIRED, Log, SheetColumn, Table, letters, short
from curecast.reader.typed import as_text
from curecast.reader.vocabulary import data
from curecast.register import recipes
from curecast.register.columns import MEASUREMENTS
from curecast.register.grades import find_grade
from curecast.register.materials import ENTRAPPED_AIR_PCT, relative_density
from curecast.register.register import Register
from curecast.register.schema import table_in

_COLUMNS = ["sheet", "column", "header", "name", "unit", "treated_as", "samples"]
_COLUMNS += ["certainty", "key"]
_CELLS = ("sheet", "cell", "header", "typed", "action", "reason")
_CERTAINTIES = ("guess", "likely", "sure")
Doubt = tuple[str, int, str]
"""The name of a check, the position of the batch that fails it, and the figures."""

VOLUME_TOLERANCE = 0.10
MAX_FALL = 0.10
_AT = "{strength_mpa:mpa} at {age_days:g} days"
_KEYS = ["row", "specimen", "curing"]


@dataclass
class Trace(Log):
    """The log of one reading, with what each stage made as far as it got."""

    sheets: list[Sheet] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    records: Records | None = None


@dataclass(frozen=True, eq=False, repr=False)
class ReadReport(Analysis):
    """How a file was read.

    Attributes:
        table: For each column, its `sheet`, `column` letter and `header`; the `name` and `unit`
            that it was read as, as a mapping would give them; how it was `treated_as`; a few
            `samples`; the `certainty` of its role; and its `key` in a mapping.
        register: None if there are `problems`.
    """

    register: Register | None
    problems: tuple[str, ...]
    trace: Trace
    units: str = "si"

    @classmethod
    def of(cls, trace: Trace, register: Register | None, problems: tuple[str, ...] = ()) -> Self:
        rows = [_described(column) for table in trace.tables for column in table.columns]
        notes = trace.brief() if register is None else register.notes
        return cls(pd.DataFrame(rows, columns=_COLUMNS), register, problems, trace, notes=notes)

    @property
    def columns(self) -> pd.DataFrame:
        return self.table

    @property
    def mapping(self) -> dict[str, str]:
        """What the user and the values settled, to save and pass as `columns` next time."""
        return dict(self.trace.settled)

    @property
    def sheets(self) -> tuple[str, ...]:
        return tuple(sheet.name for sheet in self.trace.sheets if sheet.name)

    @property
    def typed_names(self) -> list[str]:
        """Each batch's name as the file has it; "" where curecast made one up."""
        if (records := self.trace.records) is None:
            return list(self.register.labels("batch") if self.register else ())
        return list(records.labels("batch")[first_rows(records.batch)])

    @property
    def summary(self) -> pd.DataFrame:
        """The columns for a person: the unsure first, and once if several sheets repeat one."""
        table = self.table.drop_duplicates(["header", "column", "name", "unit", "treated_as"])
        table = table.sort_values("certainty", kind="stable").rename(columns={"name": "read_as"})
        return table.drop(columns=["key", *["sheet"] * (table["sheet"].nunique() < 2)])

    def in_units(self, units: str) -> Self:
        return replace(super().in_units(units), units=units)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Each cell that was set aside or repaired: its `sheet` and address, its `header`, what
        was `typed`, the `action` and the `reason`."""
        rows = []
        for (column, row), reason in self.trace.faults.items():
            place = max(column.place, 0), int(column.table.rows[row]) - 1
            across, down = place[::-1] if column.table.turned else place
            where = column.table.sheet.name, f"{letters(across)}{down + 1}", column.header
            action = REPAIRED if reason.kind == REPAIRED else "set aside"
            rows.append((*where, short(column.shown(row)), action, reason))
        return table_in(self.units, pd.DataFrame(rows, columns=_CELLS, dtype=object))

    @cached_property
    def findings(self) -> pd.DataFrame:
        """What was skipped or looks wrong: `check`, `where`, `batch` and `detail`."""
        found, records, register = [*self.trace.findings], self.trace.records, self.register
        if register is not None:
            heads = first_rows(records.batch) if records else np.zeros(0, int)
            found += _repeated_rows(records, register.labels("batch")) if records else ()
            checks = (_volume, _spread, _fall, _unlikely, _twins)
            for name, row, detail in (doubt for check in checks for doubt in check(register)):
                place = records.where(heads[row]) if records else ""
                found.append((name, place, register.labels("batch")[row], detail))
        columns = ["check", "where", "batch", "detail"]
        return table_in(self.units, pd.DataFrame(found, columns=columns, dtype=object))


def _described(column: SheetColumn) -> tuple[str, ...]:
    table, name = column.table, column.reading()
    treated = data("roles")["treatments"].get(column.kind, "measurement" * (name in MEASUREMENTS))
    if column.age and column.kind in (*RESULTS, "age_date"):
        name = f"{name.removesuffix('_mpa').replace('age_', 'test_')}_{column.age:g}d"
    if column.kind in RESULTS:
        cured = column.curing and f"{column.curing}-cured"
        treated = ", ".join(filter(None, ("result", column.specimen or table.specimen, cured)))
    elif column.kind == "material":
        parts = [c for c in table.of("material") if c.name == column.name]
        treated = f"material ({column.role})" + f", 1 of {len(parts)} parts" * bool(parts[1:])
    treated = ", ".join(filter(None, (treated, column.treatment.strip())))
    if column.kind in ("ignore", "ask"):
        name, treated = "ignore", f"not used: {column.why}"
    shown = (f"{v:.7g}" if isinstance(v, float) else as_text(v) for v in column.sample[:3])
    samples = "; ".join(short(text)[:24] for text in shown)
    place = str(column.place + 1) if table.turned else letters(column.place)
    unsure = column.kind != "ignore" or (column.plain is not None and column.filled.any())
    certainty = _CERTAINTIES[(column.score >= LIKELY) + (column.score >= SURE) if unsure else 2]
    where = table.sheet.name, place, column.header
    return *where, name, column.unit, treated, samples, certainty, column.key


def _volume(register: Register) -> Iterator[Doubt]:
    """A whole recipe should fill a cubic metre, at usual densities."""
    litres = 10 * np.nan_to_num(register.numbers("air_pct"), nan=ENTRAPPED_AIR_PCT)
    for name, role in register.materials.items():
        litres = litres + register.numbers(name) / relative_density(name, role)
    whole = (recipes.total(register, "water") > 0) & (recipes.total(register, "fine") > 0)
    for row in np.flatnonzero(whole & (np.abs(litres / 1000 - 1) > VOLUME_TOLERANCE)):
        yield "not one cubic metre", int(row), f"the recipe fills {litres[row] / 1000:.2f} m³"


def _spread(register: Register) -> Iterator[Doubt]:
    sound = register.specimens[~register.specimens["void"]]
    sets = sound.groupby([*_KEYS, "age_days"])["strength_mpa"].agg(["min", "max", "mean"])
    wide = sets[sets["max"] - sets["min"] > MAX_RANGE * sets["mean"]]
    for (row, _, _, age), low, high, mean in wide.itertuples():
        text = "{low:#mpa} to {high:mpa} at {age:g} days: {share:.0%} of the mean"
        detail = Note(text, low=low, high=high, age=age, share=(high - low) / mean)
        yield "specimens disagree", row, detail


def _fall(register: Register) -> Iterator[Doubt]:
    """Concrete gains strength, so a later result well below an earlier one is suspect."""
    results = register.results
    best = results.groupby(_KEYS)["strength_mpa"].cummax()
    age = results["age_days"].where(results["strength_mpa"] == best)
    results = results.assign(best=best, at=age.groupby([results[k] for k in _KEYS]).ffill())
    fallen = results["strength_mpa"] < np.minimum((1 - MAX_FALL) * best, best - 1)
    for late in results[fallen].itertuples():
        text = _AT + ", after {best:mpa} at {at:g}"
        yield "strength fell", late.row, Note(text, **late._asdict())


def _unlikely(register: Register) -> Iterator[Doubt]:
    specimens = register.specimens
    for high in specimens[very_high(specimens["strength_mpa"].to_numpy())].itertuples():
        yield "very high strength", high.row, Note(_AT, **high._asdict())
    ratio = recipes.ratios(register)["water_binder_ratio"]
    for row in np.flatnonzero((ratio < 0.1) | (ratio > 2)):
        yield "unlikely recipe", int(row), f"the water-binder ratio is {ratio[row]:.2f}"
    for row, text in pd.Series(register.labels("strength_class")).drop_duplicates().items():
        if text and not find_grade(text):
            yield "unknown class", row, f"'{text}' is no strength class; write it like C30/37"
    for void in specimens[specimens["void"] & (specimens["strength_mpa"] > 0)].itertuples():
        yield "void specimen", void.row, Note(_AT + " is kept and not used", **void._asdict())


def _twins(register: Register) -> Iterator[Doubt]:
    """Two batches alike in all but name, down to two or more results, were probably pasted."""
    rows, names = register.specimen_column("row"), register.labels("batch")
    held = contents(rows, len(names), *map(register.specimen_column, ("age_days", "strength_mpa")))
    same = groups_of(held, *(cells for name, cells in register.batches.items() if name != "batch"))
    originals, tested = names[first_rows(same)[same]], np.bincount(rows, minlength=len(names)) > 1
    for row in np.flatnonzero((originals != names) & tested):
        yield "duplicate batch", int(row), f"the same in all but name as batch {originals[row]}"


def _repeated_rows(records: Records, names: np.ndarray) -> Iterator[tuple[str, str, str, str]]:
    """The rows that were kept although every cell repeats an earlier row's."""
    used = ([c.coded[0] for c in t.columns if c.kind != "ignore"] for t in records.tables)
    cells = np.concatenate([groups_of(*codes) + n * len(records) for n, codes in enumerate(used)])
    originals = first_rows(same := groups_of(records.batch, records.slot, cells))[same]
    for row in np.flatnonzero((turn_within(same) > 0) & ~records.copies & records.opens):
        # Two specimens of one batch and age may well be equal, but then they are side by side.
        together = row - originals[row] < 8 and not np.ptp(records.batch[originals[row] : row + 1])
        if not (together and records.slot[row] > 0):
            detail = (
                f"the same as row {records.numbers[originals[row]]}; kept as a further specimen"
            )
            yield "duplicate row", records.where(row), names[records.batch[row]], detail
