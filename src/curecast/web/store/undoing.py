"""The former home of `Service.undo`."""

from curecast.web.store import changes
from curecast.web.store.database import Database


def undo(database: Database, id: int) -> None:
    with database.writing() as connection:
        changes.undo(connection, id)
