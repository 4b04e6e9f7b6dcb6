"""Fitted objects as plain data: JSON values and numeric arrays, never code.

A class marked `@storable` is a dataclass whose fields hold None, booleans, numbers, text, NumPy
arrays, lists, tuples, dicts with text keys, or other storable objects. Files in format 1 are
rebuilt by their classes' stored names and fields, so `model.format_1` must cover any that change.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

C = TypeVar("C", bound=type)

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def storable(name: str) -> Callable[[C], C]:
    """Allow a dataclass into model files under `name`."""

    def allow(cls: C) -> C:
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return allow


def flatten(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """Return `value` as JSON data, moving its arrays into `arrays`."""
    if isinstance(value, np.ndarray):
        key = f"a{len(arrays)}"
        arrays[key] = value
        return {"array": key}
    if type(value) in _NAMES:
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"object": _NAMES[type(value)], "fields": flatten(fields, arrays)["dict"]}
    if isinstance(value, Mapping):
        return {"dict": {key: flatten(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [flatten(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    return value.item() if isinstance(value, np.generic) else value


def rebuild(
    data: Any, arrays: Mapping[str, NDArray[Any]], former: Mapping[str, Callable[..., Any]]
) -> Any:
    """The inverse of `flatten`. Builds storable classes only, or else `former` ones by name."""
    match data:
        case {"array": key}:
            return arrays[key]
        case {"object": name, "fields": fields}:
            return (former.get(name) or _CLASSES[name])(**rebuild({"dict": fields}, arrays, former))
        case {"dict": items}:
            return {key: rebuild(item, arrays, former) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(rebuild(item, arrays, former) for item in items)
        case list():
            return [rebuild(item, arrays, former) for item in data]
    return data
