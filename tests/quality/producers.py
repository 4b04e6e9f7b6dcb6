"""Simulated producers whose truth is known, under laws that curecast does not assume."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.optimize import brentq

import curecast

LAWS = {  # Cube strength from effective cement and water.
    "Bolomey": lambda c, w: 29 * (c / w - 0.45),
    "Abrams": lambda c, w: 150 / 11 ** (w / c),
    "Feret": lambda c, w: 300 / (1 + 3.15 * (w + 10) / c) ** 2 * 1.08,
    "Powers": lambda c, w: 128 * (0.52 / (0.25 + w / c)) ** 2.8,
    "Dewar": lambda c, w: 110 * np.exp(-1.1 * w / c - 1.5 * (w / c) ** 2),
}
CLASSES = {
    "C20/25": 25,
    "C25/30": 30,
    "C28/35": 35,
    "C30/37": 37,
    "C32/40": 40,
    "C35/45": 45,
    "C40/50": 50,
}
DENSITIES = {
    "cement": 3.15,
    "slag": 2.9,
    "fly_ash": 2.3,
    "water": 1,
    "fine_aggregate": 2.65,
    "coarse_aggregate": 2.7,
}
CAUSES = ("cement", "water", "air", "temperature", "recipe", "test lab", "unexplained")
PLANTS, LAST_DATE = ("North", "South", "Central"), pd.Timestamp("2026-01-01")


@dataclass
class Producer:
    """North loses about `loss` of its strength by `cause`, some 40 to 100 days before the end.

    Every plant feels the season, its monthly certificates and a slow wander. Lab Apex reads low. A
    fifth of the mixes are rich, and a tenth are lean.
    """

    seed: int
    law: str = "Bolomey"
    cause: str | None = "cement"
    batches: int = 1900
    mixes: int = 25
    days: int = 730
    loss: float | None = None

    def __post_init__(self):
        self.rng = rng = np.random.default_rng(self.seed)
        self.loss = self.loss or rng.uniform(0.08, 0.14)
        self.began = -rng.integers(40, 100)
        self.end = LAST_DATE + pd.Timedelta(days=rng.integers(365))
        self.k = {"slag": rng.uniform(0.7, 0.95), "fly_ash": rng.uniform(0.3, 0.6)}
        self.batch_cv, self.test_cv = rng.uniform(0.035, 0.06), rng.uniform(0.02, 0.035)
        self.per_degree, self.lab_bias = rng.uniform(0.002, 0.005), -rng.uniform(0.08, 0.13)
        self.whole_mix = rng.random() < 0.5  # Whether a weak cement weakens its additions too.
        self.offset = rng.normal(0, 0.02, 3)
        self.mill = 57 + rng.normal(0, 0.7, (3, self.days // 30 + 2))
        self.wander = rng.uniform(0, 2 * np.pi, (3, 2)), rng.uniform(100, 400, (3, 2))
        self.recipes = pd.DataFrame([self._designed(n) for n in range(self.mixes)])

    def _designed(self, number):
        rng, (name, fck) = self.rng, list(CLASSES.items())[number % len(CLASSES)]
        slag, ash = [(0, 0), (rng.uniform(0.3, 0.5), 0), (0, rng.uniform(0.2, 0.3))][number % 3]
        kind = rng.choice(["rich", "lean", "right"], p=[0.2, 0.1, 0.7])
        cvs = {
            "rich": rng.uniform(3.3, 4.5),
            "lean": rng.uniform(0.3, 1),
            "right": rng.uniform(2, 2.6),
        }
        water, quality = round(rng.uniform(163, 182)), rng.normal(0, 0.025)
        effective = 1 - slag * (1 - self.k["slag"]) - ash * (1 - self.k["fly_ash"])
        mean = fck / (1 - cvs[kind] * self.cv) / np.exp(quality)
        binder = brentq(lambda b: LAWS[self.law](b * effective, water) - mean, 100, 1200)
        mix = {"cement": binder * (1 - slag - ash), "slag": binder * slag, "fly_ash": binder * ash}
        mix = {n: round(kg) for n, kg in mix.items()} | {"water": water, "coarse_aggregate": 1030}
        mix["fine_aggregate"] = round(
            2.65 * (985 - sum(kg / DENSITIES[n] for n, kg in mix.items()))
        )
        return mix | {
            "mix_code": f"M{number}",
            "strength_class": name,
            "fck": fck,
            "quality": quality,
        }

    @property
    def cv(self):
        """Of results at the in-house lab, from one day to the next."""
        return np.sqrt(self.batch_cv**2 + self.test_cv**2 / 2 + 0.027**2)

    def conditions(self, plant, day, cause, season=1):
        """What the plant's batches go through, by days before the end."""
        hit = self.loss * ((plant == 0) & (day >= self.began))
        size = {name: hit * (name == cause) for name in CAUSES}
        summer = season * np.cos(2 * np.pi * (self.end.day_of_year + day - 200) / 365.25)
        phase, period = (part[plant] for part in self.wander)
        return {
            "mill": self.mill[plant, -day // 30] * (1 - size["cement"]),
            "water": 1 + size["water"] / 1.25,
            "air": 1.5 + size["air"] / 0.05,
            "temperature": 17 + 8 * summer + size["temperature"] / self.per_degree,
            "binder": 1 - size["recipe"] / 1.2,
            "level": self.offset[plant]
            - size["unexplained"]
            - 0.008 * summer
            + 0.007 * np.sin(phase + 2 * np.pi * np.asarray(day)[..., None] / period).sum(axis=-1),
        }

    def strength(self, mix, at):
        """The mean of in-house results, for these amounts as batched."""
        mill = at["mill"] / 57
        cement = mix["cement"] * (1 if self.whole_mix else mill**0.8)
        effective = cement + sum(k * mix[name] for name, k in self.k.items())
        level = mix["quality"] + at["level"] - self.per_degree * (at["temperature"] - 17)
        factor = np.exp(level) * 0.95 ** (at["air"] - 1.5) * (mill if self.whole_mix else 1)
        return LAWS[self.law](effective, mix["water"]) * factor

    def today(self, source, mix_code, within=0, **amounts):
        """A mix's true mean strength on the last day, with any of its amounts changed.

        With `within`, the season is that of the weakest of so many days that follow.
        """
        at = self.conditions(PLANTS.index(source), 0, self.cause)
        summer = np.cos(2 * np.pi * (self.end.day_of_year + np.arange(within + 1) - 200) / 365.25)
        at["temperature"] += 8 * (hotter := summer.max() - summer[0])
        at["level"] -= 0.008 * hotter
        return self.strength(self.recipes.iloc[int(mix_code[1:])].to_dict() | amounts, at)

    @cached_property
    def table(self):
        rng, n = np.random.default_rng([self.seed, 1]), self.batches
        day, plant = np.sort(rng.integers(1 - self.days, 1, n)), rng.integers(3, size=n)
        popularity = 1 / (rng.permutation(self.mixes) + 4)
        mix = self.recipes.iloc[rng.choice(self.mixes, n, p=popularity / popularity.sum())]
        mix, at = mix.reset_index(drop=True), self.conditions(plant, day, self.cause)
        at["temperature"] += rng.normal(0, 2, n)
        at["air"] += rng.normal(0, 0.25, n)
        for name in ("cement", "slag", "fly_ash"):
            mix[name] = mix[name] * at["binder"] * rng.normal(1, 0.006, n)
        mix["water"] = mix["water"] * at["water"] + rng.normal(0, 3, n)
        true = self.strength(mix, at) * rng.normal(1, self.batch_cv, n)
        moved = (self.cause == "test lab") & (plant == 0) & (day >= self.began)
        apex = rng.random(n) < np.where(moved, 0.95, 0.12)
        true = true * (1 + self.lab_bias * apex)
        blend = (mix["slag"] + mix["fly_ash"]) / (mix["slag"] + mix["fly_ash"] + mix["cement"])
        ratio = (0.78 - 0.3 * blend + 0.002 * (at["temperature"] - 17)) * rng.normal(1, 0.03, n)
        table = (
            mix.drop(columns=["fck", "quality"])
            .round(1)
            .assign(
                batch=[f"T{number}" for number in range(n)],
                source=np.array(PLANTS)[plant],
                cast_date=self.end + pd.to_timedelta(day, unit="D"),
                specimen="cube 150",
                test_lab=np.where(apex, "Apex", "In-house"),
                cement_strength_mpa=at["mill"].round(1),
                concrete_temp_c=at["temperature"].round(1),
                air_pct=at["air"].round(1),
            )
        )
        for name, age, share in ("7 day", 7, ratio), ("28 day 1", 28, 1), ("28 day 2", 28, 1):
            result = (true * share * rng.normal(1, self.test_cv, n)).round(1)
            table[f"{name} (MPa)"] = result.where(day + age <= 0)
        return table

    @cached_property
    def register(self):
        return curecast.read(self.table)

    def true_correction(self, mix_code):
        """The cement alone that brings a mix at North back to its level of the 120 days before."""
        mix = self.recipes.iloc[int(mix_code[1:])].to_dict()

        def mean(days, kg=0):
            at = self.conditions(0, days, self.cause, season=0)
            made = {name: mix[name] * at["binder"] for name in ("cement", "slag", "fly_ash")}
            made |= {"water": mix["water"] * at["water"], "cement": made["cement"] + kg}
            return self.strength(mix | made, at).mean()

        before = mean(self.began - np.arange(1, 121))
        return brentq(lambda kg: mean(-np.arange(30), kg) - before, -50, 400)
