"""Reading and writing batches and their specimens."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from sqlalchemy import Connection, Select, bindparam, func, select

from curecast.register.register import Register
from curecast.web.refusals import NotFound
from curecast.web.store import catalogue, changes, tables
from curecast.web.store.database import fetch, now
from curecast.web.store.records import VALUES, Batch, Inputs, Specimen, to_register
from curecast.web.store.tables import batches, edits, specimens

Ids: TypeAlias = Select[Any]
"""A query for the ids of some batches."""
_OWN = ("name", "facts", "named", "flag", "removed", "merged_into")
# Without `likely`, SQLite takes this test as selective and picks the wrong index.
LIVE = select(batches.c.id).where(func.likely(~batches.c.removed))
_COUNT_LIVE = "SELECT (SELECT count(*) FROM batches) - count(*) FROM batches WHERE removed = 1"
FLAGGED = LIVE.where(batches.c.flag != "")
REMOVED = select(batches.c.id).where(batches.c.removed).order_by(batches.c.revision.desc())
"""The ids of the batches that were removed or merged, the last to go first."""
# Building a statement takes longer than running it, so those of every request are built once.
_BATCHES = select(*batches.c[(*_OWN, "id", "revision")]).order_by(batches.c.id)
_SPECIMENS = select(*specimens.c[("batch_id", *Specimen._fields)]).order_by(specimens.c.id)
_BY_NAME = _BATCHES.where(batches.c.name == bindparam("name"), ~batches.c.removed)
_OF_BATCH = _SPECIMENS.where(specimens.c.batch_id == bindparam("id"))
_TO_BATCH, _TO_SPECIMEN = (edits.c.subject == table.name for table in (batches, specimens))
_OWNER, _change = func.iif(_TO_BATCH, edits.c.row_id, specimens.c.batch_id), tables.changes.c
EDITS = (
    select(_OWNER.label("batch_id"), specimens.c.id.label("specimen_id"), edits.c.old, edits.c.new)
    .add_columns(_change.id.label("change"), _change.who, _change.made_at)
    .add_columns(func.coalesce(func.nullif(edits.c.reason, ""), _change.reason).label("reason"))
    .add_columns(func.iif(edits.c.by_file, _change.import_id, None).label("import_id"))
    .join_from(edits, tables.changes)
    .outerjoin(specimens, _TO_SPECIMEN & (edits.c.row_id == specimens.c.id))
    .where(edits.c.subject != tables.catalogue.name)
    .order_by(edits.c.id)
)
STANDING = EDITS.where(changes.STANDS)
_CRUSHED = _OF_BATCH.with_only_columns(specimens.c.id).correlate(None)
_EDITS_OF_BATCH = STANDING.where(
    _TO_BATCH & (edits.c.row_id == bindparam("id")) | _TO_SPECIMEN & edits.c.row_id.in_(_CRUSHED)
)


def revision(connection: Connection) -> int:
    """A number that rises with every change to a batch or a specimen; 0 before the first."""
    return fetch(connection, "SELECT max(id) FROM changes WHERE touched = 'batches'")[0][0] or 0


def is_empty(connection: Connection) -> bool:
    return not fetch(connection, "SELECT 1 FROM batches WHERE removed = 0 LIMIT 1")


def inputs(connection: Connection) -> dict[str, str]:
    return {name: its["role"] for name, its in catalogue.load(connection, changes.INPUT).items()}


def declare(connection: Connection, wanted: Inputs) -> None:
    """Add inputs, or give them new roles."""
    known = inputs(connection) if wanted else {}
    for name, role in wanted.items():
        if known.get(name) != role:
            catalogue.save(connection, changes.INPUT, name, {"role": role})
            changes.opened(connection, batches)


def find(connection: Connection, name: str) -> Batch | None:
    if not (row := connection.execute(_BY_NAME, {"name": name}).first()):
        return None
    crushed = [Specimen(*rest) for _, *rest in connection.execute(_OF_BATCH, {"id": row.id})]
    return Batch(specimens=crushed, **row._asdict())


def get(connection: Connection, name: str) -> Batch:
    if batch := find(connection, name):
        return batch
    raise NotFound("batch", f"There is no batch '{name}'. Check its spelling, or add it first.")


def load(connection: Connection, ids: Ids | None = None, removed_too: bool = False) -> list[Batch]:
    """All batches, or those that `ids` selects, in the order in which they were added."""
    chosen, theirs = _BATCHES, _SPECIMENS
    if ids is not None:
        chosen = chosen.where(batches.c.id.in_(ids))
        theirs = theirs.where(specimens.c.batch_id.in_(ids))
    rows = connection.execute(chosen).all()
    found = {rest[-2]: Batch(name, facts, [], *rest) for name, facts, *rest in rows}
    for row in connection.execute(theirs).all():
        found[row[0]].specimens.append(Specimen._make(row[1:]))
    return [batch for batch in found.values() if removed_too or not batch.removed]


def register(connection: Connection) -> Register:
    units = catalogue.settings(connection).units or "si"
    return to_register(load(connection), inputs(connection), units)


def usual_specimen(connection: Connection) -> str:
    """The specimen that the latest batches are judged on, if they agree."""
    latest = "SELECT facts FROM batches WHERE NOT removed ORDER BY id DESC LIMIT 200"
    query = f"SELECT DISTINCT json_extract(facts, '$.specimen') FROM ({latest})"
    kinds = {kind for (kind,) in fetch(connection, query) if kind}
    return kinds.pop() if len(kinds) == 1 else ""


def matching(text: str = "", start: Any = "", end: Any = "", **exact: str) -> Ids:
    """The ids of the batches whose name, mix, plant, place, class or date holds each word.

    They were cast from `start` to `end`, and have this `source`, `mix_code` and `client`. A blank
    asks nothing.
    """
    tests = [batches.c[name] == value for name, value in exact.items() if value]
    # A lone letter or figure belongs to the word before it, as in "Plant A".
    words = filter(None, re.split(r" (?=\S\S)", " ".join(text.split())))
    tests += (batches.c.searched.contains(word, autoescape=True) for word in words)
    if start or end:
        tests.append(batches.c.cast_date.between(str(start or "0"), str(end or "9")))
    return LIVE.where(*tests) if tests else LIVE


def named(names: Iterable[str], among: Ids = LIVE) -> Ids:
    return among.where(changes.among(batches.c.name, names))


def count(connection: Connection, query: Select[Any]) -> int:
    if query is LIVE:  # SQLite counts a whole table without reading it.
        return fetch(connection, _COUNT_LIVE)[0][0]
    return connection.execute(select(func.count()).select_from(query.subquery())).scalar_one()


def corrections(connection: Connection, of: Batch | Select[Any]) -> list[changes.Row]:
    """Each `field` whose `old` value became `new`: those that stand of a batch, or some `EDITS`."""
    query, given = (_EDITS_OF_BATCH, {"id": of.id}) if isinstance(of, Batch) else (of, {})
    found = []
    for edit in connection.execute(query, given):
        for key in edit.old | edit.new:
            field = "batch" if key == "name" else key.removeprefix("facts.")
            old, new = edit.old.get(key), edit.new.get(key)
            if old != new and key not in (*_OWN[2:], "batch_id"):
                found.append(edit._asdict() | {"field": field, "old": old, "new": new})
    return found


def recall(connection: Connection, chosen: Sequence[Batch]) -> None:
    """Give these batches their `former` values."""
    by_id = {batch.id: batch for batch in chosen}
    of = chosen[0] if len(chosen) == 1 else STANDING.where(~edits.c.by_file)
    for one in corrections(connection, of):
        if not one["import_id"] and (batch := by_id.get(one["batch_id"])):
            former = batch.former.setdefault(one["specimen_id"], {})
            former.setdefault(one["field"], []).append(one["old"])


def save(connection: Connection, changed: Sequence[Batch], reasons: Mapping[int, str] = {}) -> None:
    """Store whatever is new or different in these batches. `reasons` are by specimen id."""

    def row(batch: Batch, **more: Any) -> changes.Row:
        return {name: getattr(batch, name) for name in _OWN} | more

    def values(specimen: Specimen, batch: Batch, **more: Any) -> changes.Row:
        return dict(zip(VALUES, specimen, strict=False), batch_id=ids[batch], **more)

    ids, new = {b: b.id for b in changed if b.id}, [batch for batch in changed if not batch.id]
    altered = changes.update(connection, batches, {id: row(batch) for batch, id in ids.items()})
    rows = [row(batch, revision=changes.opened(connection, batches)) for batch in new]
    ids.update(zip(new, changes.add(connection, batches, rows), strict=True))
    crushed = [(specimen, batch) for batch in changed for specimen in batch.specimens]
    known = {s.id: values(s, batch) for s, batch in crushed if s.id}
    corrected = changes.update(connection, specimens, known, reasons)
    origin = {"import_id": connection.info["change"].get("import_id"), "recorded_at": now()}
    changes.add(connection, specimens, [values(s, b, **origin) for s, b in crushed if not s.id])
    altered |= {b.id for s, b in crushed if b.id and (not s.id or s.id in corrected)}
    changes.stamp(connection, altered)
