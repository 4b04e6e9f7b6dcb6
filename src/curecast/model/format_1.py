"""Files in format 1, which hold no register to refit, as special cases of today's models.

Each class restores what curecast 0.1 did otherwise. Its constants are part of the format.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from curecast.arrays import Flags, Floats, Ints, fingerprint, look_up
from curecast.gp.process import Process
from curecast.gp.terms import Columns
from curecast.model.default.curve import Moments
from curecast.model.default.encoder import Encoder, cube_classes, digest
from curecast.model.default.features import CATEGORIES, NEW, BatchFeatures, Recipes, Scaler
from curecast.model.default.fresh import FreshTests
from curecast.model.default.model import MIN_OWN_BATCHES, DefaultModel
from curecast.model.default.prior import Prior
from curecast.model.default.regression import Regression
from curecast.model.default.rows import AGE, FRESH, STRENGTH, Rows
from curecast.model.default.structure import Covariance, Structure, shape_scales
from curecast.model.properties import PropertyModel
from curecast.model.protocol import method_class
from curecast.register.register import Register

_DENSITIES = {"metakaolin": 2.6, "limestone_filler": 2.6, "recycled_aggregate": 2.45}


class _Features(BatchFeatures):
    @cached_property
    def recipes(self) -> Recipes:
        recipes = Recipes(self)
        recipes.sandiness = recipes.total["fine"] / recipes.aggregate - 0.45
        return recipes


class _Encoder(Encoder):
    """It knows no activator, no other family of concrete, and no mix's own class."""

    def encode(self, register: Register) -> BatchFeatures:
        if "water" not in register.materials.values():
            register = replace(register, materials={**register.materials, "water": "water"})
        found = super().encode(register)
        place = found.mix, found.source, np.nan_to_num(found.day)
        identity = fingerprint(*place, found.conditions, found.amounts.round(2))
        return replace(_Features(**vars(found)), identity=identity)

    def other_families(self, register: Register) -> dict[str, Flags]:
        return {}

    @staticmethod
    def labels(register: Register, column: str) -> Ints:
        return np.array([digest(text) for text in register.labels(column)], dtype=np.uint64)

    @cached_property
    def activators(self) -> Flags:
        return np.zeros(len(self.materials), dtype=bool)

    @cached_property
    def densities(self) -> Floats:
        pairs = zip(self.materials, super().densities, strict=True)
        return np.array([_DENSITIES.get(name, density) for name, density in pairs])

    def _places(self, register: Register, column: str) -> Ints:
        levels = self.levels[column]
        known = {"": 0 if len(levels) == 1 else NEW} | {name: at for at, name in enumerate(levels)}
        return np.array([known.get(text, NEW) for text in register.labels(column)], dtype=int)

    def _grade(self, register: Register, mixes: Ints) -> Floats:
        return np.nan_to_num(np.log(cube_classes(register)) - self.usual_grade)


class _Scaler(Scaler):
    def likeness(self, features: BatchFeatures) -> dict[str, dict[str, Any]]:
        return super().likeness(features) if self.names else {}


class _Covariance(Covariance):
    """Scatter could also lean with each amount, and every result counted the same."""

    specimen_share = 0.0

    def over_age(self, name: str) -> Columns:
        return {shape_scales(name, f"{name}.earlier"): self.shapes}

    def tilted(self, side: str) -> dict[str, Any]:
        dry = {f"lean:{name}": at for at, name in enumerate(self.scaler.names) if name != "water"}
        tilts = np.hstack([self.tilts, 2 * np.tanh(self.view[:, list(dry.values())] / 2)])
        bases = tuple(f"{name}*{name}/{side}" for name in ("tilt:strength", "tilt:age", *dry))
        return {"tilts": tilts, "bases": bases}

    def no_recipe(self, gaps: Floats) -> Columns:
        return {"no_recipe": gaps * self.size, "no_recipe*no_recipe.trend": gaps * self.trend}


class _Structure(Structure):
    covariance = _Covariance


@dataclass(frozen=True, kw_only=True)
class _Strength(DefaultModel):
    """It knows its training results only by the sorted labels in `seen`."""

    seen: Ints
    notes: tuple[str, ...] = ()

    def _updated(self, query: Rows, before: Moments, fitted: int, shown: Floats) -> Moments:
        """Condition on each result in turn. One that was fitted on updates only its own batch."""
        tests, count = query.tests, shown.shape[1]
        identity, (mean, shared, own) = query.features.identity[query.batch], before
        labels = fingerprint(identity, tests[:, AGE], query.strength.round(6))
        seen = look_up(labels, self.seen)[1].reshape(mean.shape)[:, :count]
        squares, eye = np.zeros(len(mean)), np.eye(mean.shape[1])
        for row in np.argsort(~seen, axis=1, kind="stable").T:
            at = np.arange(len(row)), row
            link = own[at] + shared[at] * ~seen[*at, None]
            gain, residual = link / link[*at, None], shown[*at, STRENGTH] - mean[at]
            squares += residual**2 / (link[at] - shared[*at, row] * seen[at]).clip(1e-12)
            mean, step = mean + gain * residual[:, None], eye - gain[:, :, None] * eye[row, None]
            shared, own = step @ shared @ step.mT, step @ own @ step.mT
        return mean[:, count:], (shared + own)[:, count:, count:], squares[:, None]


def _encoder(**old: Any) -> Encoder:
    return _Encoder(
        materials=old["materials"],
        usual_amounts=old["usual_amounts"],
        conditions=dict(zip(old["conditions"], old["usual_conditions"], strict=True)),
        levels={name: dict.fromkeys(old["levels"][at], 0.0) for at, name in enumerate(CATEGORIES)},
        recipes=(old["codes"], old["code_amounts"]),
        grades=((), np.zeros(0)),
        usual_grade=old["usual_grade"] or np.nan,
        usual_mill={},
        mill_sd=0.0,
        has_results=True,
        has_recipes=old["has_recipes"],
        family="portland",
    )


def _property(**old: Any) -> PropertyModel:
    fitted = Process(old["hyperparameters"], old["posterior"]), old["seen"], old["held_out"]
    regression = Regression(old["spread"], True, (), old["centre"], old["scale"], *fitted)
    unused, widening = np.zeros(len(old["encoder"].materials), dtype=bool), 1 + 5 / len(old["seen"])
    return PropertyModel(old["target"], old["encoder"], regression, widening, unused, logged=False)


def _fresh(models: tuple[PropertyModel, ...], correlation: Floats) -> FreshTests:
    return FreshTests({model.target: model.regression for model in models}, correlation)


def _strength(hyperparameters: Any, posterior: Any, widening: float, **same: Any) -> DefaultModel:
    ranges = {"many": widening, "many.early": widening, "results": 8.0}
    return _Strength(
        process=Process(hyperparameters, posterior),
        tests=np.zeros((0, FRESH + len(same["structure"].fresh.models))),
        owners=np.zeros(0, dtype=np.uint64),
        finished=MIN_OWN_BATCHES,
        ranges=dict.fromkeys(Prior.base().ranges, 0.0) | ranges,
        suspects=[],
        **same,
    )


CLASSES: dict[str, Callable[..., Any]] = {
    "default": _strength,
    "default.encoder": _encoder,
    "default.fresh": _fresh,
    "default.spread": lambda **same: _Scaler(**same, log_water_binder_length=1.27),
    "default.structure": lambda spread, **same: _Structure(scaler=spread, **same),
    "firefly_forest": lambda tuned, **same: method_class("firefly-forest")(**tuned, **same),
    "firefly_forest.tuned": dict,
    "matern_gp": lambda choice, **same: method_class("matern-gp")(**choice, **same),
    "matern_gp.choice": dict,
    "property": _property,
    "published.first_layer": lambda forests: forests,
}
"""What each of format 1's stored names is rebuilt by, where that is not today's class."""
