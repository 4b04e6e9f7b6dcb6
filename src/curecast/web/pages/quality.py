"""Conformity, drift, testing, the review and the documents. Each part loads by itself."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from curecast.web.files import XLSX, download
from curecast.web.pages.visit import Visited
from curecast.web.refusals import NotFound
from curecast.web.store import changes

Part = Literal["conformity", "drift", "testing", "review", "cards", "track-record"]
DOCUMENTS = ("report", "submittal", "client-report", "conformity-grid")

router = APIRouter()


@router.get("/quality")
def quality(visit: Visited) -> Response:
    return visit.render("quality.html")


@router.get("/quality/{name}")
def part(visit: Visited, name: Part, by: str = "family") -> Response:
    key = repr((name, by, visit.chosen, visit.show.units))
    state = visit.fitted if name == "track-record" else changes.latest(visit.connection)
    html = visit.service.remembered(key, state, lambda: visit.analysis("part", name, by))
    return HTMLResponse(f'<div id="{name}" data-answer>{html}</div>')


@router.get("/{name}.html")
def document(visit: Visited, name: str) -> Response:
    if name not in DOCUMENTS:
        raise NotFound("path", "There is no such document.")
    title = [visit.service.title] if name == "report" else []
    html = visit.analysis(name.replace("-", "_"), *title)
    return download(html, f"curecast-{name}.html", "text/html")


@router.get("/review.xlsx")
def workbook(visit: Visited) -> Response:
    return download(visit.analysis("workbook"), "curecast-review.xlsx", XLSX)
