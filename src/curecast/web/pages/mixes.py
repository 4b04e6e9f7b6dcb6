"""The lab's materials and mixes, and one mix with its amounts to type or slide."""

import re
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pandas as pd
from fastapi import APIRouter, Response
from sqlalchemy import func, select

from curecast.api.forecast import judge_of
from curecast.api.model import Model, fit
from curecast.arrays import Floats
from curecast.design.materials import catalogue as with_defaults
from curecast.design.materials import read_figures
from curecast.design.plant import Plant
from curecast.errors import InputError
from curecast.model.forecasts import summary
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.notes import joined
from curecast.quality.plant_state import plant_states
from curecast.reader.vocabulary import snake_case
from curecast.register.columns import FACTORS, MATERIALS, PAPERWORK, SPECIFIED_AGE_DAYS
from curecast.register.grades import find_grade
from curecast.register.materials import Role, defaults
from curecast.register.recipes import ratios
from curecast.register.register import Register
from curecast.web import recipes, schemas
from curecast.web.board import LEVEL
from curecast.web.pages.display import PageDisplay, rows_of
from curecast.web.pages.visit import Visit, Visited, see
from curecast.web.refusals import Conflict, Refusal, blaming
from curecast.web.store import batches, catalogue, changes, tables
from curecast.web.store.records import Specimen, to_register

_FIGURES = ("relative_density", "co2_kg_kg", "price_per_tonne")
_TAKEN = {*schemas.NewBatch.model_fields, *Specimen._fields, *PAPERWORK, *FACTORS}
_TAKEN |= {"row", "binder", "cost", "choice", "volume_m3"}
_ORDINARY = ("cement", "water", "superplasticiser", "fine_aggregate", "coarse_aggregate")
_ASKED = ("air_pct", "specified_age_days")
_SLIDES_TO = {"cement": 600, "addition": 300, "water": 250, "fine": 1300, "coarse": 1300}

router = APIRouter()


@dataclass(frozen=True, eq=False)
class AtPlant(Forecaster):
    """Forecasts as a design makes them: with the plant's air and its drift."""

    model: Model
    plant: Plant

    def predict(self, batches: Register, ages: Floats) -> Predictive:
        return self.plant.adjusted(self.model.forecaster.predict(batches, ages))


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
        figures = {name: visit.show.typed(visit[name], "") for name in _FIGURES if visit[name]}
        with blaming("figures"):
            row = pd.DataFrame([{"material": "cement", **figures}])
            figures = dict(read_figures(row).get("cement", {}))
        catalogue.save(connection, recipes.MATERIAL, name, figures | {"role": role})
        if name in batches.inputs(connection):
            batches.declare(connection, {name: role})
        change = changes.current(connection)
    return visit.saved(f"Saved {name.replace('_', ' ')}.", change)


@router.get("/mixes")
def mixes(visit: Visited) -> Response:
    typed, ids = visit.kept(recipes.MIX), batches.matching(**visit.chosen)
    codes = {*visit.connection.scalars(ids.with_only_columns(tables.batches.c.mix_code).distinct())}
    codes |= {code for code in typed if visit.chosen["mix_code"] in ("", code)}
    return visit.render("mixes.html", codes=sorted(filter(None, codes)), typed=typed)


@router.get("/mix")
def explorer(visit: Visited, code: str = "") -> Response:
    connection, roles, which = visit.connection, visit.roles, (code, visit.chosen["source"])
    state = changes.latest(connection), which  # Every move of a slider asks again.
    mix = visit.service.remembered("mix", state, lambda: recipes.mix_of(connection, *which))
    asked = visit.show.checked(schemas.Details, visit.values(["cement_type"], _ASKED)).facts
    asked, baseline, edited = mix | asked, mix["recipe"], "units" in visit.fields
    schemas.roles_of("recipe", given := visit.recipe(), roles)
    visit.show = visit.display()  # The address may hold amounts in other units.
    tested: dict[str, Floats] = {}
    try:
        plant = (there := _at_plant(visit, asked)).plant
        tested = dict(zip(plant.names, plant.tested.T, strict=True)) if len(plant.rows) else {}
        if tested and not (code or baseline):
            typical = np.abs(plant.tested - np.median(plant.tested, axis=0)).sum(axis=1).argmin()
            baseline = {name: float(kg[typical]) for name, kg in tested.items()}
        age = asked.get("specified_age_days", SPECIFIED_AGE_DAYS)
        values = _compared(visit, there, given if edited else baseline, baseline, age)
    except InputError as error:
        values = {"now": None, "why_not": joined(error.problems)}
    amounts, plans = given if edited else baseline, visit.service.board.plans(connection)
    usual = [name for name in roles if amounts.get(name) or np.any(tested.get(name))]
    usual += [*visit.kept(recipes.MATERIAL), *(() if tested else _ORDINARY)]
    values["sliders"] = [
        _slider(name, role, amounts.get(name, 0.0), tested.get(name, np.zeros(1)), visit.show)
        for name, role in roles.items()
    ]
    plan = plans.get(code) or plans.get("") or {7: 1, 28: 2}
    values["plan"] = [f"{age:g}" for age in sorted(plan) for _ in range(int(max(1, plan[age])))]
    return visit.render("mix.html", code=code, mix=asked, usual=usual, **values)


@router.post("/mix")
def save_mix(visit: Visited) -> Response:
    values = visit.values(["code", *recipes.INHERITED], ["specified_age_days", "delivered_m3"])
    values["recipe"] = visit.recipe()
    values["plan"] = [visit.show.typed(age, "") for age in re.findall(r"[^,;\s]+", visit["plan"])]
    sent = visit.show.checked(schemas.Mix, values)
    if not sent.code:
        raise Refusal("code", "Give the mix a code.")
    with visit.service.database.writing(f"Saved the mix {sent.code}") as connection:
        schemas.roles_of("recipe", sent.recipe, roles := recipes.materials(connection))
        held = {roles[name] for name in sent.recipe}
        if held and not ("water" in held and held & {"cement", "addition"}):
            raise Refusal("recipe", "A recipe needs its binder and its water.")
        usual = catalogue.settings(connection).specimen or batches.usual_specimen(connection)
        grade = find_grade(sent.strength_class or "")
        if grade and not (grade.shape or sent.specimen or usual) and "/" in grade.name:
            raise Refusal("specimen", "Choose the specimen: that class has a figure for each kind.")
        code = recipes.as_known(connection, "mix_code", sent.code)
        if code != visit["was.code"] and code in recipes.known(connection) and not visit["confirm"]:
            raise Conflict("confirm", f"There is a mix {code} already. Replace it?")
        content = sent.model_dump(exclude={"code"}, exclude_unset=True)
        catalogue.save(connection, recipes.MIX, code, content)
    return see("/mix", code=code, saved=1)


def _at_plant(visit: Visit, asked: dict[str, Any]) -> AtPlant:
    """The chosen plant as it is today, where any material may be tried."""
    if not visit.fitted and not batches.is_empty(visit.connection):
        raise InputError(visit.service.why_no_model(visit.connection))
    model, typed = visit.fitted.strength if visit.fitted else fit(), visit.kept(recipes.MATERIAL)
    figures = {name: {"role": role} | typed.get(name, {}) for name, role in visit.roles.items()}
    stated = {"source": visit.chosen["source"] or None, "cement_type": asked.get("cement_type")}

    def build() -> Plant:
        register = model.register or to_register([], {})
        new = [name for name in figures if not (register.numbers(name) >= 0).any()]
        plant = Plant.of(register, figures, new=new, **stated)
        cement, source = (plant.conditions.get(name, "") for name in ("cement_type", "source"))
        own = cement and register  # Each cement has its own mill certificate.
        states = plant_states(register, model.forecaster, cement) if own else judge_of(model).plants
        state = states.get(source)
        return replace(plant, state=state, covariates=state.covariates) if state else plant

    plant = visit.service.remembered(repr(stated), (visit.fitted, figures), build)
    return AtPlant(model, replace(plant, air_pct=asked["air_pct"]) if "air_pct" in asked else plant)


def _compared(visit: Visit, there: AtPlant, recipe: Any, baseline: Any, age: float) -> Any:
    """The figures of a recipe `now`, and of its baseline `before`."""
    if not any(recipe.values()):
        raise InputError("Type the amounts, and the forecast appears here.")
    plant, ages = there.plant, np.full(2, age)
    amounts = np.array([[r.get(m, 0.0) for m in plant.names] for r in (recipe, baseline or recipe)])
    pair = plant.batches(amounts)
    figures = summary(there.predict(pair, ages[:1])[:, 0], LEVEL, "_mpa") | ratios(pair)
    if slump := visit.fitted and visit.fitted.slump:
        figures |= summary(slump.forecaster.predict(pair), LEVEL, "_mm")
    now, before = rows_of(pd.DataFrame({**plant.footprint(amounts), **figures, "age_days": ages}))
    now["outside"] = there.model.envelope.outside_at(pair, np.arange(2), ages)[0]
    first, second = (pair.select(np.array([row])) for row in (0, 1))
    curve = visit.show.curve(there, first, before=second if baseline else None, ages=age)
    return {"now": now, "before": baseline and before, "curve": curve, "there": there}


def _slider(name: str, role: str, amount: float, tested: Any, show: PageDisplay) -> dict[str, Any]:
    """The tested range in the reader's unit, or else a usual one, stretched to hold `amount`."""
    ends = (tested.min(), tested.max()) if np.ptp(tested) else (0, _SLIDES_TO.get(role, 20))
    low, high, value = map(show.column(name).unit.from_si, (*ends, amount))
    step = 1 if high > 50 else 0.01
    low, high = np.floor(min(low, value or low)), np.ceil(max(high, value))
    return {"material": name, "min": low, "max": high, "step": step, "value": f"{value:.4g}"}
