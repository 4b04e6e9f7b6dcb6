"""Each analysis as a section, with what in it needs attention; and the documents with charts."""

from dataclasses import replace
from typing import Any

import pandas as pd

from curecast.design.review.actions import CUT, STRENGTHEN
from curecast.design.review.review import Review
from curecast.errors import InputError
from curecast.model.protocol import Forecaster
from curecast.notes import Note, Option
from curecast.present import charts, curves, research
from curecast.present.display import Display, Section, document, grid, with_pills
from curecast.quality.advice import CONCERN, Forecast
from curecast.quality.conformity import CONCERNS, FAILS, INCOMPLETE, Conformity
from curecast.quality.diagnosis import LOW_BATCH, diagnose
from curecast.quality.drift import CONFIRMED, DOWN, STABLE, UP, Drift
from curecast.quality.striking import MAX_CURVES, Striking, age_of
from curecast.quality.tolerance import ACT, DOUBT, FINE
from curecast.quality.track_record import TrackRecord
from curecast.reader.reading import ReadReport
from curecast.register.pending import latest_date
from curecast.register.register import Register

MAX_THUMBNAILS, MAX_EXAMINED, MAX_CHARTS = 600, 500, 4
RECENT = pd.Timedelta(days=90)
"""An older failure or odd result stays in its section, but is no longer first in line."""
FAILURES = "Failed checks, latest first"
_ADVICE = "A forecast is advice, never a certificate of conformity."
_NAMED = ["batch", "source", "mix_code", "cast_date", "required_mpa"]
_FORECAST = [*_NAMED, "mean_mpa", "lower_mpa", "upper_mpa", "p_meets", "advice", "outside"]
_MEASURED = [*_NAMED, "measured_mpa", "status", "p_meets_56", "p_meets_90", "advice"]
_CONCRETE = ["concrete", "verdict", "criteria", "results", "period_from"]


def report(register: Register, sections: dict[str, Section], title: str, **frame: Any) -> str:
    """The whole report, as of the register's latest test, with what needs attention first."""
    # Within a concern, each section's first item comes before any section's second.
    items = [pair for section in sections.values() for pair in enumerate(section.attention)]
    ranked = [item for _, item in sorted(items, key=lambda pair: (-pair[1][0], pair[0]))]
    unchecked = [h.lower() for h in ("Conformity", "Drift") if not sections[h].tables]
    notes = [f"Not checked: {heading}, for want of data." for heading in unchecked]
    lead = "" if ranked else "Nothing, in the checks that this register allows."
    parts = {"Needs attention": Section(lead, notes=notes, attention=ranked)}
    parts |= {heading: replace(section, attention=()) for heading, section in sections.items()}
    counts = f"{len(register):,} batches, {len(register.results):,} results"
    today = Display().number(latest_date(register))
    frame["subtitle"] = " · ".join(filter(None, (title, counts, today and f"as of {today}")))
    frame["footer"] = f"{_ADVICE} Only the section on conformity applies a standard."
    return document("Concrete quality report", parts, **frame)


def pending(found: Forecast, units: str) -> Section:
    if found.table.empty:
        raise InputError("Nothing is pending: every batch has its result.")
    blank = {"advice": "", "reason": "", "required_mpa": float("nan"), "row": found.rows}
    table = found.table.assign(**{name: x for name, x in blank.items() if name not in found.table})
    waiting, late = (table[table["status"] == status] for status in ("pending", "overdue"))
    closed = table[table["status"].isin(["failed", "suspect"])]
    attention = [
        (CONCERN[row.advice], row.advice, f"Batch {row.batch}", row.reason)
        for row in table.drop(late.index).itertuples()
        if CONCERN.get(row.advice)
    ]
    if len(late):
        why = "Long past the test date with no result. Find the specimens or the record."
        attention.insert(0, (DOUBT, "overdue", f"Batches: {len(late):,}", why))
    if len(unjudged := waiting[waiting["advice"] == ""]):
        why = unjudged["reason"].iloc[0] or "No strength is specified for them."
        attention.append((DOUBT, "not checked", f"Batches: {len(unjudged):,}", why))
    lead = (
        f"{len(waiting):,} await their result, riskiest first. Each band is the 90% range of a "
        "test result at one stage, and the bars show how it narrowed at the specified age. "
        "Dots are results, and the dashed line is the specified strength."
    )
    tables = {
        "Failed, or not to be believed": closed.filter(_MEASURED),
        "Further pending batches": waiting[MAX_THUMBNAILS:].filter(_FORECAST),
        "Overdue: long past their test date": late.filter(_FORECAST),
    }
    cards = {}
    for age, alike in waiting[:MAX_THUMBNAILS].groupby("age_days"):
        batches, required = found.batches.select(alike["row"].to_numpy()), alike["required_mpa"]
        drawn = curves.thumbnails(found.forecaster, batches, age, required.to_numpy(), units)
        for (place, row), curve in zip(alike.to_dict("index").items(), drawn, strict=True):
            cards[place] = row | {"concern": CONCERN.get(row["advice"]), "curve": curve}
    in_order = [cards[place] for place in sorted(cards)]
    return Section(lead, tables, notes=found.notes, cards=in_order, attention=attention)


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
        FAILURES: found.failures.drop(columns="first_date"),
        "The latest 12 months: results, and ✗ for failed checks": grid(latest),
        "Not assessed": found.left_out,
    }
    recent, attention = table[~(table["period_to"] < table["period_to"].max() - RECENT)], []
    for row in recent.sort_values("last_failure", ascending=False).itertuples():
        day = Display().number(row.last_failure)
        if row.verdict == FAILS:
            why = f"A check ({row.criteria}) failed{day and f', last with one cast on {day}'}."
            attention.append((ACT, FAILS, row.concrete, why))
        elif row.verdict == INCOMPLETE:
            why = "A result of the period could not be assessed, and may be low. Correct it."
            attention.append((DOUBT, INCOMPLETE, row.concrete, why))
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
        why = row.reason
        if (kg := row.cement_change_kg_m3) > 0:
            why = Note("{why} About {kg:kg_m3} more cement would correct it.", why=why, kg=kg)
        attention.append((ACT if row.evidence == CONFIRMED else DOUBT, "drift", row.source, why))
    drawn = charts.drift_charts(found, units, 2 * MAX_CHARTS)
    return Section(lead, tables, drawn, found.notes, attention=attention)


def review(found: Review, units: str) -> Section:
    tables = {"": with_pills(found.summary, "action", {STRENGTHEN: ACT, CUT: FINE})}
    tables |= {"Totals, all plants": found.totals, "To batch": found.batching}
    tables["Reasons"] = found.table[["source", "mix_code", "reason"]]
    drawn = [charts.margin_chart(found, units)] if found.table["margin_mpa"].count() else []
    return Section("", tables, drawn, found.notes)


def diagnosis(judge: Forecaster, register: Register, rules: Any) -> Section:
    found = diagnose(judge, register, rules=rules, latest=MAX_EXAMINED)
    examined = min(int(register.tested().sum()), MAX_EXAMINED)
    low = found[found["finding"] == LOW_BATCH]
    if "cast_date" in low and (today := latest_date(register)):
        low = low[~(low["cast_date"] < today - RECENT)]
    actions = found[["finding", "action"]].drop_duplicates().to_numpy()
    lead = f"Of the latest {examined:,} tested batches, {len(found):,} stand out. Up to one in 100 "
    lead += "does so by chance. Being odd removes none from conformity."
    notes = [f"{finding.capitalize()}: {action}" for finding, action in actions]
    attention = [(DOUBT, LOW_BATCH, f"Batch {row.batch}", row.evidence) for row in low.itertuples()]
    tables = {"": found.drop(columns=["action", "age_days"])}
    return Section(lead, tables, notes=notes, attention=attention)


def track_record(found: TrackRecord, units: str) -> Section:
    chart = research.accuracy(found.forecasts, units)
    return Section(found.description, {"": found.scores}, [chart])


def reading(found: ReadReport, register: Register) -> Section:
    void = register.specimens["void"]
    lead = f"{len(register):,} batches, {len(void):,} specimens. Void and unused: {void.sum():,}."
    return Section(lead, {"": found.summary, "Worth a look": found.findings}, notes=found.notes)


def striking_record(found: Striking, units: str = "si", producer: str = "") -> str:
    """The record of an SI result."""
    if found.curves.empty:
        text, remedy = "A record is for at most {most} batches.", "Name them with {batches}."
        raise InputError(Note(text, most=MAX_CURVES, remedy=remedy, batches=Option("batches")))
    pages: dict[str, Section] = {}
    for _, row in found.table.iterrows():
        facts = {
            "Mix": row.get("mix_code"),
            "Cast": row.get("cast_date"),
            "Needed": Note("{strength_mpa:mpa}, {sure:g}% sure", sure=100 * row.confidence, **row),
            "Age needed": age_of(row.age_days) if pd.notna(row.age_days) else "no answer",
            "Ready": f"{row.ready_at:%Y-%m-%d %H:%M}" if pd.notna(row.get("ready_at")) else "",
            "By": row.basis,
        }
        if pd.notna(row.get("mean_now_mpa")):
            text = "{mean_now_mpa:mpa}, and at least {lower_now_mpa:mpa}"
            facts["At the end of the log"] = Note(text, **row)
        own = found.specimens[found.specimens["batch"] == row.batch].drop(columns="batch")
        pages[f"Batch {row.batch}"] = Section(
            facts=facts,
            attention=[(DOUBT, "caution", "", row.caution)] if row.caution else [],
            tables={"Results so far": own},
            charts=[charts.striking_chart(found, row.batch, units)],
            notes=found.notes,
            new_page=bool(pages),
        )
    frame = {"signatures": ("Authorised by", "Date and time"), "footer": _ADVICE}
    return document("Striking record", pages, units, producer=producer, **frame)
