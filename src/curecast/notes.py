"""Notes and errors as data, which each interface words in its own terms and the reader's units."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from string import Formatter
from typing import Any, Self

from curecast.units import ENDINGS, specimen_in, unit_of

# Python keywords whose command-line flag is not simply their own name.
_FLAGS = {
    "ages": "age",
    "air_pct": "air",
    "batches": "batch",
    "bounds": "bound",
    "curing_temp_c": "curing-temp",
    "fixed": "fix",
    "mix_code": "mix",
    "columns": "column",
    "required_mpa": "required",
    "strength_class": "class",
}


@dataclass(frozen=True)
class Option:
    """A setting that a remedy names, by its Python keyword, with an example of a value."""

    name: str
    example: object = None

    @property
    def flag(self) -> str:
        return "--" + _FLAGS.get(self.name, self.name).replace("_", "-")


def in_python(option: Option) -> str:
    """An option as a keyword. The flag follows, as most of the manual shows commands."""
    value = "…" if option.example is None else repr(option.example)
    return f"{option.name}={value} ({option.flag})"


def in_shell(option: Option) -> str:
    """An option as it is typed after a command."""
    example = option.example
    if example is None or example is True:
        return option.flag
    pairs = example.items() if isinstance(example, dict) else ()
    texts = [f'"{key}={value}"' for key, value in pairs]
    plain = re.fullmatch(r"[\w.,:/=+@-]+", str(example))
    return " ".join(
        f"{option.flag} {t}" for t in texts or [str(example) if plain else f'"{example}"']
    )


class Note(str):
    """Something to tell the user: a kind, a place, quantities and a remedy.

    As a string it reads in SI units and Python's terms; `worded` gives it in any others. `text`
    and `remedy` are templates over `values`, so users' own text goes into `values` and never into
    a template. A field's format may be a unit from `units.ENDINGS`, with a leading "+" for a
    change or "#" for the number alone, or "specimen". A value may be an `Option`, another note,
    or a list of either.

    >>> low = Note("{got:mpa} is too low.", got=20.7, remedy="Check {by}.", by=Option("ages", 7))
    >>> worded(low, "us", in_shell)
    '3,000 psi is too low. Check --age 7.'
    """

    text: str
    kind: str
    place: str
    remedy: str
    values: dict[str, Any]

    def __new__(
        cls, text: str, /, *, kind: str = "", place: str = "", remedy: str = "", **values: Any
    ) -> Self:
        note = super().__new__(cls, _Wording("si", in_python).whole(text, place, remedy, values))
        note.text, note.kind, note.place, note.remedy = text, kind, place, remedy
        note.values = values
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        labels = {"kind": self.kind, "place": self.place, "remedy": self.remedy}
        return partial(Note, **labels, **self.values), (self.text,)


def joined(notes: Iterable[str], separator: str = " ") -> Note:
    """Several notes as one, each keeping its quantities."""
    parts = {f"part{number}": note for number, note in enumerate(notes) if note}
    return Note(separator.join(f"{{{name}}}" for name in parts), **parts)


def worded(note: str, units: str = "si", option: Callable[[Option], str] = in_python) -> str:
    """A note in these units, with `option` naming each setting. Plain text stays as it is."""
    if not isinstance(note, Note):
        return note
    return _Wording(units, option).whole(note.text, note.place, note.remedy, note.values)


@dataclass(frozen=True)
class _Wording(Formatter):
    units: str
    option: Callable[[Option], str]

    def whole(self, text: str, place: str, remedy: str, values: dict[str, Any]) -> str:
        sentences = self.vformat(f"{text} {remedy}" if remedy else text, (), values)
        return f"{place}: {sentences}" if place else sentences

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Note):
            return worded(value, self.units, self.option)
        if isinstance(value, Option):
            return self.option(value)
        if isinstance(value, list | tuple):
            return ", ".join(self.format_field(item, format_spec) for item in value)
        if format_spec == "specimen":
            return specimen_in(self.units, value)
        if (ending := format_spec.lstrip("+#")) not in ENDINGS:
            return format(value, format_spec)
        unit, sign = unit_of(ending, self.units), "+" * ("+" in format_spec)
        return unit.number(value, sign) if "#" in format_spec else unit.amount(value, sign)
