"""The library's analyses as parts of a page and as documents. They run in a worker."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

import curecast as api
from curecast.api.research import rate_additions
from curecast.errors import InputError
from curecast.notes import joined
from curecast.present import charts, sections
from curecast.present.display import Section
from curecast.present.rendering import specification
from curecast.present.research import efficiency
from curecast.quality.track_record import track_record
from curecast.reader.reading import Upload
from curecast.register.register import Register
from curecast.register.writing import to_xlsx
from curecast.web.jobs import Snapshot
from curecast.web.pages.display import PageDisplay
from curecast.web.pages.visit import filled, link

MAX_OPENED = 50
_OF_A_MEMBER = ["source", "mix_code", "strength_class"]
_LINK = Markup('<a href="{}">{}</a>')


class View(Snapshot):
    """The database for one reader, whose filter chooses what is shown and alters no verdict."""

    def __init__(self, path: Path, with_model: bool, query: Mapping[str, str], units: str) -> None:
        super().__init__(path, with_model)
        self.query, self.units, self.plants = query, units, set(self.register.labels("source"))
        self.period: Any = {"since": query["start"] or None, "until": query["end"] or None}
        self.heading = {"producer": self.settings.producer, "units": units, **self.judging}
        self.show = PageDisplay(units, self.register.materials)

    def part(self, name: str, by: str) -> str:
        """A part of a page. One that the data cannot support says why, and is no error."""
        try:
            section = self._conformity(by) if name == "conformity" else self._section(name)
        except InputError as error:
            section = Section(joined(error.problems))
        values = {"linked": self._linked, "spec": specification, "failures": sections.FAILURES}
        return filled("analysis.html", self.show, section=section, **values)

    def report(self, title: str) -> str:
        """Of the chosen plant, up to the period's end. Leaving out more would alter verdicts."""
        plant, end = self.query["source"], self.query["end"]
        title = " · ".join(filter(None, (title, plant, end and f"cast until {end}")))
        given = {"model": self.model, "title": title, "risk": self.settings.risk, **self.heading}
        return api.quality_report(self._chosen("source", "end"), **given)

    def submittal(self) -> str:
        if not (mix := self.query["mix_code"]):
            raise InputError("Choose the mix in the filter first.")
        given = {"plant": self.query["source"] or None, "materials": self.materials, **self.heading}
        return api.submittal(self._chosen("end"), mix, **given)

    def client_report(self) -> str:
        """The library sees every batch, since a group may hold other clients' results."""
        client = self.query["client"] or None
        return api.client_report(self.register, client=client, **self.period, **self.heading)

    def conformity_grid(self) -> str:
        return api.conformity_grid(self._chosen("source"), **self.period, **self.heading)

    def workbook(self) -> bytes:
        return to_xlsx(self._review().sheets(self.units))

    def striking(self, batch: str, log: Mapping[str, Any], record: bool) -> str:
        """A batch's striking time with its chart, or else its printable record."""
        upload = Upload(log["name"], base64.b64decode(log["content"])) if "content" in log else None
        given: Any = {"temperatures": upload, "log_units": log["units"] or None, "batches": [batch]}
        found = api.striking_time(self.register, log["strength_mpa"], model=self.model, **given)
        if record:
            return api.striking_record(found, producer=self.settings.producer, units=self.units)
        chart = specification(charts.striking_chart(found, batch, self.units))
        return filled("striking.html", self.show, batch=batch, found=found, chart=chart)

    def _conformity(self, by: str) -> Section:
        """Its cards are the latest failed checks, each with its results."""
        assess = partial(api.conformity, self.register, by=by, **self.judging)
        found = assess(**self.period)
        whole = assess() if self.query["start"] else found  # A group may begin before the period.
        concretes = self._narrowed(found, "results").results["concrete"]
        tables = {name: getattr(found, name) for name in ("table", "checks", "results")}
        tables = {name: table[table["concrete"].isin(concretes)] for name, table in tables.items()}
        found = self._narrowed(replace(found, **tables), "left_out")
        results = whole.results.set_index("batch", drop=False)
        mixes = self.register.batches.set_index("batch").filter(_OF_A_MEMBER)
        for check in (opened := found.failures[:MAX_OPENED].to_dict("records")):
            span = results.loc[check["first_batch"] : check["last_batch"]]
            if (own := span["concrete"] == check["concrete"]).sum() < check["results"]:
                # A member's mean also holds its results that stayed in the family.
                own = (mixes.loc[span.index] == mixes.loc[check["last_batch"]]).all(axis=1)
            check["results"] = span[own].drop(columns=["concrete", "unresolved"])
        return replace(sections.conformity(found, self.units), cards=opened)

    def _section(self, name: str) -> Section:
        if name == "drift":
            drift, tables = api.drift(self._chosen("end")), ("causes", "corrections", "alarms")
            return sections.drift(self._narrowed(drift, "table", *tables), self.units)
        if name == "testing":
            return Section("", {"": (rated := api.testing(self._chosen())).table}, (), rated.notes)
        if name == "track-record":
            return sections.track_record(track_record(self._chosen()), self.units)
        if name == "review":
            return sections.review(self._review(), self.units)
        _, found, notes = rate_additions(self._chosen(), self.materials)
        if not found:
            raise InputError(*notes or ["No addition has results at different amounts yet."])
        return Section("", {"": found["Materials"]}, [efficiency(found["Efficiency"])], notes)

    def _review(self) -> Any:
        volumes = [(code, m3) for code, x in self.mixes.items() if (m3 := x.get("delivered_m3"))]
        yearly = pd.DataFrame(volumes, columns=["mix_code", "volume_m3"]) if volumes else None
        given = {"materials": self.materials, "production": yearly, **self.judging}
        return self._narrowed(api.review(self._chosen("end"), **given), "table", "batching")

    def _chosen(self, *parts: str) -> Register:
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

    def _narrowed(self, found: Any, *names: str) -> Any:
        """A result whose tables of these names keep only their rows about the chosen batches."""
        chosen, tables = self._chosen(), {name: getattr(found, name) for name in names}
        for column in ("source", "mix_code", "batch"):
            hidden = set(self.register.labels(column)) - {"", *chosen.labels(column)}
            tables |= {n: t[~t[column].isin(hidden)] for n, t in tables.items() if column in t}
        if at := self.query["source"]:
            tables |= {n: t[t["source"].isin([at, ""])] for n, t in tables.items() if "source" in t}
        return replace(found, **tables)

    def _linked(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with a link to each batch, and to each mix at its plant."""
        links, rows = {}, table.to_dict("records")
        plants = [{"source": r["source"]} if r.get("source") in self.plants else {} for r in rows]
        for column in table.filter(["batch", "first_batch", "last_batch", "mix_code"]):
            path, key = ("/mix", "code") if column == "mix_code" else ("/pour", "batch")
            links[column] = [
                name and _LINK.format(link(path, **{**self.query, **plant, key: name}), name)
                for name, plant in zip(table[column], plants, strict=True)
            ]
        return table.assign(**pd.DataFrame(links, table.index, dtype=object))
