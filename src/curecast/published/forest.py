"""Random forests: scikit-learn grows the trees, and they are kept and read as plain arrays."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from curecast.arrays import Flags, Floats, Ints
from curecast.storable import storable

MIN_TREES, MAX_TREES = 10, 1_000
MAX_DEPTH = 64
_WALKS_AT_ONCE = 200_000


@storable("published.forest")
@dataclass(frozen=True, eq=False)
class Forest:
    """All the trees' nodes, end to end.

    From node i a row goes to `children[i, 1]` if its input `feature[i]` exceeds `threshold[i]`, and
    else to `children[i, 0]`. A leaf is its own child. `value` is a node's mean target.
    """

    roots: Ints
    children: Ints
    feature: Ints
    threshold: Floats
    value: Floats
    depth: int

    def __post_init__(self) -> None:
        # A walk takes `depth` checked steps, so no content of a file can loop or read astray.
        nodes, links = len(self.value), np.append(self.roots, self.children)
        if not (
            self.depth <= MAX_DEPTH
            and 0 < self.roots.size <= MAX_TREES
            and self.children.size / 2 == len(self.feature) == len(self.threshold) == nodes
            and links.dtype.kind == self.feature.dtype.kind == "i"
            and 0 <= min(links.min(), self.feature.min()) <= links.max() < nodes
            and np.isfinite(self.value).all()
        ):
            raise ValueError("These arrays are not a forest")

    def levels(self, x: Floats) -> Iterator[Ints]:
        """The nodes (trees, rows) that `x` (rows, inputs) has reached at depth 0, 1, …"""
        # The thresholds were placed between single-precision values.
        flat, offsets = x.astype(np.float32).ravel(), np.arange(len(x)) * x.shape[1]
        nodes = self.roots[:, None].repeat(len(x), axis=1)
        yield nodes
        for _ in range(self.depth):
            above = flat.take(offsets + self.feature.take(nodes)) > self.threshold.take(nodes)
            nodes = self.children.take(2 * nodes + above)
            yield nodes

    def predict(self, x: Floats, voting: Flags | None = None) -> Floats:
        """The mean and sd (2, rows) over the trees, or over those `voting` (trees, rows)."""
        found, step = np.empty((2, len(x))), _WALKS_AT_ONCE // len(self.roots)
        for part in (slice(start, start + step) for start in range(0, len(x), step)):
            votes = self.value[deque(self.levels(x[part]), maxlen=1)[0]]
            counted = True if voting is None else voting[:, part] | ~voting[:, part].any(axis=0)
            found[:, part] = votes.mean(axis=0, where=counted), votes.std(axis=0, where=counted)
        return found


def grow(
    x: Floats, y: Floats, trees: int, random: np.random.RandomState, leaf: int = 1, **limits: int
) -> tuple[Forest, Flags]:
    """A forest, and which rows each tree's bootstrap sample left out of its bag (trees, rows).

    The trees and their `limits` are `RandomForestRegressor`'s. On a lab's few rows that class
    spends four fifths of its time cloning, checking and seeding each tree, which is done here once.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    x = np.asfortranarray(x, dtype=np.float32)
    limits.setdefault("max_depth", MAX_DEPTH)
    grower = DecisionTreeRegressor(min_samples_leaf=leaf, random_state=random, **limits)
    grown, out_of_bag = [], np.empty((trees, len(y)), dtype=bool)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for tree in range(trees):
            draws = np.bincount(random.randint(len(y), size=len(y)), minlength=len(y))
            out_of_bag[tree] = draws == 0
            grown.append(grower.fit(x, y, draws.astype(float), check_input=False).tree_)
    left, right, feature, threshold, value = (
        np.concatenate([getattr(tree, name) for tree in grown])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    sizes = np.array([tree.node_count for tree in grown])
    roots = sizes.cumsum() - sizes
    children = np.where(left < 0, np.arange(len(left)), np.add([left, right], roots.repeat(sizes)))
    children = np.ascontiguousarray(children.T, dtype=np.int32)
    feature, depth = feature.clip(min=0).astype(np.int16), max(tree.max_depth for tree in grown)
    return Forest(roots, children, feature, threshold, value.ravel(), depth), out_of_bag


def stream(*keys: int) -> np.random.RandomState:
    """Random numbers that depend on these keys alone, whatever the order of the work."""
    return np.random.RandomState(np.random.PCG64(keys))
