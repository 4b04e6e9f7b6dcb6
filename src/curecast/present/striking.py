"""The striking record: a page for each batch, with its temperature and strength curves."""

import pandas as pd

from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.present.charts import striking_chart
from curecast.present.documents import Attention, Section, document
from curecast.quality.striking import MAX_CURVES, Striking, age_of
from curecast.quality.tolerance import DOUBT


def record_html(found: Striking, units: str = "si", producer: str = "") -> str:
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
            attention=[Attention(DOUBT, "caution", "", row.caution)] if row.caution else [],
            tables={"Results so far": own},
            charts=[striking_chart(found, row.batch, units)],
            notes=found.notes,
            new_page=bool(pages),
        )
    signed, footer = (
        ("Authorised by", "Date and time"),
        "A forecast is advice, never a certificate of conformity.",
    )
    return document("Striking record", pages, producer, units, signatures=signed, footer=footer)
