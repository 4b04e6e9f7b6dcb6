"""Each analysis as a section, with what in it needs attention; and the quality report of all."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from curecast.errors import InputError
from curecast.notes import Note
from curecast.present import charts, research
from curecast.present.display import Display, with_pills
from curecast.present.documents import Attention, Section, document, grid
from curecast.present.thumbnails import thumbnails
from curecast.quality.advice import CONCERN, Forecast
from curecast.quality.conformity import CONCERNS, FAILS, INCOMPLETE, Conformity
from curecast.quality.drift import CONFIRMED, DOWN, STABLE, UP, Drift
from curecast.quality.findings import LOW_BATCH
from curecast.quality.tolerance import ACT, DOUBT, FINE
from curecast.quality.track_record import TrackRecord
from curecast.reader.reading import ReadReport
from curecast.register.pending import latest_date
from curecast.register.register import Register

MAX_THUMBNAILS, MAX_EXAMINED, MAX_CHARTS = 600, 500, 4
RECENT = pd.Timedelta(days=90)
"""An older failure or odd result stays in its section, but is no longer first in line."""
FAILURES = "Failed checks, latest first"
_NAMED = ["batch", "source", "mix_code", "cast_date", "required_mpa"]
_FORECAST = [*_NAMED, "mean_mpa", "lower_mpa", "upper_mpa", "p_meets", "advice", "outside"]
_MEASURED = [*_NAMED, "measured_mpa", "status", "p_meets_56", "p_meets_90", "advice"]
_CONCRETE = ["concrete", "verdict", "strength_class", "criteria", "results", "period_from"]


def report(
    register: Register, sections: Mapping[str, Section], title: str, producer: str, units: str
) -> str:
    """The whole report, as of the register's latest test, with what needs attention first."""
    # Within a concern, each section's first item comes before any section's second.
    items = [pair for section in sections.values() for pair in enumerate(section.attention)]
    ranked = [item for _, item in sorted(items, key=lambda pair: (-pair[1].concern, pair[0]))]
    unchecked = [h.lower() for h in ("Conformity", "Drift") if sections[h].left_out]
    notes = [f"Not checked: {heading}, for want of data." for heading in unchecked]
    lead = "" if ranked else "Nothing, in the checks that this register allows."
    parts = {"Needs attention": Section(lead, notes=notes, attention=ranked)}
    parts |= {heading: replace(section, attention=()) for heading, section in sections.items()}
    today, counts = (
        latest_date(register),
        f"{len(register):,} batches, {len(register.results):,} results",
    )
    subtitle = " · ".join(filter(None, (title, counts, today and f"as of {today:%Y-%m-%d}")))
    footer = (
        "A forecast is advice, never a certificate of conformity: only the section on conformity "
        "applies a standard, and it uses measured results alone."
    )
    return document(
        "Concrete quality report", parts, producer, units, subtitle=subtitle, footer=footer
    )


def pending(found: Forecast, units: str) -> Section:
    if found.table.empty:
        raise InputError("Nothing is pending: every batch has its result.")
    blank = {"advice": "", "reason": "", "required_mpa": float("nan"), "row": found.rows}
    table = found.table.assign(**{name: x for name, x in blank.items() if name not in found.table})
    waiting, late = (table[table["status"] == status] for status in ("pending", "overdue"))
    attention = [
        Attention(CONCERN[row.advice], row.advice, f"Batch {row.batch}", row.reason)
        for row in table.drop(late.index).itertuples()
        if CONCERN.get(row.advice)
    ]
    if len(late):
        why = "Long past the test date with no result. Find the specimens or the record."
        attention.insert(0, Attention(DOUBT, "overdue", f"Batches: {len(late):,}", why))
    if len(unjudged := waiting[waiting["advice"] == ""]):
        why = unjudged["reason"].iloc[0] or "No strength is specified for them."
        attention.append(Attention(DOUBT, "not checked", f"Batches: {len(unjudged):,}", why))
    lead = (
        f"{len(waiting):,} await their result, riskiest first. Each band is the 90% range of a "
        "test result at one stage, and the bars show how it narrowed at the specified age. "
        "Dots are results, and the dashed line is the specified strength."
    )
    tables = {
        "Failed, or not to be believed": table.drop([*waiting.index, *late.index]).filter(
            _MEASURED
        ),
        "Further pending batches": waiting[MAX_THUMBNAILS:].filter(_FORECAST),
        "Overdue: long past their test date": late.filter(_FORECAST),
    }
    cards = [card for _, card in sorted(_cards(found, waiting[:MAX_THUMBNAILS], units))]
    return Section(lead, tables, notes=found.notes, cards=cards, attention=attention)


def _cards(found: Forecast, table: pd.DataFrame, units: str) -> Iterator[tuple[int, Any]]:
    """Each row with its thumbnail, after its place in the table."""
    for age, alike in table.groupby("age_days"):
        batches, required = found.batches.select(alike["row"].to_numpy()), alike["required_mpa"]
        curves = thumbnails(found.forecaster, batches, age, required.to_numpy(), units)
        for (place, row), curve in zip(alike.to_dict("index").items(), curves, strict=True):
            yield place, row | {"concern": CONCERN.get(row["advice"]), "curve": curve}


def conformity(found: Conformity, units: str) -> Section:
    table, months = found.table, found.by_month
    tally = ", ".join(f"{v}: {n:,}" for v, n in table["verdict"].value_counts(sort=False).items())
    lead = (
        f"Measured results only. Each verdict is for the current period. {tally.capitalize()}. "
        "Spare is that period's mean less the target mean."
    )
    brief = table[[*_CONCRETE, "earlier_failures", "last_failure", *table.filter(like="_mpa")]]
    latest = months[months["month"].isin(sorted(set(months["month"]))[-12:])]
    tables = {
        "": with_pills(brief, "verdict", CONCERNS),
        "The latest 12 months: results, and ✗ for failed checks": grid(latest),
        FAILURES: found.failures.drop(columns="first_date"),
        "Not assessed": found.left_out,
    }
    recent, attention = table[~(table["period_to"] < table["period_to"].max() - RECENT)], []
    for row in recent.sort_values("last_failure", ascending=False).itertuples():
        day = Display().number(row.last_failure)
        why = {
            FAILS: f"A check ({row.criteria}) failed{day and f', last with one cast on {day}'}.",
            INCOMPLETE: "A result of the period could not be assessed, and may be low. Correct it.",
        }
        if row.verdict in why:
            attention.append(
                Attention(CONCERNS[row.verdict], row.verdict, row.concrete, why[row.verdict])
            )
    drawn = charts.conformity_charts(found, units, MAX_CHARTS)
    return Section(lead, tables, drawn, found.notes, attention=attention)


def drift(found: Drift, units: str) -> Section:
    lead = (
        "Each batch is compared with the earlier batches of its source, from its early result "
        "on. A rise is a reason to review the cement content, after checking conformity."
    )
    brief = found.table.drop(columns=["shift_pct", "began", "raised"])
    tables = {
        "": with_pills(brief, "status", {DOWN: ACT, UP: DOUBT, STABLE: FINE}),
        "Causes": found.causes[found.causes["standing"].astype(bool)].drop(columns="standing"),
        "Corrections by mix": found.corrections,
        "Alarms, latest first": found.alarms.sort_values("raised")[::-1],
    }
    attention = []
    for row in brief[brief["status"] == DOWN].itertuples():
        text = "{why}" + " About {kg:kg_m3} more cement would correct it." * (
            row.cement_change_kg_m3 > 0
        )
        why = Note(text, why=row.reason, kg=row.cement_change_kg_m3)
        attention.append(
            Attention(ACT if row.evidence == CONFIRMED else DOUBT, "drift", row.source, why)
        )
    drawn = charts.drift_charts(found, units, 2 * MAX_CHARTS)
    return Section(lead, tables, drawn, found.notes, attention=attention)


def diagnosis(found: pd.DataFrame, register: Register) -> Section:
    examined = min(int((register.latest_ages() > 0).sum()), MAX_EXAMINED)
    low = found[found["finding"] == LOW_BATCH]
    if "cast_date" in low and (today := latest_date(register)):
        low = low[~(low["cast_date"] < today - RECENT)]
    actions = found[["finding", "action"]].drop_duplicates().to_numpy()
    return Section(
        f"Of the latest {examined:,} tested batches, {len(found):,} stand out. "
        "Up to one in 100 does so by chance. Being odd removes none from conformity.",
        {"": found.drop(columns=["action", "age_days"])},
        notes=[f"{finding.capitalize()}: {action}" for finding, action in actions],
        attention=[
            Attention(DOUBT, LOW_BATCH, f"Batch {r.batch}", r.evidence) for r in low.itertuples()
        ],
    )


def track_record(found: TrackRecord, units: str) -> Section:
    return Section(
        found.description, {"": found.scores}, [research.accuracy(found.forecasts, units)]
    )


def reading(found: ReadReport, register: Register) -> Section:
    lead = (
        f"{len(register):,} batches with {len(register.specimens):,} specimens, of which "
        f"{int(register.specimens['void'].sum()):,} are void and not used."
    )
    return Section(lead, {"": found.summary, "Worth a look": found.findings}, notes=found.notes)
