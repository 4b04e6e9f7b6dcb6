"""The quality of the testing."""

from curecast.quality.rules import RulesLike
from curecast.quality.specification import Specification
from curecast.quality.testing import Testing, assess
from curecast.reader.reading import RegisterLike, read


def testing(
    source: RegisterLike, *, age: float | None = None, rules: RulesLike = None, units: str = "si"
) -> Testing:
    """Rate each lab and technician: scatter within a test, bias, and the cement that they cost."""
    return assess(read(source), Specification.of(age=age, rules=rules)).in_units(units)
