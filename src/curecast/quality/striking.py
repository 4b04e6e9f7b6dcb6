"""When can we strike? The age at which a batch reaches a strength, with a stated confidence."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.arrays import Floats, Ints
from curecast.errors import InputError
from curecast.model.forecasts import identity, stages
from curecast.model.protocol import Forecaster
from curecast.notes import Note, Option, joined
from curecast.quality import maturity
from curecast.quality.caution import CautiousForecaster
from curecast.quality.in_place import InPlaceCurve, by_mix, calibrated, site_cured, tank_cured
from curecast.quality.maturity import MaturityFunction, TemperatureLog
from curecast.quality.rules import Rules
from curecast.quality.temperatures import Logs
from curecast.register.register import Register
from curecast.register.results import comparable_results

AGES = np.geomspace(0.5, 365, 41)
DAYS = np.geomspace(1 / 24, 365, 240)
HOURS_BELOW_DAYS = 3.0
MAX_CURVES, MAX_AT_ONCE = 20, 2_000


@dataclass(frozen=True, eq=False, repr=False)
class Striking(Analysis):
    """When each batch is strong enough.

    `lab_age_days` is when a tank-cured specimen gets there, and `age_days` when the concrete does.
    Both are blank if that takes over a year. With a log, `mean_now_mpa` and `lower_now_mpa` are the
    strength at its end.

    Attributes:
        specimens: The batches' own results, with their `curing`.
        curves: Temperature and strength against time, if there are at most `MAX_CURVES` batches.
    """

    specimens: pd.DataFrame
    curves: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        """The answer in hours where it is under three days."""
        spare = list(self.table.filter(regex="^(strength|confidence|cast|mix|tank|activation)"))
        spare += ["lab_age_days"] * self.table["lab_age_days"].equals(self.table["age_days"])
        days = self.table["age_days"].where(self.table["age_hours"].isna())
        return self.table.assign(age_days=days).drop(columns=spare)


def striking_ages(
    forecaster: Forecaster,
    batches: Register,
    strength_mpa: float,
    confidence: float = 0.95,
    log: Logs | None = None,
    function: str = maturity.ARRHENIUS,
    *,
    history: Register | None = None,
    rules: Rules | None = None,
) -> Striking:
    """When each batch has `strength_mpa` with this confidence.

    Args:
        log: One temperature log for every batch, or one for each of some batches by name.
        history: The register, whose site-cured results calibrate the curves of their mixes.
    """
    if not 0.5 <= confidence < 1:
        raise InputError(f"The confidence must be from 0.5 to below 1, not {confidence:g}.")
    doubted = batches.labels("unreadable").copy()
    high = CautiousForecaster(forecaster).too_strong(batches)
    doubted[batches.specimen_column("row")[list(high)]] = "too strong to be true"
    batches = replace(batches, batches=batches.batches.assign(unreadable=doubted))
    history, names = history or batches, batches.labels("batch")
    table = pd.DataFrame(identity(batches)).assign(
        stage=stages(batches), strength_mpa=float(strength_mpa), confidence=confidence
    )
    (asked, earlier), own = by_mix(batches, history), site_cured(batches)
    youngest = np.fmin.reduce(comparable_results(history)[1], initial=np.nan)
    logs, answers, drawn = log if isinstance(log, dict) else {}, [], []
    for rows, curve in _curves(forecaster, batches, log, function, rules or Rules.load()):
        curve = calibrated(curve, asked.iloc[rows], earlier, own, logs)
        answer = _answers(curve, batches.select(rows), strength_mpa, confidence, youngest)
        answers.append(answer.set_axis(rows))
        if len(batches) <= MAX_CURVES:
            drawn.append(_drawn(curve, names[rows], answer["age_days"].to_numpy(), confidence))
    table = table.join(pd.concat(answers))
    quoted = {row: _quoted(its) for row, its in own.groupby("row")}
    table["site_cured"] = pd.Series(quoted, table.index, object).fillna("")
    table["caution"] = table.pop("caution")
    specimens = batches.results.replace({"curing": {"": "tank"}})
    specimens["batch"] = names[specimens["row"]]
    specimens = specimens[["batch", "age_days", "curing", "specimen", "count", "strength_mpa"]]
    curves = pd.concat(drawn, ignore_index=True) if drawn else pd.DataFrame()
    return Striking(table, specimens, curves, notes=_notes(table))


def _curves(
    forecaster: Forecaster, batches: Register, log: Logs | None, function: str, rules: Rules
) -> Iterator[tuple[Ints, InPlaceCurve]]:
    """The batches in groups that share a log, a tank and an activation energy."""
    ages = np.unique(AGES.clip(*forecaster.age_limits))
    tank = forecaster.predict(tank_cured(batches), ages)
    week, month = (tank.mean[:, np.abs(np.log(ages / age)).argmin()] for age in (7, 28))
    energy, energy_sd = maturity.activation_energies(batches, week / np.maximum(month, 0.1), rules)
    names, logs = batches.labels("batch"), log if isinstance(log, dict) else {}
    shared = log if isinstance(log, TemperatureLog) else None
    dated = any(own.start is not None for own in ([shared] if shared else logs.values()))
    keys = {
        "log": np.where(pd.Series(names).isin(logs), names, ""),
        "cast": np.nan_to_num(batches.cast_days(), nan=-1) if dated else -1,
        "tank": maturity.tank_temperatures(batches, rules),
        "energy": energy.round(-2) if log else 0,
        "sd": energy_sd,
        "part": np.arange(len(batches)) // MAX_AT_ONCE,
    }
    groups = pd.DataFrame(keys).groupby(list(keys)).indices
    for (name, cast, tank_c, mean, sd, _), rows in groups.items():
        law = MaturityFunction(function, tank_c, mean, rules.maturity["datum_c"])
        own = _from_casting(shared or logs.get(name), cast, names[rows[0]])
        yield rows, InPlaceCurve(tank[rows], ages, own, law, sd)


def _from_casting(log: TemperatureLog | None, cast: float, name: str) -> TemperatureLog | None:
    """A log that starts days after the pour is of older concrete. One from before it is refused."""
    if not log or (start := log.start) is None or cast < 0:
        return log
    late = start.normalize() - pd.Timestamp(np.datetime64(int(cast), "D"))
    if late.days < 0:
        text = "The log starts on {start:%Y-%m-%d}, before batch {name} was cast."
        remedy = "Name its batch with {batch}, or remove the readings from before the pour."
        raise InputError(Note(text, start=start, name=name, remedy=remedy, batch=Option("batches")))
    return TemperatureLog(log.days + late.days, log.celsius, start - late)


def _answers(
    curve: InPlaceCurve, batches: Register, strength: float, confidence: float, youngest: float
) -> pd.DataFrame:
    """The columns that differ by curve, for its `batches`. `youngest` is any tank test's age."""
    log, results, doubted = curve.log, batches.result_columns, batches.labels("unreadable") != ""
    site, short = results["curing"] == "site", results["strength_mpa"] < strength
    tested, low_on_site, low_in_tank = latest = np.zeros((3, len(batches)))
    for ages, chosen in zip(latest, (site, short & site, short & ~site), strict=True):
        np.maximum.at(ages, results["row"][chosen], results["age_days"][chosen])
    lab_age = _first_reached(curve.tank.quantile(1 - confidence), curve.ages, strength, low_in_tank)
    # No earlier than the lab's answer allows, nor than a specimen that fell short.
    allowed = curve.maturity(DAYS) > np.maximum(low_in_tank, curve.ages[0])[:, None]
    assured = curve.at(DAYS).quantile(1 - confidence) * allowed
    days = _first_reached(assured, DAYS, strength, low_on_site)
    changed = (np.asarray(curve.pace) < 1) | (low_on_site > 0)
    days = days if log else np.where(changed, np.maximum(days, lab_age), lab_age)
    days[doubted] = lab_age[doubted] = np.nan
    hours = np.where(days < HOURS_BELOW_DAYS, _hours(days), np.nan)
    table: dict[str, Any] = {"age_days": days, "age_hours": hours}
    basis: Any = np.where(changed, "site-cured results", "lab-cured specimens")
    fell_short = (tested > 0) & (tested == low_on_site)
    untested = (tested == 0) & (lab_age < youngest)
    cautions = {
        "one of its results cannot be read, or be true: correct it first": doubted,
        "not reached within a year": np.isnan(days) & ~doubted,
        "a site-cured specimen fell short: test another first": fell_short,
        "earlier than any test: confirm it with a site-cured specimen": untested,
    }
    if log:
        if log.start is not None:
            table["ready_at"] = (log.start + pd.to_timedelta(days, unit="D")).ceil("min")
        now, basis = curve.at(log.days[-1:])[:, 0], f"{curve.function.name.title()} maturity"
        table |= {
            "now_days": log.days[-1],
            "mean_now_mpa": np.where(doubted, np.nan, now.mean),
            "lower_now_mpa": np.where(doubted, np.nan, now.quantile(1 - confidence)),
            "tank_c": curve.function.tank_c,
            "activation_k": curve.function.activation_k,
        }
        cautions |= {
            "beyond the log, which is taken to stay cold": days > log.days[-1],
            "the concrete froze: test it in place": log.celsius.min() < maturity.FREEZING_C,
            "hot enough to harm it (delayed ettringite)": log.celsius.max() > maturity.HOTTEST_C,
            "too hot for fresh concrete: is the log in °F?": log.celsius[0] > maturity.MAX_FRESH_C,
        }
    flags = np.transpose(np.broadcast_arrays(*cautions.values())).tolist()
    caution = ["; ".join(compress(cautions, raised)) for raised in flags]
    return pd.DataFrame(table | {"lab_age_days": lab_age, "basis": basis, "caution": caution})


def _first_reached(assured: Floats, ages: Floats, strength: float, later_than: Floats) -> Floats:
    """The age from which each row of `assured` (batches, ages) has `strength`, rounded up."""
    reached = assured >= strength
    after, rows = reached.argmax(axis=1), np.arange(len(assured))
    before = np.maximum(after - 1, 0)
    low, high = assured[rows, before], assured[rows, after]
    rises = (high > low) & (low > 0)
    share = np.divide(strength - low, high - low, out=np.ones(len(rows)), where=rises)
    age = np.maximum(ages[before] * (ages[after] / ages[before]) ** share, 1.02 * later_than)
    return np.where(reached.any(axis=1), np.ceil(age * 100 - 1e-6) / 100, np.nan)


def _drawn(curve: InPlaceCurve, names: np.ndarray, ages: Floats, confidence: float) -> pd.DataFrame:
    log = curve.log
    last = max(1.25 * np.fmax.reduce(ages, initial=0), log.days[-1] if log else 0) or 28
    strength = curve.at(days := np.linspace(0, last, 200))
    table = pd.MultiIndex.from_product([names, days]).to_frame(False, ["batch", "age_days"])
    logged = np.interp(table["age_days"], log.days, log.celsius, np.nan, np.nan) if log else np.nan
    lower = strength.quantile(1 - confidence).ravel()
    return table.assign(temperature_c=logged, mean_mpa=strength.mean.ravel(), lower_mpa=lower)


def _quoted(results: pd.DataFrame) -> Note:
    pairs = zip(map(age_of, results["age_days"]), results["strength_mpa"], strict=True)
    return joined((Note("{mpa:mpa} at {age}", mpa=mpa, age=age) for age, mpa in pairs), ", ")


def _hours(days: Floats | float) -> Floats:
    """Rounded up to a tenth."""
    return np.ceil(np.multiply(days, 240) - 1e-6) / 10


def age_of(days: float) -> Note:
    """An age in words: in hours, rounded up, if it is under three days."""
    text = "{hours:hours}" if days < HOURS_BELOW_DAYS else "{days:days}"
    return Note(text, days=days, hours=_hours(days))


def _notes(table: pd.DataFrame) -> tuple[str, ...]:
    notes: list[str] = []
    if not (logged := table["basis"].str.endswith("maturity")).all():
        text = "Without a temperature log, the answer is for lab-cured specimens."
        remedy = "The structure is slower in the cold: give {log} before you strike."
        notes.append(Note(text, remedy=remedy, log=Option("temperatures")))
    if logged.any():
        text = "Maturity is that at the sensor, against a tank at {tanks:c}."
        remedy = "Log the coldest part that must carry load."
        notes.append(Note(text, remedy=remedy, tanks=sorted(table["tank_c"].dropna().unique())))
    return tuple(notes)
