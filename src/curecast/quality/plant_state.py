"""Each plant as it is today: its mill certificate, its weather, and any shift in its strength."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from curecast.arrays import Floats
from curecast.model.protocol import Forecaster
from curecast.notes import Note, joined
from curecast.quality.causes import shifts_of, standing
from curecast.quality.dosage import CURRENT_DAYS
from curecast.quality.regression import PlantRegression, Step
from curecast.quality.shifts import History, histories
from curecast.quality.specification import Specification
from curecast.register.columns import MILL_STRENGTH
from curecast.register.register import Register

LATEST_BATCHES, COMPARED_BATCHES = 10, 40
RUN_BATCHES, RUN_SDS, MAX_BATCH_SDS = 6, 2.4, 2.2
"""How many latest batches can make a low run, how low together, and the most that one counts."""
Gap = tuple[float, float]
_LOW_RUN = "The plant's last {count} batches tested {share:.0%} low, which may be a fall."


class PlantState:
    """One source on its latest casting day, with this type of cement or else the one it used last.

    Attributes:
        covariates: The `certificate_today`, and the median of the latest batches for the rest.
        unfollowed: The part of the whole plant's shift that the `model` lacks for today: multiply
            its forecast by exp(unfollowed), and add `unfollowed_sd` to its relative sd.
        falls: Each fall that stands, in the plant or in one mix, with those two figures for it.
        warning: The shifts in words.
    """

    def __init__(
        self, register: Register, plant: History, model: Forecaster | None = None, cement: str = ""
    ) -> None:
        series, shifts = plant.fit.series, standing(shifts_of(plant))
        steps = {shift.step._replace(size=shift.size): shift.note for shift in shifts}
        steps |= low_run(plant)
        self.source, self.date = series.source[0], register.cast_dates()[series.row[-1]]
        self.covariates, self.warning = dict[str, float](), joined(steps.values())
        its_cement = series.cement_type == (cement or series.cement_type[-1])
        for name in register.covariates:
            known = ~np.isnan(values := register.numbers(name)[series.row])
            if name != MILL_STRENGTH and known.any():
                self.covariates[name] = float(np.median(values[known][-LATEST_BATCHES:]))
            elif (own := known & its_cement).any():
                self.covariates[name] = certificate_today(values[own], series.day[own])
        gaps = {step: self._gap(step, plant.fit, register, model) for step in steps if model}
        self.falls = {step: gap for step, gap in gaps.items() if step.size < 0}
        whole = [gap for step, gap in gaps.items() if step.mix is None]
        self.unfollowed, self.unfollowed_sd = min(whole, default=(0.0, 0.0))

    @property
    def notes(self) -> tuple[str, ...]:
        """What designing for today assumes, in words."""
        stated = [Note("{day}", day=self.date.astype("datetime64[D]"))]
        for name, value in self.covariates.items():
            text = "{label} {value:c}" if name.endswith("_c") else "{label} {value:.4g}"
            if name == MILL_STRENGTH:
                text = "mill certificate {value:mpa} (the latest, or the recent average if lower)"
            stated.append(Note(text, label=name.removesuffix("_c").replace("_", " "), value=value))
        today = Note("{plant} is taken as on {all}.", plant=self.source or "The plant", all=stated)
        return (joined([today, self.warning]),)

    def _gap(self, step: Step, fit: PlantRegression, register: Register, model: Forecaster) -> Gap:
        """How far the latest results since a step lie from the model's forecast for today."""
        series = fit.series
        since = step.scope(series) & (series.day >= step.began) & (series.weight > 0)
        latest = np.flatnonzero(since)[-COMPARED_BATCHES:]
        batches = register.select(series.row[latest]).as_known(fresh=True)
        table = batches.batches.fillna(self.covariates).assign(cast_date=self.date)
        ages, age = np.unique(batches.specified_ages(), return_inverse=True)
        forecast = model.predict(replace(batches, batches=table), ages).mean[range(len(age)), age]
        gap = pd.Series(series.value[latest] - np.log(forecast))
        lacking = np.average(gap, weights=series.weight[latest]) + fit.scatter**2 / 2
        error = np.fmax(gap.sem(), fit.scatter / np.sqrt(len(latest)))
        return float(np.clip(lacking, min(1.5 * step.size, 0), max(step.size, 0))), float(error)


def certificate_today(strengths: Floats, days: Floats) -> float:
    """The latest of one cement's mill certificates, but at most their recent average.

    A certificate above that is luck, which the next delivery takes away.
    """
    return float(min(strengths[-1], strengths[days >= days[-1] - CURRENT_DAYS].mean()))


def plant_states(register: Register, model: Forecaster, cement: str = "") -> dict[str, PlantState]:
    """The state of each source that has results and cast dates, by its label in the register."""
    plants = [] if np.isnan(register.cast_days()).all() else histories(register, Specification())
    states = (PlantState(register, plant, model, cement) for plant in plants)
    return {state.source: state for state in states}


def falls(states: dict[str, PlantState], batches: Register) -> tuple[Floats, Floats]:
    """For each batch, the share of strength lost beyond what the model follows, and its sd."""
    change, error = np.zeros((2, len(batches)))
    for source, state in states.items():
        for step, (lacking, sd) in state.falls.items():
            hit = (batches.labels("source") == source) & ~(batches.cast_days() < step.began)
            hit &= step.mix is None or batches.labels("mix_code") == step.mix
            change[hit], error[hit] = np.minimum(change[hit], np.expm1(lacking)), sd
    return change, error


def low_run(plant: History) -> Iterator[tuple[Step, Note]]:
    """The last batches, if they are as low as a fall, but too few to raise an alarm."""
    tested = np.flatnonzero(plant.fit.series.weight > 0)[::-1]
    low = plant.fit.residual[tested[:RUN_BATCHES]]
    deviates = (low / plant.fit.scatter).clip(-MAX_BATCH_SDS)
    together = deviates.cumsum() / np.sqrt(np.arange(len(low)) + 1)
    count, days = int(together.argmin()) + 1, plant.fit.series.day[tested]
    size, clear = low[:count].clip(np.log(0.8)).mean(), together.min() < -RUN_SDS
    if clear and len(tested) >= 2 * RUN_BATCHES and size < -2 * plant.min_size:
        began = min(days[count] + 1, days[count - 1])
        yield Step(began, size), Note(_LOW_RUN, count=count, share=-np.expm1(size))
