"""The user's word on how columns are read: "Their name=our_name[unit]"."""

import difflib
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy

from curecast.errors import InputError
from curecast.files import write_file
from curecast.reader.cells import ORDERS
from curecast.reader.headers import AMOUNTS, OWN_COLUMNS, RESULTS, ROLES, Meaning, read_header
from curecast.reader.quantities import DOSES, QUANTITIES, STRESS
from curecast.reader.sheets import opened
from curecast.reader.specimens import parse_specimen
from curecast.reader.vocabulary import snake_case, words
from curecast.register.columns import FACTORS, MATERIALS

Columns = Mapping[str, str] | Iterable[str] | os.PathLike[str]
"""Readings by header, a list of "Their name=our_name[unit]", or the path of a mapping file."""

_READING = re.compile(r"\s*([^\[\]]+?)\s*(?:\[([^\[\]]*)\])?\s*")
_AGED = re.compile(r"(strength|load|test_date)_(\d+(?:\.\d+)?)([dh])")
_AGED_KINDS = {"strength": "strength_mpa", "load": "load", "test_date": "age_date"}
_OWN_KINDS = ("covariate", "property", "factor")
_OVERRULED = {"exact", "misspelt", "unfamiliar", "average", "total"}
_STEPS = ("test_date", "specimen_id", "binder", "added_water")
_KINDS = (*OWN_COLUMNS, *MATERIALS, *ROLES, *QUANTITIES, *_OWN_KINDS, *FACTORS, *_STEPS, "ignore")


def choices() -> dict[str, tuple[str, ...]]:
    """Each name that a column can be read as, with its units, the SI one first.

    "strength_7d" stands for any age. A role, "covariate", "property" or "factor" keeps the column's
    own name, or takes another after a colon, as in "addition:biochar".
    """
    aged = {f"strength_{age}d": tuple(STRESS.units) for age in (1, 3, 7, 14, 28, 56, 90)}
    return {name: _units_of(Meaning().read_as(name).kind) for name in _KINDS} | aged


def as_mapping(columns: Columns | None) -> dict[str, str]:
    """Readings by header, each checked. A mapping file is a JSON object of them."""
    if isinstance(columns, str) and "=" in columns:
        columns = [columns]
    if isinstance(columns, str | os.PathLike):
        content = opened(columns).content
        with suppress(json.JSONDecodeError, UnicodeError, RecursionError):
            if isinstance(saved := json.loads(content), dict):
                return as_mapping(saved)
        raise InputError(f'{columns} is not a mapping file. It should be like {{"OPC": "cement"}}.')
    split = (map(str.strip, text.rpartition("=")[::2]) for text in columns or ())
    pairs = columns.items() if isinstance(columns, Mapping) else split
    mapping, problems = {str(header): str(reading) for header, reading in pairs}, list[str]()
    for header, reading in mapping.items():
        try:
            follow(copy(read_header((header,))), header, reading)
        except InputError as error:
            problems += error.problems
    if problems:
        raise InputError(*problems)
    return mapping


def save_mapping(mapping: Mapping[str, str], path: str | os.PathLike[str]) -> None:
    write_file(path, (json.dumps(dict(mapping), indent=2, ensure_ascii=False) + "\n").encode())


def header_key(header: str) -> str:
    """What must agree between a mapping's header and a file's."""
    return "".join(header.casefold().split())


def follow(column: Meaning, header: str, reading: str) -> None:
    """Read a column as asked. What its header said of unit, age and specimen stands unless the
    `reading` says otherwise."""
    asked = f"{header}={reading}".removeprefix("=")
    if not (header and (parts := _READING.fullmatch(reading))):
        raise InputError(f"Cannot follow '{asked}'. Write it like 'Their name=cement[kg/m3]'.")
    _rename(column, parts[1])
    column.terms = (column.terms - _OVERRULED) | {"mapped"}
    column.why, allowed = "as you asked", _units_of(column.kind)
    for detail in filter(None, map(str.strip, (parts[2] or "").split(","))):
        spelt = [word.term for word in words(detail, forgiving=False) if word.kind == "units"]
        unit = detail if detail in allowed or len(spelt) != 1 else spelt[0]
        if unit in allowed or column.kind in (*_OWN_KINDS, "ignore"):
            column.units = (unit,)
        elif column.kind in RESULTS and detail in ("tank", "site"):
            column.curing = detail
        elif column.kind in RESULTS and parse_specimen(detail).label:
            column.specimen = detail
        else:
            remedy = f"Use one of {', '.join(allowed)}." if allowed else "It takes no unit."
            raise InputError(f"'{detail}' is not a unit for '{asked}'. {remedy}")


def _rename(column: Meaning, name: str) -> None:
    said = read_header((name,), forgiving=False)
    if name.partition(":")[0] in _KINDS:
        column.read_as(name)
    elif aged := _AGED.fullmatch(name):
        column.read_as(_AGED_KINDS[aged[1]]).age = float(aged[2]) / (24 if aged[3] == "h" else 1)
    elif said.kind not in ("unknown", "ignore", "remark"):  # A header's spelling, such as "GGBS".
        units, age = said.units + column.units, said.age or column.age
        vars(column).update(vars(said), terms=column.terms, units=units, age=age, score=100)
    elif said.kind != "unknown" or difflib.get_close_matches(name, choices(), 1, 0.8):
        close = " or ".join(difflib.get_close_matches(name, choices(), 3, 0.3)) or "ignore"
        remedy = f"For a material of your own, write 'other:{snake_case(name)}'."
        raise InputError(f"No column can be read as '{name}'. Did you mean {close}? {remedy}")
    else:
        column.read_as(f"other:{snake_case(name)}")


def _units_of(kind: str) -> tuple[str, ...]:
    if kind in AMOUNTS or kind.endswith("_date"):
        return tuple(DOSES) if kind in AMOUNTS else ORDERS
    quantity = STRESS if kind == "strength_class" else QUANTITIES.get(kind)
    return tuple(filter(None, quantity.units)) if quantity else ()
