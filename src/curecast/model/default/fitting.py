"""Fitting: hyperparameters, the law's point and outliers' discounts in turns; then the solve."""

from dataclasses import replace
from functools import partial

import numpy as np

from curecast import progress
from curecast.arrays import Floats, Ints, fingerprint
from curecast.gp.likelihood import tune
from curecast.gp.process import MAX_EXACT_ROWS, Layout, Process
from curecast.gp.terms import Kernel
from curecast.model.default.encoder import Encoder
from curecast.model.default.law import Law
from curecast.model.default.prior import Prior, belief
from curecast.model.default.rows import AGE, DISCOUNT, Rows
from curecast.model.default.structure import Structure
from curecast.register.register import Register

# Rows to tune on, and in each block. In production, fewer rows tell as much.
TUNING_ROWS, PRODUCTION_TUNING_ROWS = (1600, 500), (720, 240)
# A register with no recipes, or with more batches than this to a mix, is of production.
MIN_REPEATS = 4
# Newton steps in each round. After each, the law is made linear afresh and discounts are revised.
ROUNDS = (2, 3)
# Where this many batches, and four in five, have no result at the specified age, none is coming.
MIN_SHORT_BATCHES = 20
# In standard deviations: a result further out than the first is given less weight, the less the
# further. Beyond the second it is reported, and is sought outside the tuning rows too.
OUTLIER, SUSPECT = 4.0, 6.0
# A result this many times above or below the bare law starts out discounted.
SUSPECT_RATIO = 3.5


class Trainer:
    """A fit in progress, with its `rows` in an order that does not depend on the file's.

    Only finished batches set the law's point and the hyperparameters, so that these cannot explain
    away the early result by which a pending batch is judged.
    """

    def __init__(self, register: Register, prior: Prior) -> None:
        encoder = Encoder.learn(register)
        features = encoder.encode(register)
        structure = Structure.learn(register, features)
        rows = structure.rows(register, features)[0]
        labels = fingerprint(features.identity[rows.batch], rows.tests[:, AGE], rows.strength)
        order = np.argsort(labels, kind="stable")
        self.rows = rows = Rows(features, rows.batch[order], rows.tests[order])
        self.layout = Layout(np.arange(len(order)), rows.batch, features.mix[rows.batch])
        self.deviates = np.zeros(len(order))

        tested = register.tested()
        pending = register.pending() & tested
        pending &= pending.sum() < max(MIN_SHORT_BATCHES, 0.8 * tested.sum())
        self.finished, finished = int(np.sum(tested & ~pending)), self.layout[~pending[rows.batch]]
        repeated = tested.sum() > MIN_REPEATS * len(np.unique(self.layout.groups))
        production = encoder.family == "portland" and (repeated or not encoder.has_recipes)
        self.prior = prior.suited("production" if production else encoder.family, self.finished)
        many = production and len(finished.rows) > 2 * PRODUCTION_TUNING_ROWS[1]
        count, size = PRODUCTION_TUNING_ROWS if many else TUNING_ROWS
        self.tuned = finished.sample(count)
        sample = rows[self.tuned.rows]
        view = structure.scaler.view(sample.features)[sample.batch]
        self.blocks = self.tuned.blocks(view, size) if self.finished else []
        self.structure = replace(structure, law=Law.fit(sample, self.prior))
        for part in self.layout.parts():
            self._discount_far_from_law(part)

    def data(self, rows: Ints) -> tuple[Kernel, Floats]:
        """These rows' kernel, and their strength less its prior mean."""
        chosen = self.rows[rows]
        mean, kernel = self.structure.prior(chosen)
        return kernel, chosen.strength - mean

    def tune(self) -> dict[str, float]:
        """The best hyperparameters. Leaves the coefficients' likelihood: `precision` and `pull`."""
        prior, found = partial(belief, self.prior.hyperparameters), None
        for steps in progress.track(ROUNDS, "Fitting", len(ROUNDS)) if self.blocks else ():
            blocks, law = list(map(self.data, self.blocks)), self.structure.law
            found, factors = tune(blocks, prior, steps, found)
            identity = np.eye(len(law.names))
            self.precision, self.pull = 0 * identity, np.zeros(len(identity))
            for rows, (kernel, _), factor in zip(self.blocks, blocks, factors, strict=True):
                loadings = kernel.shared[0].loadings[:, : len(identity)]
                posterior = np.linalg.inv(identity - loadings.T @ factor.solve(loadings))
                self.precision += posterior - identity
                self.pull += posterior @ (loadings.T @ factor.alpha)
                variance = 1 / factor.inverse.diagonal()
                self._revise(rows, factor.alpha * variance, variance, OUTLIER)
            self.structure = replace(self.structure, law=law.moved(self.precision, self.pull))
        return found or {name: prior(name)[0] for name in self.data(self.tuned.rows)[0].names}

    def solve(self) -> Process:
        """The process given every result. If further outliers then show, it is solved again."""
        solve = partial(Process.solve, self.tune(), self.data, self.layout, MAX_EXACT_ROWS)
        process, rest = solve(), self.layout[~np.isin(self.layout.rows, self.tuned.rows)]
        if len(rest.rows):
            before = self.rows.tests[:, DISCOUNT].copy()
            residual, variance = process.held_out(self.data, rest)
            self._revise(rest.rows, residual, variance, SUSPECT)
            if ((before > 0) != (self.rows.tests[:, DISCOUNT] > 0)).any():
                return solve()
            self.rows.tests[:, DISCOUNT] = before
        return process

    def _discount_far_from_law(self, rows: Ints) -> None:
        """`rows` has one line for each batch."""
        chosen = self.rows[rows.ravel()]
        usual = self.structure.law.linearised(chosen)[0]
        excess = np.log((chosen.strength + 1) / (usual + 1)).reshape(rows.shape)
        far = np.abs(excess) > np.log(SUSPECT_RATIO)
        # A batch that is very weak at every age is more likely a failure than a slip of the pen.
        far &= (excess > 0) | ~far.all(axis=1, keepdims=True)
        self.rows.tests[rows.ravel(), DISCOUNT] = far.ravel() * (chosen.strength - usual) ** 2

    def _revise(self, rows: Ints, residual: Floats, variance: Floats, limit: float) -> None:
        """Set discounts from held-out residuals, whose `variance` includes the present ones."""
        variance = np.maximum(variance - self.rows.tests[rows, DISCOUNT], 1e-9)
        self.deviates[rows] = residual / np.sqrt(variance)
        self.rows.tests[rows, DISCOUNT] = np.maximum(residual**2 - limit**2 * variance, 0)
