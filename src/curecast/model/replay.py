"""A batch's forecast as it stood at each stage: recipe, fresh tests, then each early result."""

import numpy as np

from curecast.register.columns import FRESH_TESTS
from curecast.register.register import Register
from curecast.register.results import any_known, comparable_results


def stage_by_stage(batch: Register, before_days: float) -> list[Register]:
    """One batch as it was known at each stage before it reached that age, earliest first."""
    known = [batch.as_known(fresh=False)]
    if any_known(batch, FRESH_TESTS).any():
        known.append(batch.as_known(fresh=True))
    ages = np.unique(comparable_results(batch)[1])
    return known + [batch.as_known(fresh=True, up_to_days=age) for age in ages[ages < before_days]]
