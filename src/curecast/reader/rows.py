"""Reading each row: its labels, class and tests, and whether it continues the row above."""

import re
import unicodedata
from dataclasses import replace
from math import inf

import numpy as np

from curecast.arrays import Flags
from curecast.reader.calendar import settle_dates
from curecast.reader.cells import Cells, latest, mean_of
from curecast.reader.headers import OTHER_TEXT, RESULTS
from curecast.reader.quantities import LENGTH, STRESS, TEMPERATURE
from curecast.reader.recipe import add_recipes
from curecast.reader.records import CODES, Fields, Records, known, one_spelling
from curecast.reader.results import add_results
from curecast.reader.roles import AVERAGE, set_rows
from curecast.reader.table import SheetColumn, Table, listed
from curecast.reader.typed import as_text, to_number
from curecast.reader.values import checked, measure
from curecast.reader.vocabulary import cell_words, key, mentions
from curecast.register import columns as own
from curecast.register.grades import find_grade

_LABELS = ("batch", "specimen_id", "source", "location", "family", "exposure_class", "unreadable")
_MEASURED = ("specified_age_days", "curing_temp_c", "delivered_m3", *own.MEASUREMENTS)
_NO_FIGURE = re.compile(r"[<>≤≥]\s*\d.*|\d+\s*(?:[-–~/]|to)\s*\d\d+\s*(?:mm)?|\d+\s*\+")
_EN_CLASS, _IS_CLASS = re.compile(r"\bC ?\d{1,3}/\d{2,3}\b"), re.compile(r"^M[ -]?[1-8][05]$")
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")
_NO_LABEL = re.compile(r"[\s\-–—?]*|#?[nN]/[aA]")
_TO_SI = {"mpa": (STRESS, ("psi", "ksi")), "mm": (LENGTH, ("in",)), "c": (TEMPERATURE, ("F",))}
_SURPLUS = "lies beyond the last header, so its row is not used. Quote any value with a '{mark}'."


def read_records(table: Table, date_order: str = "") -> Records:
    """Read every row of a table whose columns have their roles."""
    in_set, volume = _join_sets(table), None
    settle_dates(table, date_order)
    fields = {column.kind: column.values for column in table.of("cast_date")} | _labels(table)
    records = Records([table], fields)
    for column in table.of("surplus")[:1]:
        column.set_aside(table.filled("surplus"), _SURPLUS, mark=table.sheet.separator)
    for column in table.of("volume"):
        volume = np.where((volume := measure(column, False)) > 0, volume, np.nan)
        if "cast_date" in fields and column.unit in ("m3", "yd3") and (volume > 0).any():
            fields["delivered_m3"] = volume
    add_recipes(table, records, volume)
    records.opens = ~in_set & _opens(table, records)
    add_results(table, records)
    fields |= _tests(table) | _other_text(table)
    for column in table.of("covariate", "property", "factor"):
        fields |= {} if column.kind == "factor" else _users_own(column)
        records.kinds[column.name] = column.kind
    return records


def _join_sets(table: Table) -> Flags:
    """The rows that an average shows to be one set with the row above. Whatever the set's other
    rows say of it is moved up to its first."""
    follows = table.any_of()
    for average in (column for column in table.of("ignore") if column.why == AVERAGE):
        singles = [c for c in table.of("strength_mpa") if c.place < average.place]
        for single in [column for column in singles if average.age in (None, column.age)][-1:]:
            follows |= set_rows(single.numbers().values, average.numbers().values)
    for names in table.of("batch") if follows.any() else ():
        follows &= ~(names.filled & names.filled[latest(~follows)])
    for column in table.of("cast_date", "location") if follows.any() else ():
        differs = _differs(column.coded[0], column.filled, ~follows) & follows
        if differs.sum() > 0.2 * (~follows).sum():
            return table.any_of()  # It is the mean of a group of pours.
    first = latest(~follows)
    for number, column in enumerate(table.columns if follows.any() else ()):
        rows, raw = np.flatnonzero(column.filled & ~column.filled[first])[::-1], column.raw.copy()
        if len(rows) and column.kind not in (*RESULTS, "ignore", "remark", "void"):
            raw[first[rows]] = raw[rows]
            table.columns[number] = replace(column, raw=raw)
    return follows


def _opens(table: Table, records: Records) -> Flags:
    """Which rows stand alone. The others continue the row above: they lack what leads a batch
    in this table, and whatever they do say of their batch agrees."""
    fields, materials = records.fields, records.materials
    lead = known(fields["batch"]) if "batch" in fields else table.any_of()
    if lead.all() or (table.verbatim and not lead.any()):
        return ~table.any_of()
    names = [name for name in ("cast_date", "mix_code", "location", *materials) if name in fields]
    stated = {name: known(fields[name]) | (records.spoilt & (name in materials)) for name in names}
    for cast in table.of("cast_date"):
        stated["cast_date"] |= cast.bad
        if not lead.any() and (table.first("age_days", "test_date") or len(names) == 1):
            lead = stated["cast_date"]
    if not lead.any():
        lead = table.any_of(here for name, here in stated.items() if name != "cast_date")
    stated |= {name: known(fields[name]) for name in ("strength_class",) if name in fields}
    changes = table.any_of(_differs(fields[name], here, lead) for name, here in stated.items())
    return lead | changes | (np.arange(len(table)) == 0) | (not lead.any())


def _differs(values: np.ndarray, stated: Flags, opens: Flags) -> Flags:
    """Which rows state another value than the last that was stated since a row that `opens`."""
    before = np.append(0, latest(stated | opens)[:-1])
    return stated & stated[before] & (values != values[before])


def _labels(table: Table) -> Fields:
    """The columns of text that identify and describe a batch, and whether it is a trial."""
    found, loose = {}, not table.verbatim
    for column in table.of(*_LABELS, *CODES, "factor"):
        name = column.name if column.kind == "factor" else column.kind
        found[name] = column.each(_label if loose else as_text)
    found |= {name: one_spelling(found[name]) for name in CODES if name in found and loose}
    dated = loose and table.first("cast_date")
    if classes := table.first("strength_class"):
        classes.unit = classes.unit_among(STRESS.units)
        found["strength_class"] = classes.each(lambda value: _class(value, classes))
    elif loose and "mix_code" in found:
        mixes = Cells(found["mix_code"])
        indian = dated and all(_IS_CLASS.match(mix) for mix in mixes.coded[1] if mix)
        form = _IS_CLASS if indian else _EN_CLASS
        named = Cells(mixes.each(lambda mix: "".join(form.findall(mix)[:1])))
        if (grades := named.each(lambda name: getattr(find_grade(name), "name", ""))).any():
            found["strength_class"] = grades
            table.log.note("Took the strength class from the mix codes that name one.")
    if marked := table.first("trial"):
        found["trial"] = marked.listed("yes") | marked.mention("trial")
    elif dated:  # Among production, a batch may be called a trial. In a lab, all are.
        said = table.of("batch", "mix_code", "location", "remark")
        trial = table.any_of(c.matching(lambda t: mentions(t[:16], "trial"), "trial") for c in said)
        if 0 < trial.mean() < 0.5:
            found["trial"] = trial
            table.flag(trial, "trial", "not counted as production", "took {rows} for trials.")
    return found


def _label(value: object) -> str:
    if type(value) is str and len(value) > 3 and value.isascii() and value[0].isalnum():
        return value
    text = _INVISIBLE.sub("", unicodedata.normalize("NFC", as_text(value))).replace("\xa0", " ")
    return "" if _NO_LABEL.fullmatch(text) else text


def _class(value: object, column: SheetColumn) -> str:
    """A class in its usual spelling; as typed, if it is none that curecast knows."""
    text, figure = as_text(value), to_number(value)
    if figure is not None and not figure > 0:
        return ""
    if figure and column.unit == "psi" and figure < 100:
        figure *= 1000  # 4.000, with a point between the thousands.
    grade = find_grade(f"{figure:g} {column.unit}" if figure and text[-1].isdigit() else text)
    return grade.name if grade and not (column.table.verbatim and isinstance(value, str)) else text


def _other_text(table: Table) -> Fields:
    """A truck or a time of casting tells a day's pours apart. Where a row holds several ages, so
    does any text, and a serial number that rises only every few rows."""
    if table.first("batch") or not table.first("cast_date"):
        return {}
    unused = [column for column in table.of("ignore") if column.why in ("text", "a label")]
    others = [c for c in (*unused, *table.of("factor")) if not c.says("aged", "lab", "technician")]
    texts = [column.text() for column in others]
    for serial in (column for column in table.of("ignore") if column.why == "a row counter"):
        steps = np.diff(serial.positive)
        if (steps >= 0).all() and 2 * (steps > 0).sum() < len(serial.head):
            texts.append(serial.text()[latest(serial.filled)])
    texts = texts if texts and np.sum(table.tested_ages(), axis=0).max() > 1 else []
    texts += [c.text()[latest(c.filled)] for c in table.of("ignore") if c.says("of_load")]
    return {OTHER_TEXT: np.sum(texts, axis=0)} if texts else {}


def _tests(table: Table) -> Fields:
    """Fresh tests, density, curing temperature and specified age. Several of one are averaged."""
    found: dict[str, list[np.ndarray]] = {}
    for column in table.of(*_MEASURED):
        worded = column.kind in ("slump_mm", "flow_mm") and column.has_text
        if (seen := column.each(_has_no_figure, bool) if worded else table.any_of()).any():
            texts = listed(column.text()[seen], 3)
            column.note("'{header}' is taken as unknown where it is {texts}.", texts=texts)
        values = measure(column, ~seen)
        if column.kind.endswith("density") and not column.says("exact"):
            values[values == 0] = np.nan  # A formula over a blank weight.
        found.setdefault(column.kind, []).append(values)
    return {kind: mean_of(columns) for kind, columns in found.items()}


def _has_no_figure(value: object) -> bool:
    """A slump given as a class, a range or a word."""
    worded = key(str(value)) in cell_words("unmeasured") or _NO_FIGURE.fullmatch(str(value))
    return bool(worded) and to_number(value) is None


def _users_own(column: SheetColumn) -> Fields:
    """A covariate or property. One in US units is converted, and renamed to say so."""
    values, column.unit = checked(column, column.numbers(), (-inf, inf)), "".join(column.units[:1])
    for ending, (quantity, us_units) in _TO_SI.items():
        if unit := column.unit_among(us_units):
            stem = re.sub(rf"(_deg)?_{unit.lower()}(ch|ches)?$|_{ending}$", "", column.name)
            if stem != column.name or not column.says("mapped"):
                column.name = f"{stem}_{ending}"
            return {column.name: quantity.units[unit].to_si(values)}
    return {column.name: values}
