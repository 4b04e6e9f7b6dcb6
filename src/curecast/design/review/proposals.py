"""The recipes that a mix could become, each with its slump and volume kept."""

from collections.abc import Mapping

import numpy as np

from curecast.arrays import Flags, Floats, Ints
from curecast.design.limits import AGGREGATE, BINDER, Limit, in_roles
from curecast.design.review.margins import Mix
from curecast.design.review.options import ReviewOptions
from curecast.design.workability import equivalent_water
from curecast.quality.dosage import RecipeLaw
from curecast.register.materials import Material, relative_density

MAX_CUT, MAX_RISE, LEANER_THAN_TESTED, RULE_ERROR = 0.3, 0.6, 0.9, 0.2
SHARE_STEPS = np.array([-0.15, -0.1, -0.05, 0.05, 0.1, 0.15])


class Candidates:
    """One for each kilogram of binder, from leanest to richest; first in the mix's present shares.

    A mix known by its code alone has NaN for its `old` recipe, and moves its cement by rule.

    Attributes:
        moves: (candidates, materials) What each adds to the recipe. The `present` one adds nothing.
        kg: The change in binder. Cement that gives way to an addition is a cut too.
        change, error: What each does to log strength at the specified age, and the standard error.
        early: The same at the early test.
        cost: What is to be least: binder, or carbon.
        tested: Whether its w/b is near enough to those tested.
    """

    def __init__(
        self, mix: Mix, known: Mapping[str, Material], law: RecipeLaw, asked: ReviewOptions
    ) -> None:
        made, self.tested = mix.use.recipe, np.array(True)
        self.known, self.materials = made is not None, {name: known[name] for name in law.roles}
        if made is None:
            self.materials, self.old = {"cement": known["cement"]}, np.full(1, np.nan)
            self.kg = self.cost = _steps(whole := mix.mean * asked.rules.drift["cement_per_mpa"])
            self.change = self.early = np.log1p(self.kg / whole)
            self.moves, self.error = self.kg[:, None], RULE_ERROR * self.change
        else:
            self._proportion(made, law, asked.free_binder)
        self.present = int(self.moves.any(axis=1).argmin())

    def _proportion(self, made: Floats, law: RecipeLaw, free_binder: bool) -> None:
        """As a plant weighs, with the water that keeps the slump, and the sand the volume."""
        roles, cement = law.roles, list(law.roles).index("cement")
        binder, water = in_roles(roles, *BINDER), in_roles(roles, "water")
        fine, aggregate = in_roles(roles, "fine"), in_roles(roles, *AGGREGATE)
        self.old = old = np.where(binder + water + aggregate, made.round(), made.round(2))
        blends, each = [shares := old * binder / (total := float(old @ binder))], np.eye(len(old))
        for at in np.flatnonzero(in_roles(roles, "addition") * old * free_binder):
            tried = shares[at] + SHARE_STEPS
            steps = SHARE_STEPS[(tried > 0.05) & (tried <= law.highest[at] + 0.01)]
            blends += [shares + step * (each[at] - each[cement]) for step in steps]
        binders = np.vstack([np.outer(total + _steps(total), blend) for blend in blends])
        moves = binders.round() - old * binder
        moves -= np.outer(moves @ equivalent_water(roles), water * (old > 0)).round()
        usual = [relative_density(name, role) for name, role in roles.items()]
        litres = 1 / np.where(np.isnan(own := self.figures("relative_density")), usual, own)
        sand = old * (fine if old @ fine else aggregate)
        moves -= np.outer(moves @ litres, sand / (sand @ litres + 1e-9)).round()
        self.moves = moves = moves[(old + moves >= 0).all(axis=1)]

        terms = law.terms(np.vstack([old + moves, old]))
        terms = terms[:-1] - terms[-1]
        self.change, self.early = terms @ law.coefficients, terms @ (law.coefficients - law.gain)
        self.error = np.sqrt(((terms @ law.covariance) * terms).sum(axis=1))
        kg, cement_kg, new = moves @ binder, moves[:, cement], old + moves
        self.kg = np.where(cement_kg < 0, np.minimum(kg, cement_kg), kg)
        self.cost = moves @ np.nan_to_num(self.figures("co2_kg_kg")) if free_binder else kg
        self.tested = new @ water / (new @ binder) <= law.highest @ water / LEANER_THAN_TESTED

    def figures(self, name: str) -> Floats:
        return np.array([getattr(material, name) for material in self.materials.values()])

    def keep(self, *limits: Limit) -> Flags:
        return np.all([limit.excess(self.old + self.moves) <= 1e-9 for limit in limits], axis=0)

    def best(self, allowed: Flags) -> Ints:
        """In each row, the cheapest that is as strong early as its first; −1 if it has none."""
        as_early = allowed & (self.early >= self.early[allowed.argmax(axis=-1), None])
        cheapest = np.where(as_early, self.cost, np.inf).argmin(axis=-1)
        return np.where(allowed.any(axis=-1), cheapest, -1)


def _steps(kg: float) -> Floats:
    return np.arange(-int(MAX_CUT * kg), MAX_RISE * kg)
