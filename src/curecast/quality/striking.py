"""When can we strike? The age at which a batch reaches a strength, with a stated confidence."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.arrays import Floats
from curecast.errors import InputError
from curecast.model.forecasts import identity, stages
from curecast.model.protocol import Forecaster
from curecast.notes import Note, Option, joined
from curecast.quality import maturity
from curecast.quality.caution import CautiousForecaster, mix_medians
from curecast.quality.maturity import CuredResult, InPlaceCurve, Logs, TemperatureLog
from curecast.quality.outliers import voided
from curecast.quality.rules import Rules
from curecast.register.recipes import mixes
from curecast.register.register import Register
from curecast.register.results import comparable_results

AGES, DAYS = np.geomspace(0.5, 365, 41), np.geomspace(1 / 24, 365, 240)
HOURS_BELOW_DAYS = 3.0
MAX_CURVES = 20
LATEST_OF_MIX = 15
"""How many of a mix's latest site-cured results calibrate its curve."""


class Question(NamedTuple):
    strength: float
    confidence: float
    function: str
    rules: Rules


@dataclass(frozen=True, eq=False, repr=False)
class Striking(Analysis):
    """When each batch is strong enough: in the tank, `lab_age_days`, and in place, `age_days`."""

    batches: Register
    pours: list[InPlaceCurve]

    @property
    def specimens(self) -> pd.DataFrame:
        """The batches' own results, in SI units."""
        results = self.batches.results.replace({"curing": {"": "tank"}})
        results["batch"] = self.batches.labels("batch")[results["row"]]
        return results[["batch", "age_days", "curing", "specimen", "count", "strength_mpa"]]

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Temperature and strength against time, in SI units, for up to `MAX_CURVES` batches."""
        drawn = map(_drawn, self.pours, self.table.to_dict("records"))
        return pd.concat(drawn if len(self.pours) <= MAX_CURVES else [pd.DataFrame()])

    @property
    def summary(self) -> pd.DataFrame:
        """The answer in hours where it is under three days."""
        spare = list(self.table.filter(regex="^(strength|confidence|cast|mix|tank|activation)"))
        spare += ["lab_age_days"] * self.table["lab_age_days"].equals(self.table["age_days"])
        days = self.table["age_days"].where(self.table["age_hours"].isna())
        return self.table.assign(age_days=days).drop(columns=spare)


def striking_ages(
    method: Forecaster, batches: Register, history: Register, asked: Question, logs: Logs
) -> Striking:
    """See `curecast.striking_time`. The site-cured results of `history` calibrate their mixes."""
    names, casts = batches.labels("batch"), batches.cast_days()
    tank = method.predict(tank_cured(batches), ages := np.unique(AGES.clip(*method.age_limits)))
    week, month = (tank.mean[:, np.abs(np.log(ages / age)).argmin()] for age in (7, 28))
    laws = maturity.maturity_functions(asked.function, batches, week / month.clip(0.1), asked.rules)
    # A batch with a result in doubt has no curve, and so no answer.
    judge = CautiousForecaster(method, mix_medians(history))
    tank.location[batches.specimen_column("row")[list(judge.too_strong(batches))]] = np.nan
    tank.location[batches.labels("unreadable") != ""] = np.nan
    youngest = np.fmin.reduce(comparable_results(history)[1], initial=np.nan)
    on_site, in_tank = (_results(batches, site, {}) for site in (True, False))
    of_mix, pours, answers = _of_mixes(judge, batches, history, logs), [], []
    for row, law in enumerate(laws):
        log = _from_casting(logs.get(names[row]) or logs.get(""), casts[row], names[row])
        pours.append(InPlaceCurve(tank[row], ages, log, law).calibrated(on_site[row], of_mix[row]))
        answers.append(_answer(pours[row], asked, on_site[row], in_tank[row], youngest))
    table: dict[str, Any] = identity(batches) | {"stage": stages(batches)}
    table |= {"strength_mpa": float(asked.strength), "confidence": asked.confidence}
    table |= {name: [each.get(name) for each in answers] for name in max(answers, key=len)}
    table["site_cured"] = pd.Index(table["site_cured"], dtype=object)  # Notes keep their type.
    notes = _notes({each.get("tank_c") for each in answers})
    return Striking(pd.DataFrame(table), batches, pours, notes=tuple(notes))


def _results(register: Register, site: bool, logs: Logs) -> defaultdict[int, list[CuredResult]]:
    """Each batch's site-cured results, or else its tank-cured ones, by age."""
    results, names, found = register.result_columns, register.labels("batch"), defaultdict(list)
    for n in np.flatnonzero((results["curing"] == "site") == site):
        row, age, mpa = (results[name][n] for name in ("row", "age_days", "strength_mpa"))
        found[row].append(CuredResult(age, mpa, logs.get(names[row])))
    return found


def _of_mixes(
    judge: CautiousForecaster, batches: Register, history: Register, logs: Logs
) -> defaultdict[int, list[CuredResult]]:
    """For each batch, the latest credible site-cured results of its mix's others, cast no later."""
    if results := _results(history, True, logs):
        history = history.select(np.array(list(results)))
        results = _results(voided(history, judge.too_strong(history)), True, logs)
    found, mix = defaultdict[int, list[CuredResult]](list), np.zeros(len(history) + len(batches))
    if not results:
        return found
    if columns := [name for name in ("mix_code", *history.materials) if history.has(name)]:
        both = pd.concat([each.batches.reindex(columns=columns) for each in (history, batches)])
        mix[:] = mixes(Register.untested(both.fillna({"mix_code": ""}), history.materials))
    casts, names = history.cast_days(), history.labels("batch")
    rows = np.array(list(results))[np.argsort(casts[list(results)], kind="stable")]
    asked = zip(batches.labels("batch"), batches.cast_days(), mix[len(history) :], strict=True)
    for row, (name, cast, own) in enumerate(asked):
        alike = rows[(mix[rows] == own) & ~(casts[rows] > cast) & (names[rows] != name)]
        found[row] = [each for n in alike[-LATEST_OF_MIX:] for each in results[n]][-LATEST_OF_MIX:]
    return found


def _from_casting(log: TemperatureLog | None, cast: float, name: str) -> TemperatureLog | None:
    """A log that starts days after the pour is of older concrete. One from before it is refused."""
    if not log or (start := log.start) is None or np.isnan(cast):
        return log
    if (late := start.timestamp() // 86_400 - cast) < 0:
        text = "The log starts on {start:%Y-%m-%d}, before batch {name} was cast."
        remedy = "Name its batch with {batch}, or remove the readings from before the pour."
        raise InputError(Note(text, start=start, name=name, remedy=remedy, batch=Option("batches")))
    return TemperatureLog(log.days + late, log.celsius, start - pd.Timedelta(days=late))


def _answer(
    curve: InPlaceCurve,
    asked: Question,
    site: list[CuredResult],
    tank: list[CuredResult],
    youngest: float,
) -> dict[str, Any]:
    """A batch's row. No age is earlier than the tank's first, or a specimen that fell short."""
    log, strength, risk = curve.log, asked.strength, 1 - asked.confidence
    low_on_site, low_in_tank = (
        1.02 * max((each.age for each in own if each.mpa < strength), default=0)
        for own in (site, tank)
    )
    needed = max(low_in_tank, curve.ages[0])
    days = lab_age = _first_reached(curve.tank.quantile(risk), curve.ages, strength, needed)
    basis = "lab-cured specimens"
    if log or curve.pace < 1 or low_on_site:
        earliest = np.interp(needed, curve.maturity(DAYS), DAYS, right=np.nan) if log else lab_age
        assured = curve.at(DAYS).quantile(risk)
        days = _first_reached(assured, DAYS, strength, np.maximum(earliest, low_on_site))
        basis = f"{asked.function.title()} maturity" if log else "site-cured results"
    hours = _hours(days) if days < HOURS_BELOW_DAYS else np.nan
    answer: dict[str, Any] = {"age_days": days, "age_hours": hours}
    doubted = np.isnan(curve.level * curve.tank.location[0])
    untested, fell_short = not site and lab_age < youngest, site and site[-1].mpa < strength
    cautions = {
        "one of its results cannot be read, or be true: correct it first": doubted,
        "not reached within a year": np.isnan(days) and not doubted,
        "a site-cured specimen fell short: test another first": fell_short,
        "earlier than any test: confirm it with a site-cured specimen": untested,
    }
    if log:
        if log.start is not None:
            answer["ready_at"] = (log.start + pd.to_timedelta(days, unit="D")).ceil("min")
        now = curve.at(log.days[-1])
        answer["now_days"] = log.days[-1]
        answer |= {"mean_now_mpa": now.mean, "lower_now_mpa": now.quantile(risk)}
        answer |= {"tank_c": curve.function.tank_c, "activation_k": curve.function.activation_k}
        cautions |= {
            "beyond the log, which is taken to stay cold": days > log.days[-1],
            "the concrete froze: test it in place": log.celsius.min() < maturity.FREEZING_C,
            "hot enough to harm it (delayed ettringite)": log.celsius.max() > maturity.HOTTEST_C,
            "too hot for fresh concrete: is the log in °F?": log.celsius[0] > maturity.MAX_FRESH_C,
        }
    quoted = [Note("{mpa:mpa} at {age}", mpa=each.mpa, age=age_of(each.age)) for each in site]
    answer |= {"lab_age_days": lab_age, "basis": basis, "site_cured": joined(quoted, ", ")}
    return answer | {"caution": "; ".join(filter(cautions.get, cautions))}


def _first_reached(assured: Floats, ages: Floats, strength: float, earliest: float) -> float:
    """The age from which the curve has `strength`, rounded up; NaN if it never has."""
    if not assured.max() >= strength:
        return np.nan
    age = np.exp(np.interp(strength, np.maximum.accumulate(assured), np.log(ages)))
    return np.ceil(100 * np.maximum(age, earliest) - 1e-6) / 100


def _drawn(curve: InPlaceCurve, answer: Any) -> pd.DataFrame:
    log = curve.log
    days = np.linspace(0, np.fmax(1.25 * answer["age_days"], log.days[-1] if log else 0) or 28, 200)
    celsius = np.interp(days, log.days, log.celsius, np.nan, np.nan) if log else np.nan
    points = pd.DataFrame({"batch": answer["batch"], "age_days": days, "temperature_c": celsius})
    lower = (strength := curve.at(days)).quantile(1 - answer["confidence"])
    return points.assign(mean_mpa=strength.mean, lower_mpa=lower)


def tank_cured(register: Register) -> Register:
    """The register without its site-cured specimens, whose temperatures it does not hold."""
    site = np.flatnonzero(register.specimen_column("curing") == "site")
    return voided(register, site) if len(site) else register


def _hours(days: float) -> float:
    return np.ceil(240 * days - 1e-6) / 10


def age_of(days: float) -> Note:
    """An age in words: in hours, rounded up to a tenth, if it is under three days."""
    text = "{hours:hours}" if days < HOURS_BELOW_DAYS else "{days:days}"
    return Note(text, days=days, hours=_hours(days))


def _notes(tanks: set[Any]) -> Iterator[Note]:
    if None in tanks:
        text = "Without a temperature log, the answer is for lab-cured specimens."
        remedy = "The structure is slower in the cold: give {log} before you strike."
        yield Note(text, remedy=remedy, log=Option("temperatures"))
    if tanks := tanks - {None}:
        text = "Maturity is that at the sensor, against a tank at {tanks:c}."
        yield Note(text, remedy="Log the coldest part that must carry load.", tanks=sorted(tanks))
