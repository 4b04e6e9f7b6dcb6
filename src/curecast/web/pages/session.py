"""What belongs to one browser: signing in, its units, its user's name, keeping up, and Vega."""

from functools import partial
from importlib.metadata import version
from urllib.parse import quote

from fastapi import APIRouter, Response

from curecast.web.pages.display import curve_specification
from curecast.web.pages.visit import UNITS_COOKIE, Visited, see
from curecast.web.refusals import Refusal
from curecast.web.security import SESSION_COOKIE, WHO_COOKIE, same_secret, session_for

SESSION_SECONDS, YEAR_SECONDS = 30 * 86_400, 365 * 86_400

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
