"""What was changed, when, why and by whom; undoing it; and backups."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response, UploadFile

from curecast.web import backups, files, schemas
from curecast.web.pages.visit import PAGE_SIZE, Visit, Visited, see
from curecast.web.refusals import NotFound
from curecast.web.schemas import Id
from curecast.web.security import MAX_BACKUP_BYTES
from curecast.web.store import batches, changes, keeping, tables

router = APIRouter()


@router.get("/history")
def history(
    visit: Visited,
    q: Annotated[str, Query(max_length=200)] = "",
    page: Annotated[int, Query(ge=1, le=10**7)] = 1,
) -> Response:
    change = tables.changes.c
    words = change.what + " " + change.who + " " + change.reason
    query = changes.LISTED.where(words.contains(q.strip(), autoescape=True))
    listed = visit.connection.execute(
        query.offset((page - 1) * PAGE_SIZE).limit(PAGE_SIZE + 1)
    ).all()
    shown = [row.id for row in listed if not row.import_id]
    by_hand = change.id.in_(shown), tables.edits.c.subject != tables.catalogue.name
    removed = batches.REMOVED.filter_by(merged_into=None).limit(PAGE_SIZE)
    values: dict[str, Any] = {
        "changes": listed[:PAGE_SIZE],
        "corrections": batches.corrections(visit.connection, batches.EDITS.where(*by_hand)),
        "older": len(listed) > PAGE_SIZE,
        "removed": batches.load(visit.connection, removed, removed_too=True),
        "kept": backups.kept_before_restores(visit.service.database),
    }
    return visit.render("history.html", q=q, page=page, most_bytes=MAX_BACKUP_BYTES, **values)


@router.post("/history/restore")
def restore(visit: Visited, file: UploadFile) -> Response:
    backups.restore(visit.service, file.file, files.name_of(file))
    return see("/history")


@router.post("/history/go-back")
def go_back(visit: Visited) -> Response:
    """Undo the last restore."""
    if not (kept := backups.kept_before_restores(visit.service.database)):
        raise NotFound("file", "No backup has been restored here.")
    with kept[-1].open("rb") as file:
        backups.restore(visit.service, file, kept[-1].name)
    return see("/history")


@router.post("/history/{id}/{step}")
def undo(visit: Visited, id: Id, step: changes.Step) -> Response:
    visit.service.undo(id, _reason(visit), step)
    return Response(status_code=204)


@router.post("/batch/{action}")
def keep(
    visit: Visited,
    action: Literal["remove", "restore", "rename", "merge", "dismiss_flag"],
    batch: str,
) -> Response:
    named = action in ("rename", "merge")
    other = visit.show.checked(schemas.Renaming, {"name": visit["name"]}).name if named else ""
    keeping.keep(visit.service.database, action, batch, other, _reason(visit))
    return see("/history") if action == "remove" else see("/pour", batch=other or batch)


def _reason(visit: Visit) -> str:
    return visit.show.checked(schemas.BatchCorrection, {"reason": visit["reason"]}).reason
