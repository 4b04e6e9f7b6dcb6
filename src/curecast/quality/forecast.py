"""A forecast as every interface shows it, and which batches are in view."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.arrays import Ints
from curecast.model.protocol import Forecaster
from curecast.quality.advice import SPARE_AGES, suspicions
from curecast.quality.caution import CautiousForecaster
from curecast.quality.requirements import Requirements
from curecast.quality.standards.checks import ROUNDING_MPA
from curecast.register.pending import GRACE_DAYS, awaiting, days_old
from curecast.register.register import Register
from curecast.register.results import latest_tank_ages, measured_at


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Analysis):
    """Forecasts and advice: a row of `table` for each batch and age.

    Attributes:
        rows: For each row of `table`, its batch's position in `batches`.
        forecaster: What gave the means and ranges, for drawing the same curves.
        today: The day as of which the advice is given; None for a register with no dates.
    """

    batches: Register
    rows: Ints
    forecaster: Forecaster
    today: pd.Timestamp | None


def statuses(
    judge: CautiousForecaster,
    register: Register,
    needs: Requirements,
    today: pd.Timestamp | None,
    last_age: float,
) -> np.ndarray:
    """Each open batch as "pending", "overdue", "failed" or "suspect"; "" for the rest.

    A batch that fell short stays open until a later result reaches its strength, or the last of
    its spare specimens is overdue. So does one whose result cannot be believed.
    """
    pending, overdue = awaiting(register, today, last_age)
    status = np.where(overdue, "overdue", np.where(pending, "pending", "")).astype(object)
    in_view = np.maximum(needs.age, SPARE_AGES[-1]) + GRACE_DAYS
    rows = np.flatnonzero(~awaiting(register, today)[0] & ~(days_old(register, today) > in_view))
    recent, ages = register.select(rows), needs.age[rows]
    status[rows[suspicions(judge, recent, ages) != ""]] = "suspect"
    results = (measured_at(register, rows, at)[0] for at in (ages, latest_tank_ages(recent)))
    status[rows[np.fmax(*results) < needs.specified[rows] - ROUNDING_MPA]] = "failed"
    return status
