"""Has the plant drifted? Each source's standing, its causes, and the cement to correct it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, starmap
from typing import Any

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.errors import InputError
from curecast.notes import Note, joined
from curecast.quality.causes import RANGE_SDS, Shift, date_of, shifts_of, standing
from curecast.quality.cusum import FALL, MIN_DAYS
from curecast.quality.dosage import RecipeLaw, mixes_in_use
from curecast.quality.inputs import RECIPE, WATER
from curecast.quality.requirements import dates_of, day_of
from curecast.quality.series import believed_days, undated_notes
from curecast.quality.shifts import History, histories
from curecast.quality.specification import Specification
from curecast.quality.testing import bias_notes
from curecast.register.register import Register

DOWN, UP, STABLE, TOO_FEW = STATUSES = ("down", "up", "stable", "too few results")
CONFIRMED, EARLY_WARNING = "confirmed", "early warning"
MAX_PAST_SHIFTS = 4
_STATUS = """source status batches began raised shift_mpa shift_se_mpa shift_pct evidence
    cement_change_kg_m3 cement_basis mix_code cause reason"""
_ALARMS = "source direction began raised test_age_days shift_mpa lasted"
_CAUSES = "source mix_code began standing shift_mpa cause effect_mpa lower_mpa upper_mpa"
_CORRECTIONS = "source mix_code batches shift_mpa cement cement_change_kg_m3 cement_basis"
_POINTS = "source cast_date residual_mpa level_mpa fall rise"
_TOO_FEW: dict[str, Any] = {"reason": "Too few casting days with comparable results.", "batches": 0}
_TOO_FEW |= {"status": TOO_FEW, "evidence": "", "cement_basis": "", "mix_code": "", "cause": ""}
Row = dict[str, Any]
Cells = tuple[Any, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Analysis):
    """The plants' control charts. Shifts are in strength at the specified age.

    Attributes:
        table: One row per source, worst first: its status today, when the shift `began`, when the
            test that `raised` the alarm was due, its size and main `cause`, and the cement to add
            or take out. `mix_code` is filled where one mix alone has shifted.
        causes: For each shift, past or `standing`, the effect of each cause with its 90% range.
        corrections: For each mix in use under a standing shift, the cement that would undo it.
        alarms: Every alarm in the record, and whether later results bore it out.
        points: By source and cast date: the mean `residual_mpa`, the fitted `level_mpa`, and the
            CUSUMs of a `fall` and a `rise`, which raise an alarm at 1.
    """

    causes: pd.DataFrame
    corrections: pd.DataFrame
    alarms: pd.DataFrame
    points: pd.DataFrame


def detect(register: Register, specification: Specification, since: Any = None) -> Drift:
    """Find each source's shifts, in batches cast from `since`."""
    if since is not None:
        if not (register.cast_days() >= day_of(since)).any():
            raise InputError(f"No batch has a cast date on or after {since}. Give an earlier date.")
        register = register.select(~(register.cast_days() < day_of(since)))
    if (undated := np.isnan(believed_days(register))).all():
        raise InputError("Drift needs to know when each batch was cast. Add a cast date column.")
    plants = histories(register, specification)
    if all(plant.sums.empty for plant in plants):
        text = f"Too few results to judge drift: it needs more than {MIN_DAYS} casting days at one"
        raise InputError(f"{text} source, with mixes that are repeated or have recipes.")
    sources, fits = register.labels("source"), [plant.fit for plant in plants]
    unnamed = "no source" if sources.any() else "all batches"
    rows = {name: {"source": name or unnamed, **_TOO_FEW} for name in pd.unique(sources[~undated])}
    law, per_mpa = cache(lambda: RecipeLaw(fits)), specification.rules.drift["cement_per_mpa"]
    causes, by_mix, alarms, points = [], {}, [], []
    for plant in plants:
        row, shifts = rows[plant.fit.series.source[0]], shifts_of(plant)
        row["batches"], name = np.count_nonzero(plant.fit.series.weight), row["source"]
        if plant.sums.empty:
            continue
        own = {s: list(_corrections(s, law(), per_mpa)) for s in standing(shifts)}
        row |= next(starmap(_status, own.items()), {"status": STABLE})
        row["reason"] = joined(_reasons(plant, shifts))
        # A mix's own shift holds its plant's too, so it goes last and is the one kept.
        for mix in chain(*sorted(own.values(), key=len, reverse=True)):
            by_mix[name, mix[0]] = name, *mix
        causes += [(name, *part) for shift in shifts for part in _parts(shift)]
        alarms += [(name, *alarm) for alarm in _alarms(plant)]
        points.append(_points(plant).assign(source=name))
    ranked = sorted(rows.values(), key=lambda r: (STATUSES.index(r["status"]), r.get("shift_mpa")))
    reasons = pd.Series([row["reason"] for row in ranked], dtype=object)
    return Drift(
        _table(ranked, _STATUS).assign(reason=reasons),
        _table(causes, _CAUSES),
        _table(by_mix.values(), _CORRECTIONS),
        _table(alarms, _ALARMS),
        _table(pd.concat(points), _POINTS),
        notes=(*undated_notes(register), *bias_notes(fits)),
    )


def _corrections(shift: Shift, law: RecipeLaw, per_mpa: float) -> Iterator[Cells]:
    """What a shift does to each mix in use, and the cement that would undo it."""
    fit = shift.fit
    made = fit.series.part(within := shift.step.scope(fit.series) & (fit.series.cell_weight > 0))
    now, uses = np.exp(fit.fitted - fit.lab_bias)[within], list(mixes_in_use(made, made.day[-1]))
    since = [(made.day[use.batches] >= shift.step.began).sum() for use in uses]
    # Water and binder tell most in lean mixes, where strength changes fastest with w/b.
    slopes = np.ma.masked_invalid([law.slope(use.recipe) for use in uses])
    steeper = np.ma.filled(slopes / np.ma.average(slopes, weights=np.add(since, 1e-9)) - 1, 0)
    changes = shift.size + steeper * sum(shift.parts.get(c, (0, 0))[0] for c in (WATER, RECIPE))
    for (name, own, _, recipe), batches, change in zip(uses, since, changes, strict=True):
        loss = now[own[-1]] * np.expm1(-change)
        cement, kg, basis = np.nan, loss * per_mpa, "rule of thumb"
        if recipe is not None:
            cement = recipe[list(made.roles).index("cement")]
            kg, basis = law.cement_for(recipe, -change), "model"
        yield name, batches, -loss, cement, max(kg, 0) if shift.may_be_the_lab else kg, basis


def _status(shift: Shift, corrections: list[Cells]) -> Row:
    step, (_, batches, _, _, kg, bases) = shift.step, zip(*corrections, strict=True)
    return {
        "status": DOWN if shift.size < 0 else UP,
        "began": step.began,
        "raised": step.alarm.raised if step.alarm else np.nan,
        "shift_mpa": shift.size * shift.scale_mpa,
        "shift_se_mpa": shift.error * shift.scale_mpa,
        "shift_pct": 100 * np.expm1(shift.size),
        "evidence": CONFIRMED if step.confirmed else EARLY_WARNING,
        "cement_change_kg_m3": np.average(kg, weights=np.add(batches, 1e-9)),
        "cement_basis": min(bases),
        "mix_code": step.mix or "",
        "cause": shift.cause,
    }


def _reasons(plant: History, shifts: list[Shift]) -> Iterator[str]:
    """The shifts that stand; or else the latest that are over, or the last alarm of a fall."""
    for shift in (today := standing(shifts)):
        yield shift.note
        if alarm := shift.step.alarm:
            yield f"{alarm.age:g}-day results showed it on {date_of(alarm.raised)}."
        yield "" if shift.step.confirmed else "It may yet be chance: the next results will tell."
        if shift.may_be_the_lab:
            text = "Test lab {lab} took over at about that time, and the register cannot tell it "
            text += "from the concrete. Send specimens of the same batches to both labs."
            yield Note(text, lab=shift.lab)
    if not today:
        yield "No alarm, but the latest results lean low." if plant.leans_low else "No shift today."
        past = sorted((s for s in shifts if not s.of_testing), key=lambda s: s.step.began)
        yield from (shift.note for shift in past[-MAX_PAST_SHIFTS:])
        for alarm in [alarm for alarm in plant.alarms if alarm.direction == FALL and not past][-1:]:
            day, mean, *_ = plant.daily
            off = mean[(day >= alarm.began) & (day <= alarm.cast)].mean() - np.median(mean)
            mpa = plant.usual_mpa * np.expm1(off)
            text = "An alarm did not last: results from {start} to {end} were off by {mpa:+mpa}."
            yield Note(text, start=date_of(alarm.began), end=date_of(alarm.cast), mpa=mpa)
    yield from (shift.note for shift in shifts if shift.standing and shift.of_testing)


def _parts(shift: Shift) -> Iterator[Cells]:
    effects, errors = np.array(list(shift.parts.values())).T * shift.scale_mpa
    whole = shift.step.mix or "", shift.step.began, shift.standing, effects.sum()
    for cause, effect, reach in zip(shift.parts, effects, RANGE_SDS * errors, strict=True):
        yield *whole, cause, effect, effect - reach, effect + reach


def _alarms(plant: History) -> Iterator[Cells]:
    lasted = {step.alarm: (step.began, np.expm1(step.size)) for step in plant.steps}
    for alarm in plant.alarms:
        began, size = lasted.get(alarm, (alarm.began, np.nan))
        way = DOWN if alarm.direction == FALL else UP
        yield way, began, alarm.raised, alarm.age, size * plant.usual_mpa, alarm in lasted


def _points(plant: History) -> pd.DataFrame:
    day, mean, weight, _ = plant.daily
    spell = np.searchsorted([step.began for step in plant.steps if step.alarm], day, side="right")
    levels = np.bincount(spell, mean * weight) / np.bincount(spell, weight)
    residual, fitted = plant.usual_mpa * np.expm1(np.array([mean, levels[spell]]) - levels[0])
    table = pd.DataFrame({"cast_date": day, "residual_mpa": residual, "level_mpa": fitted})
    return table.join(plant.sums, on="cast_date")


def _table(rows: Any, columns: str) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=columns.split()).reset_index(drop=True)
    dates = table.columns.intersection(["began", "raised", "cast_date"])
    return table.assign(**{name: dates_of(table[name]) for name in dates})
