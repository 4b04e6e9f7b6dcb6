"""The physical law that the model starts from.

log strength = level + b·log(effective cement / water) + s·(1 − √(28 / age)) + smaller effects,
where effective cement is cement + Σ k·addition, and s rises with the share of slow additions.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curecast.arrays import Floats
from curecast.model.default.features import FULL_LITRES, MIN_KG
from curecast.model.default.prior import Prior, belief
from curecast.model.default.rows import AGE, AIR, FRESH, SITE_CURED, SPECIMEN, Rows
from curecast.storable import storable

# With less water than this, in kg/m³, a mix cannot be compacted fully and Abrams' law fails.
DRIEST_KG = 120.0
# The share of a mortar's volume that is solid before any foam goes in.
SOLID_SHARE = 0.7
# Its mass, water included, for a cubic metre of those solids.
KG_PER_SOLID_M3 = 3300.0
LOG_MPA_RANGE = (-7.0, 6.5)


@storable("default.law")
@dataclass(frozen=True)
class Law:
    """The law, made linear in its coefficients around `point`, with their Gaussian prior."""

    names: tuple[str, ...]
    point: Floats
    prior_mean: Floats
    prior_sd: Floats

    @classmethod
    def fit(cls, rows: Rows, prior: Prior) -> "Law":
        """Fit the law alone, by reweighted least squares that shrugs off outliers."""
        names = _slopes(rows, {})[0]
        mean, sd = np.array([belief(prior.coefficients, name) for name in names]).T
        law, logs = cls(names, mean, mean, sd), np.log(np.maximum(rows.strength, 1))
        for _ in range(5 if len(logs) else 0):
            usual, _, loadings = law.linearised(rows)
            slopes, residual = loadings / usual[:, None], logs - np.log(np.maximum(usual, 1))
            weights = np.minimum(usual / 20, 1) / (0.2**2 + (residual - np.median(residual)) ** 2)
            target = residual + slopes @ ((law.point - mean) / sd)
            law = law.moved(slopes.T * weights @ slopes, slopes.T @ (weights * target))
        return law

    def moved(self, precision: Floats, pull: Floats) -> "Law":
        """The law made linear at the best coefficients, given their standardised likelihood."""
        deviates = np.linalg.solve(precision + np.eye(len(pull)), pull)
        return replace(self, point=self.prior_mean + self.prior_sd * deviates)

    @cached_property
    def values(self) -> dict[str, float]:
        return dict(zip(self.names, self.point.tolist(), strict=True))

    def linearised(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        """Strength at `point`, its prior mean, and its loadings on standardised coefficients."""
        names, slopes = _slopes(rows, self.values)
        if names != self.names:
            slopes = slopes[:, [names.index(name) for name in self.names]]
        linear = slice(-len(rows.features.recipes.shares) - 1)
        usual = np.exp((slopes[:, linear] @ self.point[linear]).clip(*LOG_MPA_RANGE))
        slopes *= usual[:, None]
        return usual, usual + slopes @ (self.prior_mean - self.point), slopes * self.prior_sd


def _slopes(rows: Rows, values: dict[str, float]) -> tuple[tuple[str, ...], Floats]:
    """The coefficients' names, and the slope of log strength in each.

    Those that do not enter linearly come last: the efficiencies k of the additions, and of voids.
    """
    features, recipes, encoder = rows.features, rows.features.recipes, rows.features.encoder
    shares, doses, binder, gaps = recipes.shares, recipes.doses, recipes.binder, features.gaps
    ones, unseen = np.ones(len(features)), features.unseen_materials[:, 0] / binder
    blended = sum(shares.values(), unseen)
    idle = sum(((1 - values.get(f"k:{n}", 1)) * share for n, share in shares.items()), unseen / 2)
    effective = np.maximum(binder * np.maximum(1 - idle, 0.05), MIN_KG)
    # Where a recipe leaves part of its cubic metre empty, the air weakens it as water would.
    pores = recipes.water + min(max(values.get("voids", 0), 0), 1) * recipes.voids
    richness, paste = np.log(0.5 * effective / pores), np.log(0.5 * binder / recipes.water)
    # Very rich mixes gain less than a power law says: they do not hydrate fully.
    bend = np.hypot(richness, 0.5)
    designated, cement_class, slow_cement = features.cement.T * (1 - gaps)
    solids = np.where(gaps < 1, 1 - recipes.room / FULL_LITRES, 1)
    solids = np.minimum(solids, np.where(features.foam, features.foam / KG_PER_SOLID_M3, 1))
    foamed = (features.foam > 0) | (encoder.family == "foamed")
    level = {
        "level": ones,
        "water": richness,
        "bend": bend - 0.5,
        "dry": np.maximum(np.log(DRIEST_KG / recipes.water), 0),
        "binder": np.log(binder / 350),
        "blend": blended**2,
        "blend:water": blended * paste,
        "recycled:water": doses["recycled_aggregate"] * paste,
        "recycled:blend": doses["recycled_aggregate"] * blended,
        "no_cement": np.exp(-recipes.total["cement"] / binder / 0.12),
        "sand": recipes.sandiness,
        "mortar": np.exp(-recipes.total["coarse"] / 300) * (recipes.aggregate > MIN_KG),
        "plasticised": 1 - np.exp(-recipes.amount["superplasticiser"] / binder / 0.003),
        "cold": np.minimum(recipes.warmth, 0),
        "hot": np.maximum(recipes.warmth, 0),
        "grade": features.grade,
        "unknown": gaps * (not (encoder.has_results and encoder.has_recipes)),
        **{f"dose:{name}": dose for name, dose in doses.items()},
        "cement": designated,
        "cement_class": cement_class,
        "slow_cement": slow_cement,
        "mill": np.where(np.isnan(features.mill), 0, features.mill),
        "solids": np.log((solids / SOLID_SHARE).clip(0.05, 1)) * foamed,
    }
    paces = {"water": paste, "superplasticiser": doses["superplasticiser"], **shares}
    early = {"warmth": recipes.warmth, "grade": features.grade, "cement": features.cement[:, 2]}
    early |= {"accelerator": doses["accelerator"], **paces}
    gain = {"gain": ones, **{f"gain:{name}": pace for name, pace in early.items()}}
    late = {"late": ones, "late:blend": blended, **{f"late:{n}": p for n, p in paces.items()}}
    # Eurocode 2's curve, and a second that goes on rising for months.
    curve, slow_curve = 1 - np.sqrt(28 / rows.tests[:, AGE]), 3 * rows.lateness
    specimen, site_cured = rows.tests[:, SPECIMEN], rows.tests[:, SITE_CURED]
    testing = {
        "air": rows.tests[:, AIR],
        **{f"fresh:{place}": test for place, test in enumerate(rows.tests[:, FRESH:].T)},
        "cylinder": specimen >= 2,
        "small_cube": specimen == 1,
        "small_cylinder": specimen == 3,
        "site_cured": site_cured,
        "gain:site_cured": site_cured * curve,
    }
    steepness = values.get("water", 1) + values.get("bend", 0) * richness / bend
    efficiency = {f"k:{name}": steepness * binder / effective * s for name, s in shares.items()}
    efficiency["voids"] = -steepness * recipes.voids / pores

    def by_row(effects: Mapping[str, Floats]) -> Floats:
        return np.array(list(effects.values()))[:, rows.batch]

    blocks = [by_row(level), by_row(gain) * curve, by_row(late) * slow_curve]
    slopes = np.concatenate([*blocks, np.array(list(testing.values())), by_row(efficiency)]).T
    return (*level, *gain, *late, *testing, *efficiency), slopes
