"""The REST API's routes to the store: batches, measurements, imports, the history and backups."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, Literal

from fastapi import APIRouter, File, Form, Query, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import Json
from sqlalchemy import select
from starlette.background import BackgroundTask

from curecast.register.writing import to_records
from curecast.web import backups, entries, files, schemas
from curecast.web.importing import drafts, workbook
from curecast.web.refusals import Conflict
from curecast.web.rest import replies
from curecast.web.rest.replies import Chosen, ImportPreview, Page, Paged, Written
from curecast.web.schemas import Id, Keeping
from curecast.web.service import Served
from curecast.web.store import batches, catalogue, changes, models, tables
from curecast.web.store.records import COVARIATE, Batch, Inputs

Reason = Annotated[schemas.Text, Query(description="Why, for the history.")]
Only = Literal["flagged", "removed"] | None
_BLANK = Keeping()
_REPEAT: Any = {200: {"model": Written, "description": "Known already"}}

router = APIRouter()


@router.get("/batches", response_model=Page[replies.StoredBatch])
def list_batches(service: Served, window: Paged, query: Chosen, only: Only = None) -> Any:
    """Batches in the order in which they were added, or `only` all the flagged or removed ones."""
    query = {None: query, "flagged": batches.FLAGGED, "removed": batches.REMOVED}[only]
    ids = query.order_by(tables.batches.c.id).limit(window.limit).offset(window.offset)
    with service.database.reading() as connection:
        found, inputs = batches.load(connection, ids, removed_too=True), batches.inputs(connection)
        return window.page([_batch(one, inputs) for one in found], batches.count(connection, query))


@router.post("/batches", status_code=201, response_model=Written, responses=_REPEAT)
def add_batch(service: Served, sent: schemas.NewBatch, response: Response) -> Any:
    """Add a batch and get its forecast. The same name with other values is a conflict."""
    return _written(entries.add_batch(service, sent), response)


@router.get("/batches/{batch:path}", response_model=replies.BatchRecord)
def get_batch(service: Served, batch: str) -> Any:
    """One batch, with what was forecast at each stage and every correction."""
    with service.database.reading() as connection:
        corrections = batches.corrections(connection, found := batches.get(connection, batch))
        past = {"forecasts": models.history(connection, found), "corrections": corrections}
        return _batch(found, batches.inputs(connection)) | past


@router.patch("/batches/{batch:path}", response_model=Written)
def correct_batch(service: Served, batch: str, sent: schemas.BatchCorrection) -> Any:
    """Correct a batch's details, recipe or fresh tests. The old values are kept."""
    return _written(entries.correct_batch(service, batch, sent))


@router.delete("/batches/{batch:path}", status_code=204)
def remove_batch(service: Served, batch: str, reason: Reason = "") -> None:
    """Take a batch out of every list, model and document, until it is restored."""
    entries.keep(service.database, "remove", batch, reason=reason)


@router.post("/batches/{batch:path}/{action}", status_code=204)
def keep_batch(service: Served, batch: str, action: entries.Action, sent: Keeping = _BLANK) -> None:
    """To rename a batch or merge it into another, send the `name`."""
    entries.keep(service.database, action, batch, sent.name, sent.reason)


@router.get("/measurements", response_model=Page[replies.StoredSpecimen])
def list_measurements(service: Served, window: Paged, batch: str | None = None) -> Any:
    """Crushed specimens, in the order in which they were added. Fresh tests are on the batch."""
    query = select(tables.specimens, tables.batches.c.name.label("batch")).join(tables.batches)
    query = query.where(tables.batches.c.removed.is_not(True))  # Which SQLite does not sort.
    if batch is not None:
        query = query.where(tables.batches.c.id == service.database.read(batches.get, batch).id)
    return window.rows(service.database, query.order_by(tables.specimens.c.id))


@router.post("/measurements", status_code=201, response_model=Written, responses=_REPEAT)
def add_measurement(service: Served, sent: schemas.Measurement, response: Response) -> Any:
    """Record a result or a fresh test, and get the batch's new forecast."""
    return _written(entries.measure(service, sent), response)


@router.patch("/measurements/{id}", response_model=Written)
def correct_measurement(service: Served, id: Id, sent: schemas.SpecimenCorrection) -> Any:
    """Correct a specimen, or make it void. The old values are kept."""
    return _written(entries.correct_specimen(service, id, sent))


@router.get("/settings", response_model=schemas.Judging)
def get_settings(service: Served) -> Any:
    return service.database.read(catalogue.settings)


@router.put("/settings", response_model=schemas.Judging)
def put_settings(service: Served, sent: schemas.Judging) -> Any:
    """Change how batches are judged. The standard and the producer stay unless they are sent."""
    entries.judge_by(service, sent, unsent={"standard", "producer"} - sent.model_fields_set)
    return get_settings(service)


@router.get("/imports", response_model=Page[replies.Import])
def list_imports(service: Served, window: Paged) -> Any:
    """Imports and drafts, latest first."""
    return window.rows(service.database, drafts.LISTED)


@router.post("/imports", status_code=201, response_model=ImportPreview)
def add_import(
    service: Served,
    file: Annotated[UploadFile, File(description="A register: xlsx, xls, ods, CSV or TSV.")],
    mixes: Annotated[UploadFile | None, File(description="Recipes by mix code.")] = None,
    columns: Annotated[Json[dict[str, str]] | None, Form(description="Readings by header.")] = None,
    sheet: Annotated[str | None, Form(max_length=200)] = None,
    confirm: Annotated[bool, Form(description="Apply it at once, with no draft.")] = False,
) -> Any:
    """Upload a register, and see how it reads and what it would change."""
    preview = drafts.begin(service.database, files.uploaded(file, mixes), columns, sheet, confirm)
    service.refits.hurry()
    return _import(preview)


@router.get("/imports/{id}", response_model=ImportPreview)
def get_import(service: Served, id: Id) -> Any:
    """A draft's preview against the data as they are now, or a confirmed import's counts."""
    return _import(service.database.read(drafts.preview, id))


@router.patch("/imports/{id}", response_model=ImportPreview)
def revise_import(service: Served, id: Id, sent: schemas.DraftChoices) -> Any:
    """Answer a draft's questions, or correct how it and later files like it are read."""
    drafts.revise(service.database, id, sent)
    return get_import(service, id)


@router.post("/imports/{id}/confirm", response_model=ImportPreview)
def confirm_import(service: Served, id: Id) -> Any:
    """Apply a draft: all of it or none."""
    preview = drafts.confirm(service.database, id)
    service.refits.hurry()
    return _import(preview)


@router.delete("/imports/{id}", status_code=204)
def discard_draft(service: Served, id: Id) -> None:
    drafts.discard(service.database, id)


@router.post("/imports/{id}/undo", response_model=replies.Import)
def undo_import(service: Served, id: Id, reason: Reason = "") -> Any:
    """Take back what an import did. What was typed since, or what another file also has, stays."""
    if not (about := service.database.read(drafts.about, id))["confirmed_at"]:
        raise Conflict("id", "That is a draft, which has changed nothing. Discard it instead.")
    service.undo(about["change"], reason)
    return about | {"undone": True}


@router.get("/changes", response_model=Page[replies.Change])
def list_changes(service: Served, window: Paged) -> Any:
    """Every change, latest first, with when, why and who. One that is `fixed` cannot be undone."""
    return window.rows(service.database, changes.LISTED)


@router.post("/changes/{id}/{step}", response_model=replies.Change)
def undo_or_redo(service: Served, id: Id, step: changes.Step, reason: Reason = "") -> Any:
    """Undo a change, whatever came after it, or redo it."""
    service.undo(id, reason, step)
    with service.database.reading() as connection:
        return connection.execute(changes.LISTED.filter_by(id=id)).one()._asdict()


@router.get("/export.xlsx", response_class=Response, responses={200: {"content": {files.XLSX: {}}}})
def export(service: Served) -> Response:
    """Batches, corrections, requirements, mixes and materials, as a workbook."""
    return files.download(service.run(workbook.export), "curecast-data.xlsx", files.XLSX)


@router.get("/backup", response_class=Response)
def back_up(service: Served) -> Response:
    """The whole database, with its history and its model, as one SQLite file."""
    folder = TemporaryDirectory(ignore_cleanup_errors=True)
    path = Path(folder.name, f"curecast-backup-{date.today()}.sqlite")
    backups.back_up(service.database, path)
    return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))


@router.post("/restore", status_code=204)
def restore(service: Served, file: UploadFile, reason: Reason = "") -> None:
    """Replace everything with a backup. What was there is kept beside the database."""
    backups.restore(service, file.file, files.name_of(file), reason)


def _written(entry: entries.Entry, response: Response | None = None) -> dict[str, Any]:
    if response and not entry.change:
        response.status_code = 200
    return {"batch": entry.batch.name, "changed": bool(entry.change), "forecast": entry.forecast}


def _batch(batch: Batch, inputs: Inputs) -> dict[str, Any]:
    listed = {name: value for name, value in batch.facts.items() if name in inputs}
    return {name: value for name, value in batch.facts.items() if name not in inputs} | {
        "batch": batch.name,
        "flag": batch.flag,
        "recipe": {name: kg for name, kg in listed.items() if inputs[name] != COVARIATE},
        "covariates": {name: x for name, x in listed.items() if inputs[name] == COVARIATE},
        "specimens": [{"batch": batch.name, **s._asdict()} for s in batch.specimens],
    }


def _import(preview: drafts.Preview) -> dict[str, Any]:
    about, most = dict(preview.about), schemas.MAX_AT_ONCE
    if (report := preview.report) is not None:
        about.update(problems=report.problems, notes=report.notes)
        about.update(columns=to_records(report.columns))
    if merge := preview.merge:
        about.update(counts=merge.counts, version_of=merge.version_of)
        about.update(questions=merge.questions[:most], changes=merge.differences[:most])
    return about
