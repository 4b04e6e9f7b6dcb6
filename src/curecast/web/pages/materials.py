"""The lab's own densities, carbon factors and prices."""

from typing import Any, get_args

import pandas as pd
from fastapi import APIRouter, Response
from sqlalchemy import func, select

from curecast.design.materials import catalogue as with_defaults
from curecast.design.materials import read_figures
from curecast.reader.vocabulary import snake_case
from curecast.register.columns import FACTORS, MATERIALS, PAPERWORK
from curecast.register.materials import Role, defaults
from curecast.web import recipes, schemas
from curecast.web.pages.visit import Visited
from curecast.web.refusals import Conflict, Refusal, blaming
from curecast.web.store import batches, catalogue, changes, tables
from curecast.web.store.records import Specimen

FIGURES = ("relative_density", "co2_kg_kg", "price_per_tonne")
_TAKEN = {*schemas.NewBatch.model_fields, *Specimen._fields, *PAPERWORK, *FACTORS}
_TAKEN |= {"row", "binder", "cost", "choice", "volume_m3"}

router = APIRouter()


@router.get("/materials")
def materials(visit: Visited) -> Response:
    used, typed = batches.inputs(visit.connection), visit.kept(recipes.MATERIAL)
    roles = dict(sorted(visit.roles.items(), key=lambda pair: pair[0] not in {*used, *typed}))
    values: dict[str, Any] = {"typed": typed, "used": used, "standard": defaults()}
    return visit.render("materials.html", materials=with_defaults(roles, typed), **values)


@router.post("/materials")
def save_material(visit: Visited) -> Response:
    with visit.service.database.writing(f"Saved the material {visit['name']}") as connection:
        roles = recipes.materials(connection)
        name = visit["name"] if visit["name"] in roles else snake_case(visit["name"][:60])
        role = MATERIALS.get(name) or visit["role"]
        if not name or role not in get_args(Role):
            raise Refusal("name", "Give the material a name and a role.")
        held = func.json_extract(tables.batches.c.facts, f'$."{name}"').is_not(None)
        if name not in roles and (name in _TAKEN or connection.scalar(select(held).where(held))):
            raise Conflict("name", f"'{name}' names another column of the register already.")
        figures = {name: visit.show.typed(visit[name], "") for name in FIGURES if visit[name]}
        with blaming("figures"):
            row = pd.DataFrame([{"material": "cement", **figures}])
            figures = dict(read_figures(row).get("cement", {}))
        catalogue.save(connection, recipes.MATERIAL, name, figures | {"role": role})
        if name in batches.inputs(connection):
            batches.declare(connection, {name: role})
        change = changes.current(connection)
    return visit.saved(f"Saved {name.replace('_', ' ')}.", change)
