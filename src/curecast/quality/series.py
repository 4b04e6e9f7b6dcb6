"""A plant's production as a series in casting order: one log strength for each batch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.quality.concretes import mix_names, numbered
from curecast.quality.inputs import Input, batch_inputs, logged
from curecast.quality.requirements import results_at
from curecast.quality.specification import Specification
from curecast.register.recipes import total
from curecast.register.register import Register
from curecast.register.results import comparable_results, judged_on

USUAL_EARLY_DAYS, PROJECTED_WEIGHT, LATEST_PAIRS = 7.0, 0.7, 20
MIN_REPEATS = 4
"""A mix that is made this often is its own baseline. Rarer recipes share one."""
MIN_DATES, SLIP_DAYS = 20, 100


@dataclass(frozen=True, eq=False)
class Series:
    """Production batches, by source and then by cast day.

    Attributes:
        row: The batch's position in the register.
        cell: Batches of one cell share a baseline: one source, mix, specimen and specified age.
        early: Its early result in log strength, plus its mix's usual `gain`; NaN with none.
        value: Its result at the specified age, or else the projection of its early one.
        weight: 1 for a result at the specified age, less for a projection, 0 with neither.
        x: (batches, inputs) What may explain its strength.
    """

    row: Ints
    source: np.ndarray
    mix: np.ndarray
    lab: np.ndarray
    day: Floats
    cell: Ints
    early: Floats
    gain: Floats
    early_age: Floats
    final_age: Floats
    value: Floats
    weight: Floats
    x: Floats
    inputs: tuple[Input, ...]

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, kept: Flags | Ints) -> Self:
        arrays = (name for name in self.__annotations__ if name != "inputs")
        return replace(self, **{name: getattr(self, name)[kept] for name in arrays})

    @cached_property
    def cell_weight(self) -> Floats:
        """For each batch, the total weight of its cell."""
        return np.bincount(self.cell, self.weight).astype(float)[self.cell]

    def cell_means(self, values: Floats) -> Floats:
        """For each batch, the weighted mean of `values` over its cell; 0 in one with no result."""
        shares = self.weight / np.maximum(self.cell_weight, 1e-12)
        return np.apply_along_axis(lambda v: np.bincount(self.cell, shares * v), 0, values)[
            self.cell
        ]


def believed_days(register: Register) -> Floats:
    """Cast days, without one or two that lie far from all others: a slip in the year."""
    days = register.cast_days()
    if len(known := np.sort(days[~np.isnan(days)])) < MIN_DATES:
        return days
    return np.where((days < known[2] - SLIP_DAYS) | (days > known[-3] + SLIP_DAYS), np.nan, days)


def plant_series(register: Register, specification: Specification) -> list[Series]:
    """One series for each source with a result. Where none has a date, all count as one day's."""
    days, source = believed_days(register), pd.factorize(register.labels("source"))[0]
    days = np.zeros(len(days)) if np.isnan(days).all() else days
    rows = np.flatnonzero(~np.isnan(days) & ~register.trials())
    rows = rows[np.lexsort((days[rows], source[rows]))]
    batches, days, source = register.select(rows), days[rows], source[rows]
    specified = specification.ages(batches)
    final, final_age = results_at(batches, specified, specification.rules)
    early, early_age = _early_results(batches, np.fmin(specified, final_age))
    final, early = logged(final), logged(early)
    if not (tested := ~np.isnan(np.fmax(final, early))).any():
        return []
    names = mix_names(batches)
    mix = numbered(names := np.where(names == "", batches.labels("strength_class"), names))
    pooled = (np.bincount(mix)[mix] < MIN_REPEATS) & (total(batches, "cement", "addition") > 0)
    cell = numbered(source, np.where(pooled, -1, mix), judged_on(batches), specified)
    early += (gain := _gain(final - early, early_age, specified, mix))
    value = np.where(np.isnan(final), early, final)
    plants = [np.flatnonzero(source == code) for code in np.unique(source[tested])]
    for plant in plants:
        value[plant] += _latest_gain((final - early)[plant])
    inputs = {
        column: _filled(values, cell)
        for column, values in batch_inputs(batches, days, pooled)
        if np.fmin.reduce(values) < np.fmax.reduce(values)
    }
    whole = Series(
        rows,
        batches.labels("source"),
        names,
        batches.labels("test_lab"),
        days,
        cell,
        early,
        gain,
        early_age + 0 * early,
        final_age + 0 * final,
        np.nan_to_num(value),
        np.where(np.isnan(final), PROJECTED_WEIGHT, 1) * tested,
        np.array(list(inputs.values())).reshape(-1, len(rows)).T,
        tuple(inputs),
    )
    return [whole[plant] for plant in plants]


def _filled(values: Floats, cell: Ints) -> Floats:
    """A gap takes the mean of its cell."""
    if not (gaps := np.isnan(values)).any():
        return values
    usual = pd.Series(values).groupby(cell).transform("mean").fillna(np.nanmean(values))
    return np.where(gaps, usual, values)


def _early_results(register: Register, before: Floats) -> tuple[Floats, Floats]:
    """One early result of each batch, and its age: the age that is tested most, if it has it."""
    rows, ages, strengths = comparable_results(register)
    early = np.flatnonzero(ages < before[rows])
    tested, which, counts = np.unique(ages[early], return_inverse=True, return_counts=True)
    early = early[np.lexsort((np.abs(tested - USUAL_EARLY_DAYS)[which], -counts[which]))]
    chosen = early[np.unique(rows[early], return_index=True)[1]]
    strength, age = np.full((2, len(register)), np.nan)
    strength[rows[chosen]], age[rows[chosen]] = strengths[chosen], ages[chosen]
    return strength, age


def _gain(seen: Floats, age: Floats, specified: Floats, mix: Ints) -> Floats:
    """The usual log gain between two ages: the mix's, drawn toward all mixes' and Eurocode's."""
    gain = 0.25 * (np.sqrt(28 / np.maximum(age, 0.5)) - np.sqrt(28 / specified))
    for groups in (ages := numbered(age.round(1), specified)), numbered(ages, mix):
        paired = pd.Series(seen - gain).groupby(groups)
        shrunk = paired.median() * paired.count() / (paired.count() + 0.5)
        gain += shrunk.fillna(0).to_numpy()[groups]
    return gain


def _latest_gain(extra_gain: Floats) -> Floats:
    """What to add to the projections still open, if the plant's latest batches gained otherwise."""
    change, paired = np.zeros(len(extra_gain)), np.flatnonzero(~np.isnan(extra_gain))
    if len(paired) >= LATEST_PAIRS:
        latest = np.sort(extra_gain[paired[-LATEST_PAIRS:]])[2:-2]
        mean, variance = latest.mean(), 3 * latest.var() / len(latest)
        change[paired[-1] + 1 :] = mean**3 / (mean**2 + variance + 1e-12)
    return change
