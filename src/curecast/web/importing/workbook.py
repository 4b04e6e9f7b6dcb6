"""The export: the register, with what a register alone would lose on its way to a new database.

The reader passes over a sheet whose first cell begins with "curecast".
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from curecast.reader.export import specimen_table
from curecast.reader.numbers import to_number
from curecast.reader.reading import Upload, examine
from curecast.reader.sheets import load
from curecast.reader.workbook import MAPPING_HEADER
from curecast.register.writing import to_xlsx
from curecast.validation import validated
from curecast.web import recipes, schemas
from curecast.web.store import batches, catalogue, changes, tables
from curecast.web.store.database import Database
from curecast.web.store.records import VALUES, Batch, from_register, to_register

CORRECTIONS, _REMOVED, _BY_HAND = "Corrections", "curecast removed batch", "by hand"
_CORRECTED = (
    "curecast correction to",
    "nth",
    "field",
    "was",
    "became",
    "why",
    "who",
    "when",
    "how",
)
_LISTS: dict[str, tuple[str, type[schemas.Sent]]] = {
    "Requirements": (catalogue.SETTINGS, schemas.Settings),
    "Mixes": (recipes.MIX, schemas.Mix),
    "Materials": (recipes.MATERIAL, schemas.Material),
}


def export(path: Path) -> bytes:
    """A job for a worker."""
    with closing(Database(path)) as database, database.reading() as connection:
        stored, inputs = batches.load(connection, removed_too=True), batches.inputs(connection)
        corrections = batches.corrections(connection, batches.STANDING)
        lists = {title: _listed(connection, kind) for title, (kind, _) in _LISTS.items()}
    held, made = {batch.id: batch for batch in stored if not batch.removed}, []
    for one in corrections:
        if batch := held.get(one.batch_id):
            nth = one.specimen_id and [s.id for s in batch.specimens].index(one.specimen_id) + 1
            how = "by a file" if one.import_id else _BY_HAND
            made.append((batch.name, nth, *one[2:6], one.who, one.made_at, how))
    register = to_register([*held.values()], inputs)
    removed = to_register([b for b in stored if b.removed and not b.merged_into], inputs)
    sheets = {
        "Register": specimen_table(register),
        "Columns": pd.DataFrame([*register.own_columns.items()], columns=MAPPING_HEADER),
        CORRECTIONS: pd.DataFrame(made, columns=_CORRECTED),
        "Removed": specimen_table(removed).rename(columns={"batch": _REMOVED}),
    }
    return to_xlsx(sheets | {title: table for title, table in lists.items() if len(table)})


def carry_over(connection: Connection, file: Upload, added: Sequence[Batch], empty: bool) -> None:
    """Take an export's lists where none are set, and the history of the batches that it `added`.

    So a file that still has an old value, or a removed batch, does not bring it back. The removed
    batches are only for a database that was `empty`.
    """
    sheets: Any = {str(sheet.columns[0][0]): sheet.rows() for sheet in load(file) if sheet.height}
    for kind, schema in _LISTS.values():
        header, *rows = sheets.get(f"curecast {kind}", [()])
        for name, *values in rows:
            if not catalogue.get(connection, kind, name := str(name)):
                content = validated(schema, _nested(dict(zip(header[1:], values, strict=True))))
                catalogue.save(connection, kind, name, content.model_dump(exclude_unset=True))
    header, *rows = sheets.get(_REMOVED, [()])
    own = {str(row[0]): str(row[1]) for row in sheets.get(MAPPING_HEADER[0], [])[1:]}
    if empty and rows:
        read = examine(pd.DataFrame(rows, columns=["batch", *header[1:]]), like=own).register
        removed = [replace(b, removed=True) for b in from_register(read)] if read else []
        batches.save(connection, removed)
    _note_corrections(connection, sheets.get(_CORRECTED[0], [])[1:], added)


def _listed(connection: Connection, kind: str) -> pd.DataFrame:
    rows = [
        {f"curecast {kind}": name, **its} for name, its in catalogue.load(connection, kind).items()
    ]
    return pd.json_normalize(rows).map(lambda x: " ".join(map(str, x)) if type(x) is list else x)


def _nested(row: dict[Any, Any]) -> dict[str, Any]:
    """A row of `_listed` as it was kept."""
    content: dict[str, Any] = {}
    for name, value in ((str(name), value) for name, value in row.items() if value != ""):
        group, _, key = name.rpartition(".")
        within = content.setdefault(group, {}) if group else content
        within[key] = [to_number(age) for age in str(value).split()] if name == "plan" else value
    return content


def _note_corrections(connection: Connection, rows: Sequence[Any], added: Sequence[Batch]) -> None:
    """Each is taken to have led to the next of its value, and the last to what is stored."""
    by_name, later, made = {batch.name: batch for batch in added}, dict[Any, Any](), []
    for name, nth, field, was, _, *signed, how in rows[::-1]:
        if how != _BY_HAND or not (batch := by_name.get(name)):
            continue
        table, id, key, now = tables.batches, batch.id, f"facts.{field}", batch.facts.get(field)
        if nth in range(1, len(batch.specimens) + 1) and field in VALUES:
            specimen = batch.specimens[int(nth) - 1]
            table, id, key, now = tables.specimens, specimen.id, field, getattr(specimen, field)
        elif field == "batch":
            key, now = "name", batch.name
        now, was = later.get((id, key), now), None if was == "" and not nth else was
        if type(was) is type(now) or (was is None and key.startswith("facts.")):
            later[id, key], reason = was, ", ".join(str(part) for part in signed if part)
            made.append(
                (table, {"row_id": id, "old": {key: was}, "new": {key: now}, "reason": reason})
            )
    for table, edit in made[::-1]:
        changes.note(connection, table, [edit], by_file=False)
