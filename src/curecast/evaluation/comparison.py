"""Methods side by side on the same held-out results, and how their error falls with more data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from curecast.errors import InputError
from curecast.evaluation.held_out import PLANT_LINE, STAGES, forecast_folds, score
from curecast.evaluation.splits import Fold
from curecast.model.folds import deal
from curecast.model.protocol import METHODS, method_class
from curecast.notes import Note, Option, joined
from curecast.published.method import budget, budget_notes
from curecast.register.recipes import mixes
from curecast.register.register import Register
from curecast.register.results import Ages, any_known, checked_ages, near

LEARNING_SHARES = (1 / 8, 1 / 4, 1 / 2)
FEW_RESULTS = 30
_RESULT = ["batch", "age_days", "stage"]


def compare(
    folds: list[Fold], methods: str | Sequence[str], learning_curve: bool, full: bool, **common: Any
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Score methods and the plant's line by stage. `common` goes to `forecast_folds`."""
    listed = methods if isinstance(methods, str) else ",".join(methods)
    asked = listed.replace(",", " ").split() or ["default"]
    for method in set(asked) - {"all", PLANT_LINE}:
        method_class(method)
    names = dict.fromkeys([*(METHODS if "all" in asked else asked), PLANT_LINE])
    found: dict[str, pd.DataFrame] = {}
    curve: list[dict[str, Any]] = []
    notes: list[str] = []
    # The default model refuses nothing, so it goes last: another's refusal then comes at once.
    for method in sorted(names, key=lambda name: name == "default"):
        options = common | budget(method, full)
        try:
            found[method] = forecast_folds(folds, method, **options)
        except InputError as error:
            if method in asked:
                raise
            notes.append(joined([f"Skipped {method}.", *error.problems]))
            continue
        if found[method].empty and method in asked:
            raise InputError(f"{method} could forecast none of these results. Try another method.")
        if learning_curve:
            curve += _learning_curve(folds, method, found[method], options)
    forecasts = pd.concat({m: found[m] for m in names if m in found}, names=["method"])
    forecasts = forecasts.reset_index(0).reset_index(drop=True)
    by_result = forecasts.groupby(_RESULT)["method"].transform("size")
    shared = forecasts[by_result == forecasts.groupby("stage")["method"].transform("nunique")]
    if shared.empty:
        raise InputError("No result could be forecast by all these methods. Test them one by one.")
    scores = pd.DataFrame(
        {"method": method, "stage": stage, **score(rows)}
        for stage in STAGES
        for method, rows in shared[shared["stage"] == stage].groupby("method", sort=False)
    )
    tables = {"Scores": scores} | ({"Learning curve": pd.DataFrame(curve)} if curve else {})
    notes += _notes(forecasts, sum(len(fold.targets) for fold in folds), common["early_days"])
    if (fewest := scores["results"].min()) < FEW_RESULTS:
        notes.append(f"A score on as few as {fewest} results is rough: small gaps are luck.")
    tables["Forecasts"] = shared.reset_index(drop=True)
    return tables, notes + budget_notes(found, full)


def at_ages(folds: list[Fold], ages: Ages) -> list[Fold]:
    """The folds, testing only on results at these ages."""
    wanted = checked_ages(ages)
    chosen = [(f, np.any([near(f.targets["age_days"], age) for age in wanted], 0)) for f in folds]
    if not (kept := [replace(f, targets=f.targets[rows]) for f, rows in chosen if rows.any()]):
        raise InputError(f"No result to test on is at {wanted[0]:g} days. Ask for a tested age.")
    return kept


def split_notes(register: Register, split: str) -> Iterator[str]:
    """What this split cannot test in this register."""
    if split == "date":
        if undated := np.sum(np.isnan(register.cast_days()) & register.tested()):
            yield f"{undated:,} tested batches have no cast date, and were left out."
    elif split != "row" and not any_known(register, tuple(register.materials)).any():
        text = "Without recipes, an unseen mix is a code that nothing is known of."
        remedy = "To test forecasts for the codes in production, add {split}."
        yield Note(text, remedy=remedy, split=Option("split", "date"))


def _notes(forecasts: pd.DataFrame, targets: int, early_days: float) -> Iterator[str]:
    stages = forecasts.groupby("stage", sort=False)
    if "early" in stages.groups:
        yield f"The early stage knows results up to {early_days:g} days, and forecasts later ones."
        if stages["age_days"].nunique().nunique() > 1:
            yield Note("Add {age} to score every stage at one age.", age=Option("ages", 28))
    for stage, rows in stages:
        possible = targets if stage == "recipe" else len(rows.drop_duplicates(_RESULT))
        counts = rows["method"].value_counts(sort=False)
        if short := [f"{name} {possible - n:,}" for name, n in counts.items() if n < possible]:
            yield (
                f"Of {possible:,} results at the {stage} stage, some could not be forecast for "
                f"their age or recipe ({', '.join(short)}). All methods are scored without them."
            )


def _learning_curve(
    folds: list[Fold], method: str, whole: pd.DataFrame, options: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """The error from the recipe alone, after learning from a share of each fold's mixes."""
    if (whole := whole[whole["stage"] == "recipe"]).empty:
        return
    options = options | {"stages": ["recipe"]}
    ranked = [(f, deal(mixes(f.train), len(f.train), options["seed"])) for f in folds]
    for share in (*LEARNING_SHARES, 1):
        fewer = [replace(f, train=f.train.select(r < share * (r.max() + 1))) for f, r in ranked]
        # A share that is too small for the method has no point on its curve.
        with suppress(InputError):
            table = forecast_folds(fewer, method, **options) if share < 1 else whole
            learned = round(np.mean([len(fold.train.results) for fold in fewer]))
            scored = {"results": len(table), "rmse_mpa": score(table)["rmse_mpa"]}
            yield {"method": method, "training_results": learned, **scored}
