"""Reading a temperature log: a time, one or more sensors, and perhaps a batch."""

import re
from collections import defaultdict
from itertools import product
from statistics import median

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.quality.maturity import MAX_FRESH_C, Logs, TemperatureLog
from curecast.reader.cells import DAY, Cells, Dates, latest
from curecast.reader.layout import read_table
from curecast.reader.sheets import Source
from curecast.reader.table import SheetColumn
from curecast.units import FAHRENHEIT

PLAUSIBLE_C, POWER_ON_C = (-50.0, 100.0), 85.0
"""The second is what a common sensor reports after a power fault."""
JUMP_C, JUMP_C_AN_HOUR = 15.0, 25.0
"""No concrete warms by this much, this quickly."""
GAP_INTERVALS, GAP_DAYS = 4, (2 / 24, 1.0)
"""A gap is this many usual intervals without a reading, kept within these limits."""
STUCK_READINGS, STUCK_DROP_C = 6, 5.0
"""A sensor was stuck if so many equal readings end in so great a drop within an hour."""
STRAY_DAYS, MAX_DAYS, FIRST_SERIAL_DATE = 14, 3650, 20_000
_SENSOR = r"sensor|probe|channel|thermocouple"
_PLACE = r"core|centre|center|middle|surface|edge|corner|top|bottom|concrete|slab|t|tc|ch"
# A header is the first of these that its words match.
_ROLES = {
    "which": rf"^({_SENSOR}|logger|device) (id|name|no|number|serial)$",
    "": r"maturity|ttf|equivalent|(?<!batch )(?<!pour )(?<!sample )id|serial",
    "air": r"air|ambient|outside|weather",
    "sensor": rf"temp\w*|{_SENSOR}|deg\w*|celsius|fahrenheit|[cf]",
    "date": r"date\w*|timestamp|datum|fecha",
    "elapsed": r"h|hrs?|hours?|d|days?|mins?|minutes?",
    "time": r"time|age|elapsed|zeit|hora",
    "batch": r"batch|pour|sample",
    "place": rf"^( ?({_PLACE})\b)+$",
}
_FAULT = re.compile(r"err(or)?|fault|fail(ed)?|open|over|offline", re.IGNORECASE)
_DAYS_IN = {"h": 1 / 24, "d": 1.0, "m": 1 / 1440}
_EXAMPLE = "Head its columns 'hours' (or 'date and time') and 'temperature (°C)'."


def read_log(source: Source, units: str | None = None) -> tuple[Logs, list[str]]:
    """The logs, and what was assumed. Readings that name no unit are in `units`, if it is given."""

    def is_header(row: list[str]) -> bool:
        roles = set(map(_role, row))
        return bool(roles & {"sensor", "place", "air"} and roles & {"date", "elapsed", "time"})

    if (table := read_table(source, is_header)) is None:
        raise InputError(f"The log has no time column beside a temperature column. {_EXAMPLE}")
    of, notes = defaultdict[str, list[SheetColumn]](list), list[str]()
    for column in (column for column in table.columns if column.filled.any()):
        bare = re.fullmatch(f"{_SENSOR}|{_PLACE}", column.header.lower())
        names = bare and np.isnan(column.numbers().values).all()  # Of sensors, or of places.
        of["which" if names else _role(column.header)].append(column)
    sensors, clocks = of["sensor"] + of["place"], of["date"] + of["elapsed"] + of["time"]
    if not sensors:
        notes.append("The log is of the air, which is taken as the concrete's.")
    readings = np.array([_celsius(column, units, notes) for column in sensors or of["air"]])
    if np.isnan(readings).all() or not clocks:
        raise InputError(f"The log has no readings. {_EXAMPLE}")
    days, dated = _times(of, clocks[0])
    keys = {role: _named(of[role][0]) if of[role] else "" for role in ("batch", "which")}
    _refuse((read := ~np.isnan(readings).all(axis=0)) & np.isnan(days), clocks[0], "a time")
    for column in of["batch"][:1]:
        _refuse(read & (keys["batch"] == ""), column, "a batch")
    logs, rows = {}, pd.DataFrame({"days": days} | keys).dropna()
    for name, own in rows.groupby("batch", sort=False):
        start = own["days"].min() if dated else 0
        pairs = product(own.groupby("which").groups.values(), readings)
        tracks = [pd.Series(sensor[at], days[at] - start).dropna() for at, sensor in pairs]
        if tracks := [track.groupby(level=0).min() for track in tracks if len(track)]:
            cast = pd.Timestamp(round(start * 86_400), unit="s") if dated else None
            logs[str(name)] = TemperatureLog(*_coldest(tracks, notes), cast)
    notes += ["The log's first row is taken as the time of casting."] * dated
    return logs, list(dict.fromkeys(notes))


def _named(column: SheetColumn) -> np.ndarray:
    """Each row's batch, sensor or date, which holds until the next is named."""
    return column.text()[latest(column.filled)]


def _refuse(faulty: Flags | None, column: SheetColumn, wanted: str) -> None:
    for row in np.flatnonzero(faulty if faulty is not None else [])[:1]:
        text = "'{cell}' is not {wanted}. Correct it, or remove the row."
        raise InputError(Note(text, place=column.where(row), cell=column.shown(row), wanted=wanted))


def _celsius(column: SheetColumn, units: str | None, notes: list[str]) -> Floats:
    values, unread, _ = column.numbers(typical=20)
    if unread is not None:
        fault = column.each(lambda cell: bool(_FAULT.fullmatch(str(cell))), bool)
        _refuse(unread & ~fault, column, "a temperature")
        values = np.where(fault, np.inf, values)
    header = re.sub(rf"({_SENSOR}) [cf]$", "", column.header.lower())  # A letter, not a unit.
    stated = f"{header} {column.shown(int(column.filled.argmax()))}"
    fahrenheit = bool(_word(r"f|degf|fahrenheit", stated))
    if not fahrenheit and not _word(r"c|degc|celsius", stated):
        sound = values[(values > PLAUSIBLE_C[0]) & np.isfinite(values)]
        fahrenheit = units == "us" or any(sound[:1] > MAX_FRESH_C)
        if not (units or fahrenheit) and 2 * (sound >= FAHRENHEIT.zero).sum() > len(sound):
            text = "'{header}' names no unit. Put °C or °F in the header, or give {units}."
            raise InputError(Note(text, header=column.header, units=Option("units", "us")))
        unit = "°F" if fahrenheit else "°C"
        notes.append(f"'{column.header}' names no unit, and is taken to be in {unit}.")
    return FAHRENHEIT.to_si(values) if fahrenheit else values


def _times(of: dict[str, list[SheetColumn]], clock: SheetColumn) -> tuple[Floats, bool]:
    """Each row's time in days, and whether those count from 1970 and not from casting."""
    counted = []
    for column in of["elapsed"]:
        if (numbers := column.numbers(typical=24)).unread is None or not of["date"]:
            _refuse(numbers.unread, column, "a time since casting")
            counted.append(numbers.values * _DAYS_IN[_word(_ROLES["elapsed"], column.header)[0]])
    if counted:
        spans = [np.fmin.reduce([*map(_span, _days(column.dates))]) for column in of["date"]]
        if max(*map(_span, counted), *spans, 0) > _span(counted[0]) + 1:
            header = of["elapsed"][0].header
            raise InputError(f"The log's '{header}' is not the time since casting. {_EXAMPLE}")
        return counted[0], False
    if not of["date"] and (clock.numbers().values < FIRST_SERIAL_DATE).any():
        raise InputError(f"Is the log's '{clock.header}' in hours or in days? Say so there.")
    dates = clock.dates
    if of["date"] and (hours := of["time"] + of["elapsed"]):
        typed = np.where(hours[0].filled, _named(clock) + " " + hours[0].text(), "")
        dates = Cells(typed).dates
    _refuse(dates.unread, clock, "a date and time")
    # Readings a day apart in one order are a month apart in the other.
    faults = [(np.isnan(days).sum(), _span(days)) for days in _days(dates)]
    days, settled = _days(dates)[int(faults[0] > faults[1])], faults[0] != faults[1]
    return (days, True) if settled or not dates.ambiguous.any() else (days - np.nanmin(days), False)


def _coldest(tracks: list[pd.Series], notes: list[str]) -> tuple[Floats, Floats]:
    """The coldest of the sensors at each time. In a gap or a fault, each reads its own coldest."""
    if len(tracks) > 1:
        notes.append(f"The coldest of the log's {len(tracks)} sensors is used.")
    times = np.unique(np.concatenate([track.index for track in tracks]))
    if len(times) < 2 or times[0] < 0 or times[-1] > MAX_DAYS:
        raise InputError("A log needs readings at two times or more, from casting to 10 years on.")
    if len(times) > 3 and (gap := np.diff(times).max()) > max(STRAY_DAYS, 0.75 * np.ptp(times)):
        raise InputError(f"The log jumps {gap:,.0f} days between two readings. Correct the time.")
    bridged = []
    for track in tracks:
        days, celsius = track.index.to_numpy(float), track.to_numpy()
        if not (sound := _sound(days, celsius)).any():
            raise InputError("A sensor in the log has no sound reading. Is its unit right?")
        if faults := (~sound).sum():
            notes.append(f"Faulty readings ({faults:,}) count as the sensor's coldest.")
        steps, coldest = np.diff(days), celsius[sound].min()
        gaps = steps > np.clip(GAP_INTERVALS * median(steps.tolist() or [0]), *GAP_DAYS) + 1e-9
        if gaps.any():
            text = "The log has a gap of {hours:hours}, which counts as its coldest reading."
            notes.append(Note(text, hours=24 * steps.max()))
        gaps |= sound[:-1] != sound[1:]
        edges = np.append(days[:-1][gaps] + 1e-6, days[1:][gaps] - 1e-6)
        whole = track.where(sound).reindex(np.union1d(days, edges)).fillna(coldest)
        times = np.union1d(times, edges)
        bridged.append((whole.index, whole, coldest, coldest))
    return times, np.min([np.interp(times, *each) for each in bridged], axis=0)


def _sound(days: Floats, celsius: Floats) -> Flags:
    """Not a sensor's fault code, nor stuck, nor between a sudden jump up and the drop back."""
    sound = (celsius >= PLAUSIBLE_C[0]) & (celsius <= PLAUSIBLE_C[1])
    sound &= ~np.isclose(celsius, POWER_ON_C)
    run = np.cumsum(np.append(0, celsius[1:] != celsius[:-1]))
    freed = (celsius[1:] < celsius[:-1] - STUCK_DROP_C) & (np.diff(days) < 1.01 / 24)
    sound &= ~(np.isin(run, run[:-1][freed]) & (np.bincount(run)[run] >= STUCK_READINGS))
    step, hours = np.diff(celsius[sound]), 24 * np.diff(days[sound])
    sudden = (np.abs(step) > JUMP_C) & (np.abs(step) > JUMP_C_AN_HOUR * hours)
    # In its first hour a sensor may still be meeting the concrete.
    settling = (np.cumsum(hours) <= 1) & (celsius[sound][1:] <= MAX_FRESH_C)
    raised = np.cumsum(step * (sudden & ~settling)) > JUMP_C
    sound[np.flatnonzero(sound)[1:][raised]] = False
    return sound


def _role(header: str) -> str:
    return next((role for role, words in _ROLES.items() if _word(words, header)), "")


def _word(pattern: str, text: str) -> str:
    """The first whole words of `text` that match, in lower case; "" if none do."""
    words = re.findall(r"[^\W\d_º]+", text[:200].replace("℃", " c").replace("℉", " f").lower())
    return found[0] if (found := re.search(rf"\b({pattern})\b", " ".join(words))) else ""


def _days(dates: Dates) -> Floats:
    """Since 1970, with the day first and with the month first."""
    return (np.array([dates.dmy, dates.mdy]) - np.datetime64("1970-01-01")) / DAY


def _span(days: Floats) -> float:
    return float(np.fmax.reduce(days) - np.fmin.reduce(days))
