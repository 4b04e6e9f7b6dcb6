"""AS 1379, project assessment: any three consecutive results average f'c."""

from curecast.quality.standards.base import Standard


class As1379(Standard):
    key, name = "as1379", "AS 1379"

    def individual_limit(self, specified: float, lot: int = 1) -> float:
        return self.limits["individual_share"] * specified
