"""Stationary correlation functions, with a length scale per input, and their gradients.

Inputs arrive already divided by their length scales.
"""

from typing import Literal

import numpy as np

from curecast.arrays import Floats

Profile = Literal[
    "exponential", "matern32", "matern52", "squared-exponential", "rational-quadratic"
]


def squared_distances(a: Floats, b: Floats) -> Floats:
    """Squared distance between each row of `a` (n, d) and of `b` (m, d), as one product."""
    centre = b.sum(axis=0) / max(len(b), 1)
    a, b = a - centre, b - centre
    left = np.column_stack([-2 * a, (a * a).sum(axis=1), np.ones(len(a))])
    right = np.column_stack([b, np.ones(len(b)), (b * b).sum(axis=1)])
    squares = left @ right.T
    # Rounding leaves equal rows a hair apart, which a square root would magnify.
    squares[squares < 1e-12 * right[:, -1].max(initial=1)] = 0
    return squares


def correlation(profile: Profile, squares: Floats, shape: float = 1.0) -> Floats:
    """Correlation at these squared distances. `shape` is the rational quadratic's α."""
    if profile == "squared-exponential":
        return np.exp(-0.5 * squares)
    if profile == "rational-quadratic":
        return (1 + squares / (2 * shape)) ** -shape
    reach = np.sqrt(squares)
    reach *= -{"exponential": 1.0, "matern32": 3**0.5, "matern52": 5**0.5}[profile]
    values = np.exp(reach)
    if profile == "matern32":
        values *= 1 - reach
    elif profile == "matern52":
        values *= 1 + reach * (reach / 3 - 1)
    return values


def slope(profile: Profile, squares: Floats, values: Floats, shape: float = 1.0) -> Floats:
    """Derivative of the correlation `values` with respect to the squared distance."""
    if profile == "squared-exponential":
        return -0.5 * values
    if profile == "rational-quadratic":
        return -0.5 * values / (1 + squares / (2 * shape))
    if profile == "exponential":
        return np.divide(-0.5 * values, np.sqrt(squares), np.zeros_like(values), where=squares > 0)
    if profile == "matern32":
        return -1.5 * values / (1 + np.sqrt(3 * squares))
    reach = 1 + np.sqrt(5 * squares)
    return -5 / 6 * values * reach / (reach + 5 / 3 * squares)


def length_gradient(inputs: Floats, weighted_slope: Floats) -> Floats:
    """Gradient of Σ weights·correlation with respect to each log length scale.

    `weighted_slope` (n, n) is symmetric: the weights times `slope`. No n×n×d array is made.
    """
    centred = inputs - inputs.mean(axis=0)
    spread = weighted_slope.sum(axis=1) @ centred**2
    return -4 * (spread - (centred * (weighted_slope @ centred)).sum(axis=0))
