"""How well the model does on a register's own held-out batches, at a bounded cost."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from curecast.evaluation.held_out import PLANT_LINE, early_age, forecast_folds, score
from curecast.evaluation.splits import SPLITS, split_register
from curecast.model.protocol import require_results
from curecast.register.recipes import mixes
from curecast.register.register import Register

MAX_RESULTS, MAX_LEARNED = 1200, 1500
"""The results that are used, and what the folds may learn from in all. The last folds are run."""
REPEATED_BATCHES_PER_MIX = 3


class TrackRecord(NamedTuple):
    """`scores` by what was known of a batch, the `forecasts` behind them, and what was held out."""

    scores: pd.DataFrame
    forecasts: pd.DataFrame
    description: str


def track_record(register: Register) -> TrackRecord:
    """Repeated mixes with dates are forecast forward in time, and any others as unseen mixes."""
    require_results(register)
    tested = register.select(register.tested())
    repeated = len(tested) >= REPEATED_BATCHES_PER_MIX * (mixes(tested).max() + 1)
    split = "date" if repeated and np.isfinite(tested.cast_days()).mean() > 0.9 else "mix"
    drawn = np.random.default_rng(0).permutation(len(tested))
    order = np.argsort(-tested.cast_days() if split == "date" else drawn, kind="stable")
    counts = np.bincount(tested.results["row"])[order]
    part = tested.select(np.sort(order[np.cumsum(counts) <= MAX_RESULTS]))
    folds, early = split_register(part, split), early_age(part)
    learned = np.cumsum([len(fold.train.results) for fold in reversed(folds)])
    folds = folds[-max(1, int((learned <= MAX_LEARNED).sum())) :]
    forecasts, line = (forecast_folds(folds, method, early) for method in ("default", PLANT_LINE))
    known = {"recipe": "recipe" if register.materials else "mix code", "fresh": "fresh tests"}
    known["early"] = f"results up to {early:g} days"
    parts = {name: forecasts[forecasts["stage"] == stage] for stage, name in known.items()}
    parts["straight line, same results"] = line
    scores = pd.DataFrame({"forecast_from": n, **score(t)} for n, t in parts.items() if len(t))
    scores["inside_90_range_pct"] = 100 * scores["coverage"]
    text = f"Tested on {SPLITS[split]}: {forecasts['batch'].nunique():,} batches."
    if len(part) < len(tested):
        text += f" To be quick this uses {len(part.results):,} of {len(tested.results):,} results."
    shown = ["forecast_from", "results", "rmse_mpa", "inside_90_range_pct"]
    return TrackRecord(scores[shown], forecasts, text)
