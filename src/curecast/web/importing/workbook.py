"""The export: all that the lab has entered, as a workbook whose register imports again.

The reader passes over a sheet whose first cell begins with "curecast".
"""

from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from curecast.reader.export import specimen_table
from curecast.reader.sheets import Upload, load
from curecast.reader.workbook import MAPPING_HEADER
from curecast.register.writing import to_xlsx
from curecast.validation import validated
from curecast.web.recipes import MATERIAL, MIX
from curecast.web.refusals import blaming
from curecast.web.schemas import Judging, Settings
from curecast.web.store import batches, catalogue, changes, tables
from curecast.web.store.database import Database
from curecast.web.store.records import VALUES, to_register

CORRECTIONS, _BY_HAND = "Corrections", "by hand"
_REQUIREMENT, _CORRECTION = "curecast requirement", "curecast correction to"
_CORRECTED = ("nth", "field", "was", "became", "why", "who", "when", "how")


def export(path: Path) -> bytes:
    """A job for a worker."""
    with closing(Database(path)) as database, database.reading() as connection:
        stored, inputs = batches.load(connection, removed_too=True), batches.inputs(connection)
        corrections = batches.corrections(connection, batches.STANDING)
        required = catalogue.settings(connection).model_dump(exclude={"units"})
        lists = {"Mixes": _listed(connection, MIX), "Materials": _listed(connection, MATERIAL)}
    held, made = {batch.id: batch for batch in stored if not batch.removed}, []
    for one in corrections:
        if batch := held.get(one["batch_id"]):
            nth = (id := one["specimen_id"]) and [s.id for s in batch.specimens].index(id) + 1
            how = "by a file" if one["import_id"] else _BY_HAND
            told = (one[name] for name in ("field", "old", "new", "reason", "who", "made_at"))
            made.append((batch.name, nth, *told, how))
    register = to_register([*held.values()], inputs)
    removed = to_register([b for b in stored if b.removed and not b.merged_into], inputs)
    lists["Removed"] = specimen_table(removed).rename(columns={"batch": "curecast removed batch"})
    sheets = {
        "Register": specimen_table(register),
        "Columns": pd.DataFrame([*register.own_columns.items()], columns=MAPPING_HEADER),
        "Requirements": pd.DataFrame([*required.items()], columns=[_REQUIREMENT, "set to"]),
        CORRECTIONS: pd.DataFrame(made, columns=[_CORRECTION, *_CORRECTED]),
    }
    return to_xlsx(sheets | {title: table for title, table in lists.items() if len(table)})


def carry_over(connection: Connection, file: Upload, added: set[str]) -> None:
    """Take an export's requirements, if none are set, and the corrections of the `added` batches.

    With these on record, a file that still has the old values does not bring them back. Each
    correction is taken to have led to the next of its value, and the last to what is stored.
    """
    sheets: Any = {str(s.columns[0][0]): s.rows()[1:] for s in load(file) if s.height}
    if (current := catalogue.settings(connection)) == Settings(units=current.units):
        required = {str(row[0]): row[1] for row in sheets.get(_REQUIREMENT, ())}
        with blaming("file"):
            catalogue.choose(connection, **validated(Judging, required).model_dump())
    later, made = dict[Any, Any](), []
    for name, nth, field, was, _, *signed, how in sheets.get(_CORRECTION, [])[::-1]:
        if how != _BY_HAND or name not in added:
            continue
        batch = batches.get(connection, name)
        table, id, key, now = tables.batches, batch.id, f"facts.{field}", batch.facts.get(field)
        if nth in range(1, len(batch.specimens) + 1) and field in VALUES:
            specimen = batch.specimens[int(nth) - 1]
            table, id, key, now = tables.specimens, specimen.id, field, getattr(specimen, field)
        elif field == "batch":
            key, now = "name", batch.name
        now, was = later.get((id, key), now), None if was == "" and not nth else was
        if type(was) is type(now) or (was is None and key.startswith("facts.")):
            later[id, key], why = was, ", ".join(str(part) for part in signed if part)
            edit = {"row_id": id, "old": {key: was}, "new": {key: now}, "reason": why}
            made.append((table, edit))
    for table, edit in made[::-1]:
        changes.note(connection, table, [edit], by_file=False)


def _listed(connection: Connection, kind: str) -> pd.DataFrame:
    entries = catalogue.load(connection, kind).items()
    table = pd.json_normalize([{f"curecast {kind}": name, **its} for name, its in entries])
    return table.map(lambda x: ", ".join(f"{age:g}" for age in x) if type(x) is list else x)
