"""Reading a register from a file or a DataFrame, in five stages."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.reader.batches import collapse, group_rows, to_register
from curecast.reader.calendar import proven_order
from curecast.reader.headers import RESULTS
from curecast.reader.joining import MAX_LOST, OF_CONCRETE, SHEET, join
from curecast.reader.mapping import Columns, as_mapping, header_key
from curecast.reader.records import stacked
from curecast.reader.report import ReadReport, Trace
from curecast.reader.rows import read_records
from curecast.reader.sheets import Source, Upload, load
from curecast.reader.table import Table, listed, quoted
from curecast.reader.workbook import find_tables, keys_for, sort_tables
from curecast.register.register import OWN_COLUMNS, Register

__all__ = ["ReadReport", "RegisterLike", "Upload", "examine", "read"]

RegisterLike: TypeAlias = Register | Source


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
        trace.note(text, names=listed(read, 200), option=SHEET)
    recipes = [] if mixes is None else find_tables(load(mixes), mapping, trace, beside=True)
    joined = [join(trace, records, batches, table, order) for table in (*recipes, *others)]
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
    inputs = any(c.kind in (*OF_CONCRETE, "ask") or c.says("of_material", "mapped") for c in used)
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
