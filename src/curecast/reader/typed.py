"""One cell as people type it: "28,5", "1 234", "75 mm", "3 1/2", "2-Mar-26", "14.03.2026"."""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from curecast.reader.vocabulary import LONGEST_TEXT, cell_words, data, is_blank, key, tokens, words

WITH_AGE = re.compile(
    r"(\d[\d.,]*)\s*(?:@|\(|\bat\b|\bnach\b)\s*@?\s*([1-9]\d{0,2})\s*(?:d|days?|tagen?)\.?\)?", re.I
)
"""A result with its age, such as "31.8 @ 8 days" or "4300 (29d)"."""
_NUMBER = re.compile(r"([+-]?[.,]?\d(?:[\d.,]|[ '’](?=\d{3}(?!\d)))*(?:[eE][+-]?\d{1,3})?)\s*(.*)")
_INCHES = r"""(?:"|”|''|in\.?|inch(?:es)?)"""
_FRACTION = re.compile(rf"(?:(\d+)[ -]+)?([1357])/([248])\s*{_INCHES}?", re.I)
_ASIDE = r"\s*((±|\+/-)\s*[\d.,]+|\*+|\([^\d()]*\)|(?<=\d)[ -]+(?i:pass(ed)?|fail(ed)?|ok|low))$"
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])(?=.*[.,])(\d{2,3}\1)*\d{3}((?!\1)[.,]\d*)?")
_CLOCK = r"(?i)[T\s]+(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*([ap]m)?\s*(?:z|utc|[+-]\d\d:?\d\d)?$"
_SERIAL_ZERO, _MIN_SERIAL, _MAX_SERIAL = datetime(1899, 12, 30), 18_000, 80_000


def as_text(value: object) -> str:
    """A cell as its user would know it: 12.0 is "12", a date is ISO, an error is "#REF!"."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value if isinstance(value, str) else str(getattr(value, "value", value))


def to_number(cell: object) -> float | None:
    """A cell's number: NaN if it is blank, None if it is something else."""
    return (typed := quantity(cell)) and typed[0]


def is_figure(text: str) -> bool:
    return bool(text) and not re.search(r"[^\W\d]|%", text) and to_number(text) is not None


def is_date(cell: object) -> bool:
    """Whether a cell is a date that could not be taken for a number."""
    return not isinstance(cell, int | float) and not str(cell).isdigit() and any(both_ways(cell))


def quantity(cell: Any) -> tuple[float, str, str] | None:
    """A cell's number, unit and decimal mark. 1.234 and 1,234 could be decimals or thousands:
    the first is read as a decimal and marked "?.", the second as thousands and marked "?,"."""
    if isinstance(cell, str):
        mark = "" if "." not in cell else "?." if _EITHER.fullmatch(cell) else "."
        with suppress(ValueError):
            return float(cell), "", mark
        return _from_text(cell.strip()) if len(cell) <= LONGEST_TEXT else None
    if isinstance(cell, timedelta):
        return cell / timedelta(days=1), "days", ""
    return (float(Decimal(cell)), "", "") if isinstance(cell, int | float | Decimal) else None


@lru_cache(maxsize=65536)
def _from_text(text: str) -> tuple[float, str, str] | None:
    if is_blank(text) or key(text) in cell_words("zero"):
        return math.nan if is_blank(text) else 0.0, "", ""
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼½¾])", " ", text))
    text = re.sub(_ASIDE, "", text.translate(str.maketrans("−–⁄", "--/")).removeprefix("'"))
    if fraction := _FRACTION.fullmatch(text):
        return int(fraction[1] or 0) + int(fraction[2]) / int(fraction[3]), "in", ""
    if not (found := _NUMBER.fullmatch(text)) or (unit := _unit(found[2])) is None:
        return None
    if _EITHER.fullmatch(found[1]):
        return float(found[1].replace(",", "")), unit, f"?{found[1][-4]}"
    if grouped := _GROUPED.fullmatch(digits := re.sub(r"[ '’]", "", found[1])):
        digits = digits.replace(grouped[1], "")
    with suppress(ValueError):
        return float(digits.replace(",", ".")), unit, "." * ("." in digits)
    return None


@lru_cache(maxsize=256)
def _unit(text: str) -> str | None:
    if not text or re.fullmatch(_INCHES, text):
        return text and "in"
    found = words(re.sub("^(st|nd|rd|th) ?(?=d)", "", text.lower()), forgiving=False)
    return found[0].term if len(found) == 1 and found[0].kind == "units" else None


def dated(*parts: Any) -> datetime | None:
    """The date of this year, month, day and time of day, if there is one."""
    with suppress(ValueError):
        return datetime(*parts) if 1900 < parts[0] < 2200 else None
    return None


@lru_cache(maxsize=16384)
def both_ways(cell: Any) -> tuple[datetime | None, datetime | None]:
    """A real date, a serial number or a typed date, with the day and with the month first."""
    if isinstance(cell, date):
        return (dated(*cell.timetuple()[:6]),) * 2
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?", text := as_text(cell)):
        serial = float(text.replace(",", "."))
        found = _SERIAL_ZERO + timedelta(seconds=round(serial * 86400))
        return (found if _MIN_SERIAL <= serial <= _MAX_SERIAL else None,) * 2
    clock: tuple[int, ...] = ()
    text = "" if len(text) > 60 or is_blank(text) or isinstance(cell, time | timedelta) else text
    if at := re.search(_CLOCK, text):
        hour = int(at[1]) % 12 + 12 * (at[4].lower() == "pm") if at[4] else int(at[1])
        clock, text = (hour, int(at[2]), int(at[3] or 0)), text[: at.start()]
    # Separators may be left out: 20260314, 14.032026.
    packed = re.fullmatch(r"(\d{4})(\d\d)(\d\d)|(\d\d?)\W(\d\d)(\d{4})", text)
    parts = [*filter(None, packed.groups())] if packed else re.findall(r"\d+", text)
    months = [m for word in tokens(text) if (m := _month(word[:4]) or _month(word[:3]))]
    if named := len(parts) == 2 and months:
        parts.insert(1, months[-1])
    if len(parts) != 3 or max(map(len, parts)) > 4:
        return None, None
    day, month, year = map(int, parts[::-1] if len(parts[0]) == 4 else parts)
    if len(parts[2]) == 2 and len(parts[0]) < 4:
        year += 2000 if year < 70 else 1900
    dmy = dated(year, month, day, *clock)
    # Nobody who puts the month first writes it with points.
    sure = named or len(parts[0]) == 4 or (dmy and text.count(".") >= 2)
    return dmy, dmy if sure else dated(year, day, month, *clock)


@lru_cache(maxsize=256)
def _month(start: str) -> str:
    months = data("cells")["months"]
    return next((number for number in months if start in months[number].split(", ")), "")
