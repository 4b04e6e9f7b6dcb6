"""Conformity to hand over: the grid by month, and a client's own results and verdicts."""

import numpy as np
import pandas as pd

from curecast.notes import Note, joined
from curecast.present.display import with_pills
from curecast.present.documents import Section, grid
from curecast.quality.conformity import CONCERNS, TOO_FEW, Conformity
from curecast.quality.standards.checks import ONE_RESULT, ROUNDING_MPA
from curecast.quality.tolerance import ACT, DOUBT, FINE
from curecast.register.register import Register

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
    table = with_pills(
        table.reset_index().sort_values("cast_date", kind="stable"), "verdict", _VERDICTS
    )
    return Section(_CLIENT_KEY, {"Results": table, **tables}, facts=facts | {"Criteria": criteria})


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
