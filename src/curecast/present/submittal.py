"""A mix submittal: proportions, the strength record, the mean that it needs, and carbon."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from curecast.design.materials import provenance, with_cement
from curecast.notes import Note
from curecast.present.documents import Section
from curecast.quality.conformity import CONFORMS, MIN_FOR_SD, Conformity
from curecast.quality.requirements import Requirements
from curecast.quality.specification import Specification
from curecast.quality.standards import STANDARDS, Standard
from curecast.quality.tolerance import ACT, FINE
from curecast.register.materials import Material
from curecast.register.recipes import ratios
from curecast.register.register import Register

RESULTS, LATEST_BATCHES = 30, 5
MAX_RATIO_RISE = 0.03
"""A water-binder ratio this much above the record's makes today's mix another concrete."""


def submittal_pages(
    made: Register, found: Conformity, asked: Specification, materials: Mapping[str, Material]
) -> dict[str, Section]:
    """A page for each concrete that is `found` in one mix's batches, which are in casting order."""
    plants, keys = made.labels("source"), Requirements.of(made, asked).standard
    sections: dict[str, Section] = {}
    for _, row in found.summary.sort_values("concrete").iterrows():
        results = found.results[found.results["concrete"] == row["concrete"]].tail(RESULTS)
        latest = (made.labels("batch") == results["batch"].iloc[-1]).argmax()
        batches, standard = made.select(plants == plants[latest]), STANDARDS[keys[latest]]
        recipe = replace(_proportions(batches, materials), new_page=bool(sections))
        strength = _strength(found, row, results, standard(asked.rules), batches)
        sections |= {f"{row.concrete}: proportions": recipe, f"{row.concrete}: strength": strength}
    return sections


def _strength(
    found: Conformity, row: pd.Series, results: pd.DataFrame, standard: Standard, batches: Register
) -> Section:
    """One concrete's row of the summary, its latest results, and its plant's batches."""
    strengths, specified = results["strength_mpa"], row["required_mpa"]
    mean, sd = strengths.mean(), strengths.std() if len(results) >= MIN_FOR_SD else np.nan
    count = row["results"] if row["criteria"].endswith("continuous") else len(results)
    working = standard.targets(specified, sd, count if sd >= 0 else 0)
    target, faults = max(working.values()), list[str]()
    if mean < target:
        short = max(target - mean, 0.1)
        faults.append(Note("The mean is {short:mpa} below the required mean.", short=short))
    if row["verdict"] != CONFORMS:
        faults.append(f"In the current period: {row['verdict']}.")
    ratio = pd.Series(ratios(batches)["water_binder_ratio"], batches.labels("batch")).dropna()
    then = ratio.reindex(results["batch"]).dropna().median()
    if (now := ratio.tail(LATEST_BATCHES).median()) > then * (1 + MAX_RATIO_RISE):
        faults.append(f"These results were at w/b {then:.2f}, and the mix is now at {now:.2f}.")
    finding = [(ACT, "insufficient", "", fault) for fault in faults]
    finding = finding or [(FINE, "sufficient", "", "The mean reaches the required mean.")]
    facts = {
        "Class": row["strength_class"],
        "Specified": Note("{f:mpa} at {age:g} days", f=specified, age=row["age_days"]),
        "Specimen": row["specimen"],
        "Criteria": row["criteria"],
        "Results": len(results),
        "Mean": Note("{mean:mpa}", mean=mean),
        "Standard deviation, s": Note("{sd:mpa}", sd=sd),
        "Lowest": Note("{lowest:mpa}", lowest=strengths.min()),
        "f'cr" if standard.key == "aci318" else "Target mean": Note("{f:mpa}", f=target),
    }
    listed, height = results[["batch", "cast_date", "strength_mpa"]], -(-len(results) // 3)
    thirds = [listed[i : i + height].reset_index(drop=True) for i in range(0, len(listed), height)]
    formulas = {"formula": pd.Series(list(working), dtype=object), "mean_mpa": working.values()}
    missing = found.left_out[~(found.left_out["cast_date"] < results["cast_date"].iloc[0])]
    missing = missing[missing["batch"].isin(batches.labels("batch"))]
    tables = {
        "The required mean is the greatest of": pd.DataFrame(formulas),
        "The latest results": pd.concat(thirds, axis=1),
        "Not assessed": missing[["batch", "reason"]],
    }
    return Section(facts=facts, attention=finding, tables=tables, notes=found.notes)


def _proportions(batches: Register, materials: Mapping[str, Material]) -> Section:
    """What the latest batches that have a recipe held, and its carbon."""
    amounts = batches.batches[list(batches.materials)].dropna(how="all").tail(LATEST_BATCHES)
    if not len(recipe := amounts.median().loc[lambda kg: kg != 0]) or amounts.empty:
        return Section("Left out. The register has no recipe for this mix.")
    latest = batches.select(amounts.index.to_numpy())
    materials = with_cement(materials, cement := latest.labels("cement_type")[-1])
    carbon = recipe * [materials[name].co2_kg_kg for name in recipe.index]
    names, total = recipe.index.str.replace("_", " ").str.capitalize(), carbon.sum(skipna=False)
    table = pd.DataFrame({"material": names, "amount_kg_m3": recipe, "co2_kgco2e_m3": carbon})
    usual = latest.batches.reindex(columns=["slump_mm", "air_pct"]).median()
    facts = {
        "Cement": cement,
        "Exposure": latest.labels("exposure_class")[-1],
        "w/b": round(pd.Series(ratios(latest)["water_binder_ratio"]).dropna().median(), 2),
        "Slump": Note("{slump_mm:mm}", **usual),
        "Air": Note("{air_pct:pct}", **usual),
        "Carbon, A1 to A3": Note("{kg:kgco2e_m3}", kg=total) or "A figure is missing",
    }
    notes = [f"The median of the latest {len(latest)} batches."]
    notes += provenance(materials, list(recipe.index))
    return Section(facts=facts, tables={"": table}, notes=notes)
