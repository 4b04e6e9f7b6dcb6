"""One pour: its curve, its tests, its striking time, and what was forecast at each stage."""

import base64
import math
from typing import Any

from fastapi import APIRouter, Response, UploadFile
from fastapi.responses import HTMLResponse

from curecast.model.replay import stage_by_stage
from curecast.notes import Note
from curecast.reader.specimens import parse_specimen
from curecast.register.columns import CONDITIONS, IDENTITY, MEASUREMENTS
from curecast.web import entries, schemas
from curecast.web.files import download, uploaded
from curecast.web.pages.quality import analysis
from curecast.web.pages.visit import Visit, Visited
from curecast.web.refusals import Conflict, Refusal
from curecast.web.schemas import Id
from curecast.web.security import MAX_BODY_BYTES
from curecast.web.store import batches, catalogue, models
from curecast.web.store.records import COVARIATE, to_register

DETAILS = (*IDENTITY[1:], "client", "exposure_class", "specimen", *CONDITIONS, *MEASUREMENTS)
NUMERIC = ("specified_age_days", "curing_temp_c", *MEASUREMENTS)
LOG = "log"

router = APIRouter()


@router.get("/pour")
def pour(visit: Visited, batch: str) -> Response:
    found, inputs = batches.get(visit.connection, batch), batches.inputs(visit.connection)
    values: dict[str, Any] = {
        "recipe": found.recipe(inputs),
        "covariates": [name for name, role in inputs.items() if role == COVARIATE],
        "history": models.history(visit.connection, found),
        "corrections": batches.corrections(visit.connection, found),
        "log": catalogue.get(visit.connection, LOG, str(found.id)) or {},
        "most_log_bytes": MAX_BODY_BYTES,
        "forecast": None,
    }
    if adviser := visit.adviser:
        answer = adviser.ask(register := to_register([found], inputs))
        values["forecast"] = row = adviser.figures(answer.table)[0]
        before = [None, *stage_by_stage(register, math.inf)][-2]
        drawn = {"required_mpa": row["required_mpa"], "before": before}
        values["curve"] = visit.show.curve(answer.forecaster, register, **drawn)
        general = adviser.fitted.strength.notes
        values["notes"] = [note for note in answer.notes if row["advice"] and note not in general]
    return visit.render("pour.html", batch=found, details=DETAILS, numeric=NUMERIC, **values)


@router.post("/pour/tests")
def add_tests(visit: Visited, batch: str) -> Response:
    values, strengths = visit.values((), MEASUREMENTS), _strengths(visit)
    if strengths:
        values |= visit.values(("specimen", "curing", "key", "confirm"), ["age_days"])
        values["strength_mpa"] = strengths
    if not values:
        raise Refusal("body", "Type a value first.")
    sent = visit.show.checked(schemas.Measurement, {"batch": batch, **values})
    entered = entries.measure(visit.service, sent)
    if strengths and not entered.changed and not visit["key"]:
        raise Conflict("key", "That result is recorded already. Are these further specimens?")
    text = "Saved {got:mpa} at {age:days} for {batch}." if strengths else "Saved {batch}'s tests."
    said = Note(text, got=strengths, age=sent.age_days, batch=batch)
    added = entered.batch.specimens[-len(strengths) :] if strengths else []
    return visit.saved(said, entered.change, entered=entered, specimens=added, row=visit["row"])


@router.post("/pour/details")
def correct_details(visit: Visited, batch: str) -> Response:
    """Only a field that was edited is sent on, so no other is rounded or put back."""
    values: dict[str, Any] = {
        name: visit.number(name) if name in NUMERIC else visit[name] or None
        for name in filter(visit.edited, (*DETAILS, "trial"))
    }
    for group in ("recipe", "covariates"):
        names = [name for name in visit.group(group) if visit.edited(f"{group}.{name}")]
        values[group] = {name: visit.number(f"{group}.{name}") for name in names}
    values |= visit.respelt(values) | {"reason": visit["reason"]}
    sent = visit.show.checked(schemas.BatchCorrection, values)
    return visit.saved(f"Saved {batch}.", entries.correct_batch(visit.service, batch, sent).change)


@router.post("/pour/specimens/{id}")
def correct_specimen(visit: Visited, id: Id) -> Response:
    values = visit.values(("reason", "confirm"), filter(visit.edited, ("age_days", "strength_mpa")))
    values |= {name: visit[name] for name in filter(visit.edited, ("specimen", "curing"))}
    if visit.edited("void"):
        values["void"] = bool(visit["void"])
    sent = visit.show.checked(schemas.SpecimenCorrection, values)
    change = entries.correct_specimen(visit.service, id, sent).change
    return visit.saved("Saved the specimen.", change)


@router.post("/pour/log")
def keep_log(visit: Visited, batch: str, file: UploadFile | None = None) -> Response:
    """Keep the strength needed and the log, once they have given an answer."""
    key = str(batches.get(visit.connection, batch).id)
    log = catalogue.get(visit.connection, LOG, key) or {}
    log |= {"strength_mpa": visit.show.typed(visit["strength"], "mpa"), "units": visit["log_units"]}
    if file and file.filename:
        sent = uploaded(file, None)["register"]
        log |= {"name": sent.name, "content": base64.b64encode(sent.content).decode()}
    analysis(visit, "striking", batch, log, False)
    change = visit.keep(f"Asked when to strike {batch}", LOG, key, log)
    return visit.saved("Kept with the pour.", change)


@router.get("/pour/striking")
def striking(visit: Visited, batch: str, record: bool = False) -> Response:
    log = catalogue.get(visit.connection, LOG, str(batches.get(visit.connection, batch).id))
    html = log and analysis(visit, "striking", batch, log, record)
    if html and record:
        return download(html, "striking-record.html", "text/html")
    return HTMLResponse(f'<div id="striking" data-answer data-announce>{html or ""}</div>')


def _strengths(visit: Visit) -> list[float]:
    """In MPa, whether they were typed as strengths or as loads."""
    if visit["typed"] != "load":
        return [visit.show.typed(text, "strength_mpa") for text in visit.all("result")]
    if math.isnan(area := parse_specimen(visit["specimen"]).area):
        raise Refusal("specimen", "Choose the specimen's size, to turn its load into a strength.")
    loads = [visit.show.typed(text, "load_kn") for text in visit.all("result")]
    return [round(1000 * kn / area, 2) for kn in loads]
