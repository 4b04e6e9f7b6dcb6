"""What every request passes first: its Host, its Origin, the token and the size of its body."""

import hashlib
import hmac
import ipaddress
import re
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from curecast.errors import InputError
from curecast.web.refusals import refusal
from curecast.web.store.changes import WHO

MAX_BODY_BYTES, MAX_UPLOAD_BYTES, MAX_BACKUP_BYTES = 2**20, 64 * 2**20, 1024 * 2**20
MIN_TOKEN = 16
SESSION_COOKIE = "curecast_session"
WHO_COOKIE, WHO_HEADER = "curecast_name", "Curecast-Name"

_UPLOAD_PATHS, _RESTORE_PATHS = ("/api/imports", "/import"), ("/api/restore", "/history/restore")
_OPEN_PATHS = ("/sign-in", "/static/app.css", "/static/icon.svg")
_TOO_LARGE = "This request is too large. The limit is {} MB."
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    """Refuse to listen beyond this computer without a token that cannot be guessed."""
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other computers could reach '{host}', so it needs a token. Set CURECAST_TOKEN to a "
            f"secret of {MIN_TOKEN} characters or more, or leave out --host."
        )
    if token is not None and not re.fullmatch(f"[!-~]{{{MIN_TOKEN},}}", token):
        raise InputError(f"The token needs {MIN_TOKEN} characters or more: ASCII, with no spaces.")


def same_secret(given: str, expected: str) -> bool:
    """Compare in a time that tells nothing of the secret, not even its length."""
    digests = (hashlib.sha256(text.encode(errors="replace")).digest() for text in (given, expected))
    return hmac.compare_digest(*digests)


def session_for(token: str) -> str:
    """What a browser keeps in place of the token."""
    return hmac.new(token.encode(), b"curecast session", "sha256").hexdigest()


def is_navigation(request: Request) -> bool:
    whole = request.headers.get("sec-fetch-dest", "document") == "document"
    return request.method == "GET" and whole and "text/html" in request.headers.get("accept", "")


class Guard:
    """ASGI middleware. Without a token, only requests addressed to loopback are answered."""

    def __init__(self, app: ASGIApp, token: str | None = None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        limit = MAX_UPLOAD_BYTES if scope["path"] in _UPLOAD_PATHS else MAX_BODY_BYTES
        limit = MAX_BACKUP_BYTES if scope["path"] in _RESTORE_PATHS else limit
        request, received = Request(scope), 0

        async def limited() -> Message:
            nonlocal received
            received += len((message := await receive()).get("body", b""))
            if received > limit:
                raise HTTPException(413, _TOO_LARGE.format(limit >> 20))
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = dict(message["headers"])
                message["headers"] = message["headers"] + [h for h in _HEADERS if h[0] not in own]
            await send(message)

        name = request.headers.get(WHO_HEADER) or request.cookies.get(WHO_COOKIE, "")
        WHO.set("".join(filter(str.isprintable, unquote(name))).strip()[:80])
        await (_refused(request, self.token, limit) or self.app)(scope, limited, hardened)


def _refused(request: Request, token: str | None, limit: int) -> Response | None:
    host = request.headers.get("host", "").lower()
    # A page elsewhere can point a name of its own at 127.0.0.1, but cannot forge the Host.
    if token is None and not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
        return refusal(400, [("Host", "Address this server as localhost or 127.0.0.1.")])
    if _from_elsewhere(request, host):
        return refusal(403, [("Origin", "Requests from other web pages are not accepted.")])
    if token and request.scope["path"] not in _OPEN_PATHS and not _authorised(request, token):
        if is_navigation(request):
            return RedirectResponse("/sign-in", 303)
        problem = ("Authorization", "Sign in, or send: Bearer YOUR_TOKEN")
        return refusal(401, [problem], {"WWW-Authenticate": "Bearer"})
    length = request.headers.get("content-length", "0")
    if not length.isdecimal() or float(length) > limit:
        return refusal(413, [("body", _TOO_LARGE.format(limit >> 20))])
    return None


def _from_elsewhere(request: Request, host: str) -> bool:
    """Another page may link to one of ours, and do nothing else."""
    if (origin := request.headers.get("origin")) is not None:
        return origin.lower() not in (f"http://{host}", f"https://{host}")
    site = request.headers.get("sec-fetch-site", "none")
    return site not in ("none", "same-origin") and not is_navigation(request)


def _authorised(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return same_secret(given.strip(), token)
    return same_secret(request.cookies.get(SESSION_COOKIE, ""), session_for(token))
