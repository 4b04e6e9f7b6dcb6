"""Why strength moved: each shift against the level just before it, split among its causes."""

from collections.abc import Iterator

import numpy as np

from curecast.arrays import Flags
from curecast.notes import Note
from curecast.quality.inputs import CAUSES, LAB, UNEXPLAINED, YEAR_DAYS
from curecast.quality.regression import PlantRegression, Step
from curecast.quality.shifts import History

RANGE_SDS = 1.645
"""Every range holds 90%."""
NET_ERRORS = 2.5
"""The standard errors that a sum of several steps must reach, and a shift in the testing."""
BEFORE_DAYS, AFTER_DAYS, BRIEF_DAYS, MIN_BATCHES = 120, 25, 60, 12
_UNKNOWN_CAUSE = "; the register does not show why."


class Shift:
    """What changed at a step, between the batches `before` and `after` it, mix for mix.

    Attributes:
        parts: For each cause that the register shows, the change in log strength and its error.
        size, error: The same for the concrete; or for the testing, if it is `of_testing`.
        scale_mpa: What turns a part into MPa, so that the parts add up to the whole.
        cause: The one that did most, if its range leaves out zero.
        lab: The lab whose part grew most.
        may_be_the_lab: Whether it took over then, with too few results side by side to tell.
        standing: Whether the shift holds today.
    """

    def __init__(self, fit: PlantRegression, step: Step, before: Flags, after: Flags) -> None:
        self.fit, self.step, self.standing = fit, step, False
        self.of_testing = of_testing = step.handover or step.lab is not None
        cell, spells = fit.series.cell, np.array([before, after]) * fit.series.weight
        counts = np.array([np.bincount(cell, spell) for spell in spells]) + 1e-12
        matched = counts.prod(axis=0) / counts.sum(axis=0)
        old, new = spells * (matched / counts)[:, cell]
        change = (new - old) @ fit.x / max(matched.sum(), 1e-3)
        shown = [cause for cause in CAUSES if fit.of_cause(cause).any()]
        self.parts = {cause: fit.estimate(change * fit.of_cause(cause)) for cause in shown}
        own = [cause for cause in shown if (cause == LAB) == of_testing]
        self.size, self.error = map(float, fit.estimate(change * fit.of_cause(*own) + 1e-12))
        now = np.exp(fit.fitted - fit.lab_bias * (not of_testing)) @ after / max(after.sum(), 1)
        self.scale_mpa = float(now * -np.expm1(-self.size) / self.size)
        effect, error = self.parts[cause := max(own, key=lambda c: self.parts[c][0] * self.size)]
        self.cause = cause if abs(effect) > RANGE_SDS * error else UNEXPLAINED
        self.lab = fit.inputs[(change * fit.of_cause(LAB)).argmax()].name or "(blank)"
        self.may_be_the_lab = self.parts.get(LAB, (0, 0))[1] > abs(self.size) / 3

    @property
    def note(self) -> Note:
        """The shift in a sentence."""
        mpa, fell, cause = self.size * self.scale_mpa, self.size < 0, self.cause
        text = "Strength " if self.step.mix is None else "Mix {mix} "
        if self.of_testing:
            text = "Since {day}, test lab {lab} has "
            text += "done more of the testing" if self.step.handover else "drifted"
            text += ", which moves results by {mpa:+mpa}. That is not the concrete: check the lab."
        elif self.standing:
            text += f"is {'down' if fell else 'up'} {abs(np.expm1(self.size)):.0%} since {{day}}"
            text += _UNKNOWN_CAUSE if cause == UNEXPLAINED else f", mostly from the {cause}."
        else:
            text, mpa = text + ("fell" if fell else "rose") + " by {mpa:mpa} on {day}.", abs(mpa)
        return Note(text, mix=self.step.mix, lab=self.lab, day=date_of(self.step.began), mpa=mpa)


def date_of(day: float) -> str:
    return str(np.datetime64(int(day), "D"))


def shifts_of(history: History) -> list[Shift]:
    """Each shift of a plant that matters, in the concrete and then in the testing."""
    fit, found, steps = history.fit, list[Shift](), sorted(history.steps, key=lambda s: s.began)
    concrete = [step for step in steps if step.lab is None and not step.handover]
    for mix in dict.fromkeys(step.mix for step in concrete):
        found += _in_turn(history, [step for step in concrete if step.mix == mix])
    for step in (step for step in steps if step not in concrete):
        before, day = _spell(fit, step, -np.inf, step.began, BEFORE_DAYS), step.began
        shift = Shift(fit, step, before, _spell(fit, step, day, day + BEFORE_DAYS, BEFORE_DAYS))
        now = Shift(fit, step, before, _today(fit, step, day))
        shift.standing = abs(now.size) >= history.min_size
        found += [shift] * (abs(shift.size) > NET_ERRORS * shift.error)
    return [shift for shift in found if abs(shift.size) >= 0.8 * history.min_size]


def standing(shifts: list[Shift]) -> list[Shift]:
    """The shifts in the concrete that hold today, gravest first: falls, and the whole plant's."""
    today = [shift for shift in shifts if shift.standing and not shift.of_testing]
    return sorted(today, key=lambda s: (s.size > 0, s.step.mix is not None, s.size))


def _in_turn(history: History, steps: list[Step]) -> Iterator[Shift]:
    """The shifts of one plant or mix. The latest few may add up to one that stands today.

    A brief spell is no level to measure against, so falls in quick succession add up. A rise counts
    only beyond the year's best level, so that a recovery is never taken for spare strength.
    """
    fit, day, last = history.fit, history.fit.series.day, len(steps) - 1
    edges = [-np.inf, *(step.began for step in steps), np.inf]
    levels = np.cumsum([0, *(step.size for step in steps)])
    spells = [_spell(fit, step, edges[n], step.began, BEFORE_DAYS) for n, step in enumerate(steps)]
    lasting = [n for n in range(last + 1) if edges[n + 1] - edges[n] >= BRIEF_DAYS]
    recent = [n for n in lasting if edges[n + 1] >= edges[-2] - YEAR_DAYS]
    base = lasting[-1] if steps[last].size < 0 else max([*recent, last], key=levels.item)
    falls = [n for n in range(base, last + 1) if steps[n].size < 0]
    first = falls[0] if levels[-1] < levels[base] else last
    step = steps[first]._replace(confirmed=any(step.confirmed for step in steps[first:]))
    now = Shift(fit, step, spells[base], _today(fit, step, edges[-2]))
    needed = max(history.min_size, NET_ERRORS * now.error * (base < last))
    # A rise needs a level to have risen from. After a year it is the plant's usual level.
    timely = step.began > max(day[0] + BRIEF_DAYS, day[-1] - YEAR_DAYS) and not history.leans_low
    now.standing = bool((timely or now.size < 0) and now.size * np.sign(step.size) >= needed)
    for n, past in enumerate(steps[: first if now.standing else None]):
        end = min(edges[n + 2], past.began + BEFORE_DAYS)
        yield Shift(fit, past, spells[n], _spell(fit, past, past.began, end, AFTER_DAYS))
    yield from [now] * now.standing


def _spell(fit: PlantRegression, step: Step, start: float, end: float, days: float) -> Flags:
    """The tested batches in the step's scope, in the last `days` of those from `start` to `end`."""
    day = fit.series.day
    within = step.scope(fit.series) & (fit.series.weight > 0) & (day >= start) & (day < end)
    latest = day[within][-MIN_BATCHES:]
    return within & (day >= min(latest.max(initial=-np.inf) - days, latest.min(initial=np.inf)))


def _today(fit: PlantRegression, step: Step, start: float) -> Flags:
    """The latest spell; none, for a mix or a lab that is no longer at work."""
    day, latest = fit.series.day, _spell(fit, step, start, np.inf, AFTER_DAYS)
    return latest & (day[latest] > day[-1] - BEFORE_DAYS).any()
