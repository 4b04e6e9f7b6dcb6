"""Whatever is kept by name, as a JSON object in SI: materials, mixes, designs, settings."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json
from sqlalchemy import Connection

from curecast.web.schemas import Settings
from curecast.web.store import changes
from curecast.web.store.database import as_json, fetch
from curecast.web.store.tables import catalogue

SETTINGS = "settings"


def load(connection: Connection, kind: str, only: str | None = None) -> dict[str, dict[str, Any]]:
    """The entries of one kind by name, in the order in which they were added."""
    query = "SELECT name, iif(removed, 'null', content) FROM catalogue WHERE kind = ?"
    latest = dict(fetch(connection, f"{query} AND name = ifnull(?, name) ORDER BY id", kind, only))
    return {name: from_json(content) for name, content in latest.items() if content != "null"}


def get(connection: Connection, kind: str, name: str) -> dict[str, Any] | None:
    return load(connection, kind, name).get(name)


def save(connection: Connection, kind: str, name: str, content: Mapping[str, Any] | None) -> None:
    """Add or replace an entry, or with None remove it."""
    row = {"removed": False, "content": from_json(as_json(content))}
    query = "SELECT max(id) FROM catalogue WHERE kind = ? AND name = ?"
    if id := fetch(connection, query, kind, name)[0][0]:
        changes.update(connection, catalogue, {id: {"removed": True} if content is None else row})
    elif content is not None:
        changes.add(connection, catalogue, [row | {"kind": kind, "name": name}])


def settings(connection: Connection) -> Settings:
    return Settings.model_construct(**get(connection, SETTINGS, "") or {})


def choose(connection: Connection, **chosen: Any) -> None:
    """Change these settings, and no others."""
    new = settings(connection).model_copy(update=chosen)
    save(connection, SETTINGS, "", new.model_dump(exclude_defaults=True))
