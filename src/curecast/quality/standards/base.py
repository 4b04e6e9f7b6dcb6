"""What every standard provides, and what follows from it: the target mean and the chance."""

import math
from bisect import bisect
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from curecast.notes import Note
from curecast.quality.rules import Rules
from curecast.quality.standards.checks import Record

SHARE_OF_RISK = 0.9
"""The sum behind the target mean is approximate, so it aims at this share of `group_risk`."""
_normal = NormalDist().cdf
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(21)


class Group(NamedTuple):
    """`size` results must average `margin` over fck. Its σ, if any, has `sigma_dof` degrees."""

    size: int
    margin: Any
    sigma_dof: float = math.inf


class Standard:
    """Strength criteria in MPa. Unless overridden: each result, and a moving mean against f'c.

    `key` is its name as an option and in the rules, and `shape` the specimen of its own grades.
    """

    key = name = ""
    shape = "cylinder"

    def __init__(self, rules: Rules, criteria: str = "auto") -> None:
        self.rules, self.limits, self.criteria = rules, rules.sections[self.key], criteria

    def individual_limit(self, specified: Any, lot: Any = 1) -> Any:
        """The least that one result may be, in a lot of so many."""
        rule = self.limits
        return specified * rule.get("individual_share", 1) - rule.get("individual_margin", 0)

    def group(self, specified: Any, sd: Any, results: Any) -> Group:
        """The next group of a concrete that has this many results."""
        return Group(self.limits["group"], 0.0)

    def assess(self, record: Record) -> None:
        """Set the group that each result ends, and what it must reach."""
        record.first = record.latest(self.limits["group"])
        record.limit[record.sizes == self.limits["group"]] = 0

    def into_lots(self, record: Record) -> None:
        """A lot closes `lot_days` after it opens. While small, it borrows results of that age."""
        days, first, start = self.limits["lot_days"], record.each.copy(), 0
        stops = np.searchsorted(record.days, record.days + days, "right")
        while start < len(first):
            first[start : stops[start]], start = start, stops[start]
        record.first = np.minimum(first, record.latest(self.limits["statistical_results"], days))
        record.least = self.individual_limit(record.specified, record.sizes) - record.specified
        record.closes = stops[first] - 1
        record.least_now = record.least[record.closes]

    def own_targets(self, specified: float, sd: float, results: int) -> dict[str, float]:
        """The standard's own formulas for the mean to aim for."""
        factor, usual = self.limits["target_factor"], self.rules.results["usual_sd"]
        text = "fck + {k}s" if sd >= 0 else "fck + {k}σ, with σ taken as {sd:mpa}"
        return {Note(text, k=factor, sd=usual): specified + factor * (sd if sd >= 0 else usual)}

    def targets(self, specified: float, sd: float, results: int) -> dict[str, float]:
        """The working for `target_mean`: each formula, and the mean that it gives."""
        own = self.own_targets(specified, sd, results := results if sd >= 0 else 0)
        if not sd > 0:
            sd = self.rules.results["usual_sd"]
        elif results < 30:  # Close to Student's t over the normal deviate, at 95%.
            sd *= 1 + 1 / (max(results, 3) - 1.7)
        chance, risk = self._chance_at(specified, sd, results), self.rules.results["group_risk"]
        hundredths = range(int(100 * (2 * specified + 10 * sd)))
        safe = bisect(hundredths, 1 - SHARE_OF_RISK * risk, key=lambda n: chance(n / 100)) / 100
        return own | {f"The mean at which under {risk:.0%} of groups fail": safe}

    def target_mean(self, specified: float, sd: float = math.nan, results: int = 35) -> float:
        """The mean at which at most 5% of groups fail, or the standard's own target if higher.

        `sd` is that of single results, from `results` of them; NaN or negative if it is unknown.
        """
        return max(self.targets(specified, sd, results).values())

    def chance(
        self, specified: float, mean: float, sd: float, results: int = 35, mean_sd: float = 0.0
    ) -> float:
        """The chance that the next group passes. `mean_sd` is the doubt about the mean itself."""
        chances = map(self._chance_at(specified, sd, results), mean + mean_sd * _NODES)
        return float(np.average(list(chances), weights=_WEIGHTS))

    def _chance_at(self, specified: float, sd: float, results: int) -> Callable[[float], float]:
        """For normal results. The two criteria count as independent, which errs on the low side."""
        size, margin, sigma_dof = self.group(specified, sd, results)
        spread = math.sqrt(sd**2 / size + margin**2 / (2 * sigma_dof))
        # A full lot may yet double, up to a result a day, and each of its results must pass.
        lot = min(2 * results, self.limits.get("lot_days", 0)) if results >= size else 0
        limits = {n: self.individual_limit(specified, min(results, n)) for n in (size, lot) if n}

        def chance(mean: float) -> float:
            each = min(_normal((mean - least) / sd) ** n for n, least in limits.items())
            return each * _normal((mean - specified - margin) / spread)

        return chance
