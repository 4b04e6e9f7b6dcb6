"""The fitted default model, and forecasting with it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from curecast.arrays import Floats, Ints, fingerprint
from curecast.gp import threads
from curecast.gp.process import Process
from curecast.model.default.curve import Curve, Moments, condition, leave_out, rooted, widening
from curecast.model.default.features import BatchFeatures
from curecast.model.default.fitting import SUSPECT, Trainer
from curecast.model.default.prior import Prior
from curecast.model.default.rows import AGE, STRENGTH, Rows, at_ages
from curecast.model.default.structure import Structure
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.notes import Note
from curecast.register.columns import MATERIALS
from curecast.register.materials import Role
from curecast.register.register import Register
from curecast.storable import storable

# With fewer finished batches than this, a forecast rests mostly on the prior.
MIN_OWN_BATCHES = 6
MAX_REPORTED = 8
PIECE_ROWS = 384  # With more, the allocator gives back its memory after each piece, which is slow.
# What marks a register as of each family, in kg/m³.
_TYPICAL = {
    "portland": {},
    "cementless": {"cement": 0.0, "fly_ash": 400.0, "water": 0.0},
    "foamed": {"fresh_density": 1000.0},
}
_FEW_BATCHES = (
    "These forecasts rest mostly on other labs' data, until {least} of your batches have a result "
    "at the specified age."
)
_UNUSUAL = "Few labs' data is on {family} concrete, so its ranges are wide and less sure."
_SUSPECT = (
    "Suspect result: batch {batch} at {age:g} days is far {side} what the other results suggest."
)
_CHECK = "Check it; it counts for little in other batches' forecasts."


@storable("default")
@dataclass(frozen=True, kw_only=True)
class DefaultModel(Forecaster):
    """One Gaussian process over recipe, age and batch, around a physical law.

    A batch that it was fitted on, and that is shown with results, is first left out and then
    updated from those results like any other.

    Attributes:
        tests: The results that it was fitted on, as in `Rows`, sorted by `owners`.
        owners: For each, a label for its batch's name and identity.
        finished: How many of their batches were not pending.
        ranges: How ranges are widened; see `prior.toml`.
        suspects: The batch, age and deviate of each result that may be a typing error, worst first.
    """

    structure: Structure
    process: Process
    tests: Floats
    owners: Ints
    finished: int
    ranges: dict[str, float]
    suspects: list[tuple[str, float, float]]
    always_left_out: bool = False

    @classmethod
    def fit(cls, register: Register, prior_excludes: str | None = None) -> Self:
        return cls.under(Prior.learned(prior_excludes), register)

    @classmethod
    def under(cls, prior: Prior, register: Register) -> Self:
        trainer = Trainer(register, prior)
        process, rows, deviates = trainer.solve(), trainer.rows, trainer.deviates
        owners = _owners(register, rows.features)[rows.batch]
        order = np.argsort(owners, kind="stable")
        worst = sorted(np.flatnonzero(abs(deviates) > SUSPECT), key=lambda row: -abs(deviates[row]))
        names = register.labels("batch")[rows.batch[worst]]
        return cls(
            structure=trainer.structure,
            process=process,
            tests=rows.tests[order],
            owners=owners[order],
            finished=trainer.finished,
            ranges={name: entry[0] for name, entry in trainer.prior.ranges.items()},
            suspects=list(zip(names, rows.tests[worst, AGE], deviates[worst], strict=True)),
        )

    @classmethod
    def of_family(cls, prior: Prior, family: str, materials: Mapping[str, Role]) -> Self:
        """A model of no results, for concrete of this family and these materials."""
        typical = pd.DataFrame([_TYPICAL[family]])
        standard = {name: MATERIALS[name] for name in typical if name in MATERIALS}
        return cls.under(prior, Register.untested(typical, {**standard, **materials}))

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        notes, kind = [], "suspect result"
        for batch, age, deviate in self.suspects[:MAX_REPORTED]:
            side = "above" if deviate > 0 else "below"
            notes.append(Note(_SUSPECT, kind=kind, remedy=_CHECK, batch=batch, age=age, side=side))
        if (more := len(self.suspects) - MAX_REPORTED) > 0:
            text = "{more:,} more results are suspect in the same way."
            notes.append(Note(text, kind=kind, more=more))
        if self.finished < MIN_OWN_BATCHES:
            notes.append(Note(_FEW_BATCHES, kind="prior", least=MIN_OWN_BATCHES))
        if (family := self.structure.encoder.family) != "portland":
            notes.append(Note(_UNUSUAL, kind="unusual concrete", family=family))
        return tuple(notes)

    def held_out(self) -> Self:
        return replace(self, always_left_out=True)

    def predict(self, batches: Register, ages: Floats) -> Predictive:
        curve = Curve(ages)
        mean, covariance, noise = self._at_knots(batches, curve.knots)
        return rooted(curve.mean(mean), curve.variance(covariance, noise))

    def joint(self, batches: Register, ages: Floats) -> tuple[Predictive, Floats]:
        curve = Curve(ages)
        mean, covariance, noise = self._at_knots(batches, curve.knots)
        covariance = curve.blend @ covariance @ curve.blend.T
        covariance += (noise @ curve.blend.T)[:, :, None] * np.eye(len(ages))
        forecast = rooted(curve.mean(mean), variance := covariance.diagonal(axis1=1, axis2=2))
        ratio = forecast.scale / np.sqrt(variance)
        return forecast, covariance * ratio[:, :, None] * ratio[:, None, :]

    def between(self, batches: Register, age: float) -> tuple[Floats, Floats]:
        features = self.structure.encoder.encode(batches)
        tests = at_ages(self.structure.rows(batches, features)[1], np.array([age]))
        centre, kernel = self.structure.prior(Rows.in_runs(features, tests))
        shift, covariance, scatter = self.process.between(kernel)
        factor = widening(self.ranges, self.finished, np.array([0.0, 0.0, 1.0, 0.0]))
        ratio = np.sqrt(factor / np.maximum(centre + shift, 1)) / 2
        return covariance * np.outer(ratio, ratio), scatter * ratio**2

    def unwidened(self, batches: Register, knots: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Each batch's mean, covariance and noise at `knots`, and the evidence for `widening`."""
        features = self.structure.encoder.encode(batches)
        rows, planned = self.structure.rows(batches, features)
        counts, owners = np.bincount(rows.batch, minlength=len(batches)), _owners(batches, features)
        starts, firsts = np.cumsum(counts) - counts, np.searchsorted(self.owners, owners)
        learned = np.searchsorted(self.owners, owners, side="right") - firsts
        learned *= (counts > 0) | self.always_left_out
        mean, noise = np.empty((2, len(batches), len(knots)))
        covariance, evidence = np.empty((*mean.shape, len(knots))), np.empty((4, *mean.shape))

        def forecast(piece: Ints) -> None:
            fitted = self.tests[firsts[piece, None] + np.arange(learned[piece[0]])]
            shown = rows.tests[starts[piece, None] + np.arange(counts[piece[0]])]
            tests = np.concatenate([fitted, shown, at_ages(planned[piece], knots)], axis=1)
            query, width = Rows.in_runs(features[piece], tests), tests.shape[1]
            centre, kernel = self.structure.prior(query)
            shift, shared, own, scatter = self.process.within(kernel, width)
            centre, results = centre.reshape(-1, width), np.arange(width - len(knots))
            own[:, results, results] += scatter[:, results]
            found = self._updated(query, (centre + shift, shared, own), fitted.shape[1], shown)
            mean[piece], covariance[piece], evidence[1, piece] = found
            noise[piece], usual = scatter[:, len(results) :], centre[:, len(results) :]
            evidence[2, piece] = np.maximum(mean[piece], 1) / np.maximum(usual, 1)

        # Batches with as many results go through together.
        pieces, shapes = [], counts * (learned.max(initial=0) + 1) + learned
        for shape in set(shapes.tolist()):
            alike = np.flatnonzero(shapes == shape)
            size = max(1, PIECE_ROWS // (counts[alike[0]] + learned[alike[0]] + len(knots)))
            pieces += [alike[start : start + size] for start in range(0, len(alike), size)]
        list(threads.mapped(forecast, pieces, "Forecasting"))
        evidence[0], evidence[3] = counts[:, None], features.gaps[:, None]
        return mean, covariance, noise, evidence

    def _updated(self, query: Rows, before: Moments, fitted: int, shown: Floats) -> Moments:
        """Each batch's last rows, without its first `fitted` ones and with the next, `shown`."""
        tests = query.tests.reshape(*before[0].shape, -1)
        mean, joint = leave_out(*before, tests[:, :fitted, STRENGTH])
        return condition(mean, joint, shown, tests[:, fitted + shown.shape[1] :, AGE])

    def _at_knots(self, batches: Register, knots: Floats) -> Moments:
        mean, covariance, noise, evidence = self.unwidened(batches, knots)
        factor = widening(self.ranges, self.finished, evidence)
        found = mean, covariance * np.sqrt(factor[:, None] * factor[:, :, None]), noise * factor
        for family, rows in self.structure.encoder.other_families(batches).items():
            other = self.of_family(Prior.learned(), family, batches.materials)
            parts = other._at_knots(batches.select(rows), knots)
            found[0][rows], found[1][rows], found[2][rows] = parts
        return found


def _owners(register: Register, features: BatchFeatures) -> Ints:
    names = pd.util.hash_array(register.labels("batch"), categorize=False)
    return fingerprint(names, features.identity)
