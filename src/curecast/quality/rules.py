"""The standards' limits and the other constants, from a data file that a user can override."""

import os
from functools import cache
from math import inf
from pathlib import Path
from typing import Any, TypeAlias

from curecast.errors import InputError
from curecast.register.columns import SAME_AGE
from curecast.validation import read_toml

# Every other number must be above zero.
_MAY_BE_ZERO = ("age_tolerance", "least_sigma", "individual_margin", "initial_margin")
_MAY_BE_NEGATIVE = ("datum_c", "identity_margins", "member_margins")
Section = dict[str, Any]


class Rules:
    """The sections of `data/rules.toml`, by heading: `rules.en206["least_sigma"]`."""

    def __init__(self, sections: dict[str, Section]) -> None:
        self.sections = sections

    def __getattr__(self, heading: str) -> Section:
        if heading not in _bundled():
            raise AttributeError(heading)
        return self.sections[heading]

    @classmethod
    def load(cls, path: "RulesLike" = None) -> "Rules":
        """The bundled rules, with any that the TOML file at `path` changes."""
        if isinstance(path, Rules):
            return path
        return cls(_overlaid(_bundled(), read_toml(path), path))


RulesLike: TypeAlias = Rules | str | os.PathLike[str] | None


@cache
def _bundled() -> Section:
    sections = read_toml(Path(__file__).parent / "data" / "rules.toml")
    sections["results"]["age_tolerance"] = round(SAME_AGE - 1, 6)
    return sections


def _overlaid(usual: Section, changes: Section, path: object, heading: str = "") -> Section:
    merged = dict(usual)
    for name, value in changes.items():
        rule = f"{path}: {heading}{name}"
        if name not in usual:
            raise InputError(f"{rule} is not a rule. Choose from: {', '.join(usual)}.")
        if isinstance(old := usual[name], dict):
            if not isinstance(value, dict):
                raise InputError(f"{rule} is a heading. Write it in square brackets.")
            value = _overlaid(old, value, path, f"{heading}{name}.")
        elif not _fits(name, value, old):
            raise InputError(f"{rule} cannot be {value!r}. Give a value like {str(old).lower()}.")
        merged[name] = value
    return merged


def _fits(name: str, value: Any, usual: Any) -> bool:
    """Whether a value has the usual one's form, and is in range."""
    if type(value) is not type(usual) and (type(value), type(usual)) != (int, float):
        return False
    if isinstance(usual, list):
        table = isinstance(usual[0], list)  # Of any length, by rising number of results.
        parts = all(_fits(name, part, usual[0]) for part in value) and len(value) > 0
        return parts and (value == sorted(value) if table else len(value) == len(usual))
    least = -inf if name in _MAY_BE_NEGATIVE else int(name.endswith(("group", "_results")))
    most = 1 if name.endswith("_risk") else inf
    return isinstance(value, bool) or least < value < most or (value == 0 and name in _MAY_BE_ZERO)
