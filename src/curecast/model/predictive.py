"""A forecast as a probability distribution."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from curecast.arrays import Floats


@dataclass(frozen=True)
class Predictive:
    """Distributions of test results, test noise included, one per entry of `location`.

    A result, or its square root if `rooted`, has mean `location` and standard deviation `scale`.
    It is normal, or Student's t if `dof` is finite. No result is below zero.
    """

    location: Floats
    scale: Floats
    rooted: bool = False
    dof: float = np.inf

    def __getitem__(self, index: Any) -> Self:
        return replace(self, location=self.location[index], scale=self.scale[index])

    @property
    def mean(self) -> Floats:
        return self.location**2 + self.scale**2 if self.rooted else np.maximum(self.location, 0)

    @property
    def sd(self) -> Floats:
        if self.rooted:
            return self.scale * np.sqrt(4 * self.location**2 + 2 * self.scale**2)
        return self.scale

    def quantile(self, probability: float) -> Floats:
        """The value that a result falls below with this probability."""
        deviate = special.stdtrit(self.dof, probability) * np.sqrt(1 - 2 / self.dof)
        value = np.maximum(self.location + deviate * self.scale, 0)
        return value**2 if self.rooted else value

    def deviate(self, value: Floats | float) -> Floats:
        """How many standard deviations `value` lies above the forecast, on the model's scale."""
        scaled = np.sqrt(np.maximum(value, 0)) if self.rooted else value
        return (scaled - self.location) / self.scale

    def below(self, value: Floats | float) -> Floats:
        """The chance of a result below `value`."""
        return special.stdtr(self.dof, self.deviate(value) / np.sqrt(1 - 2 / self.dof))
