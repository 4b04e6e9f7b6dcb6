"""Choosing every column's role together: the surest first, the rest to agree with them, and one
column for each thing."""

import heapq
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

import numpy as np

from curecast.arrays import Flags, Floats
from curecast.reader.evidence import JOINT_TESTS, OWN_TESTS, leak
from curecast.reader.headers import AMOUNTS, DIMENSIONS, OWN_COLUMNS, RESULTS, Rule, candidates
from curecast.reader.quantities import QUANTITIES, WETNESS
from curecast.reader.specimens import parse_specimen
from curecast.reader.table import SheetColumn, Table, quoted
from curecast.register import columns as own

SURE, LIKELY = 60, 45
"""The lowest scores of a sure and of a likely choice. Anything lower is a guess."""
GUESSED_INPUT = 25
"""The highest score of an input that nothing in its header names."""

_ONE_ONLY = {*OWN_COLUMNS, *QUANTITIES, *own.FACTORS, "specimen_id", "valid", "binder", "aggregate"}
_ONE_ONLY -= {*RESULTS, *WETNESS, "age_days", "hardened_density"}
# What makes one header a better or a worse claim than another on the same role.
_ADJUSTMENTS = {"label": 1, "actual": 1, "figured": -1, "odd": -1, "unfamiliar": -3, "target": -2}
# A column with one of these terms is plainly no result, age or amount, so it is dropped unsaid.
_HARMLESS = {"average", "statistic", "%", "ratio", "two_ages", "output", "total", "dated", "label"}
_HARMLESS |= {"weight", "type", "footprint", "measured"}
AVERAGE = "an average of other columns"
_MAX_SPECIMENS = 6
# Among columns of one material, whether one with this term is preferred.
_PREFERRED = {"actual": True, "target": False, "specified": False, "of_binder": False}
_PREFERRED |= {"free": True, "total": False}
_MOULDS = ("150", "100", "70.6", "150x300", "100x200", "6x12", "4x8")


def choose_roles(table: Table, given: set[str]) -> None:
    """Give a role to each column that is not mapped, nor headed by the register's own name.
    `given` is what is known of the whole sheet, as roles.toml names it."""
    columns = table.columns
    claims = {n: _claims(c, n) for n, c in enumerate(columns) if not c.says("exact", "mapped")}
    for number in claims:
        columns[number].kind = "undecided"
    for column in sorted(columns, key=lambda column: not column.says("mapped")):
        if column.kind in _ONE_ONLY & given:
            _outranked(column, column.kind)
        given |= _gives(column) | {f"has_{term}" for term in column.terms}
    queue = sorted(map(next, claims.values()))
    while queue:
        _, number, rule = heapq.heappop(queue)
        if rule.fits(partial(_holds, columns[number], given)):
            _follow(rule, columns[number], given)
            given |= _gives(columns[number])
        else:
            heapq.heappush(queue, next(claims[number]))
    if not all(column.says("exact") for column in columns):
        drop_overlaps(table)
        _check_guesses(table)
        _name_apart(table)
        _tell(table)


def _claims(column: SheetColumn, number: int) -> Iterator[tuple[int, int, Rule]]:
    """The rules that a column's header and own values allow, each with its place in the queue."""
    change = sum(points for term, points in _ADJUSTMENTS.items() if column.says(term))
    for rule in (*candidates(column.terms), Rule(0, [], ["ignore"], "text")):
        if rule.fits(partial(_holds, column, set()), lambda t: t[0] == "@" or t in JOINT_TESTS):
            yield 10 * (not column.filled.any()) - rule.score - change, number, rule


def _holds(column: SheetColumn, given: set[str], test: str) -> object:
    if test[0] == "?":
        return (OWN_TESTS.get(test) or JOINT_TESTS[test])(column)
    return test[1:] in given if test[0] == "@" else test in column.terms


def _gives(column: SheetColumn) -> set[str]:
    """What later rules can know of a column that has its role."""
    result = column.kind in RESULTS
    tags = {
        "amount": column.kind in AMOUNTS,
        "result": result,
        "aged": result and (column.age or max(column.figures, default=0) > 6),
        "plain": result and not column.says("unfamiliar", "average", "number", "lettered"),
        column.name: column.kind in ("material", "factor"),
        str(column.role): column.kind == "material",
    }
    return {column.kind, *(tag for tag, holds in tags.items() if holds)}


def _follow(rule: Rule, column: SheetColumn, given: set[str]) -> None:
    reading = next((free for free in rule.readings if free not in _ONE_ONLY & given), "")
    if not reading:
        _outranked(column, rule.readings[0])
        return
    kind = reading.partition(":")[0]
    if kind in own.MEASUREMENTS and column.units and not column.unit_among(QUANTITIES[kind].units):
        reading = kind = "property"
    if kind in ("covariate", "property") and not OWN_TESTS["?numbers"](column):
        reading = "factor" if kind == "covariate" else "ignore"
    if reading == "factor" and not (column.label and OWN_TESTS["?few"](column)):
        reading = "ignore"
    column.read_as(reading, rule.score, rule.why or "text" * (reading == "ignore"))
    if reading == "ask":
        options = [column.option(other) for other in rule.readings[1:]]
        remedy = "Say which, with {options[0]} or {options[1]}."
        about = "material" if column.says("material") else "result"
        column.refuse(f"this could be {rule.why}.", kind=about, remedy=remedy, options=options)
    elif reading == "unused":
        column.name = rule.readings[1]


def _outranked(column: SheetColumn, kind: str) -> None:
    holders = [c for c in column.table.columns if c is not column and kind in (c.kind, c.name)]
    column.read_as("ignore", SURE, f"{quoted(holders[:1])} is used instead")


def _check_guesses(table: Table) -> None:
    """A column that nothing names is never an input if it could come from the results."""
    guessed = [c for c in table.of("covariate", "material") if c.score <= GUESSED_INPUT]
    for column in (c for c in guessed if c.kind == "covariate" or not c.units):
        kind, column.kind = column.kind, "undecided"
        why, column.kind = leak(column), kind
        if why:
            remedy, option = "If it is known at casting, add {option}.", column.option("covariate")
            column.note(f"'{{header}}' is not an input, since it {why}. {remedy}", option=option)
            column.read_as("property", 40).settle()
    if inputs := [column for column in guessed if column.kind == "covariate"]:
        remedy = "To leave one out, add {out}; if it is a material, add its role, as in {role}."
        options = {"out": inputs[0].option("ignore"), "role": inputs[0].option("addition")}
        text = "Took {headers} for an input known at casting."
        table.log.note(text, remedy=remedy, headers=quoted(inputs), **options)


def _name_apart(table: Table) -> None:
    """Give the user's own columns names that no other column has."""
    taken = {*OWN_COLUMNS, "row", "specimen_id", "added_water"}
    for column in table.of("material"):
        column.name += "_amount" * (column.name in taken)
    taken |= {*own.MATERIALS, *(column.name for column in table.of("material"))}
    for column in table.of("covariate", "property", "factor"):
        name = column.name or f"column_{column.place + 1}"
        if column.kind == "property" and not column.says("temperature", "mapped"):
            name = re.sub("_c$", "_coulombs", name)  # The ending "_c" stands for °C.
        column.name = f"{name}_{column.place + 1}" if name in taken else name
        taken.add(column.name)


def _tell(table: Table) -> None:
    """Say what was guessed, and which columns like a strength, age or material are not used."""
    told: dict[tuple[str, str], list[SheetColumn]] = {}
    for column in (column for column in table.columns if not column.says("mapped", "exact")):
        if column.kind == "unused":
            text = "'{header}' {why}, and is not used. To use it, say what it is, as in {option}."
            column.note(text, why=column.why, option=column.option(column.name))
            column.kind = "ignore"
        elif column.kind == "ignore":
            matters = column.says("named", "aged", "age", "material")
            if matters and not column.says(*_HARMLESS) and OWN_TESTS["?numbers"](column):
                told.setdefault(("Did not use {headers}: {why}.", column.why), []).append(column)
        elif column.kind != "ask":
            why = column.why or column.reading() * column.says("misspelt")
            if why and (column.kind != "covariate" or column.score > GUESSED_INPUT):
                told.setdefault(("Took {headers} for {why}.", why), []).append(column)
            if (column.why or column.kind == "factor") and not column.says("number"):
                column.settle()
    for (text, why), columns in told.items():
        table.log.note(text, headers=quoted(columns), why=why)


def drop_overlaps(table: Table) -> None:
    """Leave one column for each thing, but for specimens and for fractions that add up."""
    for name in dict.fromkeys(column.name for column in table.of("material")):
        if len(parts := [column for column in table.of("material") if column.name == name]) > 1:
            _keep_fractions(parts)
    # Each set of results may have an age of its own, as in "Age 1, Strength 1, Age 2".
    places = [column.place for column in table.of(*RESULTS)]
    for kind in ("age_days", "test_date"):
        for _, run in groupby(table.of(kind), lambda column: bisect(places, column.place)):
            best, *others = sorted(run, key=lambda column: (not column.filled.any(), -column.score))
            _drop(others, f"'{best.header}' is used instead")
    if all(column.says("exact") for column in table.of(*RESULTS)):
        return
    _give_ages(table)
    # German labs store cubes dry, and give fc,dry beside fc,cube, its tank-cured equivalent.
    for column in (dry := [c for c in table.of("strength_mpa") if c.terms >= {"fck", "hardened"}]):
        if set(table.at(column.age)) - set(dry):
            _drop([column, *table.at(column.age, "load")], "of specimens stored dry")
        else:
            text = "'{header}' is used as it stands, though dry storage gives higher strengths."
            column.note(text, remedy="Add an fc,cube column to be judged on that.")
    _find_mould(table)
    _drop_averages(table)
    if table.at(own.SPECIFIED_AGE_DAYS) and not table.first("age_days", "test_date"):
        for column in table.at(None):
            reading = "unused:strength_28d" if column.filled.any() else "ignore"
            column.read_as(reading, why="has no age")


def set_rows(strengths: Floats, averages: Floats) -> Flags:
    """Which rows continue a set of specimens, one to a row, that has its average on any one row."""
    at, follows = np.flatnonzero(averages > 0), np.zeros(len(strengths), bool)
    size = int(np.median(np.diff(at))) if len(at) > 1 else 3
    for offset in range(size if 1 < size <= _MAX_SPECIMENS else 0):
        inside = at[(at >= offset) & (at - offset + size <= len(strengths))]
        sets = inside[:, None] - offset + np.arange(size)
        fit = np.isclose(strengths[sets].mean(axis=1), averages[inside], rtol=1e-3, atol=0.051)
        if 2 * fit.sum() > len(at):
            follows[sets[fit, 1:]] = True
            break
    return follows


def _drop(columns: Iterable[SheetColumn], why: str) -> None:
    for column in columns:
        column.read_as("ignore", why=why)


def _keep_fractions(parts: list[SheetColumn]) -> None:
    """Several columns of one material are its fractions, unless one restates the others."""
    if (role := parts[0].role) != "water" and any(column.says("exact") for column in parts):
        for column in [c for c in parts if c.header == c.label and not c.says("exact")]:
            column.name = column.header  # Beside `fine_aggregate`, `river_sand` is the user's own.
            parts.remove(column)
    kept = [column for column in parts if column.filled.any()] or parts
    for term, wanted in _PREFERRED.items():
        kept = [column for column in kept if column.says(term) == wanted] or kept
    twins = [column for column in kept[1:] if column.header == kept[0].header]
    if not all(column.says("mapped") for column in kept):
        kept = [c for c in kept if role == "admixture" or not _in_other_units(c, kept[0])]
        values = np.nan_to_num([column.head for column in kept])
        sums = np.isclose(2 * values, values.sum(axis=0), rtol=0.002).all(axis=1) & values.any()
        if sums.any() and (len(kept) > 2 or (twins and role == "cement")):
            del kept[int(np.flatnonzero(sums)[-1])]
    _drop((c for c in parts if c not in kept and not c.says("mapped")), f"restates {quoted(kept)}")
    for twin in [c for c in twins if c in kept and not c.says("mapped")][:1]:
        if role in ("cement", "water", "addition"):
            text = "an earlier column has this header and other values."
            remedy = "Rename one: columns of one material are added up, unless you say {option}."
            twin.refuse(text, remedy=remedy, option=twin.option("ignore"))


def _in_other_units(column: SheetColumn, first: SheetColumn) -> bool:
    def gist(one: SheetColumn) -> tuple[object, ...]:
        words = one.terms - {*one.units, "mass", "of_binder"} if one.kind == "material" else None
        return words, one.figures, one.specimen, one.curing

    return len({*column.units[:1], *first.units[:1]}) > 1 and gist(column) == gist(first)


def _give_ages(table: Table) -> None:
    """The figure in "fc7" is an age; those in "Strength 1, 2, 3" number the specimens. A header's
    one age gives way to a column of ages that the strengths rise with."""
    stated = table.first("age_days", "test_date") or table.age
    numbers = {c: c.figures[0] for c in table.of(*RESULTS) if c.age is None and c.figures}
    counted = len(turns := set(numbers.values())) > 1 and turns == set(range(1, len(turns) + 1))
    if not counted and not (stated and max(turns, default=0) <= _MAX_SPECIMENS):
        for column, number in numbers.items():
            column.age = number
    # In a block for each age, one header may name it: "7 day test date, Weight, Load, Strength".
    aged = [c for c in table.columns if c.age and c.kind != "strength_mpa" and not stated]
    ageless = (column for column in table.of(*RESULTS) if column.age is None)
    blocks = {c: head.age for c in ageless for head in aged if head.place < c.place}
    for column, age in blocks.items() if len(set(blocks.values())) > 1 else ():
        column.age = age
    ages = table.first("age_days")
    if ages and table.of(*RESULTS)[0].age and JOINT_TESTS["?strength_rises_with"](ages):
        ages.note("Took the ages from '{header}', and not the header.")
        for column in table.of(*RESULTS):
            column.age = None


def _find_mould(table: Table) -> None:
    """A strength is its load over an area, which tells a mould that nothing else states."""

    def in_si(column: SheetColumn) -> Floats:
        units = QUANTITIES[column.kind].units
        size = units[unit].size if (unit := column.unit_among(units)) else 1
        return np.where(column.head > 0, column.head * size, np.nan)

    loads, strengths = table.of("load"), table.of("strength_mpa")
    pairs = [(load, own) for load in loads for own in strengths if own.age in (None, load.age)]
    areas = np.ravel([in_si(load) / in_si(strength) for load, strength in pairs])
    sized = any(" " in text for text in (table.specimen, *(load.specimen for load in loads)))
    if sized or table.first("specimen", *DIMENSIONS) or not (areas > 0).any():
        return
    area = 1000 * np.median(areas[areas > 0])
    mould = min(map(parse_specimen, _MOULDS), key=lambda mould: abs(area / mould.area - 1))
    if abs(area / mould.area - 1) < 0.02 and mould.label.startswith(table.specimen):
        table.log.note("Took the specimen to be {size:specimen}, by the loads.", size=mould.label)
        table.specimen = mould.label
    else:
        for load in loads:
            load.terms |= {"unsized"}


def _drop_averages(table: Table) -> None:
    """An average is a result only where its specimens are not given."""
    singles = [column for column in table.of(*RESULTS) if not column.says("average", "unsized")]
    ages = {column.age for column in [c for c in singles if c.filled.any()] or singles}
    for column in (column for column in table.of(*RESULTS) if column.says("average")):
        before = [None, *(c.age for c in table.of(*RESULTS) if c.place < column.place)][-1]
        if ages & {column.age or before, None} or (before and not column.age and table.at(before)):
            _drop([column], AVERAGE)
    for age in {column.age for column in table.of("strength_mpa")}:
        stated = [column for column in table.at(age) if column.units]
        same = [column for column in stated if column.units[0] == stated[0].units[0]]
        _drop([c for c in stated if any(_in_other_units(c, o) for o in same)], "in other units")
        if len(group := table.at(age)) > 1 and _is_average(group[-1], group[:-1]):
            _drop(group[-1:], AVERAGE)
            table.log.note("it is the average of what stands before it.", place=group[-1].where())


def _is_average(last: SheetColumn, singles: list[SheetColumn]) -> bool:
    """After its specimens, an average may have any header, or none."""
    values = np.array([column.head for column in (*singles, last)])
    whole = values[:, (values > 0).all(axis=0)]
    if len(singles) == 1:
        return bool(set_rows(*values).sum() > 0.5 * len(whole.T) > 1)
    unnumbered = min(len(column.figures) for column in singles) > len(last.figures)
    telling = (np.ptp(whole, axis=0) > 0.2).sum() >= (1 if unnumbered else 3)
    means = np.isclose(whole[-1], whole[:-1].mean(axis=0), rtol=1e-3, atol=0.051)
    return bool(telling and means.mean() >= 0.9)
