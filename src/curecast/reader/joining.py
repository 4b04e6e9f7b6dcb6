"""Joining other tables to the batches: recipes, tests, weather and mill certificates."""

import numpy as np
import pandas as pd

from curecast.arrays import Ints
from curecast.notes import Option
from curecast.reader.batches import collapse, other_recipes
from curecast.reader.cells import DAY, first_rows, groups_of
from curecast.reader.headers import AMOUNTS, RESULTS
from curecast.reader.quantities import RATIOS
from curecast.reader.records import Fields, Records, blanks_like, code_keys, known
from curecast.reader.report import Trace
from curecast.reader.rows import read_records
from curecast.reader.table import Table, listed
from curecast.register import columns as own

MAX_LOST = 0.1
"""The share of the results that may be set aside, or lose their recipe."""
SHEET = Option("sheet")
OF_CONCRETE = ("strength_class", *AMOUNTS, *RATIOS, *RESULTS, *own.FRESH_TESTS)
# The batches' column and the other sheet's, in order of preference.
_KEYS = [("batch", "batch"), ("mix_code", "mix_code"), ("mix_code", "batch"), ("batch", "mix_code")]
_KEYS += [("strength_class",) * 2, ("strength_class", "mix_code"), ("mix_code", "strength_class")]
_EARLIEST = np.datetime64("1800-01-01")

_Link = tuple[Ints, Ints, list[str], str]
"""The other sheet's rows in groups, each batch's group or -1, the fields to take, and how."""


def join(trace: Trace, records: Records, batches: Fields, table: Table, order: str) -> bool:
    """Join another sheet. One that nothing links to is skipped, and its problems with it."""
    tested, recipes, log = table.filled(*RESULTS).any(), bool(table.first(*AMOUNTS)), table.log
    described = table.first(*OF_CONCRETE, "batch", "mix_code", "covariate", "property")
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
        trace.note("Skipped {at}: {why}.", remedy=remedy, at=place, why=why, option=SHEET)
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
