"""From a register to rows, their mean and covariance. `prior.toml` lists the hyperparameters."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from curecast.arrays import Floats
from curecast.errors import InputError
from curecast.gp.terms import Columns, Kernel, Products, term
from curecast.model.default import rows as column
from curecast.model.default.curve import KNOTS
from curecast.model.default.encoder import Encoder
from curecast.model.default.features import BLANK, CATEGORIES, NEW, BatchFeatures, Scaler
from curecast.model.default.fresh import FreshTests
from curecast.model.default.law import Law
from curecast.model.default.rows import Rows, specimen_codes
from curecast.register.columns import MATERIALS
from curecast.register.register import Register
from curecast.storable import storable

ORDINARY_MPA = 36.0
# No test repeats better than this share of strength plus this much, however tidy a register is.
MIN_SCATTER, MIN_SCATTER_MPA = 0.007, 0.03
_FAMILIAR = {*MATERIALS, "curing_temp_c"}
# Log ages over 28 days between which a departure from the usual curve can arise, and at which
# a passing one can peak.
_STEPS, _PEAKS = np.log(np.array([0.25, 1, 3, 7, 14, 28, 56, 120, 1000]) / 28), np.arange(-4, 4)
_WIDTHS = np.diff(_STEPS)
_STRIDES = np.sqrt(np.minimum(_WIDTHS, 1)) / 2
# A batch with no date is taken to be cast this long after the latest one.
NEXT_BATCH_DAYS = 7.0
MAX_RESULTS_A_BATCH = 200


class Covariance:
    """The covariance of some rows' strength in MPa, given the law's `usual` strength for them."""

    # The share of a usual result's noise that more specimens would average out.
    specimen_share = 0.6

    def __init__(self, rows: Rows, scaler: Scaler, usual: Floats) -> None:
        self.rows, self.scaler, self.usual = rows, scaler, usual
        self.view = scaler.view(rows.features)[rows.batch]
        self.size = np.sqrt(usual / ORDINARY_MPA)
        self.trend = 2 * rows.lateness * self.size
        age, size = np.log(rows.tests[:, [column.AGE]] / 28), self.size[:, None]
        later = ((age - _STEPS[:-1]) / _WIDTHS).clip(0, 1) * _STRIDES
        self.curve = (later - _STRIDES / 2) * size
        # Departures at all ages alike; growing with age; around one age; and before or after one.
        ways = [np.exp(-((age - _PEAKS) ** 2)) * size, (_STRIDES - later) * size, later * size]
        self.shapes = np.concatenate([size, self.trend[:, None], *ways], axis=1)
        self.tilts = np.array([2 * np.log(np.maximum(self.size, 0.1)), 2 * rows.lateness + 0.5]).T

    def kernel(self, law: Floats, day: Floats | None) -> Kernel:
        """The kernel, from the law's loadings and, if there is a drift, each batch's day."""
        rows, size, usual = self.rows, self.size, self.usual
        features, batch, within = rows.features, rows.batch, self.tilted("within")
        linear, kind = self.view * size[:, None], features.kinds[batch]
        unfamiliar = [name not in _FAMILIAR for name in self.scaler.names]
        everywhere: Columns = {
            "": law,
            "all*curve": self.curve,
            "all*linear": linear,
            "unfamiliar": linear[:, unfamiliar],
            "source": kind * size[:, None],
            "source*source.trend": kind * self.trend[:, None],
        }
        # The relative scatter that a material never seen in training brings.
        powder, other = features.unseen_materials.T / features.recipes.binder
        novelty = 0.8 * np.hypot(powder, np.minimum(1, np.sqrt(powder / 4 + other)) / 2)
        own = self.over_age("batch") | {
            "source": np.sqrt(features.new_kinds)[batch] * size,
            "unfamiliar": np.sqrt(features.guessed)[batch] * size,
            "site_cured": rows.tests[:, column.SITE_CURED] * size,
            "": np.hypot(novelty[batch], rows.tests[:, column.UNMEASURED]) * usual,
        }
        for at, (name, levels) in enumerate(features.encoder.levels.items()):
            if name not in CATEGORIES:
                # Effects are measured from the usual blend of levels, which a blank stands for.
                shares, place = np.array([*levels.values()]), features.levels[batch, at, None]
                centred = (place == np.arange(len(shares))) - shares * (place >= 0)
                unknown = (place == NEW) + (place == BLANK) * np.sqrt(1 - shares @ shares)
                everywhere[f"factor:{name}"] = centred * usual[:, None]
                own[f"factor:{name}"] = unknown * usual[:, None]

        shared = [term(everywhere, batch)]
        for name, likeness in self.scaler.likeness(features).items():
            shared.append(term(self.over_age(name), batch, **likeness, **self.tilted("between")))
        mix = self.over_age("mix") | self.no_recipe(features.gaps[batch])
        shared.append(term(mix, batch, groups=features.mix, **within))
        if day is not None:
            dated = ~np.isnan(day)
            drift = {"drift": dated[batch] * size, "drift*drift.trend": dated[batch] * self.trend}
            when = {"points": np.where(dated, day, 0)[:, None], "lengths": ("drift.days",)}
            shared.append(term(drift, batch, groups=features.source, **when))
        scatter = np.sqrt(1 + self.specimen_share * (rows.tests[:, column.SPARSITY] - 1))
        return Kernel(
            tuple(shared),
            term(own, batch, groups=np.arange(len(features)), **within),
            term({"all*noise": scatter, "all*noise*noise.growth": scatter * size}, batch, **within),
            (MIN_SCATTER * usual) ** 2 + MIN_SCATTER_MPA**2 + rows.tests[:, column.DISCOUNT],
        )

    def over_age(self, name: str) -> Columns:
        return {shape_scales(name, "earlier"): self.shapes}

    def tilted(self, side: str) -> dict[str, Any]:
        """Scatter may grow with strength or age: "between" recipes, and "within" one."""
        return {"tilts": self.tilts, "bases": (f"tilt:strength/{side}", f"tilt:age/{side}")}

    def no_recipe(self, gaps: Floats) -> Columns:
        """An unknown w/b scales the whole curve, and a little more at early ages."""
        scaled = self.usual * (1 - 0.24 * self.rows.lateness)
        return {"no_recipe": gaps * scaled, "no_recipe.gain": gaps * self.trend}


@lru_cache
def shape_scales(name: str, earlier: str) -> Products:
    """The hyperparameters of one term's shapes. All terms share how large each step is."""
    steps = (
        f"all*{name}.walk*{share}*step:{step}/{side}"
        for side, share in (("earlier", earlier), ("later", f"{name}.later"))
        for step in range(len(_WIDTHS))
    )
    peaks = [f"all*{name}*{name}.peaks"] * len(_PEAKS)
    return (f"all*{name}", f"all*{name}*{name}.trend", *peaks, *steps)


@storable("default.structure")
@dataclass(frozen=True)
class Structure:
    """All that shapes the Gaussian process, short of its hyperparameters.

    Attributes:
        usual_specimen: What a blank specimen type is taken for.
        dated: Whether the training register has cast dates, and so a drift.
        next_day: The day of an undated batch. None if some in training had no date: such batches
            then lie at the average of the drift.
        usual_count: The number of specimens in a result that is forecast.
    """

    encoder: Encoder
    scaler: Scaler
    fresh: FreshTests
    law: Law
    usual_specimen: int
    dated: bool
    next_day: float | None
    usual_count: float = 1.0
    covariance: ClassVar = Covariance

    @classmethod
    def learn(cls, register: Register, features: BatchFeatures) -> "Structure":
        """The structure that suits a register, with no law yet."""
        results = register.results
        tested = features[np.unique(results["row"])]
        codes = specimen_codes(register.result_columns["specimen"], -1)
        late = results["count"][results["age_days"] >= results["age_days"].median()]
        last = tested.day.max() if len(tested) else np.nan
        return cls(
            features.encoder,
            Scaler.of(tested),
            FreshTests.fit(register, features),
            Law((), *np.zeros((3, 0))),
            usual_specimen=int(np.bincount(codes[codes >= 0], minlength=1).argmax()),
            dated=not np.isnan(tested.day).all(),
            next_day=None if np.isnan(last) else last + NEXT_BATCH_DAYS,
            usual_count=late.median() if len(late) else 1.0,
        )

    def rows(self, register: Register, features: BatchFeatures) -> tuple[Rows, Floats]:
        """The register's results; and each batch's tank-cured test to come, but for its age."""
        results, law = register.result_columns, self.law.values
        if (counts := np.bincount(results["row"], minlength=1)).max() > MAX_RESULTS_A_BATCH:
            raise InputError(
                f"Batch {register.labels('batch')[counts.argmax()]} has {counts.max():,} results, "
                f"and the limit is {MAX_RESULTS_A_BATCH}. Give each pour its own batch name."
            )
        fresh, left = self.fresh.departures(register, features)
        air, air_sd = self.fresh.extra_air(register, features)
        link = np.array([law.get(f"fresh:{place}", 0) for place in range(fresh.shape[1])])
        mill_sd = self.encoder.mill_sd * np.isnan(features.mill)
        unmeasured = np.hypot(law.get("air", 0) * air_sd, law.get("mill", 0) * mill_sd)
        planned, usual = np.zeros((len(register), column.FRESH + len(link))), self.usual_specimen
        planned[:, column.SPECIMEN] = specimen_codes(register.labels("specimen"), usual)
        planned[:, column.SPARSITY] = 1
        planned[:, column.UNMEASURED] = np.sqrt(np.maximum(left @ link @ link, 0) + unmeasured**2)
        planned[:, column.AIR], planned[:, column.FRESH :] = air, fresh
        tests = planned[results["row"]]
        tests[:, column.AGE] = np.maximum(results["age_days"], KNOTS[0])
        tests[:, column.SPECIMEN] = specimen_codes(results["specimen"], usual)
        tests[:, column.SITE_CURED] = results["curing"] == "site"
        tests[:, column.SPARSITY] = self.usual_count / results["count"]
        tests[:, column.STRENGTH] = results["strength_mpa"]
        return Rows(features, results["row"], tests), planned

    def prior(self, rows: Rows) -> tuple[Floats, Kernel]:
        """The rows' prior mean, and their kernel before hyperparameters are applied."""
        (usual, mean, loadings), day = self.law.linearised(rows), rows.features.day
        if self.next_day is not None:
            day = np.where(np.isnan(day), self.next_day, day)
        covariance = self.covariance(rows, self.scaler, usual)
        return mean, covariance.kernel(loadings, day if self.dated else None)
