"""A plant's batches in casting order, each with its latest evidence of strength."""

from copy import copy
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.quality.concretes import mix_names, numbered
from curecast.quality.inputs import RecipeTotals, batch_inputs, logged, surroundings
from curecast.quality.requirements import results_at
from curecast.quality.specification import Specification
from curecast.register.register import Register
from curecast.register.results import comparable_results, judged_on

USUAL_EARLY_DAYS, PROJECTED_WEIGHT, LATEST_PAIRS, MIN_DATES, SLIP_DAYS = 7.0, 0.7, 20, 20, 100
MIN_REPEATS = 4
"""A mix that is made this often is its own baseline. Rarer recipes share one."""


class Series:
    """The batches at some `rows` of a register, by source and then by cast day.

    Attributes:
        kind: Batches of one kind have one source, specimen and specified age.
        cell: Batches of one cell share a baseline: one kind and mix.
        early: Its early result in log strength, plus its mix's usual `gain`; NaN with none.
        value: Its result at the specified age, or else the projection of its early one.
        weight: 1 for a result at the specified age, less for a projection, 0 with neither.
        x: (batches, inputs) What may explain its strength.
    """

    cell_weight: Floats

    def __init__(self, register: Register, rows: Ints, days: Floats, asked: Specification) -> None:
        self.row, self.day, self.roles = rows, days, register.materials
        batches = register.select(rows)
        self.source, self.lab = batches.labels("source"), batches.labels("test_lab")
        self.cement_type, names = batches.labels("cement_type"), mix_names(batches)
        self.mix = np.where(names == "", batches.labels("strength_class"), names)
        self.amounts = batches.batches[list(self.roles)].to_numpy(float)
        made, mix = RecipeTotals(self.amounts, self.roles), numbered(self.mix)
        pooled = (np.bincount(mix)[mix] < MIN_REPEATS) & (made.binder > 0)
        self.kind = numbered(self.source, judged_on(batches), specified := asked.ages(batches))
        self.cell = numbered(self.kind, np.where(pooled, -1, mix))

        mpa, age = results_at(batches, specified, asked.rules)
        final, self.final_age = logged(mpa), np.where(mpa > 0, age, np.nan)
        early, self.early_age = _early_results(batches, np.fmin(specified, age))
        self.gain = _gain(final - early, self.early_age, specified, mix)
        self.early = early + self.gain
        latest = pd.Series(final - self.early).groupby(self.source).transform(_latest_gain)
        self.value = np.nan_to_num(np.where(mpa > 0, final, self.early + latest))
        self.weight = np.where(mpa > 0, 1, PROJECTED_WEIGHT * ~np.isnan(early))

        inputs = chain(batch_inputs(batches, made, pooled), surroundings(batches, days))
        varied = {name: x for name, x in inputs if np.fmin.reduce(x) < np.fmax.reduce(x)}
        x = pd.DataFrame(np.reshape(list(varied.values()), (-1, len(rows))).T)
        gaps = x.loc[:, x.isna().any()]
        self.x = x.fillna(gaps.groupby(self.cell).transform("mean")).fillna(gaps.mean()).to_numpy()
        self.inputs = tuple(varied)

    def part(self, kept: Flags | slice = slice(None), weights: Floats | float = 1.0) -> Self:
        """The batches that are `kept`, with their weights multiplied by these."""
        part, arrays = copy(self), (name for name, v in vars(self).items() if type(v) is np.ndarray)
        vars(part).update({name: getattr(self, name)[kept] for name in arrays})
        part.weight = part.weight * weights
        part.cell_weight = np.bincount(part.cell, part.weight).astype(float)[part.cell]
        return part

    def cell_means(self, values: Floats) -> Floats:
        return group_means(self.cell, values, self.weight)


def group_means(groups: Ints, values: Floats, weight: Floats) -> Floats:
    """For each row, the weighted mean of `values` over its group; 0 in one with no weight."""
    shares = weight / np.maximum(np.bincount(groups, weight), 1e-12)[groups]
    means = [np.bincount(groups, shares * column) for column in np.atleast_2d(values.T)]
    return np.array(means, dtype=float).T[groups].reshape(values.shape)


def believed_days(register: Register) -> Floats:
    """Cast days, without one or two that lie far from all others: a slip in the year."""
    days = register.cast_days()
    if len(known := np.sort(days[~np.isnan(days)])) < MIN_DATES:
        return days
    return np.where((days < known[2] - SLIP_DAYS) | (days > known[-3] + SLIP_DAYS), np.nan, days)


def undated_notes(register: Register) -> list[str]:
    count = np.isnan(believed_days(register)).sum()
    text = f"Left out, with no cast date or one far from the rest: {count:,} batches."
    return [text] if 0 < count < len(register) else []


def plant_series(register: Register, specification: Specification) -> list[Series]:
    """One series for each source with a result. Where none has a date, all count as one day's."""
    days, source = believed_days(register), pd.factorize(register.labels("source"))[0]
    days = np.zeros(len(days)) if np.isnan(days).all() else days
    rows = np.flatnonzero(~np.isnan(days) & ~register.trials())
    if not len(rows := rows[np.lexsort((days[rows], source[rows]))]):
        return []
    whole = Series(register, rows, days[rows], specification)
    return [whole.part(source[rows] == code) for code in np.unique(source[rows][whole.weight > 0])]


def _early_results(register: Register, before: Floats) -> tuple[Floats, Floats]:
    """One early log strength of each batch, and its age: the one tested most, if it has it."""
    rows, ages, strengths = comparable_results(register)
    early = np.flatnonzero((ages < before[rows]) & (strengths > 0))
    tested, which, counts = np.unique(ages[early], return_inverse=True, return_counts=True)
    early = early[np.lexsort((np.abs(tested - USUAL_EARLY_DAYS)[which], -counts[which]))]
    chosen = early[np.unique(rows[early], return_index=True)[1]]
    strength, age = np.full((2, len(register)), np.nan)
    strength[rows[chosen]], age[rows[chosen]] = strengths[chosen], ages[chosen]
    return np.log(strength), age


def _gain(seen: Floats, age: Floats, specified: Floats, mix: Ints) -> Floats:
    """The usual log gain between two ages: the mix's, drawn toward all mixes' and Eurocode's."""
    gain = 0.25 * (np.sqrt(28 / np.maximum(age, 0.5)) - np.sqrt(28 / specified))
    for groups in (ages := numbered(age.round(1), specified)), numbered(ages, mix):
        paired = pd.Series(seen - gain).groupby(groups)
        shrunk = paired.median() * paired.count() / (paired.count() + 0.5)
        gain += shrunk.fillna(0).to_numpy()[groups]
    return gain


def _latest_gain(extra_gain: pd.Series) -> Floats:
    """What to add to the projections still open, if the plant's latest batches gained otherwise."""
    change, paired = np.zeros(len(extra_gain)), np.flatnonzero(extra_gain.notna())
    if len(paired) >= LATEST_PAIRS:
        latest = np.sort(extra_gain.dropna().tail(LATEST_PAIRS))[2:-2]
        mean, variance = latest.mean(), 3 * latest.var() / len(latest)
        change[paired[-1] + 1 :] = mean**3 / (mean**2 + variance + 1e-12)
    return change
