"""Ways to divide a register into what a method learns from and what it is tested on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from curecast.errors import InputError
from curecast.model.folds import deal
from curecast.model.protocol import MIN_BATCHES, require_results
from curecast.register.recipes import mixes
from curecast.register.register import Register
from curecast.register.results import judged_on, standard_results

SPLITS = {
    "mix": "unseen mixes",
    "leave-one-out": "unseen mixes, one at a time",
    "date": "later batches, from the results crushed before them",
    "row": "random results (optimistic: a tested mix is also learned from)",
}
"""Each split's name, and what it tests on."""
MAX_FOLDS = 500
MIN_MIXES_SCORED = 200


@dataclass(frozen=True)
class Fold:
    """What may be learned from, and the `targets` among `test.results`, none of them in `train`.

    `test` holds all its batches' specimens. `Register.as_known` hides them.
    """

    train: Register
    test: Register
    targets: pd.DataFrame


def split_register(
    register: Register, split: str = "mix", folds: int = 5, seed: int = 0
) -> list[Fold]:
    """Divide a register's tested batches by one of `SPLITS`."""
    if split not in SPLITS:
        raise InputError(f"There is no split '{split}'. Choose from: {', '.join(SPLITS)}.")
    if not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"Ask for 2 to {MAX_FOLDS} folds, not {folds}.")
    require_results(register)
    if (specimen := judged_on(register)).any():
        register = replace(register, batches=register.batches.assign(specimen=specimen))
    if split == "date":
        divided = [fold for fold in _by_date(register, folds) if _can_learn(fold)]
    elif split == "row":
        divided = list(_by_row(register, folds, seed))
    else:
        divided = list(_by_mix(register, folds if split == "mix" else None, seed))
    if not divided or not all(map(_can_learn, divided)):
        raise InputError(
            f"Too few results to split by {split}: each fold must leave {MIN_BATCHES} tested "
            "batches to learn from. Add results."
        )
    return divided


def thinned(folds: list[Fold], split: str, most: int, seed: int) -> list[Fold]:
    """Folds that learn from as much as before, but test on about `most` results, of random batches.

    Learning from a sample would score another model than the user's. Periods differ, so all are
    kept; other folds are random draws, of which the first serve if they hold enough mixes.
    """
    results = np.cumsum([len(fold.targets) for fold in folds])
    if split != "date":
        held = np.cumsum([len(set(mixes(fold.test)[fold.targets["row"]])) for fold in folds])
        folds = folds[: 1 + np.sum((results < most / 2) | (held < MIN_MIXES_SCORED))]
    share, random = most / results[len(folds) - 1], np.random.default_rng(seed)
    drawn = [random.random(len(fold.test))[fold.targets["row"]] < share for fold in folds]
    return [replace(f, targets=f.targets[kept]) for f, kept in zip(folds, drawn, strict=True)]


def _by_mix(register: Register, count: int | None, seed: int) -> Iterator[Fold]:
    tested = register.tested()
    register, groups = register.select(tested), mixes(register)[tested]
    if (distinct := len(np.unique(groups))) < 2:
        raise InputError("Every batch is of one mix, and cannot be held out. Split by date or row.")
    if (count := count or distinct) > MAX_FOLDS:
        raise InputError(
            f"Leave-one-out would take {count:,} fits, and the limit is {MAX_FOLDS}. Split by mix."
        )
    fold = deal(groups, count, seed)
    for number in np.unique(fold):
        test = register.select(fold == number)
        yield Fold(register.select(fold != number), test, standard_results(test))


def _by_row(register: Register, count: int, seed: int) -> Iterator[Fold]:
    results, specimens, key = standard_results(register), register.specimens, ["row", "age_days"]
    results = results.assign(fold=deal(np.arange(len(results)), count, seed))
    fold = specimens[key].merge(results, "left", key)["fold"].to_numpy()
    for number, held in results.groupby("fold"):
        rows, place = np.unique(held["row"], return_inverse=True)
        train = replace(register, specimens=specimens[fold != number].reset_index(drop=True))
        yield Fold(train, register.select(rows), held.assign(row=place))


def _by_date(register: Register, count: int) -> Iterator[Fold]:
    """Cut the batches into `count` + 1 periods, and forecast each but the first on its eve."""
    cast, specimens = register.cast_days(), register.specimens
    if not (tested := register.tested() & ~np.isnan(cast)).any():
        raise InputError("Splitting by date needs a 'cast_date' column. Add one, or split by mix.")
    starts = np.quantile(cast[tested], np.arange(1, count + 1) / (count + 1), method="higher")
    crushed = cast[specimens["row"]] + specimens["age_days"].to_numpy()
    for start, end in pairwise([*np.unique(starts), np.inf]):
        past = replace(register, specimens=specimens[crushed < start])
        test = register.select(tested & (cast >= start) & (cast < end))
        yield Fold(past.select(past.tested()), test, standard_results(test))


def _can_learn(fold: Fold) -> bool:
    return bool(fold.train.tested().sum() >= MIN_BATCHES)
