"""What a header says by itself: its terms, unit and age, and the roles that it could have."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple, Self, cast, get_args

from curecast.reader.quantities import AGE, DOSES, OF_BINDER, QUANTITIES, STRESS
from curecast.reader.specimens import parse_specimen
from curecast.reader.vocabulary import Word, data, snake_case, words
from curecast.register import columns as own
from curecast.register.columns import MATERIALS
from curecast.register.materials import Role

AMOUNTS = ("material", "binder", "aggregate", "added_water")
RESULTS = ("strength_mpa", "load")
DATES = ("cast_date", "test_date", "age_date")
FIGURES = (*QUANTITIES, *DATES, "material")
DIMENSIONS = ("diameter", "length", "width", "height", "area")
OWN_COLUMNS = (*own.IDENTITY, *own.CONDITIONS, *own.MEASUREMENTS, *own.RESULT, *own.PAPERWORK)
OTHER_TEXT = "other text"
"""The field that only tells rows apart, and is not kept."""
ROLES = get_args(Role)
Material = tuple[str, Role]
Test = Callable[[str], object]

_STEP_ROLES: dict[str, Role] = {"binder": "cement", "aggregate": "coarse", "added_water": "water"}
_STRONG = ("strength", "compressive", "fck")
_EITHER = {"fa": "fly_ash", "s": "slag", "limestone": "limestone_filler"}
_UNIT_TAGS = {"stress": STRESS.units, "dose": DOSES, "of_binder": OF_BINDER, "timed": AGE.units}
_MAX_SIEVE_MM, _MAX_TANK, _BANNER_WORDS = 63, {"C": 35, "F": 95}, 9


@dataclass(eq=False, kw_only=True)
class Meaning:
    """What a header says, and how its column is read.

    Attributes:
        kind: One of the register's columns other than a material; "material", "covariate",
            "property", "factor" or "ignore"; or a step towards one, such as "load" or "test_date".
        name: The register's name for a material, covariate, property or factor.
        score: How sure that reading is, from 0 to 100.
        why: The reason for an unsure reading, or for ignoring the column.
        terms: The header's terms from headers.toml, and the tags that roles.toml lists.
        label: The whole header as a column name.
        material: The name and role that the column would have as a material.
        figures: The header's numbers other than its age: specimen numbers or sieve sizes.
    """

    kind: str = "unknown"
    name: str = ""
    role: Role | None = None
    score: int = 100
    why: str = ""
    terms: frozenset[str] = frozenset()
    label: str = ""
    material: Material = ("", "other")
    units: tuple[str, ...] = ()
    age: float | None = None
    figures: tuple[float, ...] = ()
    specimen: str = ""
    curing: str = ""

    def says(self, *terms: str) -> bool:
        return not self.terms.isdisjoint(terms)

    def unit_among(self, known: Collection[str]) -> str:
        """The first of the header's units that is `known`, or ""."""
        return next((unit for unit in self.units if unit in known), "")

    def read_as(self, reading: str, score: int = 100, why: str = "") -> Self:
        """Take this for "slag", "addition:biochar", "covariate" or any other kind."""
        kind, _, name = reading.partition(":")
        role = _STEP_ROLES.get(kind)
        if kind == "material":
            name, role = self.material
        elif kind in MATERIALS and not name:
            kind, name, role = "material", kind, MATERIALS[kind]
        elif kind in ROLES:
            kind, name, role = "material", name.strip() or self.material[0], cast(Role, kind)
        elif kind in own.FACTORS:
            kind, name = "factor", kind
        self.kind, self.name, self.role = kind, name.strip() or self.label, role
        self.score, self.why = score, why
        return self


class Rule(NamedTuple):
    """A rule of roles.toml. Each condition says whether any of its tests must hold, or none."""

    score: int
    conditions: list[tuple[bool, list[str]]]
    readings: list[str]
    why: str = ""

    def fits(self, holds: Test, unknown: Test = lambda _: False) -> bool:
        """Whether the conditions are met, leaving out those that have an `unknown` test."""
        known = (c for c in self.conditions if not any(map(unknown, c[1])))
        return all(any(map(holds, tests)) == wanted for wanted, tests in known)


@lru_cache(maxsize=8192)
def read_header(parts: tuple[str, ...], *, forgiving: bool = True) -> Meaning:
    """A header's likeliest meaning before any value is seen. `parts` are its rows from the top.

    The answer is shared between callers, so change only a copy.
    """
    name = parts[0] if len(parts) == 1 else ""
    if name in (*MATERIALS, *OWN_COLUMNS) and name not in ("specimen", "trial"):
        unit = (QUANTITIES[name].si,) if name in QUANTITIES else ()
        terms = frozenset({"exact", name})
        return Meaning(terms=terms, label=name, material=(name, "other"), units=unit).read_as(name)
    said = _said(*_words(parts, forgiving))
    rule = next((rule for rule in candidates(said.terms) if rule.fits(said.says)), None)
    return said.read_as(rule.readings[0], rule.score, rule.why) if rule else said


def material_named(text: str) -> tuple[str, Role] | None:
    """The register's name and the role of the material that `text` names, if its words tell.

    >>> material_named("GGBS"), material_named("Rice husk ash")
    (('slag', 'addition'), ('rice_husk_ash', 'addition'))
    """
    meaning = read_header((text.strip(),))
    sure = meaning.kind == "material" and not meaning.says("or_sand", "=limestone", "=aggregate")
    return (meaning.name, meaning.role) if sure and meaning.role else None


@lru_cache(maxsize=8192)
def candidates(terms: frozenset[str]) -> list[Rule]:
    """The rules that a header with these terms could fit, in their order of precedence."""
    return [rule for rule in _rules() if rule.fits(terms.__contains__, lambda t: t[0] in "?@")]


@cache
def _rules() -> list[Rule]:
    rules = []
    for score, when, roles, *why in data("roles")["rules"]:
        conditions = [(text[0] != "!", text.lstrip("!").split("|")) for text in when.split()]
        rules.append(Rule(score, conditions, roles.split("|"), *why))
    return rules


def _words(parts: tuple[str, ...], forgiving: bool) -> tuple[str, list[Word]]:
    """The text and words of a header's rows. A word with no text stands between two rows.

    A group above a header that is complete by itself adds only what headers.toml lets it.
    """
    text, found = "", list[Word]()
    passing = {name: terms.split() for name, terms in data("headers")["groups"].items()}
    for part in reversed(parts):
        above = list(words(part, forgiving=forgiving))
        if found and len(above) > _BANNER_WORDS:
            above = [word for word in above if word.term in passing["banner"]]
        if all(word.kind == "units" or not word.text for word in found):
            above = _with_initial(above, parts[:-1] if part is parts[-1] else ())
        nouns = (w for w in found if w.kind in ("materials", "roles", "subjects"))
        subjects = [w for w in nouns if w.term not in passing["dependent"] and w.text.encode()[1:]]
        if any(word.names_material for word in subjects):
            passed = ("units", *passing["material"])
        elif any(word.term in ("compressive", "fck", "property", "density") for word in subjects):
            passed = ("units", "number", *passing["result"])
        else:
            known = any(word.kind != "unknown" and word.term != "filler" for word in above)
            if not subjects and (known or not found):
                found, text = [*above, Word("", "qualifiers", "filler"), *found], f"{part} {text}"
            continue
        found += [w._replace(aside=True) for w in above if w.kind in passed or w.term in passed]
    return text.strip(), found


def _with_initial(found: list[Word], groups: tuple[str, ...]) -> list[Word]:
    """Read a lone "C" or "W" as a material; but under "Temperature" or "7 days" it is not one."""
    above = [word for part in groups for word in words(part)]
    marked = any(w.term == "days" or (w.kind == "subjects" and w.term != "mix") for w in above)
    term = found and not found[0].aside and data("headers")["initials"].get(found[0].text)
    if marked or not term or any(word.kind != "units" for word in found[1:]):
        return found
    if term == "time" and any(word.term in ("C", "F") for word in found[1:]):
        term = "temperature"
    return [Word(found[0].text, "materials" if term in MATERIALS else "subjects", term), *found[1:]]


def _said(text: str, found: list[Word]) -> Meaning:
    ages, figures, units = _numbers_and_units(found)
    if re.search(r"""\bin\W*$|[(\[]in\b\.?[)\]]|_in$|\d\s*["”]""", text.lower()):
        units.append("in")
    found = [word for word in found if word.text]
    terms = {word.term for word in found if word.kind != "units"} - {"", "filler"}
    unknown = [word.text for word in found if word.kind == "unknown" and not word.aside]
    unfamiliar = sum(len(word) > 2 or not word.isascii() for word in unknown)
    age = ages[0] if ages else None
    heated = any(max(figures, default=0) > _MAX_TANK.get(unit, 1e9) for unit in units)
    tags = {
        "aged": ages,
        "other_age": ages and age != own.SPECIFIED_AGE_DAYS,
        "two_ages": len(set(ages)) > 1 or re.search(r"\b\D*[37]\D{0,6}[/:]\D{0,6}(28|56)", text),
        "figured": figures,
        "numbered": figures and terms & {"sample", "test", "cube", "cylinder", "specimen"},
        "number": figures and len(figures) == len(found),
        "unit": units,
        "odd": unknown,
        "unfamiliar": unfamiliar,
        "strange": unfamiliar > 1,
        "foreign": unfamiliar and not terms and max(map(len, unknown)) > 3 * text.isascii(),
        "misspelt": any(word.misspelt for word in found),
        "bare": len(terms) <= 1 and not unfamiliar,
        "unheaded": not text,
    }
    tags |= {tag: not set(units).isdisjoint(among) for tag, among in _UNIT_TAGS.items()}
    tags |= {tag: re.match(form, text) for tag, form in data("roles")["forms"].items()}
    said = Meaning(label=snake_case(text), units=tuple(units), age=age, figures=tuple(figures))
    said.terms = frozenset(terms)
    said.material, nouns = _material(said, text, found, bool(unfamiliar))
    terms |= {tag for tag, holds in tags.items() if holds} | set(units) | nouns
    terms -= {"size"} if nouns and figures else set()
    for group, members in data("roles")["groups"].items():
        terms |= {group} if terms & set(members.split()) else set()
    shape = next((shape for shape in ("cube", "cylinder") if shape in terms), "")
    said.terms, said.specimen = frozenset(terms), parse_specimen(text, in_prose=True).label or shape
    said.figures = tuple(n for n in figures if f"{n:g}" not in re.findall(r"\d+", said.specimen))
    said.curing = "site" if "site" in terms or heated else "tank" * said.says("tank", "lab")
    return said


def _numbers_and_units(found: list[Word]) -> tuple[list[float], list[float], list[str]]:
    """Split the numbers into ages ("28 d", "Day 7") and others, and list the other units."""
    ages, used = list[float](), set[int]()
    numbers = {place: float(word.text) for place, word in enumerate(found) if word.kind == "number"}
    for place, word in enumerate(found):
        if word.term in AGE.units:
            after = [place + 1 + (not found[(place + 1) % len(found)].text)] * (word.term == "days")
            for beside in [near for near in (place - 1, *after) if near in numbers][:1]:
                ages.append(AGE.units[word.term].to_si(numbers[beside]))
                used |= {place, beside}
    rest = [word for place, word in enumerate(found) if place not in used and word.text]
    named = any(word.kind in ("materials", "roles") for word in rest)
    # A lone letter is a unit only in brackets or at the end: "Class F fly ash" has none.
    last = rest[-1] if rest[1:] and (rest[-1].term == "L" or not named) else None
    spelt = (w for w in rest if w.text[1:] or w.aside or w.text == "%" or w is last)
    units = [word.term for word in spelt if word.kind == "units"]
    if any(word.term in ("class", "cement") for word in rest):
        units = [unit for unit in units if unit not in ("C", "F", "L")]
    return ages, [float(word.text) for word in rest if word.kind == "number"], units


def _material(said: Meaning, text: str, found: list[Word], odd: bool) -> tuple[Material, set[str]]:
    """The material that a header names, and its tags. The last noun gives the role, as in
    "cement kiln dust". It is the user's own if the header has another noun or an `odd` word."""
    nouns, own_name = [word for word in found if word.names_material], _without_unit(text)
    sizes, in_mm = said.figures, "mm" in said.units or said.figures[1:]
    sand = in_mm and max(sizes, default=9) <= 5 and sizes not in ((3, 4), (3, 8), (1, 2))
    by_sieve: Material = ("fine_aggregate", "fine") if sand else ("coarse_aggregate", "coarse")
    if not nouns and not odd and sizes and _is_sieve(said, text):
        return by_sieve, {"material"}
    tested = said.says(*_STRONG) and said.says("concrete", "cube", "cylinder")
    if not nouns or tested or said.says("curing", "slump", "flow"):
        return (own_name, "other"), set()
    if said.says("share") or said.unit_among(OF_BINDER):
        nouns = [word for word in nouns if word.term not in ("cement", "binder")] or nouns[:1]
    nouns = [word for word in nouns if not word.aside] or nouns
    if listed := [word for word in nouns if word.kind == "materials"]:
        # "Superplasticiser admixture" and "limestone coarse aggregate" name one material.
        general = (MATERIALS[listed[-1].term], "aggregate", "binder", "limestone", "fa")
        nouns = [word for word in nouns if word.term not in general or word.kind == "materials"]
    named, head = {word.term for word in nouns}, nouns[-1].term
    if named == {"fine_aggregate", "coarse_aggregate"} and not odd:
        head, named = nouns[0].term, {nouns[0].term}
    if nouns[-1].kind == "materials":
        plain = len(named) == 1 and (not odd or head in ("cement", "water"))
        return (head if plain else own_name, MATERIALS[head]), {"material", f"={head}"}
    if nouns[-1].kind == "roles" or (head == "binder" and odd):
        ash = own_name in ("ash", "cendres", "ceniza", "cinza", "зола")
        role = cast(Role, head.replace("binder", "addition"))
        return ("fly_ash" if ash else own_name, role), {"material"}
    unlisted = odd or (len(named) > 1 and "limestone" not in named)
    if (head == "aggregate" and unlisted) or (head in ("aggregate", "limestone") and sizes):
        return (own_name, "coarse") if unlisted else by_sieve, {"material"}
    return (_EITHER.get(head, own_name), "addition"), {"material", f"={head}"}


def _is_sieve(said: Meaning, text: str) -> bool:
    """Whether a header is only an aggregate's size: "20 mm", "4/10" or "#57"."""
    graded = len(sizes := said.figures) == 2 and sizes[0] < sizes[1] != 28
    sized = max(sizes) <= _MAX_SIEVE_MM and bool(graded or said.unit_among(("mm", "in")))
    numbered = text.startswith("#") and sizes[0] in (57, 67, 78, 89, 467)
    bare = said.terms <= {"label", "target", "actual", "weight", "mix", "moisture"}
    return bare and (numbered if said.says("label") else sized)


def _without_unit(text: str) -> str:
    """A header as a material's name: without its unit and what is in brackets."""
    parts = snake_case(re.sub(r"(?<=\S)\s*[(\[].*", "", text)).split("_")
    for cut in range(1, min(len(parts), 20)):
        rest = [word.term for word in words(" ".join(parts[cut:]))] or [""]
        unit = rest[0] in DOSES and len("".join(parts[cut:])) > 1
        padded = rest[0] == "filler" and " " in text
        if (unit or padded) and {*rest} <= {*DOSES, "filler", "binder"}:
            return "_".join(parts[:cut])
    return "_".join(parts)
