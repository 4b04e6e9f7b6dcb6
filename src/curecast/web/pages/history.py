"""What was changed, when, why and by whom; undoing it; and backups."""

from __future__ import annotations

from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response, UploadFile

from curecast.web import backups, files, schemas
from curecast.web.pages.rendering import PAGE_SIZE, Form, page_router, render, see
from curecast.web.refusals import NotFound
from curecast.web.schemas import Id
from curecast.web.security import MAX_BACKUP_BYTES
from curecast.web.service import Served
from curecast.web.store import batches, changes, keeping, tables

router = page_router()


@router.get("/history")
def history(
    request: Request,
    service: Served,
    q: Annotated[str, Query(max_length=200)] = "",
    page: Annotated[int, Query(ge=1, le=10**7)] = 1,
) -> Response:
    change = tables.changes.c
    words = change.what + " " + change.who + " " + change.reason
    query = changes.LISTED.where(words.contains(q.strip(), autoescape=True))
    with service.database.reading() as connection:
        listed = connection.execute(query.offset((page - 1) * PAGE_SIZE).limit(PAGE_SIZE + 1)).all()
        shown = [row.id for row in listed if not row.import_id]
        by_hand = change.id.in_(shown), tables.edits.c.subject != tables.catalogue.name
        removed = batches.REMOVED.filter_by(merged_into=None).limit(PAGE_SIZE)
        values: dict[str, Any] = {
            "changes": listed[:PAGE_SIZE],
            "corrections": batches.corrections(connection, batches.EDITS.where(*by_hand)),
            "older": len(listed) > PAGE_SIZE,
            "removed": batches.load(connection, removed, removed_too=True),
            "kept": backups.kept_before_restores(service.database),
        }
    return render(request, "history.html", q=q, page=page, most_bytes=MAX_BACKUP_BYTES, **values)


@router.post("/history/restore")
def restore(service: Served, file: UploadFile) -> Response:
    backups.restore(service, file.file, files.name_of(file))
    return see("/history")


@router.post("/history/go-back")
def go_back(service: Served) -> Response:
    """Undo the last restore."""
    if not (kept := backups.kept_before_restores(service.database)):
        raise NotFound("file", "No backup has been restored here.")
    with kept[-1].open("rb") as file:
        backups.restore(service, file, kept[-1].name)
    return see("/history")


@router.post("/history/{id}/{step}")
def undo(service: Served, form: Form, id: Id, step: changes.Step) -> Response:
    service.undo(id, _reason(form), step)
    return Response(status_code=204)


@router.post("/batch/{action}")
def keep(
    service: Served,
    form: Form,
    action: Literal["remove", "restore", "rename", "merge", "dismiss_flag"],
    batch: str,
) -> Response:
    named = action in ("rename", "merge")
    other = form.show.checked(schemas.Renaming, {"name": form["name"]}).name if named else ""
    keeping.keep(service.database, action, batch, other, _reason(form))
    return see("/history") if action == "remove" else see("/pour", batch=other or batch)


def _reason(form: Form) -> str:
    return form.show.checked(schemas.BatchCorrection, {"reason": form["reason"]}).reason
