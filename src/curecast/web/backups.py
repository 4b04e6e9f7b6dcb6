"""A copy of the whole database, and restoring from one.

A backup is itself a database, which `--database` opens. One that is uploaded is not trusted: its
schema is not kept, and its rows are checked before they are copied, in one transaction.
"""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from sqlalchemy import JSON, Column, Connection
from sqlalchemy.exc import DBAPIError

from curecast.register.columns import IDENTITY, MEASUREMENTS
from curecast.register.schema import MAX_STRENGTH_MPA
from curecast.web.refusals import Conflict, Refusal
from curecast.web.schemas import Settings
from curecast.web.service import Service
from curecast.web.store import batches, catalogue, changes
from curecast.web.store.database import Database, now
from curecast.web.store.tables import metadata

_TABLES = metadata.sorted_tables
_STORED_AS = {int: "integer", bool: "integer", float: "real", str: "text", bytes: "blob"}
_SIGNS_OF_DAMAGE = (sqlite3.Error, DBAPIError, ValueError, TypeError, LookupError, RecursionError)
# Anything that would run an expression of the sender's whenever it is read or written.
_ACTIVE = """SELECT 1 FROM sqlite_master WHERE type NOT IN ('table', 'index') OR NOT rootpage
    OR (type = 'table' AND EXISTS (SELECT 1 FROM pragma_table_xinfo(tbl_name) WHERE hidden = 2))"""
_SOUND = "SELECT 1 FROM pragma_quick_check, curecast_schema WHERE quick_check = 'ok'"
_ROWS = " + ".join(f"(SELECT count(*) FROM {table})" for table in metadata.tables)
_IMPOSSIBLE = (
    "specimens WHERE age_days NOT BETWEEN 0 AND 1e6",
    f"specimens WHERE strength_mpa NOT BETWEEN 0 AND {2 * MAX_STRENGTH_MPA}",
    "batches, json_each(facts) WHERE type IN ('array', 'object') OR abs(atom) > 1e300",
    f"spans WHERE last - first > {_ROWS} OR last > 1e15",
    "changes WHERE id > 1e15",
    "pragma_foreign_key_check",
)


def back_up(database: Database, path: Path) -> None:
    """Write one consistent state, while others go on reading and writing."""
    with closing(sqlite3.connect(database.path)) as source:
        source.execute("VACUUM INTO ?", (str(path),))


def kept_before_restores(database: Database) -> list[Path]:
    """The files that hold what each restore replaced, earliest first."""
    start = f"{database.path.stem}.before-"
    return sorted(path for path in database.path.parent.iterdir() if path.name.startswith(start))


def restore(service: Service, file: BinaryIO, name: str, reason: str = "") -> None:
    """Replace everything. What was there is kept in a file beside the database."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with (path := Path(folder, "backup.sqlite")).open("wb") as copy:
            shutil.copyfileobj(file, copy)
        try:
            with closing(sqlite3.connect(path)) as raw:
                if raw.execute(_ACTIVE).fetchone() or not raw.execute(_SOUND).fetchone():
                    raise ValueError
            with closing(Database.open(path)) as backup, backup.reading() as source:
                _check(source)
                _replace(service.database, source, name, reason)
        except Conflict:
            raise
        except _SIGNS_OF_DAMAGE as error:
            why = "is damaged, is from a newer curecast, or is not a curecast backup"
            raise Refusal("file", f"{name} {why}. Nothing was changed.") from error
    service.forget()


def _check(source: Connection) -> None:
    """Raises unless every value has its column's type, and the batches make a register."""
    mistyped = (f"{t.name} WHERE {' OR '.join(map(_mistyped, t.c))}" for t in _TABLES)
    for wrong in (*mistyped, *_IMPOSSIBLE):
        if source.exec_driver_sql(f"SELECT 1 FROM {wrong} LIMIT 1").first():
            raise ValueError
    Settings.model_validate(dict(catalogue.settings(source)))
    register = batches.register(source)
    for name in (*batches.inputs(source), *MEASUREMENTS, "specified_age_days", "curing_temp_c"):
        register.numbers(name)
    for name in {*IDENTITY, "cement_type"} - {"cast_date", "specified_age_days"}:
        "".join(register.labels(name))  # Which only text can be.


def _mistyped(column: Column[Any]) -> str:
    if isinstance(column.type, JSON):
        kind = "array" if column.name in ("headers", "fields") else "object"
        return f"json_type({column.name}) IS NOT '{kind}'"
    kinds = (_STORED_AS[column.type.python_type], "null" if column.nullable else "")
    return f"typeof({column.name}) NOT IN {kinds}"


def _replace(database: Database, source: Connection, name: str, reason: str) -> None:
    with database.writing(reason=reason) as connection:
        last = [one.scalar(changes.LISTED.limit(1)) or 0 for one in (connection, source)]
        stamp = re.sub(r"\D", "", now())
        kept = database.path.with_name(f"{database.path.stem}.before-{stamp}-{last[0]:06}.sqlite")
        for table in reversed(_TABLES):
            connection.execute(table.delete())
        for table in _TABLES:
            stored = (column.name for column in table.c if column.computed is None)
            rows = source.exec_driver_sql(f"SELECT {', '.join(stored)} FROM {table.name}")
            for some in rows.mappings().partitions(10_000):
                changes.insert(connection, table, some)
        what = f"Restored the backup {name}, keeping what was here in {kept.name}"
        changes.describe(connection, what=what, fixed=True)
        # Its id is above all of both histories', so nothing that is remembered passes for current.
        changes.opened(connection, metadata.tables["batches"], id=max(0, *last) + 1)
        try:
            back_up(database, kept)  # Another connection still sees what was there.
        except sqlite3.Error as error:
            why = f"Cannot write {kept.name} ({error}), so nothing was changed."
            raise Conflict("database", why) from error
