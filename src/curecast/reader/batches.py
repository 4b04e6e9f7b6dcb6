"""Which rows are one batch, one value of each field for it, and from those a Register."""

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.reader.cells import first_rows, groups_of, latest, turn_within
from curecast.reader.headers import OTHER_TEXT, RESULTS, ROLES
from curecast.reader.records import Fields, Records, Specimens, known
from curecast.reader.table import Log, listed, short
from curecast.reader.typed import as_text
from curecast.register import columns as own
from curecast.register.recipes import SAME_MIX_KG, SAME_MIX_SHARE
from curecast.register.register import Register

MAX_RANGE = 0.15
"""How far the specimens of one test may span, as a share of their mean (EN 206)."""
_MAX_PROPERTY_AGES = _MAX_SLIPS_TOLD = 12
_SLIP = "batch {name} has {strength:mpa} at {age:g} days. Check its decimal point."
_SURELY_SET_MPA, _SURELY_SET_DAYS, _MAX_USUAL_MPA = 5, 7, 200
_APART = "Rows {rows} differ too much to be one batch. If they are one, name it in a column."
_ESSENTIAL = ("cement", "water", "fine", "coarse")
_CLASH = "is a {noun} with {what} {here} here and {there} in row {row}. Correct or rename one."
_TELLS_APART = (*own.IDENTITY[1:], *own.CONDITIONS, "supplier", "client", "site", OTHER_TEXT)


def collapse(records: Records, groups: Ints) -> Fields:
    """Each group's first label and recipe, its mean measurement, and the last to test it."""
    found, heads, slot = {}, first_rows(groups), records.slot
    for name in sorted(records.fields.keys() - {"batch", "specimen_id", OTHER_TEXT}):
        values, kind = records.fields[name], records.kinds.get(name)
        found[name] = values[heads]
        if len(heads) == len(groups) or (found[name][groups] == values).all():
            continue
        found[name], rows = values[first_rows(groups, known(values))], np.flatnonzero(known(values))
        if name in own.TESTING_FACTORS:
            rows = rows[np.argsort(slot[rows], kind="stable")]
            found[name][groups[rows]] = values[rows]
        if values.dtype != float or kind in ROLES or (found[name][groups] == values)[rows].all():
            continue
        averaged, ages = {name: rows}, np.unique(slot[rows])
        if kind == "property" and 1 < len(ages) <= _MAX_PROPERTY_AGES and ages[-1] > 0:
            del found[name]  # A property that is tested at several ages gets a column for each.
            averaged = {f"{name}_{age:g}d": rows[slot[rows] == age] for age in ages}
        elif kind == "covariate" and len(ages) > 1:
            records.kinds[name] = "property"
            records.log.note("{it} changes between a batch's tests, so it is no input.", it=name)
        for label, at in averaged.items():
            means = pd.Series(values[at]).groupby(groups[at]).mean()
            found[label] = means.reindex(range(len(heads))).to_numpy(copy=True)
    return found


def to_register(records: Records, batches: Fields, log: Log) -> Register:
    """Put the batches' columns in order, and the specimens beside their batches."""
    kept = np.flatnonzero(~records.copies[lines := records.specimens.row])
    kept = kept[np.lexsort((lines[kept], records.batch[lines[kept]]))]
    specimens, lines = Specimens._make(values[kept] for values in records.specimens), lines[kept]
    results = [column for table in records.tables for column in table.of(*RESULTS)]
    if (specimens.strength_mpa == 0).any() and not any(column.says("exact") for column in results):
        _void_zeros(records, batches, specimens, log)
    specimens = specimens._replace(row=records.batch[lines])
    for at in np.flatnonzero(very_high(specimens.strength_mpa) & ~specimens.void)[:_MAX_SLIPS_TOLD]:
        batch, age, strength = (values[at] for values in specimens[:3])
        name, place = short(batches["batch"][batch]), records.where(lines[at])
        log.note(_SLIP, kind="slip", place=place, name=name, strength=strength, age=age)
    _complete_recipes(records, batches, log)
    _judge_on_usual_specimen(batches, specimens)
    if "cast_date" in batches:
        batches["cast_date"] = batches["cast_date"].astype("datetime64[ns]")
    roles, covariates = records.materials, tuple(sorted(records.named("covariate")))
    materials = {name: roles[name] for name in (*own.MATERIALS, *sorted(roles)) if name in roles}
    order = (*own.IDENTITY, *materials, *own.CONDITIONS, *covariates, *own.MEASUREMENTS)
    batches = {name: batches[name] for name in (*order, *sorted(batches)) if name in batches}
    crushed = dict(zip(Specimens._fields[:-1], specimens, strict=False))
    if "specimen_id" in records.fields:
        alone = np.bincount(lines, minlength=1)[lines] == 1
        crushed["specimen_id"] = np.where(alone, records.fields["specimen_id"][lines], "")
    us = any(c.unit in ("psi", "ksi", "lb", "kip") or "psi" in c.units for c in results)
    how = log.settled, tuple(sorted(records.named("factor"))), "us" if us else "si"
    return Register(batches, crushed, materials, covariates, log.brief(), *how)


def very_high(strengths: Floats) -> Flags:
    """A misplaced decimal point gives a strength several times any other."""
    high = strengths > _MAX_USUAL_MPA
    return high & (strengths > 2 * np.median(strengths)) if high.any() else high


def _complete_recipes(records: Records, batches: Fields, log: Log) -> None:
    """In a batch that has a recipe, a blank is none of that material: but for cement, water and
    aggregate, which are unknown unless another material has their role."""
    if "added_water" in batches and "water" in batches:
        batches["water"] = batches["water"] + np.nan_to_num(batches.pop("added_water"))
    elif "added_water" in batches:
        batches["added_water_l_m3"] = np.nan_to_num(batches.pop("added_water"))
        records.kinds["added_water_l_m3"] = "covariate"
    roles, filled = np.array([*records.materials.values()]), []
    blank = np.isnan(amounts := np.array([batches[name] for name in records.materials]))
    for name, role, missing in zip(records.materials, roles, blank, strict=True):
        others = amounts[roles == role] > 0 if role in _ESSENTIAL else ~blank
        if (none := missing & others.any(axis=0)).any():
            batches[name] = np.where(none, 0.0, batches[name])
            filled.append(name)
    if filled:
        log.note("Took a blank as none for {names}.", names=listed(filled))


def _void_zeros(records: Records, batches: Fields, specimens: Specimens, log: Log) -> None:
    """A zero is no strength once the concrete has surely set. If it was typed, somebody meant
    something by it, and the batch needs attention."""
    lines, age, strength, _, _, void, formula = specimens
    batch = records.batch[lines]
    hard = np.where(np.bincount(batch, strength) == 0, _SURELY_SET_DAYS, np.inf)
    np.minimum.at(hard, batch[strength > _SURELY_SET_MPA], age[strength > _SURELY_SET_MPA])
    void |= (zeros := (strength == 0) & ~void & ((age >= hard[batch]) | (formula & (age >= 3))))
    for line in np.unique(lines[zeros]):
        log.findings.append(("zero strength", records.where(line), "", "taken as not tested"))
    for at in np.flatnonzero(zeros & ~formula):
        said = batches.setdefault("unreadable", np.full(len(batches["batch"]), "", dtype=object))
        said[batch[at]] = said[batch[at]] or f"a strength in row {records.numbers[lines[at]]} is 0"
    if zeros.any():
        log.note(f"Strengths of 0 that are taken as not tested: {zeros.sum():,}.")


def _judge_on_usual_specimen(batches: Fields, specimens: Specimens) -> None:
    """A batch's specimen is the one that it declares, or else its commonest tank-cured one, a core
    only if it has no other. A batch with none yet takes the register's, if that has one kind."""
    batch, age, _, shapes, curing, *_ = specimens
    if len(rows := np.flatnonzero((shapes != "") & (curing != "site"))):
        groups = groups_of(batch[rows], shapes[rows])
        cored = np.char.startswith(shapes[rows[first_rows(groups)]].astype(str), "core")
        rows = rows[np.lexsort((age[rows], np.bincount(groups)[groups], ~cored[groups]))]
        usual = np.full(len(batches["batch"]), shapes[0] * (len(set(shapes)) == 1), object)
        usual[batch[rows]] = shapes[rows]
        declared = batches.get("specimen", usual)
        batches["specimen"] = np.where(known(declared), declared, usual)


def group_rows(records: Records) -> np.ndarray:
    """Give each row its batch: by name where it has one, otherwise by recipe and date or by turn.
    Returns the batches' names."""
    names = records.labels("batch")
    if (unnamed := names == "").any():
        records.batch = _by_casting(records, unnamed)
        heads = first_rows(records.batch)
        if unnamed.all():
            return _numbered(_made_up_names(records, heads))
        for row in np.flatnonzero(unnamed):
            sheet = f"{records.locate(row)[0].sheet.name} " if records.tables[1:] else ""
            names[row] = f"{sheet}row {records.numbers[heads[records.batch[row]]]}"
        records.log.note("Batches with no name go by their row: {at}.", at=listed(names[unnamed]))
    records.batch = groups_of(names)
    if records.batch.max() + 1 < len(records):
        _part_reused(records, names)
        if (clashes := other_recipes(records, records.batch, "batch")).any():
            records.spoilt |= (clashes := clashes | clashes[records.opener])
            records.batch = groups_of(records.batch, np.where(clashes, _castings(records), -1))
        _find_copies(records, records.batch, ~unnamed, unnamed & False)
        if any(c.says("pour") for table in records.tables for c in table.of("batch")):
            # A pour may be sampled more than once: that shows where a row holds a set.
            several = np.bincount(records.specimens.row, minlength=len(names)) > 1
            sets = _sets(records, records.batch, several | np.isnan(records.slot), unnamed & False)
            records.batch = groups_of(records.batch, sets)
    return _numbered(names[first_rows(records.batch)])


def other_recipes(records: Records, groups: Ints, noun: str) -> Flags:
    """The rows whose recipe is not that of their group's first. Each is logged."""
    found, heads = np.zeros(len(records), bool), first_rows(groups)[groups]
    for name in (*records.materials, *["mix_code"] * (noun == "batch")):
        if (values := records.fields.get(name)) is None or (values[heads] == values).all():
            continue
        source = first_rows(groups, known(values))[groups]
        differs = known(values) & (values != values[source])
        if name != "mix_code":
            differs = abs(values - values[source]) > np.fmax(SAME_MIX_KG, SAME_MIX_SHARE * values)
        for row in np.flatnonzero(differs & ~found)[:1000]:
            table, place = records.locate(row)
            here, there = (short(as_text(values[at])) for at in (row, source[row]))
            said = {"what": name, "here": here, "there": there, "row": records.numbers[source[row]]}
            column = table.of("batch", "mix_code", "material", "binder")[0]
            column.set_aside(np.arange(len(table)) == place, _CLASH, noun=noun, **said)
        found |= differs
    return found


def contents(owner: Ints, count: int, *specimens: np.ndarray) -> np.ndarray:
    """For each of `count` owners, a number that two share only if they own equal specimens."""
    sums = np.zeros(count, np.uint64)
    np.add.at(sums, owner, pd.util.hash_array(groups_of(*specimens) + 1))
    return sums


def _part_reused(records: Records, names: np.ndarray) -> None:
    """A name that is used again on another day, or at another plant, is another batch."""
    for field, how in (("cast_date", "on several cast dates"), ("source", "at several plants")):
        if (values := records.fields.get(field)) is None:
            continue
        batch, log = records.batch, records.log
        values = _carried(values.astype("M8[D]") if field == "cast_date" else values, batch)
        again = np.flatnonzero(known(values) & (values != values[first_rows(batch)][batch]))
        if len(again):
            typed, records.batch = records.labels("batch"), groups_of(batch, values)
            for row in np.intersect1d(again, first_rows(records.batch)):
                log.findings.append(("name used again", records.where(row), typed[row], how))
            text = f"Used {how}, so taken as separate batches: {{names}}."
            log.note(text, names=listed(typed[again]))
            names[again] = [f"{names[row]} ({values[row]})" for row in again]


def _carried(values: np.ndarray, groups: Ints) -> np.ndarray:
    """`values`, with a blank taking its group's value from above or, failing that, below."""
    if not known(values).all():
        values, order = values.copy(), np.argsort(groups, kind="stable")
        for rows in (order, order[::-1]):
            opens = np.diff(groups[rows], prepend=-1) != 0
            values[rows] = values[rows][latest(known(values[rows]) | opens)]
    return values


def _castings(records: Records) -> Ints:
    """Number the distinct combinations of recipe, date and the other things known at casting."""
    fields, opener = records.fields, records.opener
    keys = [fields[name] for name in (*_TELLS_APART, *records.named("covariate")) if name in fields]
    keys += [np.nan_to_num(fields[name]) + 0.0 for name in records.materials]
    return groups_of(np.zeros(len(records)), *(values[opener] for values in keys))


def _by_casting(records: Records, unnamed: Flags) -> Ints:
    """Rows with one recipe, date and slump are one batch, but for further sets of specimens."""
    fields, opener, slot = records.fields, records.opener, records.slot
    if not len(records.specimens.row) and np.isnan(slot).all():
        return groups_of(opener)
    castings, undated = _castings(records), ~known(fields.get("cast_date", slot * np.nan))[opener]
    for name in (name for name in own.FRESH_TESTS if name in fields):
        tested = np.where(undated | (name == "slump_mm"), _carried(fields[name], castings), 0)
        castings = groups_of(castings, tested[opener])
    originals = _find_copies(records, castings, unnamed, undated)
    sets = _sets(records, castings, unnamed, undated)
    return groups_of(castings, np.where(records.copies, sets[originals], sets))


def _sets(records: Records, castings: Ints, among: Flags, undated: Flags) -> Ints:
    """Which of its casting's sets of specimens each row `among` these is in. Each set is a batch,
    since a mean of several could hide a weak one."""
    opener, specimens, slot = records.opener, records.specimens, records.slot
    among, kind = among & records.opens & ~records.copies, np.zeros(len(slot))
    kind[specimens.row] = groups_of(specimens.specimen, specimens.curing == "site")
    marks, heads = groups_of(slot, records.labels("specimen_id")), first_rows(castings)[castings]
    # Without a date, the nth result at each age is the nth set's. Rows of several ages are a set.
    by_turn = among & undated & (np.bincount(opener, slot != slot[opener], len(slot)) == 0)
    nth = np.where(by_turn, turn_within(groups_of(castings, marks, kind, by_turn)), -1 - opener)
    # A whole set has, or has room for, several specimens of one age. Sets that start at different
    # ages are one, and an untested set will start at the earliest.
    owner, start, among = opener[specimens.row], slot.copy(), among & ~undated
    np.fmin.at(start, owner, specimens.age_days)
    start[np.isnan(start)] = specimens.age_days.min(initial=np.inf)
    whole = np.bincount(owner, turn_within(groups_of(owner, specimens.age_days)), len(slot)) > 0
    room = all(any(t.at(c.age, c.kind)[1:] for c in t.of(*RESULTS)) for t in records.tables)
    whole = (whole | room | _averaged(records)) & among
    # With a row for each specimen, a set begins where the ages or the marks start again.
    begins, follows = heads == np.arange(len(slot)), among & (np.diff(castings, prepend=-1) == 0)
    for codes in (groups_of(slot), marks):
        again = (codes == codes[heads]) & (np.diff(codes, prepend=-1) != 0)
        begins |= again & follows & (kind == kind[heads])
    turn = _carried(np.where(begins, turn_within(groups_of(castings, begins)), np.nan), castings)
    apart = whole | _far_apart(records, groups_of(castings, turn), among & ~whole)
    turn = np.where(apart, turn_within(groups_of(castings, start, kind, whole)), turn)
    return np.where(undated, nth, turn.astype(int))[opener]


def _far_apart(records: Records, sets: Ints, among: Flags) -> Flags:
    """The rows of sets whose specimens of one age differ too much to be of one batch. Up to three
    on rows for that age alone look like one test, and may span twice as much."""
    row, age, strength, shape, curing, void, _ = records.specimens
    at = np.flatnonzero(among[row] & ~void & (strength > 0) & ~very_high(strength))
    tests = groups_of(sets[row[at]], age[at], shape[at], curing[at])
    limit = MAX_RANGE * (1 + ((np.bincount(tests)[tests] <= 3) & (records.slot[row[at]] > 0)))
    of_test = pd.Series(strength[at]).groupby(tests).transform
    wide = at[of_test("max") - of_test("min") > limit * of_test("mean")]
    if (apart := among & np.isin(sets, sets[row[wide]])).any():
        records.log.note(_APART, rows=listed(records.numbers[apart]))
    return apart


def _averaged(records: Records) -> bool:
    """Whether each result is already the mean of a set."""
    return all(column.says("average") for table in records.tables for column in table.of(*RESULTS))


def _find_copies(records: Records, groups: Ints, among: Flags, undated: Flags) -> Ints:
    """Mark the rows `among` these that repeat an earlier one of their group, with those that
    continue them. Equal specimens happen, so it takes three unless the rows are `undated` too.
    Returns each row's original."""
    opener, specimens, fields = records.opener, records.specimens, records.fields
    owner, count = opener[specimens.row], len(opener)
    enough = np.bincount(owner, minlength=count) >= (1 if _averaged(records) else 3)
    if not len(owner) or not (among := among & records.opens & (enough | undated)).any():
        return opener
    names = ("specimen_id", "hardened_density", *records.named("property"))
    details = (np.where(undated, groups_of(fields[name]), 0) for name in names if name in fields)
    same = groups_of(groups, records.slot, among, contents(owner, count, *specimens[1:]), *details)
    originals = first_rows(same)[same]
    records.copies |= (copies := among & (originals != opener))[opener]
    for row in np.flatnonzero(copies):
        detail = f"the same as row {records.numbers[originals[row]]}; counted once"
        records.log.findings.append(("duplicate row", records.where(row), "", detail))
    if copies.any():
        records.log.note(f"Rows that repeat an earlier one, and count once: {copies.sum():,}.")
    return originals[opener]


def _made_up_names(records: Records, heads: Ints) -> np.ndarray:
    """The mix code (or class) and cast date, as far as they are known; otherwise 1, 2, 3."""
    names = records.labels("mix_code")[heads]
    if (dates := records.fields.get("cast_date")) is not None:
        names = np.where(names == "", records.labels("strength_class")[heads], names)
        names = names + " " + dates[heads].astype("M8[D]").astype(str).astype(object)
    spelt = (name.removesuffix(" NaT").strip() or str(n) for n, name in enumerate(names, 1))
    return np.fromiter(spelt, object)


def _numbered(names: np.ndarray) -> np.ndarray:
    """`names`, with (2), (3) after those that come again."""
    while (same := groups_of(names)).max() + 1 < len(names):
        pairs = zip(names, turn_within(same), strict=True)
        names = np.array([f"{name} ({n + 1})" if n else name for name, n in pairs], dtype=object)
    return names
