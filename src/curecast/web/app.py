"""The ASGI application: the guard, then the API and the pages, and the answer to any failure."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from curecast import __version__
from curecast.errors import InputError
from curecast.web.pages import designs, history, imports, mixes, pours, quality, visit
from curecast.web.refusals import field_and_reason, refusal, worded_for_api
from curecast.web.rest import forecasts, routes
from curecast.web.rest.replies import Refused
from curecast.web.security import Guard, is_navigation
from curecast.web.service import Service

_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_AT_FAULT = {404: "path", 405: "method", 429: "request"}
_DESCRIPTION = (
    "Forecasts of concrete's compressive strength, updated by every test. All amounts are SI. "
    "If the server was started with a token, send it as `Authorization: Bearer TOKEN`."
)


def create_app(service: Service, token: str | None = None) -> FastAPI:
    """The app starts the service's refits, and closes the service when it stops."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(service):
            service.refits.start()
            yield

    app = FastAPI(
        title="curecast",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,  # These two pages load their scripts from a CDN.
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
    )
    for failure in (InputError, RequestValidationError, HTTPException, OperationalError):
        app.add_exception_handler(failure, _failed)
    app.state.service, app.state.token = service, token
    refused = {"model": Refused, "description": "Refused, with each field and its reason"}
    for api in (routes, forecasts):
        app.include_router(api.router, prefix="/api", responses={"4XX": refused})
    for page in (pours, mixes, designs, quality, imports, history, visit):
        app.include_router(page.router, include_in_schema=False)
    for suffix, kind in _TYPES.items():  # Windows's registry often has them wrong.
        mimetypes.add_type(kind, suffix)
    app.mount("/static", StaticFiles(packages=[("curecast.web", "static")]))
    app.add_middleware(Guard, token=token)
    return app


def _failed(request: Request, error: Any) -> Response:
    """Each field at fault with its reason: JSON for a program, and a page for a browser."""
    if isinstance(error, OperationalError):
        reason = f"The database failed ({error.orig}), so nothing was changed. Try again."
        return refusal(503, [("database", reason)])
    with visit.Visit(request) as reader:
        if isinstance(error, InputError):
            word = worded_for_api if request.url.path.startswith("/api/") else reader.show.note
            field, status = getattr(error, "field", "request"), getattr(error, "status", 422)
            problems = [(field, word(problem)) for problem in error.problems]
        elif isinstance(error, HTTPException):
            status = error.status_code
            problems = [(_AT_FAULT.get(status, "body"), error.detail)]
        else:
            status, problems = 422, [field_and_reason(problem) for problem in error.errors()]
        if is_navigation(request):
            return reader.render("failure.html", status, status=status, problems=problems)
    return refusal(status, problems, getattr(error, "headers", None))
