"""The results that a forecast is about, and when two test ages count as one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.errors import InputError
from curecast.register.columns import SAME_AGE
from curecast.register.register import Register
from curecast.register.schema import Column

Ages: TypeAlias = float | Sequence[float] | Floats | None
"""Ages in days. None stands for each batch's own specified age."""

OLDEST_DAYS = Column.of("age_days").high


def near(ages: Floats, age: float) -> Flags:
    """Which of `ages` count as `age`."""
    return (ages <= age * SAME_AGE) & (ages >= age / SAME_AGE)


def judged_on(register: Register) -> np.ndarray:
    """The specimen that each batch is judged on: its declared one, or that of its latest result."""
    results = register.result_columns
    tank = results["curing"] != "site"
    latest = np.full(len(register), "", dtype=object)
    latest[results["row"][tank]] = results["specimen"][tank]
    declared = register.labels("specimen")
    return np.where(declared == "", latest, declared)


def comparable(register: Register) -> Flags:
    """Which of `register.results` are of the kind forecast: tank-cured, and on `judged_on`."""
    results = register.result_columns
    tank, specimen = results["curing"] != "site", results["specimen"]
    if not specimen.any():
        return tank
    return tank & ((specimen == judged_on(register)[results["row"]]) | (specimen == ""))


def standard_results(register: Register) -> pd.DataFrame:
    """The `comparable` rows of `register.results`, one for each batch and age."""
    return register.results[comparable(register)].drop_duplicates(["row", "age_days"])


def any_known(batches: Register, columns: Sequence[str]) -> Flags:
    """Which batches have a number in at least one of these columns."""
    known = np.zeros(len(batches), dtype=bool)
    for name in columns:
        if batches.has(name) and not known.all():
            known |= ~np.isnan(batches.numbers(name))
    return known


def comparable_results(batches: Register) -> tuple[Ints, Floats, Floats]:
    """Rows, ages and strengths of the `comparable` results."""
    alike, names = comparable(batches), ("row", "age_days", "strength_mpa")
    rows, ages, strengths = (batches.result_columns[name][alike] for name in names)
    return rows, ages, strengths


def measured_at(
    batches: Register, rows: Ints, ages: Floats, same_age: float = SAME_AGE
) -> tuple[Floats, Floats]:
    """The result of batch `rows[i]` that counts as one at `ages[i]`, and its age; NaN with none."""
    owners, tested, strengths = comparable_results(batches)
    if not len(owners):
        return np.full(len(rows), np.nan), np.full(len(rows), np.nan)
    # Complex numbers sort by row and then by age, as results do.
    after = np.searchsorted(owners + 1j * tested, rows + 1j * ages)
    either = np.array([after - 1, after]).clip(0, len(owners) - 1)
    ratio = tested[either] / np.maximum(ages, 1e-9)
    gap = np.where(owners[either] == rows, np.maximum(ratio, 1 / ratio), np.inf)
    nearest, found = np.choose(gap.argmin(axis=0), either), gap.min(axis=0) <= same_age + 1e-9
    return np.where(found, strengths[nearest], np.nan), np.where(found, tested[nearest], np.nan)


def latest_tank_ages(batches: Register) -> Floats:
    """The age of each batch's latest tank-cured result; 0 for a batch with none."""
    results, latest = batches.result_columns, np.zeros(len(batches))
    tank = results["curing"] != "site"
    np.maximum.at(latest, results["row"][tank], results["age_days"][tank])
    return latest


def with_results_from(known: Register, batches: Register) -> Register:
    """`batches`, each with any further ages that `known` holds under its name and cast date."""
    if not len(days := np.flatnonzero(np.isin(known.cast_days(), batches.cast_days()))):
        return batches
    known, by = known.select(days), ["batch", "cast_date"]
    by += [name for name in ("source", "mix_code") if known.has(name) and batches.has(name)]
    own = known.batches[by].merge(batches.batches[by].reset_index(), "left")["index"].to_numpy()
    theirs = known.specimens.assign(row=own[known.specimens["row"]]).dropna(subset="row")
    both = pd.concat([batches.specimens, theirs], keys=[0, 1], names=["file"]).reset_index(0)
    first = both.groupby(["row", "age_days", both["curing"] == "site"])["file"].transform("min")
    kept = both[both.pop("file") == first].astype({"row": int}).sort_values("row", kind="stable")
    return replace(batches, specimens=kept.reset_index(drop=True))


def checked_ages(ages: Ages) -> Floats:
    """The ages as an array, each once, in the order given."""
    try:
        days = np.asarray(ages, dtype=float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"Ages must be numbers of days, such as 28, not {ages!r}.") from error
    if not len(days):
        raise InputError("Name at least one age, in days, such as 28.")
    if not (usable := (days > 0) & (days <= OLDEST_DAYS)).all():
        raise InputError(
            f"Cannot forecast at an age of {days[~usable][0]:g} days. "
            f"Give an age above 0 and up to {OLDEST_DAYS:,.0f}."
        )
    return np.array(list(dict.fromkeys(days.tolist())))
