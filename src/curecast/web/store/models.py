"""Fitted models, and the record of what each of them forecast."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, select

from curecast import __version__
from curecast.web.store.database import as_json, now
from curecast.web.store.records import Batch
from curecast.web.store.tables import forecasts, model_files, models


def latest(connection: Connection) -> dict[str, Any] | None:
    row = connection.exec_driver_sql("SELECT * FROM models ORDER BY id DESC LIMIT 1").first()
    return row._asdict() if row else None


def files(connection: Connection, model_id: int) -> dict[str, bytes]:
    """The model's files by target. Only the latest model has any."""
    rows = connection.execute(select(model_files).filter_by(model_id=model_id))
    return {row.target: row.content for row in rows}


def add(connection: Connection, learned: Mapping[str, int], files: Mapping[str, bytes]) -> None:
    """Store a model that `learned` from so many `batches` and `results`, as of a `revision`."""
    row = {**learned, "written_by": f"curecast {__version__}", "fitted_at": now()}
    id = connection.execute(models.insert(), row).lastrowid
    connection.execute(model_files.delete())
    connection.execute(model_files.insert().values([(id, *file) for file in files.items()]))


def record(connection: Connection, made: Iterable[tuple[Batch, Mapping[str, Any]]]) -> None:
    """Keep these forecasts, unless the batch already has one from when the same was known."""
    if rows := [(b.id, b.revision, row["model"], as_json(row), now()) for b, row in made]:
        connection.exec_driver_sql("INSERT OR IGNORE INTO forecasts VALUES (?, ?, ?, ?, ?)", rows)


def history(connection: Connection, batch: Batch) -> list[dict[str, Any]]:
    """The batch's recorded forecasts, earliest first, each with what its model learned from."""
    learned = (column.label(f"model_{column.name}") for column in models.c["results", "fitted_at"])
    query = select(*forecasts.c["figures", "made_at"], *learned).filter_by(batch_id=batch.id)
    rows = connection.execute(query.join_from(forecasts, models).order_by(forecasts.c.revision))
    return [row.pop("figures") | row for row in map(dict, rows.mappings())]
