"""Removing, restoring, renaming and merging batches. Each is one change, and can be undone."""

from typing import Literal

from sqlalchemy import Connection

from curecast.web.refusals import Conflict, NotFound, Refusal
from curecast.web.store import batches, changes, tables
from curecast.web.store.database import Database
from curecast.web.store.records import Batch

Action = Literal["remove", "restore", "rename", "merge", "dismiss_flag"]
_DONE = {
    "remove": "Removed {}",
    "restore": "Restored {}",
    "rename": "Renamed {} to {}",
    "merge": "Merged {} into {}",
    "dismiss_flag": "Checked {} for duplicates",
}


def keep(database: Database, action: Action, name: str, other: str = "", reason: str = "") -> None:
    """`other` is the new name, or that of the batch to merge into."""
    if action in ("rename", "merge") and not other:
        raise Refusal("name", "Give its new name, or that of the batch to merge it into.")
    with database.writing(_DONE[action].format(name, other), reason) as connection:
        batch = (_last_removed if action == "restore" else batches.get)(connection, name)
        if action == "merge":
            _merge(connection, batch, batches.get(connection, other))
        batch.name = other if action == "rename" else name
        batch.flag = "" if action == "dismiss_flag" else batch.flag
        batch.removed = action in ("remove", "merge")
        if (namesake := batches.find(connection, batch.name)) and namesake.id != batch.id:
            remedy = "Rename it, or merge the two."
            raise Conflict("name", f"There is already a batch '{batch.name}'. {remedy}")
        batches.save(connection, [batch])


def _last_removed(connection: Connection, name: str) -> Batch:
    last = batches.REMOVED.filter_by(name=name, merged_into=None).limit(1)
    if found := batches.load(connection, last, removed_too=True):
        return found[0]
    raise NotFound("batch", f"No batch '{name}' has been removed.")


def _merge(connection: Connection, batch: Batch, into: Batch) -> None:
    """Give `into` the specimens and details that it lacks, and the other's corrections."""
    if batch.id == into.id:
        raise Refusal("into", "Name another batch to merge this one into.")
    # Half of one recipe and half of another would be neither.
    recipe, known = into.recipe(batches.inputs(connection)), into.facts.get
    closed = {"trial", *(recipe if any(recipe.values()) else ())}
    into.facts |= {k: x for k, x in batch.facts.items() if known(k) is None and k not in closed}
    batches.recall(connection, [batch, into])
    into.former |= batch.former
    twins = into.twins(batch.specimens)
    for specimen, twin in zip(batch.specimens, twins, strict=True):
        if twin:
            corrected = {k: getattr(specimen, k) for k in batch.former.get(specimen.id, ())}
            into.specimens[into.specimens.index(twin)] = twin._replace(**corrected)
        else:
            into.specimens.append(specimen)
    into.flag, batch.merged_into, batch.specimens = "", into.id, []
    batches.save(connection, [into])
    # That the two are one, and what was counted once, must outlast the undoing of their imports.
    changes.vouch(connection, tables.specimens, {twin.id for twin in twins if twin})
    changes.vouch(connection, tables.batches, {batch.id, into.id})
    keys = "INSERT OR IGNORE INTO receipts SELECT ?, key, digest FROM receipts WHERE batch_id = ?"
    connection.exec_driver_sql(keys, (into.id, batch.id))
