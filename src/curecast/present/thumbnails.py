"""Each pending batch's curve, narrowing stage by stage, small enough to print hundreds.

Only the geometry is worked out here, in pixels; the report's template turns it into SVG. A chart
library would take a tenth of a second or more for each.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from curecast.arrays import Floats
from curecast.model.forecasts import stages
from curecast.model.protocol import Forecaster
from curecast.model.replay import stage_by_stage
from curecast.present.curves import band
from curecast.register.register import Register
from curecast.register.results import comparable_results
from curecast.units import unit_of

LEFT, RIGHT, TOP, BOTTOM = 34, 166, 8, 104
MAX_STAGES = 4
_AGE_TICKS = np.array([1, 3, 7, 14, 28, 56, 91, 365])
_STEPS = np.outer(10.0 ** np.arange(-2, 6), [1, 2, 5]).ravel()


def thumbnails(
    forecaster: Forecaster, batches: Register, age: float, required: Floats, units: str
) -> Iterator[dict[str, Any]]:
    """One for each of these batches, up to their specified `age`."""
    (rows, tested, strengths), unit = comparable_results(batches), unit_of("mpa", units)
    ages = np.geomspace(min(tested.min(initial=3), age / 4), age, 9)
    first, *later = stage_by_stage(batches, np.inf)
    predict, before = partial(forecaster.held_out().predict, ages=ages), stages(first)
    bands = [{"mix": one} for one in band(predict(first))]
    for known in later:
        if len(reached := np.flatnonzero((stage := stages(known)) != before)):
            for row, one in zip(
                reached.tolist(), band(predict(known.select(reached))), strict=True
            ):
                bands[row][stage[row].replace("-day result", " d").removesuffix(" tests")] = one
        before = stage

    def x(days: Any) -> Any:
        return np.interp(np.log(days), np.log(ages[[0, -1]]), [LEFT, RIGHT]).round(1).tolist()

    ticks = _AGE_TICKS[(ages[0] <= _AGE_TICKS) & (age >= _AGE_TICKS)]
    for row, own in enumerate(bands):
        names, results = ["mix", *[*own][1:][1 - MAX_STAGES :]], strengths[rows == row]
        curves = np.array([own[name].T for name in names])
        marked = [required[row], *results, curves.min(), curves.max()]
        y: Any = partial(np.interp, xp=[np.nanmin(marked), np.nanmax(marked)], fp=[BOTTOM, TOP])
        low, high = map(unit.from_si, y.keywords["xp"])
        step, drawn = _STEPS[_STEPS.searchsorted((high - low) / 4)], y(curves).round(1).tolist()
        levels = np.arange(np.ceil(low / step) * step, high, step)
        yield {
            "bands": [_path(x([*ages, *ages[::-1]]), [*lo, *up[::-1]]) for _, lo, up in drawn],
            "mean": _path(x(ages), drawn[-1][0]),
            "bars": {
                name: [c[-1] for c in three] for name, three in zip(names, drawn, strict=True)
            },
            "dots": zip(x(tested[rows == row]), y(results).round(1), strict=True),
            "required": y(required[row]).round(1),
            "ages": zip(x(ticks), ticks, strict=True),
            "strengths": zip(y(unit.to_si(levels)).round(1), levels, strict=True),
        }


def _path(across: list[float], up: list[float]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in zip(across, up, strict=True))
