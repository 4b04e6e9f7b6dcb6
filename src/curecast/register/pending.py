"""A register's own "today", and which of its batches still await their result."""

from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from curecast.arrays import Flags
from curecast.register.columns import FRESH_TESTS, SAME_AGE
from curecast.register.register import Register
from curecast.register.results import Ages, any_known, checked_ages, latest_tank_ages

GRACE_DAYS = 14
LATEST_TESTS = 60
MAX_SLIPS = 3
_LAST_TESTS: WeakKeyDictionary[Register, list[tuple[float, str]]] = WeakKeyDictionary()


def pending_batches(register: Register, ages: Ages = None) -> Register:
    """The batches that await their result and are not overdue."""
    last = 0 if ages is None else max(checked_ages(ages))
    pending, overdue = awaiting(register, latest_date(register), last)
    return register.select(pending & ~overdue)


def awaiting(register: Register, today: pd.Timestamp | None, age: float = 0) -> tuple[Flags, Flags]:
    """Which batches lack a result at their specified age, or a later `age`; which are overdue."""
    reached, specified = latest_tank_ages(register) * SAME_AGE, register.specified_ages()
    due = np.where(reached < specified, specified, age)
    return reached < due, (reached < due) & (days_old(register, today) > due + GRACE_DAYS)


def days_old(register: Register, today: pd.Timestamp | None) -> np.ndarray:
    """Each batch's age on that day; NaN where either date is unknown."""
    return (today.timestamp() // 86_400 if today else np.nan) - register.cast_days()


def latest_date(register: Register) -> pd.Timestamp | None:
    """The register's "today". Never the clock's, so a file gives the same answer on any day."""
    return dated(register)[0]


def dated(*registers: Register) -> tuple[pd.Timestamp | None, list[str]]:
    """The day of the last test, and the batches tested so long after it that the date is a slip."""
    tests = sorted({test for one in registers for test in _last_tests(one)}, reverse=True)
    gaps, slips = -np.diff([day for day, _ in tests[:LATEST_TESTS]]), 0
    if len(gaps) > 1:
        most = min(1 + len(gaps) // 20, MAX_SLIPS)
        # A week, or three of the register's longer pauses; a few tests say little about its pace.
        pause = np.sort(gaps[most:])[9 * (len(gaps) - most) // 10]
        slips = np.flatnonzero(gaps[:most] > max(7, 300 / len(gaps), 3 * pause)).max(initial=-1) + 1
    today = pd.Timestamp(np.datetime64(int(tests[slips][0]), "D")) if tests else None
    return today, [name for _, name in tests[:slips]]


def _last_tests(register: Register) -> list[tuple[float, str]]:
    """A pour that is only planned has no test."""
    if register not in _LAST_TESTS:
        age = register.latest_ages()
        day = register.cast_days() + age.round()
        rows = np.flatnonzero(((age > 0) | any_known(register, FRESH_TESTS)) & ~np.isnan(day))
        rows = rows[np.argsort(day[rows])[-LATEST_TESTS:]]
        _LAST_TESTS[register] = list(zip(day[rows], register.labels("batch")[rows], strict=True))
    return _LAST_TESTS[register]
