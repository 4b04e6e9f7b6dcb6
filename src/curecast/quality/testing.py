"""How good the testing is: scatter within a test as ACI 214R rates it, and each lab's bias."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.errors import InputError
from curecast.notes import Note
from curecast.quality.causes import RANGE_SDS
from curecast.quality.concretes import sound_specimens
from curecast.quality.dosage import RecipeLaw
from curecast.quality.inputs import LAB
from curecast.quality.regression import PlantRegression
from curecast.quality.shifts import histories
from curecast.quality.specification import Specification
from curecast.register.columns import TESTING_FACTORS
from curecast.register.register import Register

RATINGS = {"excellent": 3.0, "very good": 4.0, "good": 5.0, "fair": 6.0}
"""ACI 214R, field control testing: each is below this within-test CV, in %. Above is poor."""
MIN_SETS, LATEST_RESULTS, MARGIN_SDS = 10, 30, 2.0
ATTAINABLE_CV, MAX_CV = 0.02, 0.2
"""No set counts as wider than the second, or one slipped decimal point would outweigh the rest."""
_BIASED = (
    "Test lab {lab} reads {share:.0%} {way} on the same mixes at the same time. Its results are "
    "corrected here, but conformity takes them as they are. Have its machine and curing checked."
)


class Testing(Analysis):
    """`table` has a row for all testing, then one for each lab and each technician, worst first.

    `cement_cost_kg_m3` pays for scatter above `ATTAINABLE_CV` and, in all, for that between labs.
    """


def rate(register: Register, specification: Specification) -> Testing:
    """Within-test variation from companion specimens, and bias from results of the same mixes."""
    specimens = sound_specimens(register).query("strength_mpa > 0")
    tests = specimens.groupby(["row", "age_days"])["strength_mpa"].agg(["mean", "var", "size"])
    tests = tests.assign(results=1, sets=tests["size"] > 1, free=tests["size"] - 1)
    tests["squares"] = (tests["var"] / tests["mean"] ** 2).clip(upper=MAX_CV**2) * tests["free"]
    fits = [plant.fit for plant in histories(register, specification)]
    labs, notes, rows = lab_biases(fits), bias_notes(fits), tests.index.get_level_values("row")
    if not tests["sets"].any():
        if labs.empty:
            text = "To judge the testing, give each specimen's own strength where two or more were"
            raise InputError(f"{text} crushed at one age, or add a 'test lab' column.")
        notes.append(Note("No test has companion specimens, so none can be rated."))
    factors = ("all", *filter(register.has, TESTING_FACTORS))
    by = {f.replace("_", " "): tests.groupby(register.labels(f)[rows]).sum() for f in factors}
    sums = pd.concat(by, names=["by", "name"]).reset_index()
    table, variance = sums[["by", "name", "results", "sets"]], sums["squares"] / sums["free"]
    table["within_test_cv_pct"] = cv = 100 * np.sqrt(variance)
    rating = np.array([*RATINGS, "poor"])[np.searchsorted(list(RATINGS.values()), cv, "right")]
    table["rating"] = np.where(sums["sets"] >= MIN_SETS, rating, "too few sets")
    labs = labs.reindex(table["name"].where(table["by"] == "test lab")).reset_index(drop=True)
    for name, sds in ("bias", 0), ("bias_lower", -RANGE_SDS), ("bias_upper", RANGE_SDS):
        table[f"{name}_pct"] = 100 * np.expm1(labs["bias"] + sds * labs["error"])
    if main := table["name"][labs["error"] < 1e-9].tolist():
        notes.append(Note("Bias is against the main lab of each plant: {labs}.", labs=main))
    if fits:
        overall = np.mean([fit.scatter**2 for fit in fits])
        between = np.mean([fit.lab_bias.var() for fit in fits])
        # A result is the mean of its specimens, so only that share of their scatter reaches it.
        avoidable = (variance - ATTAINABLE_CV**2) * sums["results"] / sums["size"]
        best = overall - avoidable.fillna(0).clip(0, 0.75 * overall)
        margin = MARGIN_SDS * (np.sqrt(overall + between * (table["by"] == "all")) - np.sqrt(best))
        table["cement_cost_kg_m3"] = margin * _cement_per_unit(fits, specification)
    order = np.lexsort((-cv, pd.factorize(table["by"])[0]))
    return Testing(table.iloc[order].reset_index(drop=True), notes=tuple(notes))


def lab_biases(fits: Sequence[PlantRegression]) -> pd.DataFrame:
    """By lab: the log `bias` of its latest results against the reference lab, and its `error`."""
    found = []
    for fit in (fit for fit in fits if fit.of_cause(LAB).any()):
        tested = pd.Series(np.flatnonzero(fit.series.weight > 0))
        for lab, rows in tested.groupby(fit.series.lab[tested]):
            bias, error = fit.estimate(fit.testing[rows.tail(LATEST_RESULTS)].mean(axis=0))
            found.append((lab, bias * len(rows), error * len(rows), len(rows)))
    sums = pd.DataFrame(found, columns=["lab", "bias", "error", "results"]).groupby("lab").sum()
    return sums.div(sums["results"], axis=0).astype(float)


def bias_notes(fits: Sequence[PlantRegression]) -> list[Note]:
    """A note on each lab that clearly reads high or low."""
    labs = lab_biases(fits)
    clear = np.expm1(labs["bias"][labs["bias"].abs() > np.maximum(3 * labs["error"], 0.02)])
    ways = zip(clear.index, clear.abs(), np.where(clear < 0, "low", "high"), strict=True)
    return [Note(_BIASED, kind="lab bias", lab=n or "(blank)", share=s, way=w) for n, s, w in ways]


def _cement_per_unit(fits: list[PlantRegression], asked: Specification) -> float:
    """The kg/m³ of cement for one unit of log strength, in the average recipe."""
    amounts = np.vstack([fit.series.amounts for fit in fits])
    usual = pd.DataFrame(amounts, columns=[*fits[0].series.roles]).mean()
    if usual.get("cement", 0) > 0:
        return RecipeLaw(fits).cement_for(usual.fillna(0).to_numpy(), 0.02) / 0.02
    tested = np.concatenate([fit.series.value[fit.series.weight > 0] for fit in fits])
    return float(asked.rules.drift["cement_per_mpa"] * np.exp(np.median(tested)))
