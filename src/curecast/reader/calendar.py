"""A table's dates and ages: whether the day or the month is first, the slips that other cells
settle, and the age of each result."""

import re
from collections.abc import Iterable, Iterator
from datetime import date, timedelta

import numpy as np

from curecast.arrays import Flags, Floats
from curecast.reader.cells import DAY, ORDERS, latest
from curecast.reader.headers import DATES, RESULTS
from curecast.reader.records import Records
from curecast.reader.table import SheetColumn, Table
from curecast.reader.typed import dated
from curecast.reader.values import Span, measure
from curecast.register.columns import SPECIFIED_AGE_DAYS

_SCHEDULE = np.array([3, 7, 14, 28, 56, 90, 91, 180, 365])
_NEAR_DAYS, _USUAL_DAYS, _FAR_DAYS = 20, 62, 1500
# Each reading of a date has a cost, and the cheapest stands. A test at an odd age costs 1.
_ROUGHLY, _OUT_OF_SEQUENCE, _UNREAD = 0.3, 0.5, 0.85
_SWAP, _YEAR, _MONTH, _FROM_AGE = 0.35, 0.4, 0.6, 1.4
_DAY_AND_MONTH = re.compile(r"(\d\d?)(?:\W+(\d\d?)(?:\W*\d*)?)?\W*")
_NAMES = ("batch", "location", "mix_code")
_EPOCH = date(1970, 1, 1)

Typed = tuple[int, ...]
Cell = tuple[SheetColumn, int]
_ONE_AGE = 1.15
"""Columns of specimens of one age differ by less than this factor."""
_OFF_SCHEDULE = 2
"""A date that puts a test more than this factor from its header's age is a slip."""


def proven_order(tables: Iterable[Table]) -> str:
    """The order, "dmy" or "mdy", that most dates have which can be read only one way; or ""."""
    columns = [column for table in tables for column in table.of(*DATES)]
    dmy, mdy = (sum(column.dates.proves(order).sum() for column in columns) for order in ORDERS)
    return "dmy" if dmy > mdy else "mdy" if mdy > dmy else ""


def settle_dates(table: Table, elsewhere: str) -> None:
    """Give each column of dates its `values`. `elsewhere` is the order that other sheets prove."""
    columns = table.of(*DATES)
    stated = next(filter(None, map(_stated_order, columns)), "")
    order = stated or proven_order([table]) or _order_by_ages(table) or elsewhere
    clear = not table.verbatim
    for column in columns:
        read = column.dates
        column.values = read.in_order(own := _stated_order(column) or order)
        doubtful = read.ambiguous | (read.proves("mdy") & read.proves("dmy").any())
        if column.kind == "age_date" or not doubtful.any():
            continue
        if own:
            column.unit = own
            column.settle(own)
        elif clear or table.verbatim:
            clear = False
            text = "'{value}' could have the day or the month first, and no other date tells."
            remedy = "Add {option} for day first, or [mdy] for month first."
            row, option = int(doubtful.argmax()), column.option(f"{column.kind}[dmy]")
            column.refuse(text, row, value=column.shown(row), remedy=remedy, option=option)
    if (cast := table.first("cast_date")) and clear:
        _Slips(cast, table.of("test_date", "age_date"), order).mend()
    for column in columns:
        unread = column.dates.unread & np.isnat(column.values)
        column.set_aside(unread, "is not a date. Write it like 2026-03-31.")


def _stated_order(column: SheetColumn) -> str:
    letters = "".join(filter(str.isalpha, column.header.lower()))
    month_first = "mmdd" in letters and "ymm" not in letters
    return column.unit_among(ORDERS) or ("dmy" if "ddmm" in letters else "mdy" * month_first)


def _order_by_ages(table: Table) -> str:
    cast, tests, fitting = table.first("cast_date"), table.of("test_date", "age_date"), []
    if not (cast and tests and any(column.dates.ambiguous.any() for column in (cast, *tests))):
        return ""
    for order in ORDERS:
        start = _days(cast.dates.in_order(order))[latest(cast.filled)]
        ages = np.array([_days(test.dates.in_order(order)) - start for test in tests])
        fits = _misfit(ages, np.array([*map(_due, tests)]))[~np.isnan(ages)] == 0
        fitting += [order] if fits.any() and fits.mean() >= 0.8 else []
    if len(fitting) == 1:
        first = "day" if fitting == ["dmy"] else "month"
        table.log.note(f"Read dates with the {first} first, since that gives the test ages.")
    return fitting[0] if len(fitting) == 1 else ""


def _due(test: SheetColumn) -> Floats:
    """The age that each row's test should have; NaN if none is stated, or only an unlikely one."""
    ages = [column for column in test.table.of("age_days") if column.units in ((), ("days",))]
    if test.age or not ages:
        return np.full(len(test.raw), test.age or np.nan)
    stated = min(ages, key=lambda column: abs(column.place - test.place)).numbers().values
    return np.where(((stated >= 1) & (stated < 29)) | np.isin(stated, _SCHEDULE), stated, np.nan)


def _misfit(ages: Floats, due: Floats | float) -> Floats:
    """0 for an age that is as due, or on the usual schedule; a little if nearly so; otherwise 1."""
    nearest = _SCHEDULE[np.searchsorted((_SCHEDULE[1:] + _SCHEDULE[:-1]) / 2, ages)]
    off = np.abs(ages - (wanted := np.where(np.isnan(due), nearest, due)))
    return np.where(off == 0, 0, np.where(off <= np.minimum(1 + wanted / 10, 5), _ROUGHLY, 1.0))


class _Slips:
    """Reads each doubtful date in the way that best fits its row's ages and the castings round it.

    A run of rows with one cast date is decided as one, and each of its tests then follows it.
    Dates are held as `days` since 1970.
    """

    def __init__(self, cast: SheetColumn, tests: list[SheetColumn], order: str) -> None:
        self.cast, self.order, self.due = cast, order, {test: _due(test) for test in tests}
        self.days = {column: _days(column.values) for column in (cast, *tests)}
        # A month-first spreadsheet turns a day-first 2/3 into 3 February, and leaves 14/3 as text.
        stored = np.unique(np.concatenate([days[c.dates.stored] for c, days in self.days.items()]))
        proofs = {way: sum(c.dates.proves(way).sum() for c in self.days) for way in ORDERS}
        texts, either = proofs.get(order, 0), sum(c.dates.ambiguous.sum() for c in self.days)
        self.mixed = bool(texts and len(stored)) or all(proofs.values())
        telling = self.mixed and 2 * len(stored) + min(texts, 6) >= 10 and either <= texts / 10
        self.swapped = telling and np.mean(_swap(stored) > 0) >= 0.95
        for column, days in self.days.items() if self.swapped else ():
            np.copyto(days, _swap(days), where=column.dates.stored & (_swap(days) > 0))

    def mend(self) -> None:
        table, given = self.cast.table, self.cast.dates.unread | ~np.isnat(self.cast.values)
        starts = self._castings(np.diff(self.cast.coded[0][latest(given)], prepend=-2) != 0)
        # A further pour of the same day may leave its date blank, if its test date confirms it.
        further = table.any_of(c.filled & c.changes for c in table.of(*_NAMES))
        further &= table.any_of(_misfit(self.days[t] - starts, self.due[t]) < 1 for t in self.due)
        self.days[self.cast] = np.where(given | further, starts, np.nan)
        for test in self.due:
            for row in np.flatnonzero(test.filled & ~self._confirms(test, starts)).tolist():
                self.days[test][row] = self._test(test, row, starts[row])[1]
        for column, best in self.days.items():
            if (changed := ~np.isnan(best) & (best != (before := _days(column.values)))).any():
                became, flipped = best.astype("datetime64[D]"), best == _swap(before)
                column.values = np.where(changed, became, column.values)
                column.repaired(changed & flipped, became, "has its day and month swapped")
                column.repaired(changed & ~flipped, became, "is settled by the dates round it")

    def _castings(self, opens: Flags) -> Floats:
        """Each row's cast date. One in sequence stands if it has no test, or any confirms it."""
        run, heads = np.cumsum(opens) - 1, np.flatnonzero(opens)
        starts, unread = self.days[self.cast][heads], self.cast.dates.unread[heads]
        sure = ~(np.abs(_swap(starts) - starts) > 0) | (not self.mixed)
        sure |= self.swapped and sure.sum() < 12
        low, high, ordered = _neighbours(starts, sure, self.mixed)
        astray = unread | (ordered & (np.maximum(low - starts, starts - high) > _NEAR_DAYS))
        tested, confirmed = np.zeros((2, len(heads)), bool)
        for test in self.due:
            tested[run[test.filled]] = confirmed[run[self._confirms(test, starts[run])]] = True
        fresh = {test: test.filled & (opens | test.changes) for test in self.due}
        for n in np.flatnonzero(astray | (tested & ~confirmed & ~np.isnan(starts))):
            rows = range(heads[n], np.searchsorted(run, n, "right"))
            tests = [(test, row) for test in fresh for row in rows if fresh[test][row]][:12]
            span = (low[n], high[n]) if ordered[n] or unread[n] else (np.nan, np.nan)
            starts[n] = self._casting(heads[n], tests, span, astray[n])
        return starts[run]

    def _confirms(self, test: SheetColumn, starts: Floats) -> Flags:
        """Which tests are at about their due age or, with none due, at a usual one."""
        ages, due = self.days[test] - starts, self.due[test]
        return (_misfit(ages, due) < 1) | (np.isnan(due) & (ages > 0) & (ages <= _USUAL_DAYS))

    def _casting(self, row: int, tests: list[Cell], span: Span, astray: bool) -> float:
        """The best reading of one cast date, by its tests and the `span` that it should be in."""
        unread = self.cast.dates.unread[row]
        typed = _readings(self._typed(self.cast, row), sum(span) / 2, astray)
        implied = [self.days[test][at] - self.due[test][at] for test, at in tests]
        options = [*[(_UNREAD, np.nan)] * int(unread), *typed]
        options += [(_SWAP if unread else _FROM_AGE, day) for day in implied if day > 0][:1]

        def total(option: tuple[float, float]) -> float:
            cost, day = option
            cost *= 3 if cost == _SWAP and not (self.mixed or unread) else 1
            if (away := max(span[0] - day, day - span[1])) > _NEAR_DAYS:
                cost += _OUT_OF_SEQUENCE + 2 * (away > _FAR_DAYS) if astray else np.inf
            return cost + sum(self._test(test, at, day)[0] for test, at in tests)

        return min(options, key=total)[1]

    def _test(self, test: SheetColumn, row: int, start: float) -> tuple[float, float]:
        """The cost and the day of a test date's best reading. One that is possible is only ever
        swapped, and then only to meet its due age or where the orders are mixed."""
        own, due = self.days[test][row], self.due[test][row]
        options, slipped = [(0.0, own)], not 0 < own - start <= 366
        if slipped or due > 0 or (self.mixed and own - start > _USUAL_DAYS):
            near = start + (due if due > 0 else _NEAR_DAYS)
            options += _readings(self._typed(test, row), near, slipped)
        costs, days = np.array(options).T
        costs += _misfit(days - start, due)
        return costs.min(), days[costs.argmin()]

    def _typed(self, column: SheetColumn, row: int) -> Typed:
        """A date's year, month and day, with 0 for what is illegible."""
        if not np.isnan(self.days[column][row]):
            return (_EPOCH + timedelta(self.days[column][row])).timetuple()[:3]
        found = column.dates.unread[row] and _DAY_AND_MONTH.fullmatch(column.shown(row))
        day, month = map(int, found.groups("0")) if found else (0, 0)
        return (0, day, month) if month and self.order == "mdy" else (0, month, day)


def _readings(typed: Typed, near: float, slipped: bool) -> Iterator[tuple[float, float]]:
    """The cost and the day of each reading of a date: as typed, swapped and, if it has `slipped`,
    in the year and in the month that bring it nearest to the day `near`."""
    year, month, day = typed
    kinds: dict[float, list[Typed]] = {0.0: [typed], _SWAP: [(year, day, month)]}
    if slipped and not np.isnan(near):
        round_it = [_EPOCH + timedelta(near + step) for step in (-25, 0, 25)]
        kinds[_YEAR] = [(round_it[1].year + step, month, day) for step in (-1, 0, 1)]
        kinds[_MONTH] = [(other.year, other.month, day) for other in round_it]
    for cost, dates in kinds.items():
        if days := [(found.date() - _EPOCH).days for parts in dates if (found := dated(*parts))]:
            yield cost, min(days, key=lambda day: abs(day - near))


def _neighbours(days: Floats, sure: Flags, loose: bool) -> tuple[Floats, Floats, Flags]:
    """The span of the `sure` dates before and after each, and whether it should lie in that."""
    if not len(at := np.flatnonzero(sure & ~np.isnan(days))):
        return days * np.nan, days * np.nan, np.zeros(len(days), bool)
    before, after = (np.searchsorted(at, np.arange(len(days)), side) for side in ("left", "right"))
    three = np.arange(3)[:, None]
    earlier = np.median(days[at[np.maximum(before - 1 - three, 0)]], axis=0)
    later = np.median(days[at[np.minimum(after + three, len(at) - 1)]], axis=0)
    earlier, later = np.where(before > 0, earlier, later), np.where(after < len(at), later, earlier)
    steps = np.sign(np.diff(days[at]))
    in_order = len(at) >= 5 and abs(steps.sum()) >= 0.4 * np.abs(steps).sum() > 0
    judged = ((before > 0) & (after < len(at))) | loose | (np.abs(days - earlier) > _FAR_DAYS)
    return np.minimum(earlier, later), np.maximum(earlier, later), judged & in_order


def _days(dates: np.ndarray) -> Floats:
    return np.floor((dates - np.datetime64(_EPOCH)) / DAY)


def _swap(days: Floats) -> Floats:
    """Each date with its day and month exchanged; NaN where that gives no date."""
    dates = days.astype("datetime64[D]")
    months, years = dates.astype("datetime64[M]"), dates.astype("datetime64[Y]")
    day, month = (dates - months).astype(int), (months - years).astype(int)
    swapped = _days(years + day.astype("timedelta64[M]") + month * DAY)
    return np.where(day < 12, swapped, np.nan)


class Ages:
    """The ages in each of a table's columns of ages or, if it has none, of test dates.

    A row that was `tested` and gives no age has that of the row above, within its batch.
    """

    def __init__(self, table: Table, records: Records, tested: Flags) -> None:
        self.table, self.cast, self.new_batch = table, table.first("cast_date"), records.opens
        if "batch" in records.fields and table.first("age_days", *DATES):
            names = records.labels("batch")
            self.new_batch = records.opens & ((names != np.append("", names[:-1])) | (names == ""))
        stated, dated = table.of("age_days"), table.of("test_date") if self.cast else []
        self.columns: dict[SheetColumn, Floats] = {}
        for number, column in enumerate(stated or dated):
            ages, says = measure(column, tested) if stated else self._by_date(column), column.filled
            if len(stated) == len(dated):
                ages = _checked(column, ages, self._by_date(dated[number]), tested)
                says = says | (dated[number].filled & dated[number].changes)
            carried = tested & (not table.verbatim)
            self.columns[column] = np.where(carried, ages[latest(says | self.new_batch)], ages)
        if len(self.columns) == 1:
            records.slot = self.columns[column]

    def of(self, result: SheetColumn) -> Floats:
        """Each row's age for a column of results; NaN where it has none."""
        if result.age is not None:
            return self._by_header(result.age)
        if self.columns:
            before = [ages for column, ages in self.columns.items() if column.place < result.place]
            return before[-1] if before else next(iter(self.columns.values()))
        if loads := [load for load in self.table.of("load") if load.age]:
            # The age is that of whichever load column is filled in.
            found = [np.where(load.numbers().values > 0, self.of(load), np.nan) for load in loads]
            return np.where(np.fmin.reduce(found) == (ages := np.fmax.reduce(found)), ages, np.nan)
        if self.table.age is None and (result.values >= 0).any():
            for undated in self.table.of("test_date")[:1]:
                undated.refuse("test dates give no age without cast dates. Add an 'Age' column.")
            alike = (other for other in self.table.of(result.kind) if other.terms == result.terms)
            levels = [other.median for other in alike if len(other.positive) > 4]
            if levels and max(levels) > _ONE_AGE * min(levels):
                text = "it has no age, and differs from the strengths beside it. Add {option}."
                result.refuse(text, option=result.option("strength_7d"))
            result.note("No age is given for '{header}': took it to be 28 days.")
        return np.full(len(self.table), self.table.age or SPECIFIED_AGE_DAYS)

    def _by_header(self, age: float) -> Floats:
        """A header's age, unless an "Actual age" or a test date beside it gives the true one."""
        found, truer = np.full(len(self.table), float(age)), []
        headed = np.array([result.age for result in self.table.of(*RESULTS) if result.age] or [1])
        for column, actual in self.columns.items():
            if column.kind == "age_days" and column.says("actual", "test") and (actual > 0).any():
                gaps = np.abs(np.log(np.median(actual[actual > 0]) / headed))
                truer += [actual] if headed[gaps.argmin()] == age else []
        for column in self.table.at(age, "age_date") if self.cast and age >= 2 else ():
            truer.append(self._by_date(column)[latest(column.filled | self.new_batch)])
        for days in truer:
            believed = (days > age / _OFF_SCHEDULE) & (days < age * _OFF_SCHEDULE)
            found[believed] = days[believed]
        return found

    def _by_date(self, test: SheetColumn) -> Floats:
        """Calendar days since casting; for a young specimen with times of day, the exact age."""
        cast = self.table.of("cast_date")[0].values
        start, end = cast[latest(~np.isnat(cast) | self.new_batch)], test.values
        first, last, exact = start.astype("M8[D]"), end.astype("M8[D]"), (end - start) / DAY
        timed = (start != first) & (end != last) & (exact < 2.5)
        return np.where(timed, exact, (last - first) / DAY)


def _checked(column: SheetColumn, stated: Floats, dated: Floats, tested: Flags) -> Floats:
    """The stated ages, with the dates' where there is none. A formula over a mistyped date gives
    an age that is as wrong as the date was."""
    table, apart = column.table, tested & (np.abs(stated - dated) > 1 + 0.1 * stated)
    mended = np.isin(np.arange(len(table)), [r for c, r in table.log.faults if c.kind in DATES])
    wrong = (dated > 0) & (~(stated > 0) | (apart & mended & (stated > 28)))
    column.repaired(wrong & tested & column.filled, dated, "is not the age that the dates give")
    note, detail = "used the stated age where the dates differ, {rows}.", dated.astype(object)
    detail[apart] = [f"the stated age is used; the dates give {age:g} days" for age in dated[apart]]
    table.flag(apart & ~wrong, "age and dates differ", detail, note)
    return np.where(wrong, dated, stated)
