"""Strength tests, real or to be forecast, as rows of the Gaussian process."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from curecast.arrays import Floats, Ints
from curecast.model.default.features import BatchFeatures

SPECIMENS = ("cube", "cube 100", "cylinder", "cylinder 100")

AGE, SPECIMEN, SITE_CURED, SPARSITY, STRENGTH, DISCOUNT, UNMEASURED, AIR, FRESH = range(9)
"""The columns of a test.

Its age in days; its position in SPECIMENS; 1 if it was cured on site; the usual number of specimens
over its own; its MPa; a variance that discounts an outlier; the relative scatter that its batch's
missing fresh tests leave; its batch's % of air above the usual; and from FRESH on, the standardised
departure of each other fresh test.
"""


@dataclass(frozen=True)
class Rows:
    """`tests` (rows, columns) of the batches at positions `batch` (rows,) in `features`."""

    features: BatchFeatures
    batch: Ints
    tests: Floats

    @classmethod
    def in_runs(cls, features: BatchFeatures, tests: Floats) -> Self:
        """As many tests of each batch: (batches, tests, columns)."""
        batch = np.repeat(np.arange(len(features)), tests.shape[1])
        return cls(features, batch, tests.reshape(len(batch), tests.shape[2]))

    def __getitem__(self, rows: Ints) -> Self:
        """These rows, with only their own batches."""
        used, batch = np.unique(self.batch[rows], return_inverse=True)
        return type(self)(self.features[used], batch, self.tests[rows])

    @property
    def strength(self) -> Floats:
        return self.tests[:, STRENGTH]

    @cached_property
    def lateness(self) -> Floats:
        """From −1 for the youngest concrete, through 0 at 28 days, to 1 for the oldest."""
        return np.tanh(np.log(self.tests[:, AGE] / 28) / 3)


def at_ages(planned: Floats, ages: Floats) -> Floats:
    """Each batch's planned test (batches, columns) at each age: (batches, ages, columns)."""
    tests = np.repeat(planned[:, None], len(ages), axis=1)
    tests[:, :, AGE] = ages
    return tests


def specimen_codes(labels: np.ndarray, unknown: int) -> Ints:
    """Positions in SPECIMENS. Cubes and cylinders not marked 100 mm count as the standard size."""
    codes = dict.fromkeys(labels, unknown)
    for place, kind in enumerate(SPECIMENS):
        codes |= {label: place for label in codes if label.startswith(kind)}
    return np.array([codes[label] for label in labels], dtype=int)
