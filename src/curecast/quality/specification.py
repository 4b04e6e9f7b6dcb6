"""What the user asks of every batch: declared once for Python, the command line and REST."""

from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, InstanceOf, model_validator
from pydantic.json_schema import SkipJsonSchema

from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.quality.rules import Rules
from curecast.register.columns import SPECIFIED_AGE_DAYS
from curecast.validation import validated

if TYPE_CHECKING:  # A command's help is shown without NumPy, so it is imported late.
    from curecast.arrays import Floats
    from curecast.register.register import Register

StandardName = Literal["en206", "aci318", "is456", "gb50107", "csa", "as1379", "nbr12655"]
MIN_REQUIRED_MPA = 0.68
_SPELLINGS = {"en": "en206", "aci": "aci318", "gbt50107": "gb50107", "csaa231": "csa"}


def check_strength(mpa: object, least: float = MIN_REQUIRED_MPA) -> None:
    """Refuse a strength in the wrong unit, such as 4000 MPa, or a requirement of 30 psi."""
    from curecast.register.schema import MAX_STRENGTH_MPA

    if not isinstance(mpa, Real):
        raise InputError(f"A strength must be a number, not {mpa!r}.")
    if not least <= float(mpa) <= MAX_STRENGTH_MPA:
        text = "A strength must be from {low:mpa} to {top:mpa}, and this comes to {got:mpa}."
        remedy, us = "Check its unit: it is MPa, or psi with {us}.", Option("units", "us")
        raise InputError(Note(text, low=least, top=MAX_STRENGTH_MPA, got=mpa, remedy=remedy, us=us))


def shape_of(specimen: object) -> str:
    """The first word of a specimen: "cube" for "Cubes" or "cube 150"."""
    return str(specimen).strip().lower().partition(" ")[0].removesuffix("s")


def _standard_name(text: object) -> str:
    name = "".join(filter(str.isalnum, str(text).lower()))
    return _SPELLINGS.get(name, name)


def _option(metavar: str, description: str, **more: Any) -> Any:
    return Field(None, description=description, json_schema_extra={"metavar": metavar}, **more)


_Shape = Annotated[Literal["cube", "cylinder"], BeforeValidator(shape_of)]
_Rules = SkipJsonSchema[Annotated[InstanceOf[Rules], BeforeValidator(Rules.load)]]


class Specification(BaseModel):
    """Whatever is left out comes from the register."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    strength_class: str | None = _option("CLASS", "Such as C30/37, for batches that have none.")
    required_mpa: float | None = _option("STRENGTH", "One for every batch, whatever its class.")
    specimen: _Shape | None = _option("SHAPE", "cube or cylinder, where the register does not say.")
    standard: Annotated[StandardName, BeforeValidator(_standard_name)] | None = _option(
        "NAME", "en206, aci318, is456, gb50107, csa, as1379 or nbr12655. Default: by the class."
    )
    age: float | None = _option("DAYS", "The specified age, where a batch has none. Default: 28.")
    rules: _Rules = _option("PATH", "A TOML file that changes some limits.", validate_default=True)

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From a user's options, or an `InputError`. None and "" count as left out."""
        return validated(cls, {name: value for name, value in options.items() if value != ""})

    @model_validator(mode="after")
    def _check(self) -> Self:
        from curecast.register.grades import parse_grade
        from curecast.register.results import checked_ages

        if self.required_mpa is not None and self.strength_class is not None:
            raise InputError("Give a required strength or a strength class, not both.")
        if self.required_mpa is not None:
            check_strength(self.required_mpa)
        if self.strength_class is not None:
            parse_grade(self.strength_class)
        checked_ages(SPECIFIED_AGE_DAYS if self.age is None else self.age)
        return self

    @property
    def names_strength(self) -> bool:
        """Whether even a batch with no class of its own has a strength to reach."""
        return self.required_mpa is not None or self.strength_class is not None

    def ages(self, register: "Register") -> "Floats":
        """Each batch's specified age in days."""
        return register.specified_ages(self.age or SPECIFIED_AGE_DAYS)

    def aged(self, register: "Register") -> "Register":
        """The register with `age` as the specified age of each batch that has none."""
        if self.age is None:
            return register
        batches = register.batches.assign(specified_age_days=self.ages(register))
        return replace(register, batches=batches)
