"""The main job: where batches will end up, and what to do about them."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from curecast.api.model import STRENGTH, Model, fit
from curecast.errors import InputError
from curecast.model.forecasts import Forecasts, check_level, property_columns
from curecast.notes import Note, Option
from curecast.quality import advice
from curecast.quality.caution import CautiousForecaster
from curecast.quality.requirements import NO_SPECIMEN, NO_STRENGTH, Requirements, day_of
from curecast.quality.specification import Specification, check_strength
from curecast.quality.tolerance import ACT, RiskPolicy
from curecast.reader.reading import RegisterLike, read
from curecast.register.columns import SPECIFIED_AGE_DAYS
from curecast.register.pending import dated, latest_date
from curecast.register.register import Register
from curecast.register.results import Ages, checked_ages, judged_on, with_results_from
from curecast.register.schema import to_si
from curecast.units import check_units

Results = Mapping[float, float | Sequence[float]]
MIN_NEW_BATCHES, MIN_NEW_DAYS = 10, 7
"""So many batches, so long after those that a model learned from, can show a drift of their own."""
_JUDGES: WeakKeyDictionary[Model, CautiousForecaster] = WeakKeyDictionary()
_OF_A_MIX = ["mix_code", "source", "cement_type", "strength_class", "specified_age_days"]
_PUBLISHED = "The mean and range are {method}'s. The chances and advice are the default model's."
_CUBES = "Taken as cubes, which must reach the class's higher figure. For cylinders, give {option}."
_MISDATED = "The last test of {names} is dated long after all others. Check its cast date and age."


def forecast(
    source: RegisterLike | None = None,
    batches: RegisterLike | None = None,
    *,
    results: Results | None = None,
    mix_code: str | None = None,
    cement_type: str | None = None,
    model: Model | None = None,
    ages: Ages = None,
    level: float = 0.9,
    specified_age: float | None = None,
    risk: float | None = None,
    cost_wrong_accept: float | None = None,
    cost_wrong_reject: float | None = None,
    today: datetime.date | str | None = None,
    units: str = "si",
    **specified: Any,
) -> advice.Forecast:
    """Forecast a register's open batches, and advise on those that have a class.

    Args:
        source: A register, a path or a DataFrame. With neither it nor a `model`, the answer rests
            on the built-in prior.
        batches: Forecast every batch of this register, in place of the open ones of `source`.
        results: Or forecast one batch from its results by age, such as `{7: 27.5}`, and its
            `mix_code` and `cement_type` if they are known. A mix gives its class and specimen.
        model: From `fit` or `load`. By default one is fitted to `source`.
        ages: The ages to show, in days. By default, each batch's specified age.
        level: The share of test results that `lower_mpa` to `upper_mpa` should hold.
        specified_age: The age at which a batch that has none of its own is judged; by default 28.
        risk: The accepted chance of falling short; by default 0.1.
        cost_wrong_accept: The cost of accepting weak concrete. With `cost_wrong_reject`, that of
            stopping sound concrete, it sets the risk.
        today: By default, the day of the latest test here or in the model's own register.
        units: With "us", `results` are in psi, and so are columns such as `mean_psi`.
        specified: As for `conformity`: strength_class, required_mpa, specimen, standard, rules.
    """
    check_units(units)
    check_level(level)
    days = None if ages is None else checked_ages(ages)
    if specified.get("required_mpa") and not specified_age and days is not None and len(days) == 1:
        # A bare strength asked for at one early age is wanted by then, as for striking.
        specified_age = min(days[0], SPECIFIED_AGE_DAYS)
    asked = Specification.of(age=specified_age, **specified)
    policy = RiskPolicy.of(risk, cost_wrong_accept, cost_wrong_reject)
    register = None if source is None else read(source, like=model.mapping if model else None)
    model = model or fit(register)
    notes = list(model.notes)
    if results or mix_code or cement_type:
        if batches is not None:
            raise InputError("Give a file of batches, or one batch's results, not both.")
        stated = asked.model_dump(include={"strength_class", "specimen"})
        stated |= {"cement_type": cement_type, "specified_age_days": asked.age}
        facts = _of_mix(register or model.register, mix_code)
        facts |= {name: value for name, value in stated.items() if value}
        batches = _typed(facts, results or {}, asked, units, notes)
    if (given := register if batches is None else read(batches, like=model.mapping)) is None:
        raise InputError("Name a register, the batches to forecast, or one batch's results.")
    if register is not None and given is not register:
        given = with_results_from(register, given)
    known = filter(None, (model.register, register, given))
    date, misdated = (pd.Timestamp(day_of(today), unit="D"), []) if today else dated(*known)
    if misdated:
        notes.append(Note(_MISDATED, kind="date", names=misdated))

    forecaster, chosen, chances = model.forecaster, asked.aged(given), dict[str, Any]()
    if model.target != STRENGTH and not asked.names_strength:
        if days is not None:
            raise InputError(f"{model.target} is forecast once for a batch. Leave out the age.")
        chosen = given.select(np.isnan(given.numbers(model.target))) if batches is None else given
        rows: np.ndarray = np.arange(len(chosen))
        status = np.full(len(chosen), "pending")
        columns = property_columns(forecaster, chosen, model.target, level)
        columns["outside"] = model.envelope.outside(chosen)
    else:
        judge = judge_of(model, given if register is None else register)
        if batches is None:
            last_age = 0 if days is None else days.max()
            status = advice.statuses(judge, chosen, Requirements.of(chosen, asked), date, last_age)
            chosen, status = chosen.select(status != ""), status[status != ""]
        forecaster = judge if model.method == "default" else forecaster
        shown = Forecasts.of(forecaster, chosen, days)
        rows, columns = shown.rows, shown.columns(level)
        columns["outside"] = model.envelope.outside_at(chosen, rows, shown.ages)
        if asked.names_strength or given.labels("strength_class").any():
            needs = Requirements.of(chosen, asked)
            if asked.names_strength and NO_SPECIMEN in needs.problem:
                needs.insist()
            if forecaster is not judge:
                shown = Forecasts.of(judge, chosen, days)
                notes.append(Note(_PUBLISHED, method=model.method))
            columns |= advice.advice_columns(judge, shown, needs, policy, date)
            chances = advice.chances_by_age(shown, needs, np.isnan(columns["p_meets"]))
            notes += *needs.notes, *needs.unjudged()
        elif policy != RiskPolicy() and len(chosen):
            raise InputError(NO_STRENGTH)
        elif (reason := advice.suspicions(judge, chosen, np.zeros(len(chosen)))[rows]).any():
            columns |= {"advice": np.where(reason, advice.HARDENED[ACT], ""), "reason": reason}
    columns |= {"status": status[rows]} if batches is None else {}
    order = advice.riskiest_first(columns)  # By the specified age, so a batch's rows stay together.
    table = {name: values[order] for name, values in (columns | chances).items()}
    for name in table.keys() & {"outside", "reason"}:  # pandas would make notes plain text.
        table[name] = pd.Index(table[name], dtype=object)
    parts = pd.DataFrame(table, copy=False), chosen, rows[order], forecaster, date
    return advice.Forecast(*parts, notes=tuple(notes)).in_units(units)


def default_model(model: Model) -> Model:
    """The model that a batch is judged by: this one, or the default method on its register."""
    return model if model.strength_forecaster and model.method == "default" else fit(model.register)


def judge_of(model: Model, register: Register | None = None) -> CautiousForecaster:
    """What advice rests on: it knows of any drift in the model's register, or in a newer one."""
    if model not in _JUDGES:
        _JUDGES[model] = CautiousForecaster.of(default_model(model).forecaster, model.register)
    judge, old = _JUDGES[model], model.register
    if not register or register is old or len(register) < MIN_NEW_BATCHES:
        return judge
    now, then = latest_date(register), latest_date(old) if old else None
    if not now or (old and then and (now - then).days <= MIN_NEW_DAYS and len(register) < len(old)):
        return judge
    if old and (old := old.select(old.cast_days() < np.nanmin(register.cast_days()))):
        batches = pd.concat([old.batches, register.batches], ignore_index=True)
        texts = batches.select_dtypes(exclude=["number", "datetime", "bool"]).columns
        moved = register.specimens.assign(row=register.specimens["row"] + len(old))
        register = replace(
            register,
            batches=batches.fillna(dict.fromkeys(texts, "")),
            specimens=pd.concat([old.specimens, moved], ignore_index=True),
            materials={**old.materials, **register.materials},
        )
    return CautiousForecaster.of(judge.method, register)


def _of_mix(register: Register | None, code: str | None) -> dict[str, Any]:
    """What a further batch of this mix takes from its latest one."""
    if not register or not code:
        return {}
    if not len(rows := np.flatnonzero(register.labels("mix_code") == code)):
        text, remedy = "No batch has the mix code {code}.", "For a new mix, leave out {option}."
        raise InputError(Note(text, remedy=remedy, code=code, option=Option("mix_code")))
    latest = rows[np.argsort(np.nan_to_num(register.cast_days()[rows]), kind="stable")[-1]]
    facts = register.batches.iloc[latest].filter(_OF_A_MIX).to_dict()
    return facts | {"specimen": judged_on(register)[latest]}


def _typed(
    facts: dict[str, Any], results: Results, asked: Specification, units: str, notes: list[str]
) -> Register:
    """A register of the one batch that a question describes. What is assumed joins `notes`."""
    batch = Register.untested(pd.DataFrame([{"batch": "Your batch", **facts}]), {})
    specimen = facts.get("specimen", "")
    if NO_SPECIMEN in Requirements.of(batch, asked).problem:
        specimen = "cube"
        notes.insert(0, Note(_CUBES, option=Option("specimen", "cylinder")))
    tests = [
        (0, checked_ages(age)[0], to_si(float(value), STRENGTH, units), specimen, "", False)
        for age, values in results.items()
        for value in np.atleast_1d(values)
    ]
    specimens = pd.DataFrame(tests, columns=batch.specimens.columns).astype(batch.specimens.dtypes)
    for strength in specimens[STRENGTH]:
        check_strength(strength, least=0)
    return replace(batch, batches=batch.batches.assign(specimen=specimen), specimens=specimens)
