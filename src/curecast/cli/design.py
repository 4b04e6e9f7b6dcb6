"""`curecast design`, `suggest` and `review`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import curecast
from curecast.cli.bundles import Options
from curecast.cli.console import note, units_on_screen
from curecast.cli.options import MATERIALS, REGISTER, SEED, chart, flag, option, register_path
from curecast.cli.output import Output, save_chart
from curecast.cli.reading import Reading
from curecast.errors import InputError
from curecast.units import CUBIC_YARD_M3

PANEL = "Requirements"
Wanted = Annotated[
    dict[str, Any], Options("curecast:MixRequirements", PANEL, leave_out=("classes", "k_values"))
]
Reviewed = Annotated[dict[str, Any], Options("curecast.design.review.options:ReviewOptions", PANEL)]
WEIGHTS = "Weights for one batch"
# The tables that follow the recipes on the screen, and how their columns' names begin.
_PARTS = {
    "Forecast": ("required_", "mean_", "lower_", "forecast_", "expected_", "co2_", "cost"),
    "Chance of meeting": ("p_meets",),
    "Saving": ("baseline", "saving_", "edge"),
    WEIGHTS: ("weigh_",),
}


@dataclass(frozen=True)
class MixFiles:
    """The files that say what a mix must do, and what it is made of."""

    spec: Path | None = option("A TOML file of requirements. Options add to it.")
    materials: Path | None = MATERIALS
    list_materials: bool = flag("Give the materials as a table to edit.", "--list-materials")

    def show(self, known: curecast.Register | None, out: Output, new: Sequence[str] = ()) -> None:
        """The figures that a design would use, with blanks for those that it would ask for."""
        from curecast.design.materials import listing

        table = listing(known, self.materials, new)
        # Both are ratios, the same in any units, whatever the ends of their names suggest.
        ratios = {"relative_density": "specific gravity", "co2_kg_kg": "kgCO₂e/kg"}
        screen = {"Materials": table.rename(columns=ratios)}
        replace(out, asked_units="si").show({"Materials": table}, screen)


def design(
    register: Path = REGISTER,
    *,
    count: int = option("How many different recipes.", "--count", "-n", default=5),
    baseline: str | None = option("The mix or batch to replace, and save on.", metavar="MIX"),
    pareto: bool = flag("Give the trade-off of strength, carbon and cost.", "--pareto"),
    plot: Path | None = chart("the trade-off of --pareto"),
    seed: int = SEED,
    wanted: Wanted,
    files: MixFiles,
    reading: Reading,
    out: Output,
) -> None:
    """Find the least-carbon or cheapest recipes that meet a specification.

    Examples:

      curecast design register.xlsx --required 40 --age 28 --probability 0.9
      curecast design register.xlsx --class C30/37 --exposure XC3 --slump S3
      curecast design register.xlsx --required 40 --required 20@7 --bound rcpt=:1000
      curecast design register.xlsx --pareto --plot front.png
      curecast design register.xlsx --list-materials -o materials.xlsx
    """
    if plot and not pareto:
        raise InputError("--plot draws the trade-off. Add --pareto.")
    known = reading.read(register)
    if files.list_materials:
        return files.show(known, out)
    asked = curecast.MixRequirements.of(files.spec, **wanted)
    found = curecast.design_mixes(
        known,
        asked,
        materials=files.materials,
        n=count,
        baseline=baseline,
        pareto=pareto,
        seed=seed,
    )
    _show(found, out)
    if plot:
        from curecast.present.charts import pareto_chart

        save_chart(pareto_chart(found.table, units_on_screen()), plot)
    elif pareto and out.on_screen:
        note("For a chart, add --plot front.png")


def suggest(
    register: Path | None = register_path("Your batches, if there are any yet.", default=None),
    *,
    count: int = option("How many trials.", "--count", "-n", default=6),
    mixer: float | None = option("Give weights for this many litres (ft³ in US units)."),
    new: list[str] | None = option("Try a material with no results yet.", metavar="NAME"),
    paste: bool = flag("Use the register's own headers, order and units.", "--paste"),
    seed: int = SEED,
    wanted: Wanted,
    files: MixFiles,
    reading: Reading,
    out: Output,
) -> None:
    """Choose the next trial mixes, as rows for the register.

    Examples:

      curecast suggest register.xlsx -n 6 --required 40 --mixer 30 -o trials.xlsx
      curecast suggest register.xlsx --spec specification.toml --paste --mixer 30 -o rows.xlsx
      curecast suggest register.xlsx --new calcined_clay --bound calcined_clay=30:150
      curecast suggest --new slag
    """
    from curecast.design.pasting import as_in_register
    from curecast.register.schema import table_in

    if paste and register is None:
        raise InputError("--paste follows a register's columns. Name one, or leave out --paste.")
    report = reading.examine(register) if register else None
    known = report.register if report else None
    if files.list_materials:
        return files.show(known, out, new or ())
    if mixer is not None and out.units == "us":
        mixer *= 1000 * CUBIC_YARD_M3 / 27
    asked = curecast.MixRequirements.of(files.spec, **wanted)
    found = curecast.suggest_trials(
        known,
        asked,
        materials=files.materials,
        n=count,
        mixer_litres=mixer,
        new=new or (),
        seed=seed,
    )
    if not (paste and report):
        return _show(found, out)
    rows, notes = as_in_register(found, report)
    tables = {"Rows for the register": rows}
    if mixer is not None:
        weights = found.table.filter(regex="^(batch$|weigh_)")
        tables[WEIGHTS] = table_in(out.units, weights.rename(columns=_unprefixed))
    # The rows are in the register's own units already.
    replace(out, asked_units="si").show(tables)
    note(*found.notes, *notes)


def _show(found: curecast.Proposals, out: Output) -> None:
    """One table for a program. For a person: the recipes, then the rest in parts."""
    table, parts = found.table, dict(_PARTS)
    if len(table.filter(like="p_meets").columns) == 1:
        parts["Forecast"] += parts.pop("Chance of meeting")
    used = [name for name in found.materials if table[name].any()]
    screen = {"Recipes": table.filter(["batch", "choice", *used, "water_binder_ratio"])}
    filled = table.drop(columns=list(found.materials)).replace("", None).count()
    for title, starts in parts.items():
        if columns := [name for name, n in filled.items() if n and name.startswith(starts)]:
            screen[title] = table[["batch", *columns]].rename(columns=_unprefixed)
    out.show({"Recipes": table}, screen, found.materials)
    note(*found.notes)


def _unprefixed(column: str) -> str:
    """A weight's header in a table of nothing but weights."""
    return column.removeprefix("weigh_")


def review(
    register: Path = REGISTER,
    *,
    materials: Path | None = MATERIALS,
    production: Path | None = option("A table of plant, mix code and a year's volume."),
    plot: Path | None = chart("each mix's margin"),
    options: Reviewed,
    reading: Reading,
    out: Output,
) -> None:
    """Show each mix's margin today, what to batch tomorrow, and what that saves.

    Examples:

      curecast review register.xlsx -o review.xlsx --plot margins.png
      curecast review register.xlsx --materials prices.xlsx --production volumes.xlsx
    """
    from curecast.register import writing

    options |= {"materials": materials, "production": production}
    found = curecast.review(reading.read(register), **options)
    if out.on_screen:
        out.show({"Mixes, too weak first": found.summary, "Savings a year": found.totals})
        note("For the recipes to batch, add -o review.xlsx.")
    elif out.output and out.to_workbook:
        writing.write(found.sheets(units_on_screen()), out.output)
        note(f"Wrote {out.output}")
    else:
        out.show({"Review": found.table}, materials=found.materials)
    note(*found.notes)
    if plot:
        from curecast.present.charts import margin_chart

        save_chart(margin_chart(found, units_on_screen()), plot)
