"""Why no recipe will do: the requirements that conflict, and the nearest that can be met."""

from dataclasses import replace
from typing import Any

import numpy as np

from curecast.design.limits import Limit
from curecast.design.problem import Problem, Strength
from curecast.design.properties import PropertyLimit
from curecast.errors import InputError
from curecast.notes import Note

# What a nearest requirement gives beyond the exact least, so that weighable amounts can meet it.
_ROOM = 0.005
_EASINGS, _ROUNDS = 400, 3


def impossible(problem: Problem) -> InputError:
    """The error that names a set of requirements with none to spare, and what each must give."""
    if problem.can_be_met():
        return InputError(
            "The requirements leave so little room that no recipe in weighable amounts meets them "
            "and fills a cubic metre. Ease the tightest one a little, or fix fewer materials."
        )
    core = replace(problem, strengths=(), properties=()) if problem.region.is_empty else problem
    for it in (*core.limits, *core.properties, *core.strengths):
        core = core if (rest := core.changed({it: None})).can_be_met() else rest
    conflict: list[Any] = [*core.limits, *core.properties, *core.strengths]
    uncertain = bool(core.strengths) or any(not it.trimmed for it in core.properties)
    by_data = not replace(core, support=()).region.is_empty
    where = "inside the tested range" if by_data else "that fills a cubic metre"
    chance = f" with a chance of {100 * problem.wanted.probability:.4g}%" * uncertain
    lines = [f"No recipe {where} meets {'these together' if conflict[1:] else 'this'}{chance}:"]
    lines += [Note("  - {it}", it=it.text) for it in conflict]
    for scope, others in ((problem, "all else as it is"), (core, "no other requirement")):
        options: list[str] = [near.text for it in conflict if (near := _nearest(scope, it))]
        if uncertain and (best := _best_chance(scope)) >= 0.05:
            options.append(f"a chance of {np.floor(100 * best - 1):.0f}%")
        if options:
            lines.append(f"The nearest that can be met, with {others}, is any one of:")
            lines += [Note("  - {it}", it=option) for option in options]
            break
    further = "To go further, test more mixes: ask for trials to be suggested."
    return InputError(*lines, *[further] * by_data)


def highest(problem: Problem, it: Strength) -> float:
    """The most of this strength, up to its own figure, with which all is met; NaN if none is."""
    strongest = problem.forecast(problem.region.population, it.age).mean.max()
    top = replace(it, mpa=min(it.mpa, 1.2 * strongest))
    return top.mpa - _least_easing(problem.changed({it: top}), top, top.mpa)


def _least_easing(problem: Problem, it: Strength | PropertyLimit, most: float) -> float:
    """How far a strength must fall or a range widen for all to be met; NaN if more than `most`."""
    steps, least, aim = np.linspace(0, most, _EASINGS), np.inf, 0.0
    graded = problem.changed({it: it.eased(steps)})
    # The safest recipe for a requirement just out of reach is the one that comes nearest to it.
    for _ in range(_ROUNDS):
        recipe = problem.region.safest(problem.changed({it: it.eased(aim)}).margins)
        least = steps[graded.passes(recipe.repeat(_EASINGS, axis=0))].min(initial=least)
        aim = 0.9 * min(least, most)
    return float(least) if least <= most else np.nan


def _nearest(problem: Problem, it: Limit | Strength | PropertyLimit) -> Any:
    """The requirement, eased just enough for a solution; None if no easing is enough."""
    if isinstance(it, Strength):
        mpa = np.floor(2 * highest(problem, it) * (1 - _ROOM)) / 2
        return replace(it, mpa=mpa, origin="") if mpa > 0 else None
    if isinstance(it, PropertyLimit):
        ends = np.append(problem.plant.register.numbers(it.column), [it.low, it.high])
        by = _least_easing(problem, it, 2 * np.ptp(ends[np.isfinite(ends)]))
        low, high = _rounded(it.low - by, False), _rounded(it.high + by, True)
        return replace(it, low=low if low > 0 else -np.inf, high=high) if by >= 0 else None
    rest = problem.changed({it: None})
    if (best := rest.region.best(rest.score(it.excess))) is None:
        return None
    if (value := it.of(best[None])[0]) > it.high:
        return replace(it, high=_rounded(value, True), origin="")
    return replace(it, low=_rounded(value, False), origin="") if value > 0 else None


def _rounded(value: float, up: bool) -> float:
    """To three figures, with a little room."""
    if not 0 < value < np.inf:
        return value
    step = (1 if up else -1) * 10.0 ** (np.floor(np.log10(value)) - 2)
    return float(np.ceil(value * (1 + np.sign(step) * _ROOM) / step) * step)


def _best_chance(problem: Problem) -> float:
    """The highest joint chance of any recipe that meets every class; 0 if there is none."""
    best = problem.region.best(lambda x: np.c_[-(spare := problem.margins(x))[:, 0], spare[:, 1:]])
    return 0.0 if best is None else np.exp(problem.judge(problem.plant.batches(best[None]))[0][0])
