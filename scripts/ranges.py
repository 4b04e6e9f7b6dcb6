"""How far to widen ranges, from forecasts of mixes and labs that were held out."""

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize
from scipy.stats import norm, t

from curecast.model.default.curve import Curve, rooted, widening
from curecast.model.default.model import DefaultModel
from curecast.model.default.prior import Prior
from curecast.register.recipes import mixes

EARLY_DAYS, MIN_MIXES, LEVEL = 7, 5, 0.9
NO_RECIPE = "none.early.no_recipe"


def held_out(register, family, prior, sizes):
    """Forecasts of a lab's mixes from "none" of its others, from "four", and from "most"."""
    count = mixes(register).max() + 1
    mix = np.random.default_rng(0).permutation(count)[mixes(register)]
    masks = {"none": [mix < 0], "four": [], "most": []}
    if count >= MIN_MIXES:
        masks["four"] = [(mix + 3 * draw) % count < 4 for draw in range(3)]
        masks["most"] = [mix % 4 != fold for fold in range(4)]
    for size, known in [(name, mask) for name in sizes for mask in masks[name]]:
        if known.any():
            model = DefaultModel.under(prior, register.select(known))
        else:
            own = {} if family == "portland" else register.materials
            model = DefaultModel.of_family(prior, family, own)
        unseen = register.select(~known)
        results = unseen.results
        early = results["row"].isin(results["row"][results["age_days"] <= EARLY_DAYS])
        late = results[early & (results["age_days"] >= 28)]
        # A forecast from nothing at all, not even a recipe, is nobody's question.
        for days, truth in (
            (0, results[: len(results) * bool(register.materials)]),
            (EARLY_DAYS, late),
        ):
            if len(truth):
                found = forecasts(model, unseen.as_known(fresh=False, up_to_days=days), truth)
                factor = ("none" if size == "none" else "few") + ".early" * bool(days)
                yield found.assign(
                    task=size, factor=factor + ".no_recipe" * (not register.materials)
                )


def forecasts(model, shown, truth):
    """The unwidened forecast of each result in `truth`, with what its widening depends on."""
    ages, column = np.unique(truth["age_days"], return_inverse=True)
    curve, at = Curve(ages), (np.asarray(truth["row"]), column)
    mean, covariance, noise, evidence = model.unwidened(shown, curve.knots)
    count, squares, ratio, gaps = (evidence @ curve.blend.T)[:, *at]
    found = {"finished": model.finished, "count": count, "squares": squares, "ratio": ratio}
    found["gaps"] = gaps
    found |= {"mean": curve.mean(mean)[at], "variance": curve.variance(covariance, noise)[at]}
    return pd.DataFrame(found | {"measured": np.asarray(truth["strength_mpa"])})


def scores(table, ranges):
    """Each forecast's interval score, and whether its range held."""
    finished, *evidence, mean, variance, measured = table.iloc[:, :8].to_numpy(float).T
    predictive = rooted(mean, variance * widening(ranges, finished, evidence))
    lower, upper = predictive.quantile((1 - LEVEL) / 2), predictive.quantile((1 + LEVEL) / 2)
    miss = np.maximum(lower - measured, 0) + np.maximum(measured - upper, 0)
    return upper - lower + 2 / (1 - LEVEL) * miss, miss == 0


def calibrated(table):
    """Each family's ranges: the shape with the least interval score, at a size that holds 90%."""
    start = {name: entry[0] for name, entry in Prior.base().ranges.items()}
    free = [name for name in start if not name.startswith("many")]
    ordinary = table[table["family"] == "portland"]
    cell = ordinary.groupby(["lab", "task", "factor"]).ngroup().to_numpy()

    def moved(logs):
        return start | {name: start[name] * np.exp(x) for name, x in zip(free, logs, strict=True)}

    def loss(logs):
        return np.log(np.bincount(cell, scores(ordinary, moved(logs))[0])).sum() + logs @ logs / 4

    best = moved(minimize(loss, np.zeros(len(free)), method="Powell", tol=1e-4).x)
    portland = best | _holding(ordinary, best)
    # Few labs have early results, and their hidden recipes vary less than all unknown ones do.
    blind = ordinary[ordinary["factor"] == NO_RECIPE]
    portland[NO_RECIPE] *= _inflation(blind["author"].nunique())
    # No other family has labs enough to show how far a further one can differ, so they share.
    unusual = table[table["family"] != "portland"]
    authors = unusual.groupby("factor")["author"].nunique()
    shared = {
        name: max(size, portland[name]) * _inflation(authors[name])
        for name, size in _holding(unusual, portland).items()
    }
    return {"portland": portland} | dict.fromkeys(unusual["family"], shared)


def _inflation(labs):
    """The factor on a variance estimated from so few labs, for a further one: by Student's t."""
    tail = t.ppf((1 + LEVEL) / 2, labs - 1) / norm.ppf((1 + LEVEL) / 2)
    return tail**2 * (1 + 1 / labs)


def _holding(table, ranges):
    """Each factor's size at which the average lab's ranges hold their level."""

    def excess(log, name, rows):
        held = scores(rows, ranges | {name: np.exp(log)})[1]
        return rows.assign(held=held).groupby(["lab", "task"])["held"].mean().mean() - LEVEL

    return {
        name: np.exp(-1)
        if excess(-1, name, rows) > 0
        else np.exp(brentq(excess, -1, 8, (name, rows), xtol=0.01))
        for name, rows in table.groupby("factor")
    }
