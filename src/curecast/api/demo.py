"""The main job on bundled real data: two Cambridge mixes, replayed as their tests came in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from curecast.api.model import Model, fit
from curecast.model.replay import stage_by_stage
from curecast.register import bundled
from curecast.register.columns import FRESH_TESTS
from curecast.register.register import Register

AGE_DAYS = 56.0
_KNOWN = ("recipe", "recipe, slump", "recipe, slump, 28-day result")


@dataclass(frozen=True)
class Demo:
    """A model of mixes 1 to 29, and mixes A and B, which neither it nor its prior has seen."""

    model: Model
    batches: Register

    @classmethod
    def prepare(cls) -> Self:
        unseen = bundled.cambridge(bundled.CAMBRIDGE_VALIDATION)
        # Few sites own a rheometer, so slump is the only fresh test that the replay is given.
        others = [name for name in FRESH_TESTS if name != "slump_mm"]
        unseen = replace(unseen, batches=unseen.batches.drop(columns=others, errors="ignore"))
        return cls(fit(bundled.cambridge(), prior_excludes="cambridge"), unseen)

    def table(self) -> pd.DataFrame:
        """Each mix's 56-day forecast at each stage, beside what was measured."""
        results = self.batches.results
        measured = results[results["age_days"] == AGE_DAYS].set_index("row")["strength_mpa"]
        rows = [
            self.model.forecast(known, AGE_DAYS).assign(known=words, measured_mpa=strength)
            for row, strength in measured.items()
            for known, words in zip(
                stage_by_stage(self.batches.select(np.array([row])), AGE_DAYS), _KNOWN, strict=True
            )
        ]
        columns = ["batch", "known", "age_days", "mean_mpa", "sd_mpa", "lower_mpa", "upper_mpa"]
        return pd.concat(rows, ignore_index=True)[[*columns, "measured_mpa"]]
