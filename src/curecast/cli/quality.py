"""`curecast conformity`, `drift`, `testing` and `diagnose`."""

from pathlib import Path

import curecast
from curecast.cli import options
from curecast.cli.bundles import Specified
from curecast.cli.console import note, units_on_screen
from curecast.cli.options import chart, flag, option
from curecast.cli.output import Output, save_chart
from curecast.cli.reading import Reading


def conformity(
    register: Path = options.REGISTER,
    *,
    criteria: str = option("EN 206: initial, continuous, identity.", default="auto"),
    by: str = option("Assess by family, mix, class or location.", default="family"),
    since: str | None = options.SINCE,
    until: str | None = options.UNTIL,
    checks: bool = flag("List every check.", "--checks"),
    months: bool = flag("List each month's verdicts.", "--months"),
    plot: Path | None = chart("the worst concretes"),
    specified: Specified,
    reading: Reading,
    out: Output,
) -> None:
    """Check measured results against a standard, and show how much margin is spare.

    Examples:

      curecast conformity register.xlsx
      curecast conformity cubes.csv --class C30/37 --specimen cube --criteria identity
      curecast conformity cubes.csv --standard gb50107 --since 2025-07-01
      curecast conformity breaks.xlsx --class "4000 psi" --units us
    """
    specified |= {"criteria": criteria, "by": by, "since": since, "until": until}
    found = curecast.conformity(reading.read(register), **specified)
    note(*found.notes)
    if checks or months:
        out.show({"Checks": found.checks} if checks else {"By month": found.by_month})
    else:
        summary = found.summary
        verdicts = ["concrete", "criteria", "verdict", "earlier_failures", "last_failure"]
        margins = ["concrete", "strength_class", "period_from", "results"]
        failures = found.failures.drop(columns=["first_date", "required_mpa"])
        screen = {
            "Conformity in the current period, on measured results": summary[verdicts],
            "Margins in that period": summary[[*margins, *summary.filter(like="_mpa")]],
            "Failed checks, latest first": failures,
            "Not assessed": found.left_out,
        }
        out.show({"Conformity": summary}, screen)
    if plot:
        from curecast.present.charts import conformity_charts

        save_chart(conformity_charts(found, units_on_screen()), plot)


def drift(
    register: Path = options.REGISTER,
    *,
    since: str | None = option("Use batches cast from this date on.", metavar=options.DATE),
    alarms: bool = flag("List every past alarm, and not today's status.", "--alarms"),
    causes: bool = flag("List the causes of every shift, past ones too.", "--causes"),
    corrections: bool = flag("List the cement that corrects each mix.", "--corrections"),
    plot: Path | None = chart("the causes and control charts"),
    age: float | None = options.AGE,
    rules: Path | None = options.RULES,
    reading: Reading,
    out: Output,
) -> None:
    """Find a shift in each plant's strength from its early results: since when, how large, and why.

    Examples:

      curecast drift register.xlsx
      curecast drift register.xlsx --since 2025-01-01 --plot drift.png
    """
    found = curecast.drift(reading.read(register), age=age, since=since, rules=rules)
    note(*found.notes)
    summary, shifted = found.summary, found.summary.dropna(subset="shift_mpa")
    asked = {"Alarms": alarms, "Causes": causes, "Corrections": corrections}
    if any(asked.values()):
        out.show({title: getattr(found, title.lower()) for title in asked if asked[title]})
    else:
        sizes = "^(source|mix_code|began|shift_(se_)?(mpa)|evidence|cement_)"
        screen = {
            "Status today": summary[["source", "status", "batches", "reason"]],
            "Shifts, and the cement that would undo them": shifted.filter(regex=sizes),
            "Why results moved": found.causes.query("standing == True").drop(columns="standing"),
            "Correction for each mix": found.corrections,
        }
        out.show({"Drift": summary}, screen)
    if plot:
        from curecast.present.charts import drift_charts

        save_chart(drift_charts(found, units_on_screen()), plot)


def testing(
    register: Path = options.REGISTER,
    *,
    age: float | None = options.AGE,
    rules: Path | None = options.RULES,
    reading: Reading,
    out: Output,
) -> None:
    """Rate each lab and technician: scatter within a test, bias, and the cement that they cost.

    Examples:

      curecast testing register.xlsx
    """
    found = curecast.testing(reading.read(register), age=age, rules=rules)
    out.show({"Testing, rated as in ACI 214R": found.table})
    note(*found.notes)


def diagnose(
    register: Path = options.REGISTER,
    *,
    batch: list[str] | None = option("Examine this batch. Repeat for several.", metavar="NAME"),
    saved: Path | None = options.MODEL,
    rules: Path | None = options.RULES,
    reading: Reading,
    out: Output,
) -> None:
    """Bad concrete or a bad cube? Tell an odd specimen from a batch that is low at every age.

    Examples:

      curecast diagnose register.xlsx
      curecast diagnose register.xlsx --batch B00042
    """
    model = reading.model(saved)
    found = curecast.diagnose(reading.read(register), batch or None, model=model, rules=rules)
    if found.empty:
        note("No batch stands out from its mix, and no specimen from its batch.")
    screen = {
        "Findings": found[["batch", "finding", "age_days", "measured_mpa", "evidence"]],
        "What to do": found.loc[found["action"] != "", ["finding", "action"]].drop_duplicates(),
    }
    out.show({"Findings": found}, screen)
