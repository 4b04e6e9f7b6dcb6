"""Designs and trials. Each answer is kept, to download or to add as trial batches."""

from typing import Any
from uuid import uuid4

import pandas as pd
from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from curecast.design import exposure
from curecast.design.properties import SLUMP, measured
from curecast.design.requirements import SLUMP_CLASSES, MixRequirements
from curecast.register.schema import table_in
from curecast.register.writing import to_records, to_xlsx
from curecast.web import entries, jobs, recipes, schemas
from curecast.web.files import XLSX, download
from curecast.web.pages.display import PageDisplay
from curecast.web.pages.visit import SYSTEMS, Visit, Visited, see
from curecast.web.refusals import NotFound, Refusal, blaming
from curecast.web.store import batches, catalogue, changes
from curecast.web.store.database import now
from curecast.web.store.records import Batch

DESIGN = "design"
_TEXTS = ("strength_class", "slump", "exposure", "minimise")
_OF_A_TRIAL = ("source", "cement_type", "specimen", "curing_temp_c")

router = APIRouter()


@router.get("/designs")
def designs(visit: Visited, id: str = "") -> Response:
    kept = dict([*visit.kept(DESIGN).items()][::-1])
    id, roles = id if id in kept else next(iter(kept), ""), visit.roles
    used, typed = batches.inputs(visit.connection), visit.kept(recipes.MATERIAL)
    register = visit.fitted and visit.fitted.strength.register
    optional = [name for name, role in roles.items() if role in ("addition", "admixture", "fibre")]
    values: dict[str, Any] = {
        "kept": kept,
        "optional": [name for name in optional if name in used],
        "untried": [name for name in dict.fromkeys([*typed, *optional]) if name not in used],
        "properties": [name for name in measured(register) if name != SLUMP] if register else [],
        "exposures": exposure.names(),
    }
    return visit.render("designs.html", id=id, answer=kept.get(id), slumps=SLUMP_CLASSES, **values)


@router.post("/designs")
def propose(visit: Visited) -> Response:
    """Requirements go to the library as they were typed, with their units."""

    def number(name: str) -> float | None:
        return visit.show.typed(visit[name], "") if visit[name] else None

    plant, trials = visit.chosen["source"], visit["job"] == "trials"
    values = visit.values(_TEXTS)
    values |= {name: number(name) for name in ("required", "age", "air_pct")}
    if not 0 < (chance := 90 if (typed := number("chance")) is None else typed) < 100:
        raise Refusal("probability", "The chance must lie between 0 and 100%.")
    limits = {name: (number(f"low.{name}"), number(f"high.{name}")) for name in visit.group("low")}
    values["bounds"] = {name: ends for name, ends in limits.items() if ends != (None, None)}
    values |= {"probability": chance / 100, "unavailable": visit.all("unavailable")}
    options = {"n": 4, "new": visit.all("new"), "baseline": visit.chosen["mix_code"] or None}
    with blaming("requirements"):
        wanted = MixRequirements.of(**values, source=plant or None, units=visit.show.units)
        found = visit.service.run(jobs.proposals, trials, wanted, options)
    strength = visit["required"] and f"{visit['required']} {visit.show.unit('mpa')}"
    asked = (strength, *(visit[name] for name in ("strength_class", "slump", "exposure")))
    answer = {
        "title": ", ".join(filter(None, (*asked, *values["bounds"], plant))),
        "trials": trials,
        "made_at": now(),
        "rows": to_records(found.table),
        "materials": [name for name in found.materials if found.table[name].any()],
        "notes": {units: [*map(PageDisplay(units).note, found.notes)] for units in SYSTEMS},
        "facts": {
            "specified_age_days": wanted.age,
            "strength_class": wanted.strength_class or (strength if wanted.required else None),
            "exposure_class": ",".join(wanted.exposure),
            "air_pct": found.air_pct,
        },
    }
    visit.keep("Kept trials" if trials else "Kept designs", DESIGN, id := uuid4().hex[:12], answer)
    return see("/designs", id=id)


@router.get("/designs/{id}.xlsx")
def workbook(visit: Visited, id: str) -> Response:
    answer, units = _kept(visit, id), visit.show.units
    table = table_in(units, pd.DataFrame(answer["rows"]), answer["materials"])
    sheets = {"Mixes": table, "Notes": pd.DataFrame({"note": answer["notes"][units]})}
    return download(to_xlsx(sheets), "trials.xlsx" if answer["trials"] else "designs.xlsx", XLSX)


@router.post("/designs/{id}/trials")
def add_trials(visit: Visited, id: str) -> Response:
    """All of them in one change, or none."""
    answer = _kept(visit, id)
    shared = answer["facts"] | {"trial": True, "cast_date": visit["cast_date"] or None}
    with visit.service.database.writing("Added trials") as connection:
        for number, row in enumerate(answer["rows"]):
            if name := visit[f"name.{number}"]:
                recipe = {m: row[m] for m in answer["materials"] if m in visit.roles}
                own = {column: row[column] for column in _OF_A_TRIAL if row.get(column)}
                facts = shared | own | {"batch": name, "recipe": recipe}
                sent = visit.show.checked(schemas.NewBatch, facts)
                if batches.find(connection, sent.batch):
                    raise entries.name_in_use(sent.batch)
                entries.add(connection, Batch(sent.batch, {}), sent)
        if not changes.current(connection):
            raise Refusal("name", "Name at least one trial.")
    return RedirectResponse("/pours?view=all&mix_code=", 303)  # Trials have no mix code.


@router.post("/designs/{id}/discard")
def discard(visit: Visited, id: str) -> Response:
    return visit.saved("Discarded.", visit.keep("Discarded designs", DESIGN, id, None))


def _kept(visit: Visit, id: str) -> dict[str, Any]:
    if answer := catalogue.get(visit.connection, DESIGN, id):
        return answer
    raise NotFound("id", "Those designs were discarded.")
