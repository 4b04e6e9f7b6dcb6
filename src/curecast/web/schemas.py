"""What may be sent, to the REST API or from a form, and the forecast that comes back. All is SI."""

import datetime
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, create_model

from curecast.quality.specification import StandardName
from curecast.quality.tolerance import USUAL_RISK
from curecast.reader.specimens import parse_specimen
from curecast.register.columns import MEASUREMENTS
from curecast.register.grades import parse_grade
from curecast.register.results import OLDEST_DAYS
from curecast.register.schema import Column
from curecast.web.refusals import Refusal, worded_for_api
from curecast.web.store.records import COVARIATE, Inputs, Specimen

MAX_AT_ONCE = 1000
MAX_PROBABILITY = 0.9999
MAX_NUMBER = 1e9
_YEARS = Field(ge=datetime.date(1900, 1, 1), le=datetime.date(2199, 12, 31))


def _number(column: str = "", **limits: Any) -> Any:
    """Within these limits, or else those of the register's column."""
    possible = Column.of(column)
    limits = limits or {"ge": max(possible.low, -MAX_NUMBER), "le": min(possible.high, MAX_NUMBER)}
    return Field(strict=True, allow_inf_nan=False, **limits)


def _specimen(text: str) -> str:
    if text and not parse_specimen(text).label:
        raise ValueError("Write the specimen like 'cube 150', 'cylinder 100x200' or 'cube'.")
    return parse_specimen(text).label


def _one_line(text: str) -> str:
    if any(character < " " for character in text.strip()):
        raise ValueError("Line breaks and other control characters are not allowed here.")
    return text.strip()


def _day(value: Any) -> Any:
    """Pydantic would take a number for seconds since 1970."""
    if isinstance(value, int | float) or (isinstance(value, str) and "-" not in value):
        raise ValueError("Write the date like 2025-03-31.")
    return value


Id = Annotated[int, Path(ge=1, le=2**62)]
Text = Annotated[str, Field(max_length=200), AfterValidator(_one_line)]
Name = Annotated[Text, Field(min_length=1)]
Age = Annotated[float, _number(ge=0.01, le=OLDEST_DAYS)]
Strength = Annotated[float, _number("strength_mpa")]
Strengths = Annotated[
    list[Strength],
    Field(min_length=1, max_length=50),
    BeforeValidator(lambda x: x if isinstance(x, list) else [x], Strength | list[Strength]),
]
Probability = Annotated[float, _number(gt=0, le=MAX_PROBABILITY)]
SpecimenName = Annotated[Text, AfterValidator(_specimen), Field(examples=["cube 150"])]
Curing = Literal["tank", "site", ""]
Grade = Annotated[Text, AfterValidator(lambda text: text and parse_grade(text).name)]
Day = Annotated[datetime.date, _YEARS, BeforeValidator(_day)]
Worded = Annotated[str, BeforeValidator(worded_for_api)]


class Sent(BaseModel):
    model_config = {"extra": "forbid", "frozen": True, "use_attribute_docstrings": True}


_TESTS: Any = {name: (Annotated[float, _number(name)] | None, None) for name in MEASUREMENTS}
Tests: Any = create_model("Tests", __base__=Sent, **_TESTS)
_LABELS = ("mix_code", "source", "location", "family", "client", "exposure_class", "cement_type")
_OPTIONAL_TEXT: Any = (Text | None, None)
Labels: Any = create_model("Labels", **dict.fromkeys(_LABELS, _OPTIONAL_TEXT))


class Details(Tests, Labels):
    cast_date: Day | None = None
    delivered_m3: Annotated[float, _number("delivered_m3")] | None = None
    trial: bool | None = None
    strength_class: Grade | None = Field(None, examples=["C30/37"])
    specified_age_days: Age | None = None
    curing_temp_c: Annotated[float, _number("curing_temp_c")] | None = None
    specimen: SpecimenName | None = None
    """The specimen that the batch is judged on."""
    recipe: dict[Text, Annotated[float, _number("cement")] | None] = Field({})
    """kg/m³ by material, such as "cement". One left out is not in the mix; null means unknown."""
    covariates: dict[Text, Annotated[float, _number()] | None] = Field({})

    @property
    def facts(self) -> dict[str, Any]:
        """The register's columns that were sent. A blank is None."""
        own = Details.model_fields.keys() - {"recipe", "covariates"}
        sent = self.model_dump(mode="json", include=own, exclude_unset=True)
        return {k: None if v == "" else v for k, v in sent.items()} | self.recipe | self.covariates

    def inputs(self, known: Inputs) -> dict[str, str]:
        """The roles of the materials and covariates that were sent."""
        materials = roles_of("recipe", self.recipe, known)
        return materials | roles_of("covariates", self.covariates, known)


def roles_of(field: str, names: Iterable[str], known: Inputs) -> dict[str, str]:
    """Refuse a misspelt material or covariate, which would otherwise become a new one."""
    allowed = [name for name in known if (known[name] == COVARIATE) == (field == "covariates")]
    for name in (name for name in names if name not in allowed):
        raise Refusal(
            f"{field}.{name}",
            f"'{name}' is not known here. Use: {', '.join(allowed) or 'none'}. One of your "
            "own becomes known from the Materials page, or from an imported file.",
        )
    return {name: known[name] for name in names}


class NewBatch(Details):
    batch: Name


class BatchCorrection(Details):
    """Only what is sent changes. Null clears a value."""

    reason: Text = ""


class Mix(Details):
    code: Text = ""
    plan: Annotated[list[Age], Field(max_length=50)] = Field([])
    """The age of each specimen."""


class Result(Sent):
    age_days: Age | None = None
    strength_mpa: Strengths | None = None
    """One specimen's strength, or a list with one for each specimen."""
    specimen: SpecimenName = ""
    curing: Curing = ""

    def model_post_init(self, _: Any) -> None:
        if (self.age_days is None) != (self.strength_mpa is None):
            field = "age_days" if self.age_days is None else "strength_mpa"
            raise Refusal(field, "A result needs both an age and a strength.")

    @property
    def crushed(self) -> list[Specimen]:
        age, kind = self.age_days or 0.0, (self.specimen, self.curing)
        return [Specimen(age, strength, *kind) for strength in self.strength_mpa or ()]


class Measurement(Result, Tests):
    """A result, fresh tests, or both. Sending the same again changes nothing."""

    batch: Annotated[str, Field(min_length=1, max_length=2000), AfterValidator(str.strip)]
    key: Name | None = None
    """Your own id for this measurement. Equal specimens under different keys are all kept."""
    confirm: bool = False
    """Store a strength that was refused as implausible."""


class SpecimenCorrection(Sent):
    age_days: Age | None = None
    strength_mpa: Strength | None = None
    specimen: SpecimenName | None = None
    curing: Curing | None = None
    void: bool | None = None
    """A void specimen is shown and not used."""
    confirm: bool = False
    reason: Text = ""


class Keeping(Sent):
    name: Text = ""
    """The batch's new name, or that of the batch to merge it into."""
    reason: Text = ""


class DraftChoices(Sent):
    columns: dict[str, str] = Field({}, examples=[{"FA": "fly_ash[kg/m3]"}])
    """How to read each of these headers. A blank goes back to the automatic reading."""
    sheet: str | None = Field(None, max_length=200)
    answers: dict[Text, Literal["same", "different", ""]] = {}
    """By each question's `key`. Under "version", whether this is the same register as the last."""


class Judging(Sent):
    """How batches are judged. The class and the specimen are for any batch that names none."""

    strength_class: Grade = ""
    specimen: Literal["cube", "cylinder", ""] = ""
    risk: Probability = USUAL_RISK
    """The highest chance of falling short that passes unremarked."""
    standard: Literal[StandardName, ""] = ""
    """Default: as each class implies."""
    producer: Text = ""
    """The name on documents."""


class Settings(Judging):
    units: Literal["us", ""] = ""
    """As the first register was typed."""


class ForecastRow(BaseModel, use_attribute_docstrings=True):
    """Advice, and never a certificate of conformity."""

    batch: str
    age_days: float
    mean_mpa: float
    sd_mpa: float
    lower_mpa: float
    """With `upper_mpa`, the central range of the test result: 90% unless another is asked for."""
    upper_mpa: float
    measured_mpa: float | None
    """The result at this age, if there is one. The forecast is then of a further test."""
    stage: str
    outside: str
    """What lies outside the training data."""
    required_mpa: float | None
    p_meets: float | None
    p_individual_fail: float | None
    advice: str
    reason: Worded
    next_test_days: float | None
    p_meets_56: float | None = None
    """With `p_meets_90`, the chance that a batch that has failed passes at that age."""
    p_meets_90: float | None = None
    model: int
