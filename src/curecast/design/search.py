"""A convex region, and its search for a model that is cheap by the hundred and has many optima.

A random population evolves for a few generations, with one call of the model for each. SciPy's
SLSQP then finishes the best members that are unlike each other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import LinearConstraint, milp, minimize

from curecast.arrays import Flags, Floats

Measure = Callable[[Floats], Floats]
"""Of points (n, d). A `score` has a row for each: the loss, then margins that must be ≥ 0."""

TOLERANCE = 1e-7
FULL_EFFORT = 3
APART = 0.15
"""The distance at which two points count as unlike, with each coordinate's range as 1."""
_POPULATION, _PARENTS, _CHILDREN, _WALK_STEPS = 400, 30, 250, 12
_PENALTY, _FIRST_STEP, _DIFFERENCE = 3, 0.05, 1e-4
# Rounding to weighable amounts wins back a margin that is this little short.
_SHORTFALL = 0.015


@dataclass(frozen=True)
class Region:
    """The points x ≥ 0 with `rows` x ≤ `caps` and `plane` · x = `level`.

    Attributes:
        near: Points that the population should include, or come as close to as it can.
        importance: How much each coordinate counts towards two points being different.
    """

    rows: Floats
    caps: Floats
    plane: Floats
    level: float
    near: Floats
    importance: Floats
    rng: np.random.Generator

    @cached_property
    def bounds(self) -> Floats:
        """The least and the most (2, d) of each coordinate, by the rows that are on it alone."""
        rows, caps = np.vstack([self.rows, self.plane]), np.append(self.caps, self.level)
        alone = np.append(np.count_nonzero(self.rows, axis=1) == 1, True)[:, None]
        ends = caps[:, None] / np.where(rows, rows, 1)
        low = ends.max(axis=0, where=alone & (rows < 0), initial=0)
        return np.array([low, ends.min(axis=0, where=alone & (rows > 0), initial=np.inf)])

    @cached_property
    def population(self) -> Floats:
        """Points spread through a region that is not empty, and near `near`."""
        points, near = self.sample(_POPULATION), self.rng.permutation(self.near)[:_POPULATION]
        return np.vstack([points, self._towards(points.mean(axis=0)[None], near)])

    @cached_property
    def spans(self) -> Floats:
        """The extent of each coordinate, kept above zero."""
        return np.ptp(self.population, axis=0) + TOLERANCE

    @cached_property
    def weights(self) -> Floats:
        """What to multiply points by, for distance to mean difference."""
        return self.importance / np.maximum(self.spans, 1e-3)

    def contains(self, points: Floats, off_plane: float) -> Flags:
        """Which points (n, d) keep every limit and lie within `off_plane` of the plane."""
        inside = (points @ self.rows.T <= self.caps + TOLERANCE).all(axis=1)
        return inside & (np.abs(points @ self.plane - self.level) <= off_plane)

    @cached_property
    def is_empty(self) -> bool:
        return self._corner(self.plane) is None

    def sample(self, count: int) -> Floats:
        """About uniform points (count, d), or none if the region is empty.

        Blends of its corners take hit-and-run steps along the differences between them, which
        keeps to the plane and works however thin the region is.
        """
        if self.is_empty:
            return self.near[:0]
        rng, size = self.rng, len(self.plane)
        directions = rng.normal(size=(size + 1, size)) / (np.ptp(self.bounds, axis=0) + 1e-3)
        corners = np.array([self._corner(way) for way in (*directions, *-directions)])
        points = rng.dirichlet(np.full(len(corners), 0.3), count) @ corners
        for _ in range(_WALK_STEPS):
            ways = rng.permutation(points) - rng.permutation(points)
            points += rng.uniform(*self._room(points, ways)) * ways
        return points.clip(*self.bounds)

    def best(self, score: Measure, effort: int = FULL_EFFORT) -> Floats | None:
        """The point with the least loss that keeps every margin, or None if none is found.

        `effort` multiplies the members that are scored, their generations and those finished.
        """
        if self.is_empty:
            return None
        scores = score(members := self.population[:: FULL_EFFORT // effort])
        loss, short, size = scores[:, 0], _shortfall(scores), scores[:, 0].std() or 1.0
        safest = np.lexsort((loss, short))[:1]
        # A point that falls a little short may lie next to the best, so it is only charged: well
        # over the most that any member gains by falling short.
        gains = (loss.max() if short.min() else loss[safest]) - loss
        price = _PENALTY * max((gains / (1 + short - short.min())).max(), size / 10)

        def merit(scores: Floats) -> Floats:
            return scores[:, 0] + price * _shortfall(scores)

        def finished(starts: Floats) -> Floats | None:
            ends = [self._descent(score, start, 0.024 / effort) for start in starts]
            return least_of(score, np.vstack(ends), _SHORTFALL)

        evolved = self.evolved(members, merit(scores), lambda x: merit(score(x)), loss, effort)
        if (best := finished(self.leaders(*evolved, effort))) is not None:
            return best
        # Where few points pass, they form islands, which a search for the least loss can miss.
        hard = effort == FULL_EFFORT and short.min() > 0
        return finished(self.safest(lambda x: score(x)[:, 1:]) if hard else members[safest])

    def safest(self, margins: Measure) -> Floats:
        """The point whose worst margin is greatest: (1, d), or (0, d) if the region is empty."""
        best = self.best(lambda points: -margins(points).min(axis=1, keepdims=True))
        return self.near[:0] if best is None else best[None]

    def evolved(
        self, points: Floats, merits: Floats, merit: Measure, loss: Floats, generations: int
    ) -> tuple[Floats, Floats]:
        """Points and their offspring, with their merits, of which the least is best.

        Children lean to the corner where the points' `loss` is least.
        """
        rng = self.rng
        slope = np.linalg.lstsq(points - points.mean(axis=0), loss - loss.mean(), rcond=1e-6)[0]
        leanest = self._corner(slope)
        for generation in range(generations):
            parents = self.leaders(points, merits, _PARENTS, APART / 2)
            mothers, fathers = rng.choice(parents, (2, _CHILDREN))
            one, other = rng.choice(self.population, (2, _CHILDREN))
            leaning = rng.uniform(-0.2, 0.6, (_CHILDREN, 1)) * (leanest - mothers)
            steps = 0.3 * (one - other) + 0.5 * (fathers - mothers) + leaning
            children = self._towards(mothers, mothers + steps * 0.8**generation)
            # Just short of a face, a child has room to move on and to be rounded.
            children += 0.03 * (mothers - children)
            points, merits = np.vstack([points, children]), np.append(merits, merit(children))
        return points, merits

    def leaders(self, points: Floats, merits: Floats, count: int, apart: float = APART) -> Floats:
        """Up to `count` points of least merit, skipping any within `apart` of a better one."""
        merits, places, chosen = merits.copy(), points * self.weights, list[int]()
        while len(chosen) < count and np.isfinite(merits).any():
            chosen.append(best := int(merits.argmin()))
            merits[((places - places[best]) ** 2).sum(axis=1) < apart**2] = np.inf
        return points[chosen]

    def _corner(self, direction: Floats) -> Floats | None:
        """The point with the least `direction` · x, or None if the region is empty."""
        rows = np.vstack([self.rows, self.plane, -self.plane])
        limits = LinearConstraint(rows, ub=np.append(self.caps, [self.level, -self.level]))
        return milp(direction, constraints=limits, options={"presolve": False}).x

    def _towards(self, inside: Floats, targets: Floats) -> Floats:
        """How far points `inside` get on a straight way to `targets`, keeping to the plane."""
        ways = targets.clip(*self.bounds) - inside
        tilt = self.plane * np.ptp(self.bounds, axis=0) ** 2
        ways -= np.outer(ways @ self.plane / (tilt @ self.plane or 1), tilt)
        return inside + self._room(inside, ways)[1].clip(max=1) * ways

    def _room(self, points: Floats, ways: Floats) -> Floats:
        """The least and the greatest t (2, n, 1) for which each point + t · way is inside."""
        faces = np.vstack([self.rows, -np.eye(len(self.plane))]).T
        slack = np.pad(self.caps, (0, len(self.plane))) - points @ faces
        closing = ways @ faces / slack.clip(min=TOLERANCE / 10)
        ends = [closing.min(axis=1).clip(max=-1e-3), closing.max(axis=1).clip(min=1e-3)]
        return 1 / np.array(ends)[:, :, None]

    def _descent(self, score: Measure, start: Floats, precision: float) -> list[Floats]:
        """The points that SLSQP tries. Its first step is of order 1, so it works in small units."""
        free, tried = _FIRST_STEP * np.diag(self.spans)[self.spans > 1e-5], [start]
        if len(free) < 2:
            return tried
        axes = null_space([free @ self.plane]).T @ free
        stencil = _DIFFERENCE * np.vstack([np.zeros(len(start)), axes])
        slack = np.append(self.caps - self.rows @ start, start).clip(min=0) + TOLERANCE
        faces, origin = np.vstack([-self.rows @ axes.T, axes.T]), np.zeros(len(axes))

        @cache
        def probe(*step: float) -> tuple[Floats, Floats]:
            """The score and its slopes, from one call of the model."""
            tried.append((start + step @ axes).clip(*self.bounds))
            values = score(tried[-1] + stencil)
            return values[0], (values[1:] - values[0]).T / _DIFFERENCE

        size = np.linalg.norm(probe(*origin)[1][0]) or 1.0
        minimize(
            lambda step: [part[0] / size for part in probe(*step)],
            origin,
            jac=True,
            constraints={
                "type": "ineq",
                "fun": lambda step: np.append(probe(*step)[0][1:], slack + faces @ step),
                "jac": lambda step: np.vstack([probe(*step)[1][1:], faces]),
            },
            options={"maxiter": 15, "ftol": precision},
        )
        return tried


def least_of(score: Measure, points: Floats, tolerance: float = 0.0) -> Floats | None:
    """Of these points, the one of least loss that keeps every margin, if any does."""
    if not len(points):
        return None
    sound = _shortfall(scores := score(points)) <= tolerance
    return points[sound][scores[sound, 0].argmin()] if sound.any() else None


def _shortfall(scores: Floats) -> Floats:
    return -scores[:, 1:].min(axis=1, initial=0)
