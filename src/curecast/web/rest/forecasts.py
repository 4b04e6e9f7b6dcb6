"""What the model answers: forecasts, due tests and designs."""

import asyncio
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, model_validator

from curecast import __version__
from curecast.design.requirements import MixRequirements
from curecast.errors import InputError
from curecast.register.writing import to_records
from curecast.web import jobs, recipes, schemas
from curecast.web.board import LEVEL, Adviser, Figures
from curecast.web.refusals import blaming
from curecast.web.rest.replies import Chosen, Mixes, Page, Paged, Status
from curecast.web.service import Served
from curecast.web.store import batches, changes
from curecast.web.store.records import Batch

Open = Literal["pending", "overdue", "failed", "suspect"]
Ages = Annotated[list[float] | None, Query(max_length=20)]
Level = Annotated[float, Query(gt=0, le=schemas.MAX_PROBABILITY)]

router = APIRouter()
_waiting: dict[Hashable, dict[Batch, Figures | None]] = {}


class Candidate(schemas.Details):
    batch: schemas.Text = ""
    results: list[schemas.Result] = Field([], max_length=20)


class ForecastRequest(schemas.Sent):
    batches: Annotated[list[Candidate], Field(min_length=1, max_length=schemas.MAX_AT_ONCE)]
    ages: Annotated[list[schemas.Age], Field(min_length=1, max_length=20)] | None = None
    level: schemas.Probability = LEVEL


class DesignRequest(MixRequirements):
    """`required` and `age` may also be sent as `required_mpa` and `age_days`."""

    trials: bool = Field(False, description="The next trial mixes, in place of finished designs.")
    n: int = Field(3, ge=1, le=12)
    baseline: schemas.Text | None = Field(None, description="The mix code or batch to replace.")
    new: list[schemas.Text] = Field([], max_length=10, description="Materials for trials to try.")
    units: Literal["si"] = "si"

    @model_validator(mode="before")
    @classmethod
    def _given(cls, sent: Any) -> Any:
        if not isinstance(sent, dict):
            return sent
        plain = {"required_mpa": "required", "age_days": "age"}
        return {plain.get(name, name): x for name, x in sent.items() if x is not None}


@router.get("/forecasts", response_model=Page[schemas.ForecastRow])
def list_forecasts(service: Served, window: Paged, chosen: Chosen, status: Open = "pending") -> Any:
    """The batches that await their result, or whose result needs attention, riskiest first."""
    pours = service.database.read(service.board.pours, service.required_adviser(), chosen)
    listed = [pour for pour in pours if pour["status"] == status]
    return window.page(listed[window.offset :][: window.limit], len(listed))


@router.get("/forecasts/{batch:path}", response_model=list[schemas.ForecastRow])
async def get_forecast(service: Served, batch: str, age: Ages = None, level: Level = LEVEL) -> Any:
    """One stored batch's forecast at each `age` in days, or else at its specified age."""
    with service.database.reading() as connection:
        found, adviser = batches.get(connection, batch), service.adviser(connection)
    adviser = adviser or await run_in_threadpool(service.required_adviser)
    known = service.forecasts(adviser) if not age and level == LEVEL else {}
    if figures := known.get(key := (found.name, found.content)):
        return [figures]
    with blaming("age"):
        rows = await _forecast(adviser, [found], age, level)
    known[key] = rows[0]
    return rows


@router.post("/forecasts", response_model=list[schemas.ForecastRow])
async def forecast_candidates(service: Served, sent: ForecastRequest) -> Any:
    """Forecast batches without storing them: one row for each batch and age."""
    with service.database.reading() as connection:
        usual, known = batches.usual_specimen(connection), recipes.inputs(connection)
        adviser = service.adviser(connection)
    adviser = adviser or await run_in_threadpool(service.required_adviser)
    inputs, candidates = dict(adviser.inputs), []
    for number, one in enumerate(sent.batches, 1):
        inputs |= one.inputs(known)
        facts = {name: x for name, x in one.facts.items() if x is not None or name in inputs}
        crushed = [specimen for result in one.results for specimen in result.crushed]
        candidates.append(Batch(one.batch or str(number), {"specimen": usual} | facts, crushed))
    with blaming("batches"):
        return await _forecast(replace(adviser, inputs=inputs), candidates, sent.ages, sent.level)


async def _forecast(adviser: Adviser, asked: list[Batch], ages: Any, level: float) -> list[Figures]:
    """Single batches that arrive together, and are judged alike, share one call to the model.

    It costs much the same for one batch as for twenty. It is made on the event loop, since a few
    milliseconds there cost less than threads that keep handing each other the interpreter's lock.
    """
    if ages or level != LEVEL or len(asked) > 1:
        return await run_in_threadpool(adviser.forecast, asked, ages=ages, level=level)
    given = (bool(asked[0].facts.get(name)) for name in ("specimen", "strength_class"))
    key = (adviser.fitted, adviser.settings, *adviser.inputs.items(), *given)
    (group := _waiting.setdefault(key, {}))[asked[0]] = None
    await asyncio.sleep(0)
    if _waiting.get(key) is group:
        with suppress(InputError):  # Each then asks for itself.
            group.update(zip(_waiting.pop(key), adviser.forecast([*group]), strict=True))
    return [group[asked[0]] or adviser.forecast(asked)[0]]


@router.get("/due", response_model=Page[dict[str, Any]])
def list_due_tests(service: Served, window: Paged, chosen: Chosen) -> Any:
    """The tests that are due today, and then the late ones, as `curecast due` lists them."""
    tests = service.database.read(service.board.due, chosen)
    return window.page(to_records(tests.iloc[window.offset :].head(window.limit)), len(tests))


@router.get("/status", response_model=Status)
def get_status(service: Served) -> Any:
    """Which model is answering, whether a refit is due, and the `problem` if the last failed."""
    with service.database.reading() as connection:
        revision, latest = batches.revision(connection), changes.latest(connection)
    # In this order, "not refitting" never comes with the model from before the refit.
    state = {"refitting": service.refits.is_behind(revision), "problem": service.refits.problem}
    model = (fitted := service.refits.current) and {**fitted.about, "notes": fitted.strength.notes}
    return state | {"version": __version__, "revision": latest, "model": model}


@router.post("/designs", response_model=Mixes)
def design(service: Served, sent: DesignRequest) -> Any:
    """The least-carbon recipes that meet the requirements, or the next trials towards them."""
    options = sent.model_dump(include={"n", "baseline", "new"})
    with blaming("requirements"):
        found = service.run(jobs.proposals, sent.trials, sent, options)
    return {"mixes": to_records(found.table), "materials": found.materials, "notes": found.notes}
