"""Conformity, drift, testing, the review and the documents. Each part loads by itself."""

from __future__ import annotations

from typing import Literal

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from curecast.errors import InputError
from curecast.present.documents import Section
from curecast.web import jobs
from curecast.web.files import XLSX, download
from curecast.web.pages.rendering import Filter, Form, filled, page_router, render
from curecast.web.refusals import NotFound, Refusal
from curecast.web.service import Served

Grouping = Literal["family", "mix", "class", "location"]
Part = Literal["conformity", "drift", "testing", "review", "cards", "track-record"]
DOCUMENTS = ("report", "submittal", "client-report", "conformity-grid")

router = page_router()


@router.get("/quality")
def quality(request: Request) -> Response:
    return render(request, "quality.html")


@router.get("/quality/{name}")
def part(
    service: Served, form: Form, chosen: Filter, name: Part, by: Grouping = "family"
) -> Response:
    """A part that the data cannot support says why, and is no error."""
    asked = (name, chosen, form.show.units, *[by] * (name == "conformity"))

    def html() -> str:
        try:
            return service.run(jobs.analysis, *asked)
        except Refusal:
            raise
        except InputError as error:
            return filled("analysis.html", form.show, section=Section(left_out=error.problems))

    state = service.refits.current if name == "track-record" else service.latest_change()
    known = service.remembered(repr(asked), state, html)
    return HTMLResponse(f'<div id="{name}" data-answer>{known}</div>')


@router.get("/{name}.html")
def document(service: Served, form: Form, chosen: Filter, name: str) -> Response:
    if name not in DOCUMENTS:
        raise NotFound("path", "There is no such document.")
    title = [service.title] * (name == "report")
    html = service.run(jobs.analysis, name, chosen, form.show.units, *title)
    return download(html, f"curecast-{name}.html", "text/html")


@router.get("/review.xlsx")
def workbook(service: Served, form: Form, chosen: Filter) -> Response:
    sheets = service.run(jobs.analysis, "review", chosen, form.show.units, True)
    return download(sheets, "curecast-review.xlsx", XLSX)
