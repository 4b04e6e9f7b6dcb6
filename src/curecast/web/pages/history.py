"""What was changed, when, why and by whom; undoing it; and backups."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from curecast.web import backups, entries
from curecast.web.pages.visit import PAGE_SIZE, Visited, see
from curecast.web.refusals import NotFound
from curecast.web.schemas import Id, Keeping
from curecast.web.security import MAX_BACKUP_BYTES
from curecast.web.store import batches, changes, tables

router = APIRouter()


@router.get("/history")
def history(visit: Visited, page: Annotated[int, Query(ge=1, le=10**7)] = 1) -> Response:
    change, connection, q = tables.changes.c, visit.connection, visit["q"][:200]
    words = change.what + " " + change.who + " " + change.reason
    query = changes.LISTED.where(words.contains(q, autoescape=True))
    listed = connection.execute(query.offset((page - 1) * PAGE_SIZE).limit(PAGE_SIZE + 1)).all()
    by_hand = batches.EDITS.where(change.id.in_([row.id for row in listed if not row.import_id]))
    removed = batches.REMOVED.filter_by(merged_into=None).limit(PAGE_SIZE)
    return visit.render(
        "history.html",
        q=q,
        page=page,
        changes=listed,
        corrections=batches.corrections(connection, by_hand),
        removed=batches.load(connection, removed, removed_too=True),
        kept=backups.kept_before_restores(visit.service.database),
        most_bytes=MAX_BACKUP_BYTES,
    )


@router.post("/history/go-back", status_code=204)
def go_back(visit: Visited) -> None:
    """Undo the last restore."""
    if not (kept := backups.kept_before_restores(visit.service.database)):
        raise NotFound("file", "No backup has been restored here.")
    with kept[-1].open("rb") as file:
        backups.restore(visit.service, file, kept[-1].name)


@router.post("/history/{id}/{step}", status_code=204)
def undo(visit: Visited, id: Id, step: changes.Step) -> None:
    visit.service.undo(id, visit.show.checked(Keeping, visit.values(["reason"])).reason, step)


@router.post("/batch/{action}")
def keep(visit: Visited, action: entries.Action, batch: str) -> Response:
    sent = visit.show.checked(Keeping, visit.values(["name", "reason"]))
    entries.keep(visit.service.database, action, batch, sent.name, sent.reason)
    return see("/history") if action == "remove" else see("/pour", batch=sent.name or batch)
