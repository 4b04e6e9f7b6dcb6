"""Input that the server turns down, with the field at fault and the HTTP status."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from starlette.responses import Response

from curecast.errors import InputError
from curecast.notes import Option, worded

MAX_PROBLEMS = 50


class Refusal(InputError):
    status = 422

    def __init__(self, field: str, *problems: str) -> None:
        super().__init__(*problems)
        self.field = field


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Lay whatever the library refuses inside the block at the door of this field."""
    try:
        yield
    except Refusal:
        raise
    except InputError as error:
        raise Refusal(field, *error.problems) from error


def refusal(status: int, problems: list[tuple[str, str]], headers: Any = None) -> Response:
    """Fields and reasons as JSON. That is ASCII, as UTF-8 cannot spell all that JSON may send."""
    errors = [{"field": field, "reason": reason} for field, reason in problems[:MAX_PROBLEMS]]
    return Response(json.dumps({"errors": errors}), status, headers, "application/json")


def field_and_reason(error: Mapping[str, Any]) -> tuple[str, str]:
    """One of Pydantic's errors. The value that was sent is not repeated."""
    if error["type"] == "json_invalid":
        return "body", f"This is not JSON: {error['ctx']['error']}."
    if isinstance(cause := error.get("ctx", {}).get("error"), Refusal):
        return cause.field, str(cause)
    problems = getattr(cause, "problems", [error["msg"].removeprefix("Value error, ")])
    # A lone value is checked as a list of one, and a union names the member that failed.
    place = [str(part) for part in error["loc"] if "[" not in str(part)]
    place = place[:-1] if place[-2:] == ["strength_mpa", "0"] else place
    place = place[1:] if place[:1] in (["body"], ["query"], ["path"]) else place
    return ".".join(place) or "body", " ".join(map(worded_for_api, problems))


def worded_for_api(problem: str) -> str:
    """A note or a problem in SI, with each option as a field of a request."""

    def as_field(option: Option) -> str:
        example = "" if option.example is None else f": {json.dumps(option.example, default=str)}"
        return f'"{option.name}"{example}'

    return worded(problem, "si", as_field)
