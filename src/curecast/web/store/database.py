"""The SQLite file: opening it, upgrading it, and its transactions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, create_engine, event, inspect
from sqlalchemy.exc import DBAPIError

from curecast.errors import InputError
from curecast.notes import Note, Option

R = TypeVar("R")
SCHEMA = 2
VERSION_TABLE = "curecast_schema"
LOCK_WAIT_SECONDS = 60
_PRAGMAS = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON"


class Database:
    """Readers see one consistent state and never wait. Writers take turns."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).resolve()
        self._turn = threading.Lock()
        self._engine = create_engine(
            URL.create("sqlite", database=str(self.path)),
            connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
            json_serializer=as_json,
            json_deserializer=from_json,
            pool_size=16,
            pool_use_lifo=True,  # The last one used still has its pages in memory.
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", lambda new, _: new.executescript(_PRAGMAS))

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Create the file or bring it up to date. Any other program's file is left untouched."""
        database = cls(path)
        try:
            with database.writing() as connection:
                migrate(connection)
            with database._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        except (DBAPIError, ValueError) as error:
            database.close()
            text = "Cannot use {path} as the database: {why}."
            remedy = "Name a new file, in a folder that you can write to, with {option}."
            why, option = str(getattr(error, "orig", error)), Option("database")
            note = Note(text, remedy=remedy, path=str(path), why=why, option=option)
            raise InputError(note) from error
        return database

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def read(self, query: Callable[..., R], *arguments: Any) -> R:
        with self.reading() as connection:
            return query(connection, *arguments)

    @contextmanager
    def writing(self, what: str = "Edited", reason: str = "") -> Iterator[Connection]:
        """The block's writes are one change, which is all on the disk when it ends or else none."""
        # SQLite's own lock would do, but a thread that waits for it sleeps and polls.
        with self._turn, self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            connection.info["change"] = {"what": what, "reason": reason}
            yield connection

    def close(self) -> None:
        self._engine.dispose()


def migrate(connection: Connection) -> None:
    """Run the files in migrations/ that the database has not had. Statements end at semicolons."""
    tables, current = inspect(connection).get_table_names(), 0
    if VERSION_TABLE in tables:
        current = int(connection.exec_driver_sql(f"SELECT * FROM {VERSION_TABLE}").scalar() or "")
    elif tables:
        raise ValueError("it is another program's")
    if current > SCHEMA:
        raise ValueError("a newer curecast wrote it, so upgrade curecast to open it")
    for version in range(current + 1, SCHEMA + 1):
        script = (files("curecast.web.store") / f"migrations/{version}.sql").read_text("utf-8")
        for statement in script.split(";"):
            connection.exec_driver_sql(statement)
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = {version}")


def fetch(connection: Connection, query: str, *values: object) -> list[Any]:
    """A small read of every request, in a tenth of the time that it takes through SQLAlchemy."""
    return connection.connection.cursor().execute(query, values).fetchall()


def as_json(value: object) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def now() -> str:
    """The time in UTC, as it is stored."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
