"""The review of the mixes in use: a row for each, and what they save in a year."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import chain

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.design import exposure
from curecast.design.limits import BINDER, Limit
from curecast.design.materials import MaterialsLike, catalogue, provenance, with_cement
from curecast.design.review.actions import ACTIONS, CUT, UNKNOWN, YEARLY, Candidates, Row, reviewed
from curecast.design.review.margins import MixToday, mixes_today
from curecast.design.review.options import ReviewOptions
from curecast.design.review.volumes import ProductionLike, yearly_volumes
from curecast.errors import InputError
from curecast.notes import Note, Option, joined
from curecast.quality.dosage import RecipeLaw
from curecast.quality.plant_state import PlantState
from curecast.quality.regression import MONTH_DAYS
from curecast.quality.requirements import Requirements
from curecast.quality.series import undated_notes
from curecast.quality.shifts import histories
from curecast.quality.testing import bias_notes
from curecast.register import writing
from curecast.register.grades import parse_grade
from curecast.register.materials import ENTRAPPED_AIR_PCT, Material
from curecast.register.pending import latest_date
from curecast.register.register import Register
from curecast.register.schema import Column, table_in

_COLUMNS = """source mix_code strength_class exposure_class action results mean_mpa mean_se_mpa
    sd_mpa target_mean_mpa margin_mpa p_conforms cement_change_kg_m3 first_step_kg_m3
    results_to_confirm holds_until all_year_change_kg_m3 proposed_mean_mpa proposed_early_pct
    volume_m3 saving_kgco2e_m3 saving_cost basis"""
_SUMMARY = "source|mix_code|strength_class|action|margin|^p_conf|change|first_step|kgco2e"
_BATCHING = ["source", "mix_code", "action", "material"]
_BATCHING += [f"{stage}_kg_m3" for stage in ("change", "now", "next", "final", "all_year")]
Materials = dict[str, Material]
MAX_URGENT_NOTES, STRIKING_AGE_DAYS, STRIKING_SHARE, KEEP_EARLY = 10, 1.5, 0.25, 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Review(Analysis):
    """The review of the mixes in use. A saving is negative where a mix must be strengthened.

    Attributes:
        table: One row for each plant and mix, too weak first, with the proposed recipe.
        totals: Tonnes of CO₂e and money a year, with 90% ranges: by action, and for all.
        batching: For each mix that changes, each material's amount now, next and in the end,
            and in the recipe that holds all year.
    """

    totals: pd.DataFrame
    batching: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        return self.table.filter(regex=_SUMMARY)

    def sheets(self, units: str = "si") -> dict[str, pd.DataFrame]:
        """The workbook for a batching clerk: headed in words, and rounded as a plant weighs."""
        sheets = {"To batch": self.batching, "Review": self.table, "Totals": self.totals}
        for title, table in sheets.items():
            shown = table_in(units, table, self.materials)
            numbers = shown.select_dtypes(float)
            shown = shown.assign(**numbers.round(2).where(numbers.abs() < 100, numbers.round()))
            headings = [Column.of(name, units, self.materials).heading for name in table]
            sheets[title] = shown.set_axis(headings, axis=1)
        return sheets | {"Notes": table_in(units, pd.DataFrame({"Note": self.notes}, dtype=object))}

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write `sheets` to an xlsx file."""
        writing.write(self.sheets(), path)


def review_mixes(
    register: Register, asked: ReviewOptions, materials: MaterialsLike, production: ProductionLike
) -> Review:
    """Review each coded mix that was made lately."""
    if not register.labels("mix_code").any():
        raise InputError("A review compares the batches of each mix. Add a mix code column.")
    exposure.classes(asked.exposure)
    needs = Requirements.of(register, asked).insist()
    known = catalogue({"cement": "cement", **register.materials}, materials)
    register = replace(register, materials={name: known[name].role for name in register.materials})
    if not (plants := histories(register, asked)):
        raise InputError("A review needs strength results. Add them, with their ages.")
    mixes, fits = mixes_today(register, plants, needs), [plant.fit for plant in plants]
    if not (rows := sorted(_rows(register, mixes, RecipeLaw(fits), known, asked), key=_rank)):
        raise InputError("None of the latest batches has a mix code. Add their codes.")
    table = pd.DataFrame(rows, columns=[*_COLUMNS.split(), *register.materials, *YEARLY])
    # A pour that is only planned, or a slip in a date, must not prolong the proposals.
    last = pd.DatetimeIndex([pd.Index(register.cast_dates()).max(), latest_date(register)]).min()
    table["holds_until"] = until = last + pd.Timedelta(days=MONTH_DAYS - 1)
    volumes, missing = yearly_volumes(register, table, production)
    table[YEARLY] = table[YEARLY].mul(volumes, axis=0)
    table.insert(len(table.columns) - len(YEARLY), "yearly_delivered_m3", volumes)
    table["reason"] = pd.Series([row["reason"] for row in rows], dtype=object)
    titles = (table["source"] + " " + table["mix_code"] + ":").str.strip()
    urgent = [(titles[n], row["reason"]) for n, row in enumerate(rows) if row.get("urgent")]
    notes: list[str] = [*map(joined, urgent[:MAX_URGENT_NOTES]), *_caveats(table, asked), *missing]
    notes += chain(undated_notes(register), *(PlantState(register, its).notes for its in plants))
    binders = [name for name in known if known[name].role in BINDER]
    notes += [*needs.notes, *bias_notes(fits), *provenance(known, binders)]
    lines = [(*map(row.get, _BATCHING[:3]), *line) for row in rows for line in row.get("lines", ())]
    batching = pd.DataFrame(lines, columns=_BATCHING).assign(holds_until=until)
    names = tuple(register.materials)
    return Review(table, _totals(table), batching, notes=tuple(notes), materials=names)


def _rows(
    register: Register,
    mixes: Iterator[MixToday],
    law: RecipeLaw,
    known: Materials,
    asked: ReviewOptions,
) -> Iterator[Row]:
    shown = "source", "mix_code", "cement_type", "exposure_class"
    labels = {name: register.labels(name) for name in shown}
    stated = pd.DataFrame(labels).query("exposure_class != ''")
    exposures = stated.groupby("mix_code")["exposure_class"].unique().map(", ".join).to_dict()
    air_pct = np.nan_to_num(register.numbers("air_pct"), nan=ENTRAPPED_AIR_PCT).round()
    column = register.specimen_column
    early = (column("age_days") < STRIKING_AGE_DAYS) | (column("curing") == "site")
    struck = np.bincount(column("row"), early, len(register)) > 0

    @cache
    def limits_for(classes: str, cement_type: str) -> list[Limit]:
        return exposure.limits_for(classes, register.materials, cement_type, asked.additions)

    for mix in mixes:
        at, needs = mix.row, mix.plant.needs
        row = {name: values[at] for name, values in labels.items()} | {"results": mix.results}
        classes, kind = exposures.get(row["mix_code"], asked.exposure), labels["cement_type"][at]
        row |= {"strength_class": needs.grade[at], "exposure_class": classes}
        problem = needs.problem[at] or "It has no result yet." * bool(np.isnan(mix.error))
        try:
            limits = limits_for(classes, kind)
        except InputError as error:
            problem = error.problems[0]
        if problem:
            yield row | {"action": UNKNOWN, "reason": problem}
            continue
        options = Candidates(mix, with_cement(known, kind), law, asked)
        striking = struck[mix.plant.fit.series.row[mix.use.latest]].mean() >= STRIKING_SHARE
        keep_early = asked.keep_early or (1 if striking else KEEP_EARLY)
        possible = _possible_classes(mix.specified, needs.shape[at], mix.standard.key, air_pct[at])
        unstated = [limits_for(name, kind) for name in possible if options.known and not classes]
        row |= reviewed(options, keep_early, limits, unstated)
        yield row | {"volume_m3": row["volume_m3"] + air_pct[at] / 100}


@lru_cache
def _possible_classes(specified: float, shape: str, standard: str, air_pct: float) -> list[str]:
    """The exposure classes that limit a recipe, and that a mix's strength class and air allow."""
    return [
        name
        for name, its in exposure.classes(" ".join(exposure.names())).items()
        if name.startswith("X") != (standard == "aci318")
        and its.water_ratio
        and its.air_pct <= air_pct + 1
        and parse_grade(its.strength_class).on(shape or "cube") <= specified
    ]


def _rank(row: Row) -> tuple[int, float]:
    """The weakest first, and then the richest."""
    margin = row.get("margin_mpa", 0)
    return ACTIONS.index(row["action"]), -margin if row["action"] == CUT else margin


def _totals(table: pd.DataFrame) -> pd.DataFrame:
    """The mixes of a plant err together, so the bounds are added as they are."""
    summed = table[["yearly_delivered_m3", *YEARLY]]
    parts = [(name, summed[table["action"] == name]) for name in ACTIONS[:3]] + [("all", summed)]
    rows = ({"action": name, "mixes": len(its), **its.sum(min_count=1)} for name, its in parts)
    return pd.DataFrame(rows)


def _caveats(table: pd.DataFrame, asked: ReviewOptions) -> Iterator[Note]:
    day = table["holds_until"][0]
    until = "{day:%Y-%m-%d}" if pd.notna(day) else "30 days after the last batch"
    text = f"These recipes hold until {until}. Then review again"
    if table["all_year_change_kg_m3"].count():
        text += ", or batch those that hold all year. Yearly savings allow for the seasons, with a "
        text += "review each month."
    else:
        text += ". The register is too short to show the seasons, so yearly savings are at today's."
    yield Note(text, day=day)
    if (table["exposure_class"][table["action"] == CUT] == "").any():
        text = "Some mixes to be cut have no exposure class, so their limits are unknown. With a "
        text += "recipe, the first step keeps every class that the mix could be sold for today."
        remedy = "Add an exposure class column, or give {option}."
        yield Note(text, remedy=remedy, option=Option("exposure", "XC3"))
    if (table["basis"] == "rule of thumb").any():
        text = "With no recipe, a change is {kg:kg_m3} of cement for each {one:mpa}, and no "
        text += "exposure limit is checked. Add each batch's cement and water."
        yield Note(text, kg=asked.rules.drift["cement_per_mpa"], one=1)
    if table["saving_cost"][table["cement_change_kg_m3"].abs() > 0].isna().any():
        text = "For money, give the prices of the binders, water and sand in {file}."
        yield Note(text, file=Option("materials", "materials.xlsx"))
