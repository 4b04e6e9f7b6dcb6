"""The questions that rest on measured results alone: conformity, drift and the testing."""

from typing import TYPE_CHECKING, Any

from curecast.quality.conformity import Conformity, Day, assess
from curecast.quality.drift import Drift, detect
from curecast.quality.rules import RulesLike
from curecast.quality.specification import Specification
from curecast.quality.testing import Testing, rate
from curecast.reader.reading import RegisterLike, read

if TYPE_CHECKING:  # The model's libraries take longer to load than drift takes to run.
    from curecast.api.model import Model


def conformity(
    source: RegisterLike,
    *,
    criteria: str = "auto",
    by: str = "family",
    since: Day = None,
    until: Day = None,
    units: str = "si",
    **specified: Any,
) -> Conformity:
    """Check measured results against a standard; the current verdicts are in `.summary`.

    Args:
        criteria: EN 206's "initial", "continuous" or "identity"; "auto" follows the production.
        by: "family" (or the mix, where there is none), "mix", "class" or "location".
        since: Report only what was cast from this date on. Earlier results still count.
        until: Report only what was cast up to this date, with the verdict as it then stood.
        specified: The fields of `Specification`: strength_class, required_mpa, specimen, standard,
            age and rules.
    """
    asked = Specification.of(**specified)
    found = assess(read(source), asked, criteria=criteria, by=by, since=since, until=until)
    return found.in_units(units)


def drift(
    source: RegisterLike,
    *,
    age: float | None = None,
    since: Day = None,
    model: "Model | None" = None,
    rules: RulesLike = None,
    units: str = "si",
) -> Drift:
    """Look for shifts in each source's strength: `.summary`, `.causes` and `.corrections`.

    `since` starts the baseline at a date. `model` only lends its reading of the file's columns.
    """
    register = read(source, like=model.mapping if model else None)
    return detect(register, Specification.of(age=age, rules=rules), since).in_units(units)


def testing(
    source: RegisterLike, *, age: float | None = None, rules: RulesLike = None, units: str = "si"
) -> Testing:
    """Rate each lab and technician: scatter within a test, bias, and the cement that they cost."""
    return rate(read(source), Specification.of(age=age, rules=rules)).in_units(units)
