"""IS 456:2000 with amendment 4, clause 16.1: groups of four that do not overlap."""

from typing import Any

import numpy as np

from curecast.quality.standards.base import Group, Standard
from curecast.quality.standards.checks import Record, looked_up


class Is456(Standard):
    key, name, shape = "is456", "IS 456", "cube"

    def group(self, specified: Any, sd: Any, results: Any) -> Group:
        rule, enough = self.limits, self.limits["established_results"]
        sigma = np.where(results >= enough, sd, looked_up(rule["assumed_sds"], specified))
        margin = np.floor(2 * rule["mean_factor"] * sigma + 0.5) / 2
        return Group(rule["group"], np.maximum(margin, rule["mean_margin"]), enough)

    def assess(self, record: Record) -> None:
        """σ is that of the 30 results before a group, so that its own scatter cannot excuse it."""
        record.first = record.latest(size := self.limits["group"])
        sds = record.sds(record.latest(self.limits["established_results"]))[record.first - 1]
        record.limit = self.group(record.specified, sds, record.first - record.start).margin
        record.limit[(record.each + 1 - record.start) % size > 0] = np.nan
