"""What a recipe must do at one plant, and a batch's chance of doing it all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from curecast.arrays import Flags, Floats
from curecast.design.limits import AGGREGATE, Limit, in_roles, limit_on, stacked
from curecast.design.plant import Plant
from curecast.design.properties import SLUMP, PropertyLimit
from curecast.design.requirements import MixRequirements
from curecast.design.search import Measure, Region
from curecast.model.predictive import Predictive
from curecast.notes import Note
from curecast.register.grades import Grade
from curecast.register.register import Register
from curecast.register.schema import Column

CAUTION, HIGH_DOUBT = 2.0, 0.07
"""The most margin for the optimiser's curse, in standard deviations of the model's uncertainty.

A search ends wherever the model errs most in its favour, so a recipe's mean is judged as lower than
its forecast. The share of `CAUTION` is tanh(uncertainty as a share of the strength / `HIGH_DOUBT`):
a rough law offers more errors to exploit. Scatter between batches offers none, and is left out.
"""
VOLUME_TOLERANCE_L = 0.45
_TRACE = 0.03
_NODES, _LATTICE_STRIDE = 127, 29


@dataclass(frozen=True, eq=False)
class Strength:
    """A result at `age` must reach `mpa`. A class must do so with a `chance` of its own.

    A class's target is `of_mean`: it is the mean that must reach it, and no result.
    """

    age: float
    mpa: float
    chance: float = 0.0
    origin: str = ""
    grade: Grade | None = None
    of_mean: bool = False

    def eased(self, by: Any) -> Self:
        return replace(self, mpa=self.mpa - by)

    @property
    def text(self) -> Note:
        origin = f" ({self.origin})" if self.origin else ""
        return Note("{mpa:mpa} at {age:g} days{origin}", mpa=self.mpa, age=self.age, origin=origin)


@dataclass(frozen=True, eq=False)
class Problem:
    """Find the amounts of least `loss` in the `region` whose `margins` are not negative.

    Attributes:
        limits, support: What is asked of the recipe itself, and where the data allows it to be.
        aim: "carbon", "cost", "strength", a quantity of the recipe or a property's column.
        model, models: The fitted model of strength, and those of properties by column.
        scatter: The variance between batches of one mix at each age, on the model's scale.
    """

    wanted: MixRequirements
    plant: Plant
    limits: tuple[Limit, ...]
    strengths: tuple[Strength, ...]
    properties: tuple[PropertyLimit, ...]
    aim: str
    notes: tuple[str, ...]
    support: tuple[Limit, ...]
    model: Any = None
    models: Mapping[str, Any] = field(default_factory=dict)
    scatter: Mapping[float, float] = field(default_factory=dict)
    caution: float = CAUTION
    seed: int = 0

    @cached_property
    def ages(self) -> Floats:
        return np.unique([strength.age for strength in self.strengths])

    @cached_property
    def region(self) -> Region:
        """The recipes that fill a cubic metre and keep every limit."""
        plant, rng = self.plant, np.random.default_rng(self.seed)
        rows, caps = stacked([*self.limits, *self.support], len(plant.names))
        # Aggregates and doses make a mix only a little different.
        importance = 1 - 0.8 * in_roles(plant.roles, *AGGREGATE, "admixture")
        return Region(rows, caps, plant.litres, plant.room, plant.tested, importance, rng)

    @property
    def usable(self) -> list[str]:
        """The materials that a recipe may hold."""
        return [m for at, m in enumerate(self.plant.names) if self.region.bounds[1, at] > 0]

    @property
    def unpriced(self) -> list[str]:
        return [m for m in self.usable if np.isnan(self.plant.materials[m].price_per_tonne)]

    def changed(self, new: Mapping[Any, Any]) -> Self:
        """The same problem with these requirements replaced by others, or by None."""
        kept: dict[str, Any] = {}
        for name in ("limits", "strengths", "properties"):
            kept[name] = tuple(filter(None, (new.get(it, it) for it in getattr(self, name))))
        return replace(self, **kept)

    def can_be_met(self) -> bool:
        if self.region.is_empty or not (self.strengths or self.properties):
            return not self.region.is_empty
        seen = self.passes(self.region.population).any()
        return bool(seen or self.passes(self.region.safest(self.margins))[0])

    def passes(self, amounts: Floats) -> Flags:
        return np.all(self.margins(amounts) >= 0, axis=1)

    def within_limits(self, amounts: Floats) -> Flags:
        """Which recipes are as was asked, whatever their strength and volume."""
        return replace(self, support=()).region.contains(amounts, off_plane=np.inf)

    def best_tested(self, passes: Callable[[Floats], Any]) -> int | None:
        """The position of the tested recipe of least loss that is within the limits and passes."""
        tested = self.plant.tested
        order = np.argsort(self.loss(tested), kind="stable")
        order = order[self.within_limits(tested[order])]
        for start in range(0, len(order), 1000):
            if (passed := passes(tested[order[start : start + 1000]])).any():
                return int(order[start + passed.argmax()])
        return None

    def score(self, loss: Measure, *spares: Measure) -> Measure:
        """What a search minimises, beside the margins and any further `spares`."""
        return lambda x: np.column_stack([f(x) for f in (loss, self.margins, *spares)])

    def weighable(self, amounts: Floats) -> Floats:
        """The distinct roundings of these recipes that still lie in the region.

        Steps are 1, 0.1 or 0.01 of the user's unit. An aggregate makes up the volume again.
        """
        plant, rng, (low, high) = self.plant, self.region.rng, self.region.bounds
        most = plant.tested.max(axis=0, initial=0)
        doses = in_roles(plant.roles, "admixture", "fibre", "other")
        finest = np.where(doses, 0.01, np.where(most > 0, 0.1, 1))
        steps = Column.of("binder", self.wanted.units).unit.size * np.where(most < 50, finest, 1)
        # The outermost whole steps inside each range; a fixed amount stays as it was given.
        first, last = np.ceil(low / steps - 1e-6) * steps, np.floor(high / steps + 1e-6) * steps
        first, last = np.where(first <= last, [first, last], low)

        def rounded(exact: Floats) -> Floats:
            return np.clip(np.round(exact / steps) * steps, first, last) + 0.0

        # Nobody opens a silo for a trace: use none, or a dose that is worth weighing.
        smallest = plant.tested.min(axis=0, where=plant.tested > 0, initial=np.inf)
        trace = np.minimum(smallest, _TRACE * np.minimum(high, most))
        recipes = rounded(np.where(amounts < trace / 2, 0, np.maximum(amounts, trace)))
        free = in_roles(plant.roles, *AGGREGATE) * (last - first) > 0
        if len(fillers := np.diag(1 / plant.litres)[free]):
            shortfall = plant.room - recipes @ plant.litres
            recipes = rounded(recipes + shortfall[:, None] * rng.choice(fillers, len(recipes)))
        recipes = np.unique(recipes[self.region.contains(recipes, VOLUME_TOLERANCE_L)], axis=0)
        return recipes.round(9) if self.wanted.units == "si" else recipes

    def loss(self, amounts: Floats) -> Floats:
        """What is to be least in each recipe, or the negative of what is to be most."""
        if self.aim in ("carbon", "cost"):
            value = (self.plant.cost if self.aim == "cost" else self.plant.carbon)(amounts)
        elif self.aim == "strength":
            value = self.forecast(amounts, self.wanted.age).mean[:, 0]
        elif self.aim in self.models:
            value = self.expected(amounts, self.aim)
        else:
            value = limit_on(self.aim, self.plant.roles).of(amounts)
        return -value if self.wanted.maximise else value

    def forecast(self, amounts: Floats, *ages: float) -> Predictive:
        """Strength (recipes, ages), with no margin for the search."""
        return self.plant.adjusted(self.model.predict(self.plant.batches(amounts), np.array(ages)))

    def expected(self, amounts: Floats, column: str) -> Floats:
        forecast = self.models[column].predict(self.plant.batches(amounts))
        # A forecast's mean stops at zero, and shrinkage may be written as negative.
        negative = np.nanmax(self.plant.register.numbers(column), initial=-np.inf) < 0
        return forecast.location if negative and column != SLUMP else forecast.mean

    def margins(self, amounts: Floats) -> Floats:
        """What is to spare (recipes, tests): in the joint chance, each class and each target."""
        joint, each = self.judge(self.plant.batches(amounts))
        spare = [as_deviate(joint) - special.ndtri(self.wanted.probability)]
        spare += [each[it] - special.ndtri(it.chance) for it in self.strengths if it.chance]
        return np.column_stack(spare + [each[it] for it in self.properties if it.trimmed])

    def judge(self, batches: Register, trial: bool = False) -> tuple[Floats, dict[Any, Floats]]:
        """The log of the joint chance, and each requirement's own as a normal deviate.

        A target has its `spare` instead. A `trial` needs no caution, since its result will be seen.
        Its true mean must clear each strength by the margin that the scatter between batches asks.
        Properties are taken to err independently, of strength and of each other.
        """
        joint, each = np.zeros(len(batches)), dict[Any, Floats]()
        for limit in self.properties:
            forecast = self.models[limit.column].predict(batches)
            if limit.trimmed:
                each[limit] = limit.spare(forecast)
                joint += trial * special.log_ndtr(1 + each[limit])
            else:
                joint += (chance := limit.chance(forecast))
                each[limit] = as_deviate(chance)
        if not self.strengths:
            return joint, each
        forecasts, covariance = self.model.joint(batches, self.ages)
        forecasts, by_age = self.plant.adjusted(forecasts), np.full(forecasts.scale.shape, 8.0)
        for it in self.strengths:
            at, scatter = np.searchsorted(self.ages, it.age), self.scatter[it.age]
            forecast = forecasts[:, at]
            doubt = np.sqrt(np.maximum(forecast.scale**2 - scatter, 1e-12))
            relative = doubt / np.maximum(forecast.location, 1e-3) * (2 if forecast.rooted else 1)
            margin = self.caution * np.tanh(relative / HIGH_DOUBT) * doubt
            if trial:
                needed = 0.5 if it.of_mean else max(self.wanted.probability, it.chance)
                batch = Predictive(np.zeros(1), np.sqrt([scatter]), dof=forecast.dof)
                margin, forecast = batch.quantile(needed), replace(forecast, scale=doubt)
            below = replace(forecast, location=forecast.location - margin).below(it.mpa)
            each[it] = -special.ndtri(np.clip(below, 1e-300, 1 - 1e-15))
            if trial or not it.of_mean:
                by_age[:, at] = np.minimum(by_age[:, at], each[it])
        return joint + log_orthant(by_age, covariance), each


def log_orthant(limits: Floats, covariance: Floats) -> Floats:
    """Log chance that normals, correlated as `covariance` (n, a, a), are all below `limits` (n, a).

    The limits are in standard deviations. This is Genz's conditioning, one variable after another,
    on fixed nodes: smooth in its inputs, which a gradient search needs and SciPy's is not.
    """
    count, size = limits.shape
    if size == 1:
        return special.log_ndtr(limits[:, 0])
    # With the tightest limit first, the later terms hardly vary from node to node.
    order, each = limits.argsort(axis=1), np.arange(count)[:, None]
    limits = (limits * np.sqrt(np.einsum("nii->ni", covariance)))[each, order]
    covariance = covariance[each[:, :, None], order[:, :, None], order[:, None, :]]
    factor = np.linalg.cholesky(covariance * (1 + 1e-9 * np.eye(size)))
    drawn, total = np.zeros((count, _NODES, size)), np.zeros((count, _NODES))
    for i in range(size):
        centre = np.einsum("nqj,nj->nq", drawn, factor[:, i])
        total += (below := special.log_ndtr((limits[:, [i]] - centre) / factor[:, i, [i]]))
        # A rank-1 lattice: each variable visits every node once, in an order of its own.
        nodes = (np.arange(_NODES) * pow(_LATTICE_STRIDE, i, _NODES) % _NODES + 0.5) / _NODES
        drawn[:, :, i] = special.ndtri_exp(below + np.log(nodes))
    return special.logsumexp(total, axis=1) - np.log(_NODES)


def as_deviate(log_chance: Floats) -> Floats:
    """The normal deviate that is exceeded as often as this chance fails."""
    return special.ndtri_exp(np.minimum(log_chance, -1e-15))
