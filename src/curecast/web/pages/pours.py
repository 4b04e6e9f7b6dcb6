"""The day's work, the board of pours, and one pour with its tests and its striking time."""

import base64
import math
from collections import Counter
from datetime import UTC, date, datetime, time
from itertools import zip_longest
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response, UploadFile
from fastapi.responses import HTMLResponse
from sqlalchemy import func, select

from curecast.model.replay import stage_by_stage
from curecast.notes import Note
from curecast.present.display import COLOURS
from curecast.quality.advice import CONCERN
from curecast.reader.specimens import parse_specimen
from curecast.register.columns import CONDITIONS, IDENTITY, MEASUREMENTS
from curecast.web import entries, schemas
from curecast.web.board import Figures
from curecast.web.files import download, uploaded
from curecast.web.pages.display import rows_of
from curecast.web.pages.visit import PAGE_SIZE, Visit, Visited, see
from curecast.web.refusals import Conflict, Refusal
from curecast.web.security import MAX_BODY_BYTES
from curecast.web.store import batches, catalogue, models, tables
from curecast.web.store.records import COVARIATE, to_register

MAX_ENTERED = 200
DETAILS = (*IDENTITY[1:], "client", "exposure_class", "specimen", *CONDITIONS, *MEASUREMENTS)
NUMERIC = ("specified_age_days", "curing_temp_c", *MEASUREMENTS)
LOG = "log"
View = Literal["pending", "act", "doubt", "fine", "overdue", "all"]
Page = Annotated[int, Query(ge=1, le=10**7)]
Words = Annotated[str, Query(max_length=200)]
_CAST = tables.batches.c.cast_date
_NEW_POUR = ("batch", "mix_code", "cast_date", "location", "source", "client", "trial")

router = APIRouter()


@router.get("/")
def today(visit: Visited, view: str = "due", page: Page = 1) -> Response:
    ids, connection = batches.matching(**visit.chosen), visit.connection
    opening = visit.request.headers.get("sec-fetch-site") == "none"
    if opening and connection.scalar(select(func.max(_CAST))) == "":
        return see("/pours")  # Nothing is ever due in a register with no dates.
    due, pours = visit.service.board.due(connection, ids), _open(visit, ids)
    lists = {"due": due, "late": due[due["days_late"] > 0]}
    waiting = batches.named((pour["batch"] for pour in pours if pour["status"] == "pending"), ids)
    values: dict[str, Any] = {
        "tests": _listed(visit, rows_of(lists.get(view, due)[: page * PAGE_SIZE]), page),
        "red": visit.fitted and sum("act" in _views_of(pour) for pour in pours),
        "undated": batches.count(connection, waiting.where(_CAST == "")),
        "entered": _entered_today(visit, ids),
    }
    return visit.render("today.html", view=view, page=page, lists=lists, **values)


@router.get("/pours")
def board(visit: Visited, view: View = "pending", q: Words = "", page: Page = 1) -> Response:
    pours = _open(visit, ids := batches.matching(q, **visit.chosen))
    counts = Counter(name for pour in pours for name in _views_of(pour))
    counts["all"] = batches.count(visit.connection, ids)
    if view == "all" or not visit.fitted:
        latest = ids.order_by(tables.batches.c.id.desc()).offset((page - 1) * PAGE_SIZE)
        view, listed = "all", _with_forecasts(visit, latest.limit(PAGE_SIZE))[::-1]
    else:
        listed = _listed(visit, [pour for pour in pours if view in _views_of(pour)], page)
    done = select(tables.imports).where(tables.imports.c.confirmed_at > "")
    values: dict[str, Any] = {"view": view, "q": q, "page": page, "counts": counts}
    values["imported"] = visit.connection.execute(done.filter_by(id=visit["imported"])).first()
    values["unjudged"] = next((pour for pour in pours if not pour["advice"]), None)
    return visit.render("pours.html", pours=listed, **values)


@router.post("/pours")
def add_pour(visit: Visited) -> Response:
    texts = (*_NEW_POUR, "strength_class", "specimen", "cement_type")
    values = visit.values(texts, ("slump_mm", "air_pct", "specified_age_days"))
    values = {"cast_date": date.today(), "recipe": visit.recipe()} | values | visit.respelt(values)
    entered = entries.add_batch(visit.service, visit.show.checked(schemas.NewBatch, values))
    if not entered.change:
        raise entries.name_in_use(entered.batch.name)
    return see("/pour", batch=entered.batch.name)


@router.post("/settings")
def judge(visit: Visited) -> Response:
    if not 0 < (risk := visit.show.typed(visit["risk"], "risk_pct") / 100) < 1:
        raise Refusal("risk", "The accepted chance must lie between 0 and 100%.")
    values = visit.values(("strength_class", "specimen", "standard", "producer")) | {"risk": risk}
    entries.judge_by(visit.service, visit.show.checked(schemas.Judging, values))
    return visit.saved("Saved the requirements.")


@router.post("/undo/{change}")
def undo(visit: Visited, change: schemas.Id) -> Response:
    visit.service.undo(change)
    return visit.saved("Undone. History can redo it.")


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
    if strengths and not entered.change and not visit["key"]:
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
def correct_specimen(visit: Visited, id: schemas.Id) -> Response:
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
    visit.analysis("striking", batch, log, False)
    change = visit.keep(f"Asked when to strike {batch}", LOG, key, log)
    return visit.saved("Kept with the pour.", change)


@router.get("/pour/striking")
def striking(visit: Visited, batch: str, record: bool = False) -> Response:
    log = catalogue.get(visit.connection, LOG, str(batches.get(visit.connection, batch).id))
    html = log and visit.analysis("striking", batch, log, record)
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


def _open(visit: Visit, ids: batches.Ids) -> list[Figures]:
    return visit.service.board.pours(visit.connection, visit.adviser, ids) if visit.adviser else []


def _listed(visit: Visit, rows: list[Figures], page: int) -> list[Any]:
    """One page of these rows, each with its batch."""
    rows = rows[(page - 1) * PAGE_SIZE :][:PAGE_SIZE]
    ids = batches.named(row["batch"] for row in rows)
    found = {batch.name: batch for batch in batches.load(visit.connection, ids)}
    return [(found[row["batch"]], row) for row in rows]


def _with_forecasts(visit: Visit, ids: batches.Ids) -> list[Any]:
    found = batches.load(visit.connection, ids)
    return list(zip_longest(found, visit.adviser.forecast(found) if visit.adviser else ()))


def _entered_today(visit: Visit, ids: batches.Ids) -> list[Any]:
    """Each batch that had specimens typed since midnight, with those and its forecast."""
    column, midnight = tables.specimens.c, datetime.combine(date.today(), time()).astimezone(UTC)
    typed = select(*column["id", "batch_id"]).where(column.recorded_at >= midnight.isoformat()[:19])
    typed = typed.filter_by(import_id=None).order_by(column.id.desc()).limit(MAX_ENTERED)
    own = {row.id: row.batch_id for row in visit.connection.execute(typed)}
    found = _with_forecasts(visit, ids.where(tables.batches.c.id.in_(own.values())))
    entered = [(batch, [s for s in batch.specimens if s.id in own], row) for batch, row in found]
    return sorted(entered, key=lambda entry: entry[1][-1].id, reverse=True)


def _views_of(pour: Figures) -> list[str]:
    """A pour stays in red when it fails, and among the risky when it goes overdue."""
    concern = COLOURS.get(CONCERN.get(pour["advice"]), "")
    if pour["status"] == "overdue":
        return ["overdue"] if concern == "fine" else ["overdue", concern]
    return ["pending", concern if pour["status"] == "pending" else "act"]
