"""How good the testing is: scatter within a test as ACI 214R rates it, and each lab's bias."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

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
MIN_SETS, LATEST_RESULTS = 10, 30
ATTAINABLE_CV = 0.02
MARGIN_SDS = 2.0


@dataclass(frozen=True, eq=False, repr=False)
class Testing(Analysis):
    """`table` has a row for all testing, then one for each lab and each technician, worst first.

    `cement_cost_kg_m3` pays for the margin that scatter above `ATTAINABLE_CV` needs. The row for
    all testing counts the differences between labs too.
    """


def assess(register: Register, specification: Specification) -> Testing:
    """Within-test variation from companion specimens, and bias from results of the same mixes."""
    specimens = sound_specimens(register).query("strength_mpa > 0")
    tests = specimens.groupby(["row", "age_days"])["strength_mpa"].agg(["mean", "var", "size"])
    sets = (tests["size"] > 1).astype(int)
    squares = (tests["var"] / tests["mean"] ** 2 * (tests["size"] - 1)).fillna(0)
    tests = tests.assign(results=1, sets=sets, squares=squares, free=tests["size"] - 1)
    fits = [plant.fit for plant in histories(register, specification)]
    labs = lab_biases(fits)
    if not sets.any() and labs.empty:
        raise InputError(
            "To judge the testing, give each specimen's own strength where two or more were "
            "crushed at one age, or add a 'test lab' column."
        )
    rows = tests.index.get_level_values("row")
    factors = ("all", *filter(register.has, TESTING_FACTORS))
    sums = pd.concat(
        {f.replace("_", " "): tests.groupby(register.labels(f)[rows]).sum() for f in factors},
        names=["by", "name"],
    ).reset_index()
    table, variance = sums[["by", "name", "results", "sets"]], sums["squares"] / sums["free"]
    table["within_test_cv_pct"] = cv = 100 * np.sqrt(variance)
    rating = np.array([*RATINGS, "poor"])[np.searchsorted(list(RATINGS.values()), cv, "right")]
    table["rating"] = np.where(sums["sets"] >= MIN_SETS, rating, "too few sets")
    labs = labs.reindex(table["name"].where(table["by"] == "test lab")).reset_index(drop=True)
    for name, sds in ("bias", 0), ("bias_lower", -RANGE_SDS), ("bias_upper", RANGE_SDS):
        table[f"{name}_pct"] = 100 * np.expm1(labs["bias"] + sds * labs["error"])
    references = table["name"][labs["error"] < 1e-9].tolist()
    if fits:
        overall = np.mean([fit.scatter**2 for fit in fits])
        between = np.mean([fit.lab_bias.var() for fit in fits])
        # A result is the mean of its specimens, so only that share of their scatter reaches it.
        avoidable = (variance - ATTAINABLE_CV**2) * sums["results"] / sums["size"]
        best = overall - avoidable.fillna(0).clip(0, 0.75 * overall)
        margin = MARGIN_SDS * (np.sqrt(overall + between * (table["by"] == "all")) - np.sqrt(best))
        table["cement_cost_kg_m3"] = margin * _cement_per_unit(fits, specification)
    order = np.lexsort((-cv, pd.factorize(table["by"])[0]))
    notes = bias_notes(fits)
    if references:
        notes.append(Note("Bias is against the main lab of each plant: {labs}.", labs=references))
    if not sets.any():
        notes.append(Note("No test has companion specimens, so none can be rated."))
    return Testing(table.iloc[order].reset_index(drop=True), notes=tuple(notes))


def lab_biases(fits: Sequence[PlantRegression]) -> pd.DataFrame:
    """By lab: the log `bias` of its latest results against the reference lab, and its `error`."""
    found = []
    for fit in fits:
        if fit.of_cause(LAB).any():
            tested = pd.Series(np.flatnonzero(fit.series.weight > 0))
            for lab, rows in tested.groupby(fit.series.lab[tested]):
                bias, error = fit.estimate(fit.testing[rows.tail(LATEST_RESULTS)].mean(axis=0))
                found.append((lab, bias * len(rows), error * len(rows), len(rows)))
    sums = pd.DataFrame(found, columns=["lab", "bias", "error", "results"]).groupby("lab").sum()
    return sums.div(sums["results"], axis=0).astype(float)


def bias_notes(fits: Sequence[PlantRegression]) -> list[Note]:
    """A note on each lab that clearly reads high or low."""
    labs = lab_biases(fits)
    clear = labs["bias"].abs() > np.maximum(3 * labs["error"], 0.02)
    return [
        Note(
            "Test lab {lab} reads {share:.0%} {way} on the same mixes at the same time. Its "
            "results are corrected here, but conformity takes them as they are.",
            kind="lab bias",
            remedy="Have its machine and curing checked.",
            lab=lab or "(blank)",
            share=abs(np.expm1(bias)),
            way="low" if bias < 0 else "high",
        )
        for lab, bias in labs["bias"][clear].items()
    ]


def _cement_per_unit(fits: list[PlantRegression], asked: Specification) -> float:
    """The kg/m³ of cement for one unit of log strength, in the average recipe."""
    usual = pd.DataFrame(
        np.vstack([fit.series.amounts for fit in fits]), columns=[*fits[0].series.roles]
    ).mean()
    if usual.get("cement", 0) > 0:
        return RecipeLaw(fits).cement_for(usual.fillna(0).to_numpy(), 0.02) / 0.02
    tested = np.concatenate([fit.series.value[fit.series.weight > 0] for fit in fits])
    return float(asked.rules.drift["cement_per_mpa"] * np.exp(np.median(tested)))
