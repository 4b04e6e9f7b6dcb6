"""One measurement of a batch, such as its slump, as a Gaussian process on its recipe."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from curecast.arrays import Floats, Ints, fingerprint, look_up
from curecast.gp import threads
from curecast.gp.likelihood import tune
from curecast.gp.process import MAX_EXACT_ROWS, PART_ROWS, Layout, Process
from curecast.gp.terms import Kernel, term
from curecast.model.default.features import BatchFeatures, Scaler
from curecast.model.default.prior import Prior, belief
from curecast.storable import storable

MIN_MEASURED = 4
# The rows and the steps for tuning, and the most rows to solve exactly: linear, and curved.
EFFORT = {False: (200, 4, 200), True: (800, 6, MAX_EXACT_ROWS)}
# In standard deviations of the measurement.
MIN_SCATTER = 0.02
PIECE_ROWS = 512


@storable("default.regression")
@dataclass(frozen=True)
class Regression:
    """A linear function of the recipe with an offset for each mix, and if `curved` a smooth rest.

    Attributes:
        centre, scale: The measurements' mean and standard deviation; the process is in those units.
        seen: The sorted labels of the measurements that it was fitted on.
        errors: The held-out residual and variance of a sample of them: (2, sample).
        guides: Regressions of other measurements, whose forecasts are inputs to this one.
    """

    scaler: Scaler
    curved: bool
    guides: tuple[Self, ...]
    centre: float
    scale: float
    process: Process
    seen: Ints
    errors: Floats

    @classmethod
    def fit(cls, features: BatchFeatures, values: Floats, curved: bool, *guides: Self) -> Self:
        """Learn `values`, which are NaN where not measured."""
        labels, rows = fingerprint(features.identity, values), np.flatnonzero(np.isfinite(values))
        rows = rows[np.argsort(labels[rows], kind="stable")]
        scaler = Scaler.of(features[rows])
        centre, scale = values[rows].mean(), values[rows].std() + 1e-6

        def data(rows: Ints) -> tuple[Kernel, Floats]:
            return _kernel(features[rows], scaler, curved, guides), (values[rows] - centre) / scale

        layout, (count, steps, max_exact) = Layout(rows, rows, features.mix[rows]), EFFORT[curved]
        prior = partial(belief, Prior.base().properties if curved else Prior.base().fresh)
        found = tune([data(layout.sample(count).rows)], prior, steps)[0]
        process = Process.solve(found, data, layout, max_exact)
        model = cls(scaler, curved, guides, centre, scale, process, labels[rows], np.zeros(0))
        sample = rows[:PART_ROWS]
        return replace(model, errors=model.held_out(features[sample], values[sample]))

    def moments(self, features: BatchFeatures) -> Floats:
        """The mean, its variance, and the variance of a measurement around it: (3, batches)."""

        def piece(rows: Ints) -> Floats:
            query = _kernel(features[rows], self.scaler, self.curved, self.guides)
            mean, shared, own, noise = map(np.ravel, self.process.within(query, 1))
            return np.array([mean, shared, own + noise])

        pieces = np.split(np.arange(len(features)), range(0, len(features), PIECE_ROWS))[1:]
        return np.hstack([np.zeros((3, 0)), *threads.mapped(piece, pieces, "Forecasting")])

    def held_out(self, features: BatchFeatures, values: Floats) -> Floats:
        """Each value's residual and variance, had it not been fitted on: (2, batches)."""
        mean, shared, own = self.moments(features)
        seen = look_up(fingerprint(features.identity, values), self.seen)[1]
        inflation = np.where(seen, own / np.maximum(own - shared, 1e-3 * own), 1)
        residual = (values - self.centre) / self.scale - mean
        return np.array([inflation * residual, inflation * own + ~seen * shared])

    @cached_property
    def usual_error(self) -> tuple[float, float]:
        """The held-out variance for a recipe that is well known, and the size of its residual."""
        residual, variance = self.errors
        usual = np.quantile(variance, 0.75)
        return usual, np.sqrt(np.mean((residual * np.minimum(usual / variance, 1)) ** 2)) + 1e-6


def _kernel(
    features: BatchFeatures, scaler: Scaler, curved: bool, guides: tuple[Regression, ...]
) -> Kernel:
    batch, ones = np.arange(len(features)), np.ones(len(features))
    level = np.column_stack([ones, *(guide.moments(features)[0] for guide in guides)])
    likenesses = scaler.likeness(features) if curved else {}
    shared = (
        term({"": level, "linear": scaler.view(features), "source": features.kinds}, batch),
        *(term({name: ones}, batch, **likeness) for name, likeness in likenesses.items()),
        term({"mix": ones, "no_recipe": features.gaps}, batch, groups=features.mix),
    )
    unseen = np.sign(features.unseen_materials.sum(axis=1))
    own = term({"": unseen, "source": np.sqrt(features.new_kinds)}, batch, groups=batch)
    return Kernel(shared, own, term({"noise": ones}, batch), MIN_SCATTER**2)
