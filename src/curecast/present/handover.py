"""The sections of what is handed over: the grid by month, a client's report, a mix submittal."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from curecast.design.materials import provenance, with_cement
from curecast.notes import Note, joined
from curecast.present.display import Section, grid, with_pills
from curecast.quality.conformity import CONCERNS, CONFORMS, MIN_FOR_SD, TOO_FEW, Conformity
from curecast.quality.requirements import Requirements
from curecast.quality.specification import Specification
from curecast.quality.standards import STANDARDS, Standard
from curecast.quality.standards.checks import ONE_RESULT, ROUNDING_MPA
from curecast.quality.tolerance import ACT, DOUBT, FINE
from curecast.register.materials import Material
from curecast.register.recipes import ratios
from curecast.register.register import Register

RESULTS, LATEST_BATCHES = 30, 5
MAX_RATIO_RISE = 0.03
"""A water-binder ratio this much above the record's makes today's mix another concrete."""
_FAULTS = {"below the limit": ACT, "in a low group": ACT, "within tolerance": DOUBT}
_VERDICTS = _FAULTS | {"meets": FINE, "not assessed": DOUBT, "awaited": DOUBT}
_NAMED = ["batch", "cast_date", "site", "location", "mix_code", "strength_class", "specimen"]
_GRID_KEY = (
    "Each cell counts the results cast in that month. ✓: every check that ended in it was passed. "
    "✗: that many failed. ?: a batch was not assessed. No mark: no group ended in it."
)
_CLIENT_KEY = (
    "A result is one sample's tank-cured strength at the specified age. It meets the specified "
    "strength, or is below it but within the standard's tolerance, or is below that limit. A low "
    "group is one of this client's results that fails together. Production is the verdict on all "
    "of that concrete that the plant made in the month."
)


def by_month(found: Conformity) -> dict[str, Section]:
    """A table for each year, latest first, and then every failed check."""
    months = found.by_month
    years = {year: grid(own) for year, own in list(months.groupby(months["month"].str[:4]))[::-1]}
    current = found.table[["concrete", "criteria", "verdict", "period_from", "period_to"]]
    tables = {"": with_pills(current, "verdict", CONCERNS)}
    tables |= {"Failed checks, latest first": found.failures, "Not assessed": found.left_out}
    return {
        "By month": Section(_GRID_KEY if years else "No batch has a cast date.", years),
        "Current period": Section("", tables, notes=found.notes),
    }


def for_client(
    batches: Register, own: Conformity | None = None, production: Conformity | None = None
) -> Section:
    """With no margins, and nothing of anyone else. Before any result, nothing is assessed."""
    table = batches.batches.reindex(columns=[*_NAMED, "unreadable"]).set_index("batch")
    table = table.assign(required_mpa=np.nan, strength_mpa=np.nan, verdict="awaited")
    tables, criteria = {}, ""
    if own and production:
        table.update(own.results.set_index("batch").filter(["required_mpa", "strength_mpa"]))
        table["verdict"] = _verdicts(own).reindex(table.index, fill_value="awaited")
        judged = production.by_month
        months = production.results.assign(month=lambda t: t["cast_date"].dt.strftime("%Y-%m"))
        months = with_pills(months.merge(judged[judged["verdict"] != TOO_FEW]), "verdict", CONCERNS)
        table["production"] = months.set_index("batch")["verdict"]
        groups = own.checks[own.checks["results"] > 1].drop(columns=["first_date", "required_mpa"])
        groups = groups[~(groups.duplicated("first_batch", keep="last") & groups["passed"])]
        tables = {"Groups of results": groups, "Not assessed": own.left_out[["batch", "reason"]]}
        criteria = ", ".join(own.table["criteria"].unique())
    tests: list[list[str]] = [[] for _ in table.index]
    listed = table["strength_mpa"].tolist()
    for test in batches.results.itertuples():
        if (site := test.curing == "site") or test.strength_mpa != listed[test.row]:
            text = "{days:g} d: {mpa:mpa}" + " (site-cured)" * site
            tests[test.row].append(Note(text, days=test.age_days, mpa=test.strength_mpa))
    table["other_tests"] = pd.Series([joined(t, "; ") for t in tests], table.index, dtype=object)
    facts = {"Samples": len(table), **table["verdict"].str.capitalize().value_counts().to_dict()}
    table = table.reset_index().sort_values("cast_date", kind="stable")
    tables = {"Results": with_pills(table, "verdict", _VERDICTS), **tables}
    return Section(_CLIENT_KEY, tables, facts=facts | {"Criteria": criteria})


def _verdicts(own: Conformity) -> pd.Series:
    """The verdict on each batch that is due one."""
    results, failed = own.results.set_index("batch"), own.failures
    single, concretes = failed["criterion"] == ONE_RESULT, results["concrete"].to_numpy()
    in_group = np.zeros(len(results), dtype=bool)
    firsts, lasts = (results.index.get_indexer(failed[c]) for c in ("first_batch", "last_batch"))
    for first, last in zip(np.maximum(firsts, 0)[~single], lasts[~single], strict=True):
        in_group[first : last + 1] |= concretes[first : last + 1] == concretes[last]
    low = results.index.isin(failed["last_batch"][single])
    short = results["strength_mpa"] < results["required_mpa"] - ROUNDING_MPA
    words = pd.Series(np.select([low, in_group, short], [*_FAULTS], "meets"), results.index)
    return pd.concat([words, pd.Series("not assessed", own.left_out["batch"])])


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
