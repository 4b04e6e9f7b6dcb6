"""The library's analyses as parts of a page and as documents. They run in a worker."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

import curecast as api
from curecast.design.materials import catalogue as with_defaults
from curecast.design.review.actions import CUT, STRENGTHEN
from curecast.errors import InputError
from curecast.evaluation.efficiency import material_cards
from curecast.present import charts, research, sections
from curecast.present.display import with_pills
from curecast.present.documents import Section
from curecast.present.rendering import specification
from curecast.quality.tolerance import ACT, FINE
from curecast.quality.track_record import track_record as score
from curecast.reader.reading import Upload
from curecast.register.register import Register
from curecast.register.writing import to_xlsx
from curecast.web.jobs import Snapshot
from curecast.web.pages.display import Display
from curecast.web.pages.visit import filled, link

MAX_OPENED = 50


@dataclass(frozen=True)
class View(Snapshot):
    """The database for one reader, whose filter chooses what is shown and alters no verdict."""

    query: Mapping[str, str]
    units: str

    @property
    def period(self) -> dict[str, Any]:
        return {"since": self.query["start"] or None, "until": self.query["end"] or None}

    @property
    def heading(self) -> dict[str, Any]:
        """The keywords that every document takes."""
        return {"producer": self.settings.producer, "units": self.units, **self.judging}

    def chosen(self, *parts: str) -> Register:
        """The batches that pass the filter, or these parts of it."""
        passes, cast = np.ones(len(self.register), bool), self.register.cast_dates()
        for name in filter(self.query.get, parts or self.query):
            if name in ("start", "end"):
                day = np.datetime64(self.query[name])
                passes &= cast >= day if name == "start" else ~(cast > day)
            else:
                passes &= self.register.labels(name) == self.query[name]
        if len(passes) and not passes.any():
            raise InputError("No batch passes the filter.")
        return self.register if passes.all() else self.register.select(passes)

    def narrowed(self, found: Any, *names: str) -> Any:
        """A result whose tables of these names keep only their rows about the chosen batches."""
        chosen, tables = self.chosen(), {name: getattr(found, name) for name in names}
        for column in ("source", "mix_code", "batch"):
            hidden = set(self.register.labels(column)) - {"", *chosen.labels(column)}
            tables |= {n: t[~t[column].isin(hidden)] for n, t in tables.items() if column in t}
        if plant := self.query["source"]:
            tables |= {
                n: t[t["source"].isin([plant, ""])] for n, t in tables.items() if "source" in t
            }
        return replace(found, **tables)


def part(now: View, name: str, by: str) -> str:
    """A part of a page. One that the data cannot support says why, and is no error."""
    makers = {"drift": _drift, "testing": _testing, "review": _review, "cards": _cards}
    try:
        makers |= {"conformity": partial(_conformity, by=by), "track-record": _track_record}
        section = makers[name](now)
    except InputError as error:
        section = Section(left_out=error.problems)
    linked = partial(_linked, now.query, set(now.register.labels("source")))
    values = {"section": section, "linked": linked, "failures": sections.FAILURES}
    return filled(
        "analysis.html", Display(now.units, now.register.materials), spec=specification, **values
    )


def _conformity(now: View, by: str) -> Section:
    """Its cards are the latest failed checks, each with its results."""
    found = api.conformity(now.register, by=by, **now.period, **now.judging)
    # A group may begin before the period.
    whole = api.conformity(now.register, by=by, **now.judging) if now.query["start"] else found
    concretes = now.narrowed(found, "results").results["concrete"]
    tables = {name: getattr(found, name) for name in ("table", "checks", "results")}
    tables = {name: table[table["concrete"].isin(concretes)] for name, table in tables.items()}
    found = now.narrowed(replace(found, **tables), "left_out")
    groups, opened = whole.results.set_index("batch", drop=False).groupby("concrete"), []
    for check in found.failures[:MAX_OPENED].to_dict("records"):
        own = groups.get_group(check["concrete"]).drop(columns="concrete")
        opened.append(check | {"results": own.loc[check["first_batch"] : check["last_batch"]]})
    return replace(sections.conformity(found, now.units), cards=opened)


def _drift(now: View) -> Section:
    found = now.narrowed(api.drift(now.chosen("end")), "table", "causes", "corrections", "alarms")
    return sections.drift(found, now.units)


def _testing(now: View) -> Section:
    found = api.testing(now.chosen())
    return Section("", {"": found.table}, notes=found.notes)


def _reviewed(now: View) -> Any:
    volumes = [(code, m3) for code, mix in now.mixes.items() if (m3 := mix.get("delivered_m3"))]
    yearly = pd.DataFrame(volumes, columns=["mix_code", "volume_m3"]) if volumes else None
    found = api.review(now.chosen("end"), materials=now.materials, production=yearly, **now.judging)
    return now.narrowed(found, "table", "batching")


def workbook(now: View) -> bytes:
    return to_xlsx(_reviewed(now).sheets(now.units))


def _review(now: View) -> Section:
    found = _reviewed(now)
    tables = {"": with_pills(found.summary, "action", {STRENGTHEN: ACT, CUT: FINE})}
    tables |= {"Totals, all plants": found.totals, "To batch": found.batching}
    tables["Reasons"] = found.table[["source", "mix_code", "reason"]]
    drawn = [charts.margin_chart(found, now.units)] if found.table["margin_mpa"].count() else []
    return Section("", tables, drawn, found.notes)


def _cards(now: View) -> Section:
    known = with_defaults(now.register.materials, now.materials)
    found, notes = material_cards(now.chosen(), {name: it.co2_kg_kg for name, it in known.items()})
    if not found:
        raise InputError(*notes or ["No addition has results at different amounts yet."])
    chart = research.efficiency(found["Efficiency"])
    return Section("", {"": found["Materials"]}, [chart], notes)


def _track_record(now: View) -> Section:
    return sections.track_record(score(now.chosen()), now.units)


def striking(now: View, batch: str, log: Mapping[str, Any], record: bool) -> str:
    """A batch's striking time with its chart, or else its printable record."""
    upload = Upload(log["name"], base64.b64decode(log["content"])) if "content" in log else None
    given: dict[str, Any] = {"temperatures": upload, "log_units": log["units"] or None}
    found = api.striking_time(
        now.register, log["strength_mpa"], batches=[batch], model=now.model, **given
    )
    if record:
        return api.striking_record(found, producer=now.settings.producer, units=now.units)
    chart = specification(charts.striking_chart(found, batch, now.units))
    return filled("striking.html", Display(now.units), batch=batch, found=found, chart=chart)


def report(now: View, title: str) -> str:
    """Of the chosen plant, up to the period's end. Leaving out more would alter its verdicts."""
    plant, end = now.query["source"], now.query["end"]
    title = " · ".join(filter(None, (title, plant, end and f"cast until {end}")))
    given = {"model": now.model, "title": title, "risk": now.settings.risk, **now.heading}
    return api.quality_report(now.chosen("source", "end"), **given)


def submittal(now: View) -> str:
    if not (mix := now.query["mix_code"]):
        raise InputError("Choose the mix in the filter first.")
    given = {"plant": now.query["source"] or None, "materials": now.materials, **now.heading}
    return api.submittal(now.chosen("end"), mix, **given)


def client_report(now: View) -> str:
    """The library sees every batch, since a group may hold other clients' results."""
    client = now.query["client"] or None
    return api.client_report(now.register, client=client, **now.period, **now.heading)


def conformity_grid(now: View) -> str:
    return api.conformity_grid(now.chosen("source"), **now.period, **now.heading)


def _linked(query: Mapping[str, str], plants: set[str], table: pd.DataFrame) -> pd.DataFrame:
    """The table with a link to each batch, and to each mix at its plant."""

    def to(column: str, row: dict[Any, Any]) -> Markup:
        path, key = ("/mix", "code") if column == "mix_code" else ("/pour", "batch")
        own = {key: row[column]} | (
            {"source": row["source"]} if row.get("source") in plants else {}
        )
        return Markup('<a href="{}">{}</a>').format(link(path, **{**query, **own}), row[column])

    rows, columns = (
        table.to_dict("records"),
        table.filter(["batch", "first_batch", "last_batch", "mix_code"]),
    )
    links = {column: [to(column, row) for row in rows] for column in columns}
    return table.assign(**pd.DataFrame(links, table.index, dtype=object))
