"""Conformity of measured results."""

from typing import Any

from curecast.quality.conformity import Conformity, Day, assess
from curecast.quality.specification import Specification
from curecast.reader.reading import RegisterLike, read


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
