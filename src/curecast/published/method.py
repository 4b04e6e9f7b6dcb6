"""What the published methods share: what they learn from and can forecast, and their options."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.errors import InputError
from curecast.model.folds import sample
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.notes import Note, Option
from curecast.register import recipes
from curecast.register.columns import SAME_AGE
from curecast.register.register import Register
from curecast.register.results import judged_on, near, standard_results
from curecast.storable import storable

MIN_RESULTS, MIN_MIXES = 5, 3
MAX_SEARCHED = 450
"""A search over a method's settings runs on about this many results at most."""
MAX_CHANGE = {"cylinder": 0.5, "curing_temp_c": 5.0, "water": 10.0, "cement": 20.0}
"""How far a batch may stray from an input that never varied, whose effect is thus unknown."""
QUICK: dict[str, dict[str, int]] = {
    "two-layer-forest": {"trees": 30, "inner_folds": 5},
    "gp-ensemble": {"iterations": 12},
    "firefly-forest": {"evaluations": 40, "trees": 40},
    "power-law": {"draws": 2_000},
}
"""Smaller search budgets, for work that fits a method many times."""


@storable("published.scope")
@dataclass(frozen=True, eq=False)
class InputDomain:
    """The inputs, `materials` and ascending `ages` that `method` learned from.

    `names` are amounts, ratios and conditions. `defaults` stand in where a register lacks one:
    zero for a material that some mixes lack, a condition's usual value, and otherwise NaN.
    `constants` are the values of those in `MAX_CHANGE` that never varied.
    """

    method: str
    names: tuple[str, ...]
    defaults: Floats
    materials: tuple[str, ...]
    ages: Floats
    constants: dict[str, float] = field(default_factory=dict)

    def inputs(self, batches: Register) -> Floats:
        """Shape (batches, names); NaN where one is unknown."""
        x = _columns(batches, self.names)
        weighed = np.array([name in batches.materials for name in self.names])
        return np.where(np.isnan(x) & ~weighed, self.defaults, x)

    def obstacles(self, batches: Register) -> dict[str, Flags]:
        """Each reason why a batch may have no forecast, and the batches that it holds for."""
        gaps = zip(self.names, np.isnan(self.inputs(batches)).T, strict=True)
        unseen = {n: batches.numbers(n) > 0 for n in batches.materials if n not in self.materials}
        for name, value in self.constants.items():
            what = "kind of specimen" if name == "cylinder" else name
            change = _columns(batches, [name])[:, 0] - value
            unseen[f"another {what}"] = np.abs(change) > MAX_CHANGE[name]
        found = {f"it learned nothing about {n}. Add such results": f for n, f in unseen.items()}
        return {f"its {name} is unknown. Complete the recipe": gap for name, gap in gaps} | found

    def reaches(self, age: float) -> bool:
        return bool(self.ages[0] / SAME_AGE <= age <= self.ages[-1] * SAME_AGE)

    def require(self, batches: Register, ages: Floats) -> Floats:
        """The `inputs` of batches that can all be forecast at all these ages."""
        if beyond := [age for age in ages if not self.reaches(age)]:
            span = " to ".join(f"{age:g}" for age in np.unique(self.ages[[0, -1]]))
            raise InputError(
                f"{self.method} cannot forecast at {beyond[0]:g} days: it learned from results at "
                f"{span} days and has no law of strength gain. Ask for an age in that span, or "
                "use the default method."
            )
        for reason, held in self.obstacles(batches).items():
            if held.any():
                raise InputError(
                    f"{self.method} cannot forecast batch {batches.labels('batch')[held][0]}: "
                    f"{reason}, or use the default method."
                )
        return self.inputs(batches)

    def with_age(self, x: Floats, age: Floats) -> Floats:
        """`x` with `age` as its last input, if the tested ages differ enough to learn from."""
        return np.column_stack([x, age]) if self.ages[-1] > self.ages[0] * SAME_AGE**2 else x

    def across_ages(self, ages: Floats) -> Floats:
        """Weights (tested ages, `ages`) that interpolate between tested ages, in log age."""
        wanted = np.log(ages)
        for age in self.ages:
            wanted[near(ages, age)] = np.log(age)
        return np.array([np.interp(wanted, np.log(self.ages), e) for e in np.eye(len(self.ages))])


@dataclass(frozen=True, eq=False)
class PublishedMethod(Forecaster):
    """A method that forecasts only within its `scope`. A subclass writes `fit` and `moments`."""

    scope: InputDomain
    notes: tuple[str, ...] = field()

    def __post_init__(self) -> None:
        # A model file whose parts do not fit together fails here, as it is opened.
        self.moments(np.ones((1, len(self.scope.names))), self.scope.ages[:1])

    def moments(self, x: Floats, ages: Floats) -> Floats:
        """The mean and variance of a result for each row of `x`, at its age. Shape (2, rows)."""
        raise NotImplementedError

    def predict(self, batches: Register, ages: Floats) -> Predictive:
        x, batch = np.unique(self.scope.require(batches, ages), axis=0, return_inverse=True)
        mean, variance = self.moments(x.repeat(len(ages), axis=0), np.tile(ages, len(x)))
        place = batch.reshape(-1, 1) * len(ages) + np.arange(len(ages))
        return Predictive(mean, np.sqrt(variance.clip(1e-6)))[place]

    @property
    def age_limits(self) -> tuple[float, float]:
        return float(self.scope.ages[0]), float(self.scope.ages[-1])

    def covers(self, batches: Register, age: float) -> Flags:
        hindered = np.any([*self.scope.obstacles(batches).values()], axis=0)
        return ~hindered & self.scope.reaches(age)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The tested `batches` with full recipes, and each result's inputs, age, strength and mix."""

    scope: InputDomain
    batches: Register
    x: Floats
    ages: Floats
    y: Floats
    mixes: Ints
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, register: Register, method: str, ratios: Sequence[str] = (), most: float = np.inf
    ) -> Self:
        """Take the amounts, conditions and `ratios` that vary, from `most` results or fewer."""
        if len(results := standard_results(register)) > most:
            raise InputError(
                f"{method} takes at most {most:,} results, and was given {len(results):,}. "
                "Use the default method, which takes any size."
            )
        batches = _with_recipes(register.select(np.unique(results["row"])))
        results = standard_results(batches)
        conditions = ["curing_temp_c", *batches.covariates, "cylinder"]
        names = [*batches.materials, *ratios, *conditions]
        table = pd.DataFrame(_columns(batches, names), columns=names)
        # Fewer than half the batches may lack a condition. They are taken to have the usual one.
        known = [name for name in conditions if table[name].notna().mean() > 0.5]
        optional = [name for name in batches.materials if (table[name] == 0).any()]
        x = table.fillna(usual := table[known].median()).dropna(axis=1)
        x = x.loc[:, x.nunique() > 1]
        mixes = recipes.mixes(batches)[results["row"]] if len(batches) else np.zeros(0, dtype=int)
        if len(results) < MIN_RESULTS or len(set(mixes)) < MIN_MIXES or x.empty:
            raise InputError(
                f"{method} needs {MIN_RESULTS} results or more, from at least {MIN_MIXES} "
                f"different recipes given in full; this register has {len(results):,} from "
                f"{len(set(mixes))}. Use the default method, which needs no recipe."
            )
        defaults = np.array([0.0 if name in optional else usual.get(name, np.nan) for name in x])
        used = tuple(name for name in batches.materials if (table[name] > 0).any())
        ages, y = results[["age_days", "strength_mpa"]].to_numpy(dtype=float).T
        # A ratio that varied stands for the amounts in its name.
        steady = [name for name in MAX_CHANGE if not any(name in varied for varied in x)]
        constants = table.filter(steady).median().dropna().to_dict()
        scope = InputDomain(method, tuple(x), defaults, used, np.unique(ages), constants)
        notes: tuple[str, ...] = ()
        if unused := len(register.results) - len(results):
            notes += (
                f"{method} left out {unused:,} of {len(register.results):,} results: those that "
                "are site-cured, on a second kind of specimen, or without a full recipe.",
            )
        if method != "two-layer-forest":
            notes += (f"{method} forecasts from the recipe alone, whatever a batch's tests show.",)
        return cls(scope, batches, x.to_numpy()[results["row"]], ages, y, mixes, notes)

    def searched(self, seed: int) -> tuple[Flags, tuple[str, ...]]:
        """The results that a search over settings runs on, and the notes, which then say so."""
        chosen = sample(self.mixes, MAX_SEARCHED, seed)
        note = (
            f"{self.scope.method} chose its settings on {chosen.sum():,} results of random mixes, "
            f"then learned from all {len(chosen):,}."
        )
        return chosen, self.notes if chosen.all() else (*self.notes, note)

    def at_usual_ages(self, most: int) -> Self:
        """For methods that fit each age apart: the `most` ages tested most. Others become NaN."""
        nominal, usual = np.full(len(self.y), np.nan), list[float]()
        rows = standard_results(self.batches)["row"].to_numpy()
        for age in pd.Series(self.ages).value_counts(sort=False).sort_values().index[::-1]:
            joining = near(self.ages, age) & np.isnan(nominal)
            tested, mixes = (len(np.unique(of[joining])) for of in (rows, self.mixes))
            if tested >= MIN_RESULTS and mixes >= MIN_MIXES and len(usual) < most:
                nominal[joining] = age
                usual.append(age)
        if not usual:
            raise InputError(
                f"{self.scope.method} needs {MIN_RESULTS} batches of at least {MIN_MIXES} mixes "
                "tested at one age. Use the default method, which learns across ages."
            )
        notes = self.notes
        if len(rare := self.ages[np.isnan(nominal)]):
            notes += (
                f"{self.scope.method} left out {len(rare):,} results at rarely tested ages "
                f"(days: {', '.join(f'{age:g}' for age in np.unique(rare)[:10])}).",
            )
        scope = replace(self.scope, ages=np.sort(usual))
        return replace(self, scope=scope, ages=nominal, notes=notes)


def budget(method: str, full: bool) -> dict[str, Any]:
    """The options for a method's `fit`. Its defaults are the full budgets."""
    return {} if full else QUICK.get(method, {})


def budget_notes(methods: Iterable[str], full: bool) -> list[str]:
    """Say which budgets were cut, if any."""
    cut = [
        f"{method} ({', '.join(f'{n:,} {name}' for name, n in options.items())})".replace("_", " ")
        for method in methods
        if (options := budget(method, full))
    ]
    text, remedy = "Smaller search budgets than the papers': {cut}.", "Add {full} for theirs."
    return [Note(text, cut=cut, remedy=remedy, full=Option("full", True))] if cut else []


def check_option(name: str, value: object, allowed: Collection[object]) -> None:
    """Refuse an option that is not among the `allowed` values, or whole numbers of a range."""
    if isinstance(value, float) or value not in allowed:
        if isinstance(allowed, range):
            allowed = [f"a whole number from {allowed[0]} to {allowed[-1]:,}"]
        raise InputError(f"{name} must be {' or '.join(map(str, allowed))}, not {value!r}.")


def _with_recipes(batches: Register) -> Register:
    # A table of plain numbers has neither recipes nor mix codes: its covariates are all it has.
    if batches.covariates and not batches.materials and not batches.labels("mix_code").any():
        return batches
    amounts = _columns(batches, tuple(batches.materials))
    gaps = np.isnan(amounts) & ~np.isnan(amounts).all(axis=0)
    return batches.select(np.flatnonzero(~gaps.any(axis=1) & (amounts > 0).any(axis=1)))


def _columns(register: Register, names: Sequence[str]) -> Floats:
    derived = recipes.ratios(register) if any(name.endswith("_ratio") for name in names) else {}
    if "cylinder" in names:
        shape = judged_on(register).astype(str)
        derived["cylinder"] = np.where(shape == "", np.nan, np.char.startswith(shape, "cylinder"))
    columns = [derived[name] if name in derived else register.numbers(name) for name in names]
    return np.array(columns, dtype=float).reshape(len(names), len(register)).T
