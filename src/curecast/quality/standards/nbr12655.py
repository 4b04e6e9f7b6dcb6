"""NBR 12655:2006, 6.2.3: a lot's estimated characteristic strength must reach fck."""

from typing import Any

import numpy as np

from curecast.quality.standards.base import Group, Standard
from curecast.quality.standards.checks import Record, looked_up


class Nbr12655(Standard):
    key, name = "nbr12655", "NBR 12655"

    def individual_limit(self, specified: Any, lot: Any = 1) -> Any:
        """Until a lot is large enough to estimate from, each result must reach fck."""
        rule = self.limits
        alone = rule["total_sampling"] | (lot < looked_up(rule["least_results"], specified))
        return specified * np.where(alone, 1, rule["individual_share"])

    def group(self, specified: float, sd: float, results: int) -> Group:
        least = int(looked_up(self.limits["least_results"], specified))
        size = min(max(results, least), self.limits["statistical_results"])
        return Group(size, self.limits["mean_factor"] * sd, size - 1)

    def assess(self, record: Record) -> None:
        rule = self.limits
        record.criteria[:] = "total sampling" if rule["total_sampling"] else "partial sampling"
        if rule["total_sampling"]:
            return
        self.into_lots(record)
        enough = record.sizes >= looked_up(rule["least_results"], record.specified)
        record.limit[enough] = 0
        record.estimate = record.values - rule["mean_factor"] * record.sds(record.first)
        psi6 = np.transpose(rule["psi6_a" if rule["condition_a"] else "psi6_b_or_c"])
        for last in record.each[enough & (record.sizes < rule["statistical_results"])]:
            fck = record.specified[last]
            lot = fck + np.sort(record.margins[record.first[last] : last + 1])
            middle, floor = len(lot) // 2 - 1, np.interp(len(lot), *psi6) * lot[0]
            record.estimate[last] = max(2 * lot[:middle].mean() - lot[middle], floor) - fck
