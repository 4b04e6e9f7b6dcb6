"""Conformity, drift, testing, the review and the documents. Each part loads by itself."""

from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from curecast.web import jobs
from curecast.web.files import XLSX, download
from curecast.web.pages.visit import Visit, Visited
from curecast.web.refusals import NotFound
from curecast.web.store import changes

Part = Literal["conformity", "drift", "testing", "review", "cards", "track-record"]
DOCUMENTS = ("report", "submittal", "client-report", "conformity-grid")

router = APIRouter()


def analysis(visit: Visit, name: str, *arguments: Any) -> Any:
    """Wait for one of `analyses`, with the reader's filter and units."""
    return visit.service.run(jobs.analysis, name, visit.chosen, visit.show.units, *arguments)


@router.get("/quality")
def quality(visit: Visited) -> Response:
    return visit.render("quality.html")


@router.get("/quality/{name}")
def part(visit: Visited, name: Part, by: str = "family") -> Response:
    key = repr((name, by, visit.chosen, visit.show.units))
    state = visit.fitted if name == "track-record" else changes.latest(visit.connection)
    html = visit.service.remembered(key, state, lambda: analysis(visit, "part", name, by))
    return HTMLResponse(f'<div id="{name}" data-answer>{html}</div>')


@router.get("/{name}.html")
def document(visit: Visited, name: str) -> Response:
    if name not in DOCUMENTS:
        raise NotFound("path", "There is no such document.")
    html = analysis(visit, name.replace("-", "_"), *[visit.service.title] * (name == "report"))
    return download(html, f"curecast-{name}.html", "text/html")


@router.get("/review.xlsx")
def workbook(visit: Visited) -> Response:
    return download(analysis(visit, "workbook"), "curecast-review.xlsx", XLSX)
