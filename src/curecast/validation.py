"""Checking options against the pydantic model that declares them."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from curecast.errors import InputError
from curecast.notes import Note, Option

Declared = TypeVar("Declared", bound=BaseModel)
MAX_TOML_BYTES = 1_000_000


def validated(model: type[Declared], values: Mapping[str, Any]) -> Declared:
    """The model of these values, or an `InputError` that names each option at fault.

    A value of None counts as left out. A validator may raise `InputError` itself.
    """
    try:
        return model.model_validate({k: v for k, v in values.items() if v is not None})
    except ValidationError as invalid:
        problems: list[str] = []
        for error in invalid.errors():
            if isinstance(cause := error.get("ctx", {}).get("error"), InputError):
                problems += cause.problems
            elif error["type"] == "extra_forbidden":
                text = "There is no option '{name}'. Choose from: {known}."
                problems.append(Note(text, name=error["loc"][0], known=list(model.model_fields)))
            else:
                option = Option(str(error["loc"][0])) if error["loc"] else "The options"
                reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
                problems.append(
                    Note(
                        "{option}: {reason}, not {value!r}.",
                        option=option,
                        reason=reason.rstrip("."),
                        value=error["input"],
                    )
                )
        raise InputError(*dict.fromkeys(problems)) from invalid


def read_toml(path: str | os.PathLike[str] | None) -> dict[str, Any]:
    """The options in a user's TOML file; none without one."""
    try:
        if path and Path(path).stat().st_size > MAX_TOML_BYTES:
            raise InputError(f"{path} is over 1 MB. It should be a few lines of TOML.")
        return tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. Write name = value.") from error
