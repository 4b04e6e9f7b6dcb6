"""The day's work, and the board of pours."""

from collections import Counter
from datetime import UTC, date, datetime, time
from itertools import zip_longest
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from sqlalchemy import Select, func, select

from curecast.present.display import COLOURS
from curecast.quality.advice import CONCERN
from curecast.web import entries, schemas
from curecast.web.board import Figures, named
from curecast.web.pages.display import rows_of
from curecast.web.pages.visit import PAGE_SIZE, Visit, Visited, see
from curecast.web.refusals import Refusal
from curecast.web.schemas import Id
from curecast.web.store import batches, tables

MAX_ENTERED = 200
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
    waiting = named((pour["batch"] for pour in pours if pour["status"] == "pending"), ids)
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
    if not entered.changed:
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
def undo(visit: Visited, change: Id) -> Response:
    visit.service.undo(change)
    return visit.saved("Undone. History can redo it.")


def _open(visit: Visit, ids: Select[Any]) -> list[Figures]:
    return visit.service.board.pours(visit.connection, visit.adviser, ids) if visit.adviser else []


def _listed(visit: Visit, rows: list[Figures], page: int) -> list[Any]:
    """One page of these rows, each with its batch."""
    rows = rows[(page - 1) * PAGE_SIZE :][:PAGE_SIZE]
    found = {b.name: b for b in batches.load(visit.connection, named(row["batch"] for row in rows))}
    return [(found[row["batch"]], row) for row in rows]


def _with_forecasts(visit: Visit, ids: Select[Any]) -> list[Any]:
    found = batches.load(visit.connection, ids)
    return list(zip_longest(found, visit.adviser.forecast(found) if visit.adviser else ()))


def _entered_today(visit: Visit, ids: Select[Any]) -> list[Any]:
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
