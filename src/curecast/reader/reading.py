"""Reading a register from a file or a DataFrame: the five stages, with other sheets joined."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from curecast.arrays import Ints
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.reader.batches import collapse, group_rows, other_recipes, to_register
from curecast.reader.calendar import proven_order
from curecast.reader.cells import DAY, first_rows, groups_of
from curecast.reader.headers import AMOUNTS, RESULTS
from curecast.reader.mapping import Columns, as_mapping, header_key
from curecast.reader.quantities import RATIOS
from curecast.reader.report import ReadReport, Trace
from curecast.reader.rows import read_records
from curecast.reader.sheets import Source, Upload, load
from curecast.reader.table import Table, listed, quoted
from curecast.reader.values import Fields, Records, blanks_like, code_keys, known, stacked
from curecast.reader.workbook import find_tables, keys_for, sort_tables
from curecast.register import columns as own
from curecast.register.register import OWN_COLUMNS, Register

__all__ = ["ReadReport", "RegisterLike", "Upload", "examine", "read"]

RegisterLike: TypeAlias = Register | Source
MAX_LOST = 0.1
"""The share of the results that may be set aside, or lose their recipe."""
_SHEET = Option("sheet")
_OF_CONCRETE = ("strength_class", *AMOUNTS, *RATIOS, *RESULTS, *own.FRESH_TESTS)
# The batches' column and the other sheet's, in order of preference.
_KEYS = [("batch", "batch"), ("mix_code", "mix_code"), ("mix_code", "batch"), ("batch", "mix_code")]
_KEYS += [("strength_class",) * 2, ("strength_class", "mix_code"), ("mix_code", "strength_class")]
_EARLIEST = np.datetime64("1800-01-01")

_Link = tuple[Ints, Ints, list[str], str]
"""The other sheet's rows in groups, each batch's group or -1, the fields to take, and how."""


def read(
    source: RegisterLike,
    *,
    columns: Columns | None = None,
    mixes: Source | None = None,
    sheet: str | None = None,
    like: Register | Mapping[str, str] | None = None,
) -> Register:
    """Read a register as a lab or a site keeps it. What was assumed is in its `notes`.

    Args:
        source: The path of an xlsx, xls, ods, CSV or TSV file, an `Upload` or a DataFrame.
        columns: How to read columns whose headers are not understood, such as
            `{"Binder A": "cement[lb/yd3]"}`, or the path of a saved mapping.
        mixes: A second file, with the recipe of each mix code.
        sheet: The sheet to read, where a workbook has several with results.
        like: A register read earlier, or its `mapping`. A header that it shares with `source` is
            read the same way, even if `source` has too few rows to tell.

    Raises:
        InputError: With every problem found, each with its place and remedy.

    >>> import pandas as pd
    >>> read(pd.DataFrame({"Cube ref": ["P1"], "7 day": [28.5], "28 day": ["pending"]})).pending()
    array([ True])
    """
    return _run(Trace(), source, columns, mixes, sheet, like)


def examine(source: RegisterLike, **options: Any) -> ReadReport:
    """Read as `read` does, and account for every column. Problems are listed, not raised."""
    trace = Trace()
    try:
        return ReadReport.of(trace, _run(trace, source, **options))
    except InputError as error:
        return ReadReport.of(trace, None, error.problems)


def _run(
    trace: Trace,
    source: RegisterLike,
    columns: Columns | None = None,
    mixes: Source | None = None,
    sheet: str | None = None,
    like: Register | Mapping[str, str] | None = None,
) -> Register:
    if isinstance(source, Register):
        return source
    settled, given = like.mapping if isinstance(like, Register) else like or {}, as_mapping(columns)
    mapping = {**getattr(source, "attrs", {}).get(OWN_COLUMNS, {}), **settled, **given}
    trace.sheets = sheets = load(source)
    main, others = sort_tables(find_tables(sheets, mapping, trace), sheets, sheet)
    trace.tables, file = list(main), sheets[0].file if sheets else "The workbook"
    _require_register(file, main)
    order = proven_order([*main, *others]) if main[1:] or others else ""
    trace.records = records = stacked([read_records(table, order) for table in main])
    batches = {"batch": group_rows(records)} | collapse(records, records.batch)
    spoilt, rows, lost = records.spoilt[records.opener], records.specimens.row, records.lost
    share = (lost + spoilt[rows].sum()) / (lost + len(rows)) if lost + len(rows) else spoilt.mean()
    if len(set(read := [f"'{table.sheet.name}'" for table in main])) > 1:
        text = "Read the sheets {names} as one register. {option} reads one alone."
        trace.note(text, names=listed(read, 200), option=_SHEET)
    recipes = [] if mixes is None else find_tables(load(mixes), mapping, trace, beside=True)
    joined = [_join(trace, records, batches, table, order) for table in (*recipes, *others)]
    if mixes is not None and not any(joined[: len(recipes)]) and not records.materials:
        text = "nothing in the file of mixes matches it. Both need the same 'Mix code' column."
        trace.problems.append(Note(text, place=file))
    if strays := listed(sheets[0].strays):
        trace.note("left out what stands far below the table, in {at}.", place=file, at=strays)
    if asked := sorted(given.keys() - settled.keys()):
        keys = {key for table in trace.tables for c in table.columns for key in keys_for(c)}
        if unused := listed((f"'{name}'" for name in asked if header_key(name) not in keys), 40):
            trace.note("No column is headed {them}, so that mapping has no effect.", them=unused)
    for table in trace.tables:
        trace.add(table.log)
    trace.settled |= mapping
    if share > MAX_LOST:
        trace.refuse_losses()
    if trace.problems:
        raise InputError(*dict.fromkeys(trace.problems))
    return to_register(records, batches, trace)


def _require_register(file: str, tables: list[Table]) -> None:
    """Refuse what is no register, and ask if the language is unknown and no age is."""
    columns = tables[0].columns if tables else []
    used = [column for column in columns if column.kind != "ignore"]
    names = (column for column in used if column.kind in ("batch", "mix_code"))
    named = any(column.says("set_word", "shape", "mix", "exact", "mapped") for column in names)
    inputs = any(c.kind in (*_OF_CONCRETE, "ask") or c.says("of_material", "mapped") for c in used)
    example = Option("columns", {"Their name": "strength_28d[MPa]"})
    remedy = "Say what each column is, as in {option}, or start from curecast's template."
    if not inputs and (any(column.says("footprint") for column in columns) or not named):
        text = "no header names a batch, a material or a strength{seen}."
        seen = f" (it has {quoted(columns)})" if columns else ""
        raise InputError(Note(text, place=file, remedy=remedy, seen=seen, option=example))
    if not len(tables[0]):
        text = "there is a header and no rows. Add your batches."
        raise InputError(Note(text, place=tables[0].sheet.title))
    for table in tables:
        foreign, results = [c for c in table.columns if c.says("foreign")], table.of(*RESULTS)
        ages = {column.age or table.age for column in results}
        unsure = ages == {None} or (len(ages) < 2 and not all(c.header.isascii() for c in foreign))
        told = table.first("age_days", "test_date") or any(c.says("mapped") for c in results)
        if 2 * len(foreign) > len(table.columns) and unsure and not told:
            text = "curecast does not know most of the headers ({seen}), and none gives the age."
            foreign[0].refuse(text, remedy=remedy, seen=quoted(foreign), option=example)


def _join(trace: Trace, records: Records, batches: Fields, table: Table, order: str) -> bool:
    """Join another sheet. One that nothing links to is skipped, and its problems with it."""
    tested, recipes, log = table.filled(*RESULTS).any(), bool(table.first(*AMOUNTS)), table.log
    described = table.first(*_OF_CONCRETE, "batch", "mix_code", "covariate", "property")
    if len(table) and (recipes and not records.materials if tested else described):
        for column in table.of(*RESULTS):
            column.read_as("ignore", why="on a sheet of recipes")
        log.problems = [note for note in log.problems if note.kind != "result"]
        side = read_records(table, order)
        links = (by(records, batches, side) for by in (_by_name, _by_recipe, _by_date))
        if link := next(filter(None, links), None):
            _fill_blanks(records, batches, side, link)
            if side.spoilt.mean() > MAX_LOST:
                log.refuse_losses()
            trace.tables.append(table)
            return True
    why = "its columns are not the register's" if tested else "no name, mix or date links to it"
    shares = len(table) and any(other.sheet.name == table.sheet.name for other in trace.tables)
    place = f"the table at {table.columns[0].where(0)}" if shares else table.sheet.title
    if shares or any(isinstance(v, int | float) for column in table.columns for v in column.sample):
        trace.findings.append(("sheet skipped", place, "", why))
    if len(table) and (tested or recipes or shares):
        remedy = "{option} reads it instead." if tested and not shares else ""
        trace.note("Skipped {at}: {why}.", remedy=remedy, at=place, why=why, option=_SHEET)
    return False


def _fill_blanks(records: Records, batches: Fields, side: Records, link: _Link) -> None:
    (groups, source, names, how), title = link, side.tables[0].sheet.title
    has_recipe = known(batches.get("cement", np.nan) + batches.get("water", source * np.nan))
    side.fields = {name: side.fields[name] for name in names}
    for name, values in collapse(side, groups).items():
        mine = batches.get(name, blanks_like(values, len(source)))
        take = (source >= 0) & ~known(mine) & ~(has_recipe & (name in side.materials))
        if take.any() and mine.dtype.kind == values.dtype.kind:
            batches[name] = np.where(take, values[source], mine)
            records.kinds |= {name: side.kinds[name]} if name in side.kinds else {}
    without = ~np.any([source >= 0, *(known(batches[name]) for name in records.materials)], axis=0)
    if how:
        side.log.note("Took {it} from {title}, {how}.", it=listed(names, 40), title=title, how=how)
    elif side.materials and without.any():
        codes = batches.get("mix_code", batches.get("strength_class", batches["batch"]))[without]
        for code, name in zip(codes, batches["batch"][without], strict=True):
            detail = f"no recipe for '{code}' was in force at its casting"
            side.log.findings.append(("no recipe", title, name, detail))
        missing = listed(code or "(blank)" for code in codes)
        side.log.note("there is no recipe in force for: {codes}.", place=title, codes=missing)


def _by_name(records: Records, batches: Fields, side: Records) -> _Link | None:
    """A recipe holds from its date, or always if it is its code's only one. Each plant may have
    its own. Names that curecast made up link nothing."""
    usable, matches = batches.keys() - {"" if records.labels("batch").any() else "batch"}, {}
    for ours, theirs in (pair for pair in _KEYS if pair[0] in usable and pair[1] in side.fields):
        keys = set(code_keys(side.fields[theirs])) - {""}
        matches[ours, theirs] = pd.Index(code_keys(batches[ours])).isin(keys).sum()
    if not (most := max(matches.values(), default=0)):
        return None
    ours, theirs = next(pair for pair, count in matches.items() if 2 * count > most)
    wanted, offered = code_keys(batches[ours]), code_keys(labels := side.labels(theirs))
    plants = code_keys(side.labels("source"))
    if "source" in batches and groups_of(offered, plants).max() > groups_of(offered).max():
        wanted, offered = wanted + "\n" + code_keys(batches["source"]), offered + "\n" + plants
    offered = np.where(labels == "", "\t" + side.opener.astype(str).astype(object), offered)
    versions, source, _ = _in_force(batches, side, wanted, offered, always=True)
    if other_recipes(side, versions, "mix").any():
        side.log.refuse_losses()
    if ours == "mix_code":
        batches[ours] = np.where(source >= 0, labels[first_rows(versions)][source], batches[ours])
    shared = np.bincount(source[source >= 0]).max(initial=0) > 1  # Then a slump is only a target.
    of_mix = ("cast_date", "specimen", *own.MEASUREMENTS * bool(shared)) if ours != "batch" else ()
    return versions, source, [name for name in side.fields if name not in of_mix], ""


def _by_recipe(records: Records, batches: Fields, side: Records) -> _Link | None:
    """Tests listed against recipes alone go to every batch of that recipe, averaged."""
    tests = [name for name in (*own.MEASUREMENTS, *side.named("property")) if name in side.fields]
    if not tests or len(side.materials) < 2 or side.materials.keys() != records.materials.keys():
        return None
    amounts = (np.append(side.fields[name], batches[name]) for name in side.materials)
    recipes = groups_of(*(np.nan_to_num(values).round(6) for values in amounts))
    offered, wanted = np.split(recipes, [len(side)])
    wanted[wanted > offered.max()] = -1
    return (offered, wanted, tests, "as the mean for each recipe") if wanted.max() >= 0 else None


def _by_date(records: Records, batches: Fields, side: Records) -> _Link | None:
    """Mill certificates and weather hold from their date until the next, at their own plant. The
    last holds for three times their usual interval."""
    shared, inputs = side.fields.keys() & batches.keys(), side.named("covariate")
    if not inputs or "cast_date" not in shared or side.materials:
        return None
    plants = [np.zeros(len(batches["batch"])), np.zeros(len(side))]
    if "source" in shared:
        plants = [code_keys(batches["source"]), code_keys(side.fields["source"])]
    groups, source, starts = _in_force(batches, side, *plants, always=False)
    steps = np.diff(np.unique(starts[starts > _EARLIEST])) / DAY
    interval = max(np.median(steps) if len(steps) else 31, 7 if own.MILL_STRENGTH in inputs else 1)
    source[~((batches["cast_date"] - starts[source]) / DAY < 3 * interval)] = -1
    return (groups, source, inputs, "by the cast date") if (source >= 0).any() else None


def _in_force(
    batches: Fields, side: Records, wanted: np.ndarray, offered: np.ndarray, *, always: bool
) -> tuple[Ints, Ints, np.ndarray]:
    """The side's rows in versions, by key and date; for each batch the latest version of its key
    up to its casting, or -1; and each version's date. A key's only version may hold `always`."""
    days = side.fields.get("cast_date", np.full(len(side), _EARLIEST))[side.opener].astype("M8[D]")
    heads = first_rows(versions := groups_of(offered, days := np.fmax(days, _EARLIEST)))
    codes, keys = pd.factorize(offered[heads])
    asked = pd.Index(keys).get_indexer(wanted)
    cast = batches.get("cast_date", np.datetime64("NaT", "D"))
    # One number orders the versions by key, then by time.
    stamps = codes * 1e6 + (days[heads] - _EARLIEST) / DAY
    due, order = asked * 1e6 + (cast - _EARLIEST) / DAY, np.argsort(stamps)
    last = order[np.searchsorted(stamps[order], due, side="right") - 1]
    found = np.where((codes[last] == asked) & (stamps[last] <= due), last, -1)
    only = always & (asked >= 0) & (np.bincount(codes)[asked] == 1)
    return versions, np.where(only, first_rows(codes)[asked], found), days[heads]
