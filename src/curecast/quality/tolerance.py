"""How much risk the user accepts, and what a forecast then amounts to."""

from typing import NamedTuple, Self

import numpy as np

from curecast.arrays import Floats, Ints
from curecast.errors import InputError

FINE, DOUBT, ACT = 0, 1, 2
USUAL_RISK = 0.10


class RiskPolicy(NamedTuple):
    """`risk` is the highest chance of falling short that still lets a batch go on unremarked."""

    risk: float = USUAL_RISK

    @classmethod
    def of(
        cls,
        risk: float | None = None,
        cost_wrong_accept: float | None = None,
        cost_wrong_reject: float | None = None,
    ) -> Self:
        """With costs, the risk is the chance of failure at which both choices cost the same."""
        accept, reject = cost_wrong_accept, cost_wrong_reject
        if (accept, reject) != (None, None):
            if risk is not None:
                raise InputError("Give a risk or the two costs, not both.")
            if not (accept and reject and 0 < accept < np.inf and 0 < reject < np.inf):
                raise InputError("Give both costs, above zero: of a wrong accept, and reject.")
            risk = reject / (accept + reject)
        if not 0 < (risk := USUAL_RISK if risk is None else risk) < 1:
            raise InputError(f"The risk must lie between 0 and 1 (0.1 for 10%), not {risk:g}.")
        return cls(risk)

    def concern(self, p_short: Floats, p_individual_fail: Floats) -> Ints:
        """FINE, DOUBT or ACT, from the chances of missing the specified strength and the limit."""
        act = (p_individual_fail > self.risk) | (p_short > max(0.5, self.risk))
        return np.where(act, ACT, np.where(p_short > self.risk, DOUBT, FINE))
