"""A workbook's tables with their columns' roles, and which of them hold the batches."""

import re
from collections.abc import Mapping

from curecast.errors import InputError
from curecast.notes import Note
from curecast.reader.body import drop_unused, keep_data
from curecast.reader.headers import AMOUNTS, RESULTS
from curecast.reader.layout import tables_on
from curecast.reader.mapping import as_mapping, follow, header_key
from curecast.reader.roles import choose_roles
from curecast.reader.sheets import Sheet
from curecast.reader.table import Log, SheetColumn, Table, letters, listed
from curecast.reader.typed import as_text
from curecast.reader.vocabulary import mentions

MAPPING_HEADER = ("curecast column", "read as")
"""The header of the sheet that says how to read an exported register."""
_OF_CONCRETE = (*AMOUNTS, "mix_code", "strength_class")


def find_tables(
    sheets: list[Sheet], mapping: Mapping[str, str], log: Log, *, beside: bool = False
) -> list[Table]:
    """The tables on the sheets. With `beside`, the register is in another file."""
    own = [s for s in sheets if s.name and s.height and str(s.columns[0][0])[:9] == "curecast "]
    for sheet in (sheet for sheet in own if tuple(sheet.rows(1)[0][:2]) == MAPPING_HEADER):
        mapping = as_mapping({as_text(r[0]): as_text(r[1]) for r in sheet.rows()[1:]}) | {**mapping}
    readings, tables = {header_key(header): mapping[header] for header in mapping}, list[Table]()
    for sheet in (sheet for sheet in sheets if sheet.columns and sheet not in own):
        tables += (found := list(tables_on(sheet, lambda text: header_key(text) in readings)))
        if not found:
            log.findings.append(("sheet skipped", sheet.title, "", "it has no known header"))
    for table in tables:
        table.verbatim |= bool(own)
        keep_data(table)
    # "column F" is that of the largest table, and of others that head it alike.
    for column in max(tables, key=len).columns if tables and readings and not beside else ():
        exact, *_, place = keys_for(column)
        readings |= {exact: readings[place]} if place in readings else {}
    concrete = beside or any(table.first(*_OF_CONCRETE) for table in tables)
    for table in tables:
        mill = bool(beside or tables[1:]) and _is_mill(table, concrete)
        for column in table.columns if readings else ():
            for key in [key for key in keys_for(column)[:-1] if key in readings][:1]:
                follow(column, column.header, readings[key])
        choose_roles(table, {"mill"} if mill else set())
        drop_unused(table)
    return tables


def keys_for(column: SheetColumn) -> list[str]:
    """What a mapping may call a column: the most exact first, and its place alone last."""
    place = f"column {letters(column.place)}"
    names = f"{column.header} ({place})", column.header, *column.parts[-1:], place
    return [header_key(name) for name in names]


def sort_tables(
    tables: list[Table], sheets: list[Sheet], wanted: str | None
) -> tuple[list[Table], list[Table]]:
    """The tables of batches, and the others. The main one is the `wanted` sheet's, or has most
    results. Others like it, such as one sheet a month, are read with it."""
    among = tables
    if wanted is not None and sheets[0].name:
        among = [table for table in tables if header_key(table.sheet.name) == header_key(wanted)]
        if header_key(wanted) not in map(header_key, names := [sheet.name for sheet in sheets]):
            text, has = "there is no sheet '{name}'. It has {has}.", listed(names, 200)
            raise InputError(Note(text, place=sheets[0].file, name=wanted, has=has))
    if len(tables) < 2 or not among:
        return among, []
    best = max(among, key=_rank)
    alike = [table for table in tables if table is best or _alike(table, best)]
    shown = [t for t in among if len(t) and (not t.sheet.hidden or t.sheet.name == best.sheet.name)]
    main = [table for table in alike if table is best or table in shown]
    return main, [t for t in tables if t not in main and (t in among or t not in alike)]


def _is_mill(table: Table, beside_concrete: bool) -> bool:
    """Certificates of cement have no mix or class, and are named so or report its own tests."""
    tests = sum(column.says("attribute") or column.age == 2 for column in table.columns)
    tests += any(column.says("=cement", "mill") for column in table.columns)
    named = mentions(table.sheet.name or table.sheet.file, "mill")
    tested = tests >= 2 and beside_concrete and not table.first("location", "slump_mm")
    return (named or tested) and not table.first(*_OF_CONCRETE)


def _rank(table: Table) -> tuple[object, ...]:
    aged = table.first("age_days", "test_date") or any(c.age for c in table.of(*RESULTS))
    count = sum(int(column.filled.sum()) for column in table.of(*RESULTS))
    named, dated = bool(table.first("batch")), bool(table.first("cast_date"))
    return len(table) > 0, not table.sheet.hidden, bool(aged), count, named, dated, len(table)


def _alike(table: Table, main: Table) -> bool:
    def outline(one: Table) -> list[bool]:
        singles = any(not column.says("average") for column in one.of(*RESULTS))
        kinds = (("cast_date",), AMOUNTS, RESULTS, ("batch", "specimen_id"))
        return [*(bool(one.first(*kind)) for kind in kinds), singles]

    if not table.first(*RESULTS):
        has, wanted = ({column.kind for column in one.columns} for one in (table, main))
        return has ^ wanted <= {"ignore", *RESULTS, "age_days"} and has - {"ignore"} > {"batch"}
    ours, theirs = outline(table), outline(main)
    if ours == theirs or not (ours[0] and ours[:3] == theirs[:3]):
        return ours == theirs
    # Headers drift over the years. A summary has the dates of the sheets that it sums up.
    days, seen = ({*one.of("cast_date")[0].dates.dmy.tolist()} - {None} for one in (table, main))
    summary = re.search("(?i)summar|abstract", table.sheet.name)
    return not summary and 10 * len(days & seen) < len(days)
