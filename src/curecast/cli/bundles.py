"""Options that come as a group, declared once as a dataclass or a pydantic model."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from itertools import permutations
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from curecast.cli.options import SPECIFIED, option
from curecast.errors import InputError
from curecast.notes import Option

# Parameters that name a file to write. No other parameter may name the same file.
WRITTEN = ("output", "plot", "save_mapping", "record")
_METAVARS = {Path: "FILE", int: "N", float: "NUMBER", str: "TEXT", list[str]: "TEXT"}
_KEYWORD = inspect.Parameter.KEYWORD_ONLY


@dataclasses.dataclass(frozen=True)
class Options:
    """Marks a `dict` parameter that gets the typed options of a pydantic model, by field name.

    `model` is named as "module:Class", and imported only for the command that is run. A field's
    description is its help. Its `json_schema_extra` may give a `flag`, a `metavar` or a `panel`.
    A number whose name ends in a unit is typed in `--units` and arrives in SI, unless the model
    has a `units` field of its own, which then gets `--units`.
    """

    model: str
    panel: str = SPECIFIED
    leave_out: tuple[str, ...] = ()

    def parameters(self) -> Iterator[inspect.Parameter]:
        for name, field in resolve_name(self.model).model_fields.items():
            if name not in (*self.leave_out, "units"):
                extra = {"panel": self.panel, **(field.json_schema_extra or {})}
                declared = option(field.description, extra.pop("flag", Option(name).flag), **extra)
                kind = _typed_as(field.annotation) | None
                yield inspect.Parameter(name, _KEYWORD, default=declared, annotation=kind)

    def given(self, values: dict[str, Any], units: str | None) -> dict[str, Any]:
        from curecast.register.schema import to_si

        given = {name: value for name, value in values.items() if value not in (None, [])}
        if "units" in resolve_name(self.model).model_fields:
            return given | ({"units": str(units)} if units else {})
        typed = {name: value for name, value in given.items() if isinstance(value, float)}
        return given | {name: to_si(value, name, units or "si") for name, value in typed.items()}


SPECIFICATION = "curecast.quality.specification:Specification"
Specified = Annotated[dict[str, Any], Options(SPECIFICATION)]


@dataclasses.dataclass(frozen=True)
class Risk:
    """Shared by the commands that give advice."""

    risk: float | None = option(
        "The accepted chance of falling short. Default: 0.1.", metavar="CHANCE", panel=SPECIFIED
    )
    cost_wrong_accept: float | None = option(
        "In place of a risk: the cost of accepting weak concrete...", panel=SPECIFIED
    )
    cost_wrong_reject: float | None = option(
        "...and that of stopping sound concrete.", panel=SPECIFIED
    )


def _typed_as(annotation: Any) -> Any:
    """The type that a field is parsed as: a plain one, or else text, which the model then reads."""
    if get_origin(annotation) is Annotated:
        return _typed_as(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        kinds = {_typed_as(part) for part in get_args(annotation) if part is not NoneType}
        return kinds.pop() if len(kinds) == 1 else list[str] if list[str] in kinds else str
    if annotation in (bool, int, float, Path):
        return annotation
    return list[str] if get_origin(annotation) in (list, tuple, dict) else str


def unbundled(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass or `Options` parameter as a parameter of its own."""
    flat: list[inspect.Parameter] = []
    bundles: dict[str, tuple[Any, list[inspect.Parameter]]] = {}
    for name, parameter in inspect.signature(command, eval_str=True).parameters.items():
        bundle: Any = getattr(parameter.annotation, "__metadata__", [parameter.annotation])[0]
        if isinstance(bundle, Options):
            bundles[name] = bundle, list(bundle.parameters())
        elif isinstance(bundle, type) and dataclasses.is_dataclass(bundle):
            fields = inspect.signature(bundle, eval_str=True).parameters
            bundles[name] = bundle, list(fields.values())
        flat += bundles[name][1] if name in bundles else [parameter]
    for parameter in flat:
        declared = parameter.default
        declared.metavar = declared.metavar or _METAVARS.get(_typed_as(parameter.annotation))

    def call(**values: Any) -> None:
        _protect_inputs(values)
        units, built = values.get("asked_units"), {}
        for name, (bundle, parts) in bundles.items():
            own = {part.name: values.pop(part.name) for part in parts}
            built[name] = bundle.given(own, units) if isinstance(bundle, Options) else bundle(**own)
        command(**values, **built)

    call.__signature__ = inspect.Signature([p.replace(kind=_KEYWORD) for p in flat])  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


def _protect_inputs(values: dict[str, Any]) -> None:
    paths = {name: at for name, at in values.items() if isinstance(at, Path)}
    for (name, path), (other, at) in permutations(paths.items(), 2):
        both = path.exists() and at.exists()
        if name in WRITTEN and (path.samefile(at) if both else path.resolve() == at.resolve()):
            why = "is named twice" if other in WRITTEN else "is an input, and is never changed"
            raise InputError(f"{path} {why}. Name another file.")
