"""The record of changes, through which every write goes, and undoing any of them.

A transaction's writes are one change. It keeps the ids of the rows that it added or relies on, as
`spans`, and the fields that it altered, as `edits`. A row is there while a standing change needs
it, and holds its first values with the standing edits laid over them in order. So the data depend
on which changes stand, and on nothing else.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextvars import ContextVar
from itertools import chain
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Table, func, select
from sqlalchemy.exc import IntegrityError

from curecast.web.refusals import Conflict, NotFound
from curecast.web.store.database import as_json, fetch, now
from curecast.web.store.tables import batches, catalogue, changes, edits, shelf, spans, specimens

Row = dict[str, Any]
Step = Literal["undo", "redo"]

WHO: ContextVar[str] = ContextVar("who", default="")
"""The name that came with the request in hand."""
INPUT = "input"
"""The kind of the catalogue's entries that give each material's and covariate's role."""
LISTED = select(changes).where(changes.c.id != 0).order_by(changes.c.id.desc())
"""Latest first. Change 0 stands for all that was there before any was recorded."""

_RECORD = changes.insert()
_BY = changes.alias()
_STANDING = select(*spans.c["first", "last"]).join_from(spans, _BY).where(~_BY.c.undone)
_INHERITED = (spans.c.subject == edits.name, edits.c.id.between(spans.c.first, spans.c.last))
STANDS = ~changes.c.undone | _STANDING.where(*_INHERITED).correlate(edits).exists()
"""Of an edit, joined to its change: that change stands, or one that `inherit`s the edit does."""


def latest(connection: Connection) -> int:
    """A number that rises with every change; 0 before the first."""
    return fetch(connection, "SELECT max(id) FROM changes WHERE touched != ''")[0][0] or 0


def current(connection: Connection) -> int | None:
    """The id of this transaction's change, if it has altered anything."""
    return change["id"] if (change := connection.info["change"]).get("touched") else None


def describe(connection: Connection, **about: Any) -> None:
    """Before any write, set this change's `what` or `import_id`, or make it `fixed`."""
    connection.info["change"] |= about


def opened(connection: Connection, table: Table | None = None, id: int | None = None) -> int:
    """The id of this transaction's change, which is on record from now as touching `table`."""
    change = connection.info["change"]
    touched = "" if table is None else "catalogue" if table is catalogue else "batches"
    if "id" not in change:
        change |= {"made_at": now(), "who": WHO.get(), "touched": touched, "undone": False}
        change["id"] = connection.execute(_RECORD, {"id": id, "fixed": False} | change).lastrowid
    elif touched and change["touched"] not in (touched, "batches"):
        change["touched"] = touched
        _overwrite(connection, changes, {change["id"]: {"touched": touched}})
    return change["id"]


def add(connection: Connection, table: Table, rows: Sequence[Row]) -> range:
    """Insert rows under ids that were never used before, and return those."""
    if not rows:
        return range(0)
    opened(connection, table)
    [(first,)] = fetch(connection, "SELECT max(last) + 1 FROM spans WHERE subject = ?", table.name)
    for id, row in enumerate(rows, first):
        row["id"] = id
    insert(connection, table, rows)
    vouch(connection, table, ids := range(first, first + len(rows)))
    return ids


def update(
    connection: Connection, table: Table, rows: Mapping[int, Row], reasons: Mapping[int, str] = {}
) -> set[int]:
    """Give the rows with these ids these values, and return the ids of those that that altered."""
    altered, made = {}, []
    for id, stored in _read(connection, table, rows).items():
        if (wanted := stored | rows[id]) != stored:
            altered[id], before, after = wanted, _flattened(stored), _flattened(wanted)
            old = {name: x for name, x in before.items() if (name, x) not in after.items()}
            new = {name: x for name, x in after.items() if (name, x) not in before.items()}
            made.append({"row_id": id, "old": old, "new": new, "reason": reasons.get(id, "")})
    note(connection, table, made, by_file="import_id" in connection.info["change"])
    _overwrite(connection, table, altered)
    return set(altered)


def note(connection: Connection, table: Table, made: Sequence[Row], by_file: bool) -> None:
    """Record edits that have been made: each one's `row_id`, `old`, `new` and `reason`."""
    if made:
        shared = {"change_id": opened(connection, table), "subject": table.name, "by_file": by_file}
        insert(connection, edits, [edit | shared for edit in made])


def vouch(connection: Connection, table: Table, ids: Collection[int]) -> None:
    """Keep these rows for as long as this change stands, whatever else is undone."""
    shared = {"change_id": opened(connection), "subject": table.name}
    firsts, lasts = (sorted(id for id in ids if id + step not in ids) for step in (-1, 1))
    runs = zip(firsts, lasts, strict=True)
    insert(connection, spans, [shared | {"first": first, "last": last} for first, last in runs])


def vouched(connection: Connection, table: Table, change: int) -> list[range]:
    """The ids of the rows that a change added or repeated."""
    query = "SELECT first, last + 1 FROM spans WHERE change_id = ? AND +subject = ?"
    return [range(*ends) for ends in fetch(connection, query, change, table.name)]


def inherit(connection: Connection, earlier: Sequence[int]) -> None:
    """Keep what these changes' files corrected, or kept in their turn, while this one stands."""
    made = select(edits.c.id).where(among(edits.c.change_id, earlier), edits.c.by_file)
    ids = set(connection.scalars(made.where(edits.c.subject != catalogue.name)))
    kept = (run for change in earlier for run in vouched(connection, edits, change))
    vouch(connection, edits, ids.union(*kept))


def undo(connection: Connection, id: int, step: Step = "undo") -> None:
    """Undo a change, whatever came after it, or redo it. Twice does no more than once."""
    if not (change := _read(connection, changes, [id]).get(id)):
        raise NotFound("id", f"There is no change {id}.")
    if change["fixed"]:
        raise Conflict(
            "id",
            "An undo, a restored backup, and what was done before the database was upgraded "
            "cannot be undone. Redo the change, or correct or remove its batches.",
        )
    if change["undone"] == (undone := step == "undo"):
        return
    describe(connection, what=f"{'Undid' if undone else 'Redid'}: {change['what']}", fixed=True)
    _overwrite(connection, changes, {id: {"undone": undone}})
    connection.exec_driver_sql("PRAGMA defer_foreign_keys = ON")
    crushed = _settle(connection, specimens, _reached(connection, specimens, id))
    ids = _reached(connection, batches, id) | {row["batch_id"] for row in crushed}
    try:
        moved = _settle(connection, batches, ids) + crushed
    except IntegrityError as error:
        remedy = "Rename or remove the later one first."
        raise Conflict("id", f"That would give two batches one name. {remedy}") from error
    # Any input may have lost its last batch, or be needed again.
    shelved = select(shelf.c.row_id).filter_by(subject=catalogue.name)
    inputs = connection.scalars(select(catalogue.c.id).filter_by(kind=INPUT).union(shelved))
    entries = _settle(connection, catalogue, set(inputs) | _reached(connection, catalogue, id))
    opened(connection, batches if moved or INPUT in (e["kind"] for e in entries) else catalogue)
    stamp(connection, ids)
    if undone:
        vouch(connection, changes, [id])  # So that a redo knows what came since.
    else:
        _check_not_entered_again(connection, id, crushed)


def stamp(connection: Connection, ids: Iterable[int]) -> None:
    """Make this change the `revision` of these batches."""
    _overwrite(connection, batches, {id: {"revision": opened(connection)} for id in ids})


def among(column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """`IN`, for more values than a statement can have parameters."""
    return column.in_(select(func.json_each(as_json(list(values))).table_valued("value")))


def _check_not_entered_again(connection: Connection, id: int, redone: list[Row]) -> None:
    """A redo must not double the results that came since the undo, nor hide them by a merge."""
    undo = "SELECT max(change_id) FROM spans WHERE subject = 'changes' AND first = ?"
    newest = f"SELECT max(last) FROM spans WHERE subject = 'specimens' AND change_id < ({undo})"
    query = f"""SELECT name, merged_into AND revision = ?, batch_id, age_days FROM specimens
        JOIN batches ON batches.id = batch_id WHERE specimens.id > ({newest}) AND NOT void"""
    tests = {(row["batch_id"], row["age_days"]) for row in redone}
    for name, merged, batch, age in fetch(connection, query, opened(connection), id):
        if merged or (batch, age) in tests:
            remedy = "Make the change again, or import its file again."
            raise Conflict("id", f"{name} has had results since this was undone. {remedy}")


def _reached(connection: Connection, table: Table, change: int) -> set[int]:
    """The rows that a change added, repeated or edited, or whose edits it inherited."""
    inherited = among(edits.c.id, chain(*vouched(connection, edits, change)))
    edited = select(edits.c.row_id).where((edits.c.change_id == change) | inherited)
    ids = connection.scalars(edited.filter_by(subject=table.name))
    return set(ids).union(*vouched(connection, table, change))


def _settle(connection: Connection, table: Table, ids: set[int]) -> list[Row]:
    """Rewrite, shelve or bring back these rows. Returns those that moved, as they were and are."""
    present, order, kept = _read(connection, table, ids), sorted(ids), set()
    on_shelf = among(shelf.c.row_id, ids) & (shelf.c.subject == table.name)
    stored = connection.execute(select(shelf).where(on_shelf))
    rows = present | {one.row_id: one.content for one in stored}
    connection.execute(shelf.delete().where(on_shelf))
    for first, last in connection.execute(_STANDING.where(spans.c.subject == table.name)):
        kept.update(order[bisect_left(order, first) : bisect_right(order, last)])
    history = defaultdict(list)
    query = select(edits, STANDS.label("stands")).where(among(edits.c.row_id, rows))
    query = query.filter_by(subject=table.name).join_from(edits, changes).order_by(edits.c.id)
    for edit in connection.execute(query):
        history[edit.row_id].append(edit)
        # What was only corrected, renamed or removed goes with its file. A typed slump does not.
        if edit.stands and (table is catalogue or any("facts." in name for name in edit.new)):
            kept.add(edit.row_id)
    rows |= {id: _replayed(rows[id], made) for id, made in history.items()}
    kept.update(_in_use(connection, table, {id: rows[id] for id in rows.keys() - kept}))
    gone = {id: rows.pop(id) for id in rows.keys() - kept}
    moved = {id: row for id, row in rows.items() if row != present.get(id)}
    connection.execute(table.delete().where(among(table.c.id, [*gone, *moved])))
    insert(connection, table, [*moved.values()])
    shelved = [{"subject": table.name, "row_id": id, "content": row} for id, row in gone.items()]
    insert(connection, shelf, shelved)
    return [*(row for id, row in present.items() if row != rows.get(id)), *moved.values()]


def _in_use(connection: Connection, table: Table, rows: Mapping[int, Row]) -> Iterable[int]:
    """Those of these batches that have a specimen, or of these inputs that a batch has."""
    if table is batches:
        batch = specimens.c.batch_id
        return connection.scalars(select(batch).where(among(batch, rows)))
    query = "SELECT 1 FROM batches, json_each(facts) WHERE key = ? LIMIT 1"
    inputs = ((id, row["name"]) for id, row in rows.items() if row.get("kind") == INPUT)
    return [id for id, name in inputs if fetch(connection, query, name)]


def _replayed(row: Row, history: list[Any]) -> Row:
    """Take back all of a row's edits, and then make those that stand."""
    fields = _flattened(row)
    steps = [(edit.new, edit.old) for edit in reversed(history)]
    for was, becomes in steps + [(edit.old, edit.new) for edit in history if edit.stands]:
        fields = {name: x for name, x in fields.items() if name in becomes or name not in was}
        fields |= becomes
    whole = {name: value for name, value in fields.items() if "." not in name}
    for name, key in (field.split(".", 1) for field in fields if "." in field):
        whole[name][key] = fields[f"{name}.{key}"]
    return whole


def _flattened(row: Row) -> Row:
    """Each key of a JSON object as a field of its own, such as "facts.water"."""
    objects = {name: value for name, value in row.items() if isinstance(value, dict)}
    inner = {f"{name}.{key}": x for name, held in objects.items() for key, x in held.items()}
    return row | {name: {} for name in objects} | inner


def _read(connection: Connection, table: Table, ids: Collection[int]) -> dict[int, Row]:
    stored = (column for column in table.c if column.computed is None)
    rows = connection.execute(select(*stored).where(among(table.c.id, ids))) if ids else ()
    return {row.id: row._asdict() for row in rows}


def insert(connection: Connection, table: Table, rows: Sequence[Any]) -> None:
    """With nothing put on record."""
    if rows:
        into = f"{table.name} ({', '.join(rows[0])}) VALUES ({', '.join('?' * len(rows[0]))})"
        _execute(connection, f"INSERT INTO {into}", rows)


def _overwrite(connection: Connection, table: Table, rows: Mapping[int, Row]) -> None:
    if rows:
        assigned = ", ".join(f"{name} = ?" for name in next(iter(rows.values())))
        values = [row | {"target": id} for id, row in rows.items()]
        _execute(connection, f"UPDATE {table.name} SET {assigned} WHERE id = ?", values)


def _execute(connection: Connection, statement: str, rows: Sequence[Row]) -> None:
    """Straight to the driver, since SQLAlchemy's parameters would take a third of the time."""
    columns = ([row[name] for row in rows] for name in rows[0])
    values = (map(as_json, c) if isinstance(c[0], dict) else c for c in columns)
    connection.exec_driver_sql(statement, list(zip(*values, strict=True)))
