"""The day's work: the specimens to test today, and the late ones."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.errors import InputError
from curecast.model.forecasts import identity
from curecast.notes import Note, Option
from curecast.quality.requirements import dates_of, day_of
from curecast.reader.reading import RegisterLike, read
from curecast.register.plans import Plan, earliest, planned_tests
from curecast.register.results import OLDEST_DAYS, judged_on, latest_tank_ages


@dataclass(frozen=True, eq=False, repr=False)
class DueTests(Analysis):
    """A row of `table` for each test: today's, then any to come, then the late, latest first."""

    today: datetime.date


def due(
    source: RegisterLike,
    today: datetime.date | str | None = None,
    *,
    plans: Mapping[str, Plan] | None = None,
    days_ahead: int = 0,
) -> DueTests:
    """List the tests that are due, and those that are late.

    Args:
        source: A register with cast dates, a path or a DataFrame.
        today: By default, the computer's date.
        plans: By mix code, its test ages, or the number of specimens at each: `{"P101": {7: 1,
            28: 2}}`. The code "" stands for all other mixes. By default a mix's plan is what its
            latest batches were tested at.
        days_ahead: List the tests of this many further days too.
    """
    if not 0 <= days_ahead <= OLDEST_DAYS:
        text = "{option} must be from 0 to {most:,.0f} days."
        raise InputError(Note(text, option=Option("days_ahead"), most=OLDEST_DAYS))
    register, day = read(source), day_of(today or datetime.date.today())
    cast, stated = register.cast_days(), plans or {}
    if len(register) and np.isnan(cast).all():
        raise InputError("Nothing can be due without cast dates. Add a column 'Cast date'.")
    tests = planned_tests(register, stated)
    rows, ages = tests["row"].to_numpy(), tests["age_days"].to_numpy()
    # Once a batch has a later result, a test that it missed can no longer be made.
    untested = latest_tank_ages(register)[rows] < earliest(ages)
    late = day - cast[rows] - np.ceil(ages)
    kept = np.flatnonzero(untested & (late >= -days_ahead))
    kept = kept[np.lexsort((rows[kept], ages[kept], np.abs(late[kept]), late[kept] > 0))]
    table = pd.DataFrame({name: values[rows[kept]] for name, values in identity(register).items()})
    table = table.assign(
        age_days=ages[kept],
        due_date=dates_of(day - late[kept]),
        days_late=late[kept].clip(0).astype(int),
        specimens=tests["specimens"].to_numpy()[kept],
        specimen=judged_on(register)[rows[kept]],
        status=np.array(["upcoming", "due", "late"])[np.sign(late[kept]).astype(int) + 1],
    )
    notes = []
    if undated := int((np.isnan(cast) & register.pending()).sum()):
        notes.append(Note("Pending batches left out for want of a cast date: {n:,}.", n=undated))
    if unknown := sorted(set(stated) - {"", *register.labels("mix_code")}):
        notes.append(Note("No batch has the mix code {codes}.", codes=unknown))
    return DueTests(table, pd.Timestamp(day, unit="D").date(), notes=tuple(notes))
