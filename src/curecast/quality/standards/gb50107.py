"""GB/T 50107-2010: a lot's mean and its lowest result, by limits that depend on its size."""

from typing import Any

import numpy as np

from curecast.quality.standards.base import Group, Standard
from curecast.quality.standards.checks import Record, looked_up

MIN_LOT = 3


class Gb50107(Standard):
    key, name, shape = "gb50107", "GB/T 50107", "cube"

    def individual_limit(self, specified: Any, lot: Any = 1) -> Any:
        return specified * looked_up(self.limits["lowest_shares"], np.maximum(lot, 1))

    def group(self, specified: float, sd: float, results: int) -> Group:
        enough = self.limits["statistical_results"]
        size = min(max(results, MIN_LOT), enough)
        return Group(size, self._margin(specified, sd, size), np.inf if size < enough else size - 1)

    def assess(self, record: Record) -> None:
        """A lot is checked as it grows, from the concrete's third result on."""
        self.into_lots(record)
        record.limit = self._margin(record.specified, record.sds(record.first), record.sizes)
        record.limit[record.each + 1 - record.start < MIN_LOT] = np.nan

    def _margin(self, specified: Any, sd: Any, size: Any) -> Any:
        rule = self.limits
        statistical = looked_up(rule["mean_factors"], size) * np.maximum(sd, rule["least_sigma"])
        plain = specified * (looked_up(rule["mean_shares"], specified) - 1)
        return np.where(size >= rule["statistical_results"], statistical, plain)
