"""A table's specimens: each strength or failure load, with its shape and curing."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from curecast.arrays import Flags, Floats, Ints
from curecast.reader.calendar import Ages
from curecast.reader.cells import Cells, Numbers, first_rows, groups_of, latest
from curecast.reader.headers import DIMENSIONS, RESULTS
from curecast.reader.quantities import QUANTITIES, STRESS
from curecast.reader.records import Records, Specimens
from curecast.reader.specimens import Mould, cube, cylinder, parse_specimen
from curecast.reader.table import SheetColumn, Table, short
from curecast.reader.typed import WITH_AGE
from curecast.reader.values import checked, likely_unit, measure
from curecast.reader.vocabulary import cell_words, data, is_blank, key
from curecast.register.columns import SAME_AGE, SPECIFIED_AGE_DAYS
from curecast.register.schema import MAX_STRENGTH_MPA

MAX_SLIPS = 0.05
"""The share of a column that may be above MAX_STRENGTH_MPA. More are in another unit."""
_POSSIBLE = (0, MAX_STRENGTH_MPA)
_AGELESS = "has no age, or is not after the casting. Give its age, or a later test date."
_NO_RESULT = "gave no result, so its batch needs attention."
_SEVERAL = re.compile(r"\d[\d.]*(?:\s*[/;、\n]\s*\d[\d.]*|,\s+\d[\d.]*){1,11}")
_SQUARE_AREAS = {10_000.0: 100, 22_500.0: 150}
_CLAUSES = re.compile(r"(?<!\d)-(?!cured)|[–:,;(.]")
_SUBJECT = re.compile(
    r"\b(\d+[ -]?(d|days?)?|all|both|one|two|(result|test|cube|cylinder|specimen|sample)s?"
    r"|is|was|were|for striking|(?<=[a-z] )(on site|in transit))\b"
)


def add_results(table: Table, records: Records) -> None:
    """Add the specimens. One that cannot be read, or has no age, is lost."""
    pieces = dict(piece for column in table.of(*RESULTS) for piece in _pieces(column))
    moulds, curing = _moulds(table, records.opens), _curing(table, records.opens)
    void, other = _void(table), _other_tests(table)
    unclear = table.any_of(column.bad for column in table.of("curing", "void", "valid", "surplus"))
    for column in pieces:
        _measure(column, [alike for alike in pieces if alike.kind == column.kind])
    for load in (column for column in pieces if column.kind == "load"):
        _from_load(load, moulds(load.specimen)[1], list(pieces))
    ages = Ages(table, records, table.any_of((c.values > 0) | c.bad for c in pieces if not c.age))
    declared, waiting, final = moulds("")[0], curing != "site", table.any_of()
    for column, in_cells in pieces.items():
        values, shapes = column.values, moulds(column.specimen)[0]
        given, age = (values >= 0) & ~other, np.where(in_cells > 0, in_cells, ages.of(column))
        column.set_aside(given & ~(age > 0) & (values > 0), _AGELESS)
        column.bad = ((column.bad & ~other) | (given & unclear)) & ~void
        records.lost += int(column.bad.sum())
        at = np.flatnonzero(given & ~column.bad & (age > 0))
        column.set_aside(_gave_nothing(column) & ~void & ~other, _NO_RESULT, kind="lost")
        cured = np.full(len(at), column.curing, object) if column.curing else curing[at]
        formula = (values == 0) & _has_formulas(column, values == 0)
        struck = void | (column.has_text and column.each(_is_void, bool))
        found = Specimens(at, age[at], values[at], shapes[at], cured, struck[at], formula[at])
        records.specimens, waiting[at] = records.specimens.joined(found), False
        declared = shapes if column.specimen and column.curing != "site" else declared
        final |= (values > 0) & (age * SAME_AGE >= SPECIFIED_AGE_DAYS)
    untested = table.any_of(~(column.values > 0) for column in pieces) & ~final & ~void
    for remark in table.of("remark"):
        remark.set_aside(untested & (_remarked(remark, "lost") > 0), _NO_RESULT, kind="lost")
    unreadable = np.full(len(table), "", dtype=object)
    for column in reversed([*pieces, *table.of("remark")]):
        for row in np.flatnonzero(column.bad):
            unreadable[row] = f"'{short(column.shown(row))}' in row {table.rows[row]} was set aside"
    # A row that is still to be tested declares the specimen that its batch is judged on.
    for name, said in (("specimen", np.where(waiting, declared, "")), ("unreadable", unreadable)):
        if said.any():
            records.fields[name] = np.where(said != "", said, records.fields.get(name, said))


def _pieces(column: SheetColumn) -> list[tuple[SheetColumn, Floats]]:
    """A column for each specimen in cells like "31.5/32.0", with the ages in "31.8 @ 8 days"."""

    def split(value: object) -> list[tuple[object, float]]:
        text = value if isinstance(value, str) and 4 < len(value) < 200 else ""
        if _SEVERAL.fullmatch(text):
            return [(piece, 0) for piece in re.split(r"[/;、\n]|,\s", text)]
        return [(aged[1], float(aged[2])) if (aged := WITH_AGE.fullmatch(text)) else (value, 0)]

    cells = list(map(split, column.coded[1])) if column.has_text else []
    if not any(cell[1:] or cell[0][1] for cell in cells):
        return [(column, np.zeros(1))]
    most = max(map(len, cells))
    pairs = np.array([cell + [("", 0)] * (most - len(cell)) for cell in cells], object)
    sides = zip(*pairs[column.coded[0]].T, strict=True)
    return [(replace(column, raw=raw), ages.astype(float)) for raw, ages in sides]


def _other_tests(table: Table) -> Flags:
    """The rows that a "Test type" column gives as flexural, splitting or the like."""
    kinds = [c for c in table.columns if c.says("test", "type") or c.kind == "specimen"]
    kinds = [c for c in kinds if c.kind != "test_date" and not c.says("paperwork", "strong", "age")]
    other = table.any_of(column.mention("other_test") for column in kinds)
    note = "left out the tests that are not in compression, {rows}."
    table.flag(other, "result skipped", "not in compression", note)
    return other


def _measure(column: SheetColumn, alike: list[SheetColumn]) -> None:
    """Read a column in MPa or kN. Those with no unit share their neighbours', or one guess."""
    units = {other: other.unit_among(QUANTITIES[column.kind].units) for other in alike}
    if not units[column] and not column.unit:
        open_, stated = [other for other in alike if not units[other]], set(units.values()) - {""}
        unit = min(stated) if len(stated) == 1 else likely_unit(open_)
        for other in open_:
            other.unit = unit
    is_load = column.kind == "load"
    column.values = values = measure(column, not is_load or ~column.table.filled("strength_mpa"))
    high = 0 if is_load or column.says("exact") else (values > 230).sum()
    count = (values > 0).sum()
    if column.unit == STRESS.si and high > max(count / 2, 2):
        remedy, option = "Correct the header, or add {option} or [psi].", "strength_mpa[kgf/cm2]"
        column.refuse("these are too high for MPa.", remedy=remedy, option=column.option(option))
    # A few are misplaced decimal points, which are read and reported.
    elif high and (count < 5 or (values > MAX_STRENGTH_MPA).sum() > max(MAX_SLIPS * count, 1)):
        column.values = checked(column, Numbers(values), _POSSIBLE)


def _from_load(load: SheetColumn, area: Floats, results: list[SheetColumn]) -> None:
    """Turn loads into strengths, in the rows where no strength of their age is given."""
    table, force = load.table, load.values
    stated = [c for c in results if c.kind != "load" and c.age in (load.age, None)]
    peers = [c for c in results if c.kind == "load" and c.age == load.age]
    stated = [stated[peers.index(load)]] if len(stated) == len(peers) else stated
    worked_out = np.where(force > 0, 1000 * force / area, np.nan)
    covered = table.any_of((c.values > 0) | c.bad for c in stated) | load.says("unsized")
    load.treatment = "over the specimen's area" + ", where no strength is given" * bool(stated)
    for column in stated if len(stated) == 1 else ():
        off = (np.abs((values := column.values) - worked_out) > 0.1 * worked_out) & (values > 0)
        if off.sum() > max((values * worked_out > 0).sum() / 2, 2):
            load.note("'{header}' does not give the strengths beside it, and is not used.")
            covered[:] = True
            break
        slipped = column.bad | (values == 0) | ((values > 3 * worked_out) & (values > 150))
        mended = slipped & (worked_out <= MAX_STRENGTH_MPA)
        column.repaired(mended, worked_out.round(2), "is not its load over the area")
        table.flag(off & ~mended, "load and strength differ", "by over 10%; the strength is used")
        loaded = load.filled if column.age == load.age else table.filled("load")
        column.values = np.select([mended, (values == 0) & ~loaded], [worked_out, np.nan], values)
        covered |= mended
    reason = "is a load with no specimen size. Give a 'Specimen' column, or add {option}."
    option = load.option(f"load[{load.unit}, cube 150]")
    load.set_aside(~covered & (force > 0) & np.isnan(area), reason, option=option)
    load.values = checked(load, Numbers(np.where(covered, np.nan, worked_out)), _POSSIBLE)
    load.bad &= ~covered


def _gave_nothing(column: SheetColumn) -> Flags:
    """The cells that say "lost", and errors such as #DIV/0! that no test still to come explains."""
    lost, errors = column.table.any_of(), column.table.any_of()
    if column.raw.dtype == object:
        words = np.isnan(column.values) & (column.raw != "")
        lost[words], errors[words] = map(Cells(column.raw[words]).listed, ("lost", "error"))
    if not errors.any() or column.table.first("load"):  # A load tells by itself what was tested.
        return lost
    overtaken = errors & (np.arange(len(errors)) < latest(column.values > 0)[-1])
    formulas = _has_formulas(column, errors) or column.says("average")
    rare = overtaken.sum() <= max(MAX_SLIPS * len(errors), 1)
    return lost | (overtaken & rare if formulas else errors)


def _has_formulas(column: SheetColumn, marks: Flags) -> bool:
    """A column of formulas has no blanks, and marks each test that is still to come."""
    pending = marks.sum() > 1 and (marks[-1] or marks.mean() > 0.05)
    return bool(pending and (column.filled | marks).mean() > 0.9)


def _is_void(value: object) -> bool:
    """A result typed like "21.5 (void)"."""
    mark = key(value.rpartition("(")[2]) if isinstance(value, str) and value[-1:] == ")" else ""
    return bool(mark) and (mark in cell_words("void") or is_blank(mark))


def _moulds(table: Table, opens: Flags) -> Callable[[str], tuple[np.ndarray, Floats]]:
    """Each row's specimen and its loaded area in mm², given what a column's header says of it."""
    named, texts = table.first("specimen"), np.full(len(table), "", dtype=object)
    if named:
        context = f" {named.unit_among(('in', 'cm'))} {named.specimen.partition(' ')[0]}"
        texts = named.text() + context
        texts[named.each(is_blank, bool) | named.mention("other_test")] = ""
    sizes = {column.kind: measure(column) for column in table.of(*DIMENSIONS)}
    kinds, codes = [Mould()], np.zeros(len(table), int)
    if named or sizes:
        heads = first_rows(codes := groups_of(texts, *sizes.values()))
        kinds = [_fuller(_measured({k: sizes[k][row] for k in sizes}), texts[row]) for row in heads]
        if named:
            unread = np.array([not kind.label for kind in kinds])[codes] & (texts != "")
            named.set_aside(unread, "is not a specimen. Write it like cube 150 or 100x200.")
        codes = codes[latest(table.any_of([opens, texts != "", *(s > 0 for s in sizes.values())]))]

    def under(header: str) -> tuple[np.ndarray, Floats]:
        labels, areas = np.array([_fuller(k, header or table.specimen) for k in kinds], object).T
        return labels[codes], areas.astype(float)[codes]

    return under


def _curing(table: Table, opens: Flags) -> np.ndarray:
    """Each row's curing: "tank" if it is the standard one, "site" if any other, or ""."""
    if (column := table.first("curing")) is None:
        return np.array(["", "site"], dtype=object)[_by_remark(table, "site_cured").astype(int)]
    curing = np.select([column.mention("site"), column.mention("tank")], ["site", "tank"], "")
    blank = column.each(is_blank, bool)
    reason = "is no curing that curecast knows. Write tank or site, or add {option}."
    column.set_aside((curing == "") & ~blank, reason, option=column.option("ignore"))
    source = latest(~blank | opens | table.filled("age_days", "test_date"))
    column.bad = column.bad[source]
    return curing[source].astype(object)


def _void(table: Table) -> Flags:
    """Which rows are marked void, in a column or a remark."""
    void = _by_remark(table, "void")
    for column in table.of("void", "valid"):
        void |= column.listed("yes" if column.kind == "void" else "no", "void")
        clear = column.each(is_blank, bool) | column.listed("yes", "no", "void", "sound")
        column.set_aside(~clear, "is neither yes nor no. Write one of them.")
    return void


def _remarked(column: SheetColumn, group: str) -> Ints:
    """Whether each remark opens with a word of this list in cells.toml (2), has a later clause
    that says it (1), or neither (0). "Void near top face" is neither."""
    every = "\n".join(map(str, column.coded[1])).casefold() if column.has_text else ""
    hints = [h for word in data("cells")[group].split(",") if (h := word.split()[-1][:4]) in every]

    def says(value: object) -> int:
        if not any(hint in str(value).casefold() for hint in hints):
            return 0
        clauses = _CLAUSES.split(str(value).casefold())
        later = any(key(_SUBJECT.sub("", clause)) in cell_words(group) for clause in clauses)
        return 2 if key(clauses[0]) in cell_words(group) else later

    return column.each(says, int) if hints else np.zeros(len(column.raw), int)


def _by_remark(table: Table, group: str) -> Flags:
    """A later clause counts only where a row is one specimen: else it may be about any of them."""
    found, what = table.any_of(), group.replace("_", "-")
    for column in table.of("remark"):
        says, several = _remarked(column, group), any(table.of(kind)[1:] for kind in RESULTS)
        found |= says > several
        note = f"took the results in {{rows}} as {what}, by the remark."
        table.flag(says == 1 + several, "remark", what, note)
        note = f"the remark in {{rows}} does not say which specimen is {what}, so all count."
        table.flag((says == 1) & several, "remark", "not followed", note)
    return found


def _measured(sizes: dict[str, float]) -> Mould:
    size = {kind: value for kind, value in sizes.items() if value > 0}.get
    side = size("length") or size("width") or _SQUARE_AREAS.get(size("area", 0))
    found = cube(side, size("width")) if side else Mould()
    if diameter := size("diameter"):
        found = cylinder(diameter, size("height") or size("length"))
    return found._replace(area=size("area", 0)) if size("area", 0) > 1 else found


def _fuller(own: Mould, stated: str) -> Mould:
    """A row's own mould, completed by a more general statement that does not contradict it."""
    general = parse_specimen(stated)
    if general.label.startswith("core") and own.label.startswith("cylinder"):
        return own._replace(label=own.label.replace("cylinder", "core"))
    area = general.area if math.isnan(own.area) else own.area
    return Mould(general.label, area) if general.label.startswith(own.label) else own
