"""One request for a page, and what its browser keeps: the sign-in, units, a name, and Vega."""

from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack
from datetime import date
from functools import cache, cached_property, partial
from importlib.metadata import version
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from sqlalchemy import Connection

from curecast import __version__
from curecast.present.display import COLOURS, templates
from curecast.quality.advice import CONCERN, percent
from curecast.quality.standards import STANDARDS
from curecast.web import jobs, recipes, schemas
from curecast.web.board import Adviser
from curecast.web.importing.drafts import summary
from curecast.web.pages.display import PageDisplay, curve_specification, rows_of
from curecast.web.refusals import Conflict, Refusal
from curecast.web.security import SESSION_COOKIE, WHO_COOKIE, same_secret, session_for
from curecast.web.service import Service
from curecast.web.store import batches, catalogue, changes

UNITS_COOKIE, SYSTEMS = "curecast_units", ("si", "us")
SESSION_SECONDS, YEAR_SECONDS = 30 * 86_400, 365 * 86_400
PAGE_SIZE = 50
FILTER = ("source", "mix_code", "client", "start", "end")


def link(path: str, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def see(path: str, **query: Any) -> RedirectResponse:
    return RedirectResponse(link(path, **query), 303)


_TEMPLATES = templates("curecast.web")
_TEMPLATES.globals |= {"concern_of": CONCERN.get, "colours": COLOURS, "who": changes.WHO.get}
_TEMPLATES.globals |= {"page_size": PAGE_SIZE, "standards": STANDARDS, "version": __version__}
_TEMPLATES.globals |= {"curve_spec": curve_specification, "today": date.today, "link": link}
_TEMPLATES.filters |= {"percent": percent, "thousands": "{:,}".format}
_TEMPLATES.filters |= {"rows": rows_of, "summary": summary}


def filled(template: str, show: PageDisplay, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(show=show, **values)


class Visit(ExitStack):
    """`visit["name"]` is a field of the form or the address, or "" if there is none."""

    def __init__(self, request: Request, sent: Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__()
        self.service: Service = request.app.state.service
        self._texts = [(name, text.strip()) for name, text in sent if isinstance(text, str)]
        self.request, self.fields = request, dict(self._texts)
        self.fitted = self.service.refits.current

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    @cached_property
    def connection(self) -> Connection:
        """For reading. It shows the database as at its first use, until the visit ends."""
        return self.enter_context(self.service.database.reading())

    @cached_property
    def adviser(self) -> Adviser | None:
        return self.fitted and self.service.adviser(self.connection)

    @cached_property
    def roles(self) -> dict[str, Any]:
        return recipes.materials(self.connection)

    @cached_property
    def show(self) -> PageDisplay:
        return self.display(self["units"])

    def display(self, units: str = "") -> PageDisplay:
        """In the form's `units`, or else the browser's, the server's or the register's."""
        own = catalogue.settings(self.connection).units
        choices = (units, self.request.cookies.get(UNITS_COOKIE), self.service.units, own, "si")
        return PageDisplay(next(c for c in choices if c in SYSTEMS), self.roles)

    @cached_property
    def chosen(self) -> dict[str, str]:
        """The one filter, which is kept in the address. A blank chooses all."""
        given = {name: self.request.query_params.get(name, "") for name in FILTER}
        try:
            return given | {n: str(date.fromisoformat(given[n])) for n in FILTER[3:] if given[n]}
        except ValueError:
            raise Refusal("start", "Write the period's dates like 2025-03-31.") from None

    def state(self) -> tuple[str, bool]:
        """A stamp that changes whenever an open page would, and whether a refit is due."""
        refitting = self.service.refits.is_behind(batches.revision(self.connection))
        change, model = changes.latest(self.connection), self.fitted and self.fitted.id
        return f"{change} {model} {refitting} {date.today()}", refitting

    def analysis(self, name: str, *arguments: Any) -> Any:
        """Wait for one of `analyses`, with the reader's filter and units."""
        return self.service.run(jobs.analysis, name, self.chosen, self.show.units, *arguments)

    def render(self, template: str, status_code: int = 200, **values: Any) -> HTMLResponse:
        chosen = self.chosen if status_code == 200 else dict.fromkeys(FILTER, "")
        stamp, refitting = self.state()
        common: dict[str, Any] = {
            "visit": self,
            "show": self.show,
            "stamp": stamp,
            "refitting": refitting,
            "no_model": "" if self.fitted else self.service.why_no_model(self.connection),
            "empty": batches.is_empty(self.connection),
            "settings": catalogue.settings(self.connection),
            "chosen": chosen,
            "at": partial(link, **chosen),
            "known": cache(partial(recipes.known, self.connection)),
        }
        return HTMLResponse(filled(template, **common | values), status_code)

    def saved(self, text: str, change: int | None = None, **values: Any) -> HTMLResponse:
        """The confirmation of a write, from which it can be undone."""
        values |= {"text": text, "change": change, "at": partial(link, **self.chosen)}
        return HTMLResponse(filled("saved.html", self.show, **values))

    def kept(self, kind: str) -> dict[str, Any]:
        return catalogue.load(self.connection, kind)

    def keep(self, what: str, kind: str, name: str, content: Any) -> int | None:
        """Save an entry of the catalogue, or with None remove it. Gives the change's id."""
        with self.service.database.writing(what) as connection:
            catalogue.save(connection, kind, name, content)
            return changes.current(connection)

    def all(self, name: str) -> list[str]:
        return [text for field, text in self._texts if field == name and text]

    def number(self, name: str) -> float | None:
        """In SI. A field such as `recipe.cement` holds the column after its point."""
        return self.show.typed(self[name], name.split(".", 1)[-1]) if self[name] else None

    def group(self, prefix: str) -> list[str]:
        """The columns of the fields whose names begin with `prefix` and a point."""
        return [name.split(".", 1)[1] for name in self.fields if name.startswith(f"{prefix}.")]

    def values(self, texts: Iterable[str] = (), numbers: Iterable[str] = ()) -> dict[str, Any]:
        """Those of these fields that are filled in."""
        given: dict[str, Any] = {name: self[name] for name in texts if self[name]}
        return given | {name: self.number(name) for name in numbers if self[name]}

    def recipe(self) -> dict[str, Any]:
        """The amounts that are filled in, in SI."""
        amounts = {name: self.number(f"recipe.{name}") for name in self.group("recipe")}
        recipe = self.show.checked(schemas.Details, {"recipe": amounts}).recipe
        return {name: kg for name, kg in recipe.items() if kg}

    def respelt(self, names: Iterable[str]) -> dict[str, str]:
        """Any plant, mix or client among these fields, as it is known. A new mix is a question."""
        typed = [name for name in names if name in FILTER and self[name]]
        spelt = {name: recipes.as_known(self.connection, name, self[name]) for name in typed}
        code, codes = spelt.get("mix_code"), recipes.known(self.connection)
        if code and codes and code not in codes and not self["confirm"]:
            raise Conflict("confirm", f"There is no mix {code} yet. Is it typed rightly?")
        return spelt

    def edited(self, name: str) -> bool:
        """Whether a field differs from what the page showed, so that no other is put back."""
        return self[name] != self[f"was.{name}"]


async def _visit(request: Request) -> AsyncIterator[Visit]:
    posted = request.method == "POST"
    sent = await request.form(max_files=0, max_fields=5000) if posted else request.query_params
    with Visit(request, sent.multi_items()) as visit:
        yield visit


Visited = Annotated[Visit, Depends(_visit)]
router = APIRouter()


@router.api_route("/sign-in", methods=["GET", "POST"])
def sign_in(visit: Visited) -> Response:
    request, response = visit.request, see("/")
    if token := request.app.state.token:
        if not (tried := request.method == "POST") or not same_secret(visit["token"], token):
            return visit.render("sign_in.html", 401 if tried else 200, wrong=tried)
        secret, secure = session_for(token), request.url.scheme == "https"
        response.set_cookie(SESSION_COOKIE, secret, SESSION_SECONDS, httponly=True, secure=secure)
    return response


@router.post("/units", status_code=204)
def choose_units(visit: Visited, response: Response) -> None:
    response.set_cookie(UNITS_COOKIE, visit.show.units, YEAR_SECONDS, httponly=True)


@router.post("/name", status_code=204)
def choose_name(visit: Visited, response: Response) -> None:
    if not visit["who"]:
        raise Refusal("who", "Type your name or initials.")
    response.set_cookie(WHO_COOKIE, quote(visit["who"][:80], safe=""), YEAR_SECONDS, httponly=True)


@router.get("/stamp")
def stamp(visit: Visited) -> Response:
    return Response(visit.state()[0], media_type="text/plain")


@router.get("/vega.js")
def vega(visit: Visited) -> Response:
    """Vega and Vega-Lite, as vl-convert ships them. Nothing is fetched."""
    import vl_convert

    curve_specification("si")  # Pages ask for this early, so the first chart need not wait.
    headers = {"ETag": f'"{version("vl-convert-python")}"', "Cache-Control": "no-cache"}
    if visit.request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    bundle = partial(visit.service.workers.run, vl_convert.javascript_bundle)
    return Response(visit.service.remembered("vega", None, bundle), 200, headers, "text/javascript")
