"""Whatever is kept by name, as a JSON object in SI: materials, mixes, designs, settings."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection

from curecast.web.schemas import Settings
from curecast.web.store import changes, tables
from curecast.web.store.database import as_json

SETTINGS = "settings"
_OF_KIND = "SELECT id, name, removed, content FROM catalogue WHERE kind = ? ORDER BY id"
_NAMED = "SELECT id, removed, content FROM catalogue WHERE kind = ? AND name = ? ORDER BY id DESC"


def load(connection: Connection, kind: str) -> dict[str, dict[str, Any]]:
    """The entries of one kind by name, in the order in which they were added."""
    latest = {row.name: row for row in connection.exec_driver_sql(_OF_KIND, (kind,)).all()}
    return {name: from_json(row.content) for name, row in latest.items() if not row.removed}


def get(connection: Connection, kind: str, name: str) -> dict[str, Any] | None:
    row = connection.exec_driver_sql(_NAMED, (kind, name)).first()
    return from_json(row.content) if row and not row.removed else None


def save(connection: Connection, kind: str, name: str, content: Mapping[str, Any] | None) -> None:
    """Add or replace an entry, or with None remove it."""
    row = {"removed": False, "content": from_json(as_json(content))}
    if id := connection.exec_driver_sql(_NAMED, (kind, name)).scalar():
        changes.update(
            connection, tables.catalogue, {id: {"removed": True} if content is None else row}
        )
    elif content is not None:
        changes.add(connection, tables.catalogue, [row | {"kind": kind, "name": name}])


def settings(connection: Connection) -> Settings:
    return Settings.model_construct(**get(connection, SETTINGS, "") or {})


def choose(connection: Connection, **chosen: Any) -> None:
    """Change these settings, and no others."""
    new = settings(connection).model_copy(update=chosen)
    save(connection, SETTINGS, "", new.model_dump(exclude_defaults=True))
