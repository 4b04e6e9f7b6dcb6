"""Bad concrete or a bad cube? One odd specimen, told from a batch that is low at every age."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from curecast.arrays import Flags, Floats
from curecast.errors import InputError
from curecast.model.forecasts import identity
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.quality.concretes import batches_named, mix_names, sound_specimens
from curecast.quality.rules import Rules, RulesLike
from curecast.register.register import Register
from curecast.register.results import standard_results

FINDINGS = ("low batch", "low, unconfirmed", "odd result", "odd specimen", "nothing odd")
LOW_BATCH, UNCONFIRMED, ODD_RESULT, ODD_SPECIMEN, NOTHING_ODD = FINDINGS
ACTIONS = {
    LOW_BATCH: "Suspect the concrete, or its sampling. Check the batch record, then test in place.",
    UNCONFIRMED: "Too early to tell. Test a spare specimen, or the next age.",
    ODD_RESULT: "Check that day's testing, curing and labels, and test a spare specimen.",
    ODD_SPECIMEN: "Suspect the specimen. Check its failure and density; if faulty, mark it void.",
    NOTHING_ODD: "",
}
# As normal deviates: one result in 20, in 44, in 100 and in 700 lies further below its forecast.
LOW, UNUSUAL, VERY_LOW, ODD = 1.64, 2.0, 2.33, 3.0
MIN_RANGE_MPA = 1.5
"""Very young specimens can differ by a large share and still by next to nothing."""
MIN_TO_COMPARE, MAX_FORECAST = 6, 2000
Names = str | Sequence[str] | None
_COLUMNS = ["finding", "age_days", "measured_mpa", "expected_mpa", "evidence"]
# A measurement that would explain low strength, and in which direction.
_SIGNS = (
    ("slump_mm", 1, " Its slump was high for the mix."),
    ("flow_mm", 1, " Its flow was high for the mix."),
    ("air_pct", 1, " Its air content was high for the mix."),
    ("fresh_density", -1, " Its fresh density was low for the mix."),
    ("hardened_density", -1, " Its specimens were light for the mix."),
)


def diagnose(
    model: Forecaster, register: Register, rules: RulesLike, batches: Names = None, latest: int = 0
) -> pd.DataFrame:
    """One row for each batch that looks odd, or for each that is named; the gravest first.

    `measured_mpa` and `expected_mpa` are of the specimen or result that stands out, at `age_days`.
    Each batch is left out of its own forecast. `latest` confines the search to the last few.
    """
    widest, tested = Rules.load(rules).results["widest_range"], register.tested()
    asked = tested if batches is None else batches_named(register, batches)
    if (asked & ~tested).any() or not asked.any():
        names = ", ".join(register.labels("batch")[asked & ~tested]) or "The register"
        raise InputError(f"{names} has no strength result to examine yet.")
    if latest:
        order = np.argsort(np.nan_to_num(register.cast_days()), kind="stable")
        asked[order[asked[order]][:-latest]] = False
    if batches is None and asked.sum() > MAX_FORECAST:
        asked &= _unlike_their_mix(register, widest)
    tests = _tests(model.held_out(), register.select(asked), widest)
    odd = _telling(tests, widest)
    odd = odd[odd["finding"] != NOTHING_ODD] if batches is None else odd
    ratios = tests[tests["row"].isin(odd["row"])].groupby("row")[["age_days", "ratio"]].agg(list)
    described = [_described(test, *ratios.loc[test.row]) for test in odd.itertuples()]
    found, rows = pd.DataFrame(described, columns=_COLUMNS), np.flatnonzero(asked)[odd["row"]]
    found["action"] = found["finding"].map(ACTIONS)
    low = (found["finding"] != NOTHING_ODD) & (found["measured_mpa"] < found["expected_mpa"])
    for column, direction, text in (sign for sign in _SIGNS if register.has(sign[0])):
        mixes = (values := register.batches[column]).groupby(mix_names(register))
        far = direction * (values - mixes.transform("mean")) > 2 * mixes.transform("std")
        far &= mixes.transform("count") >= MIN_TO_COMPARE
        found.loc[low & far.to_numpy()[rows], "evidence"] += text
    named = pd.DataFrame({name: values[rows] for name, values in identity(register).items()})
    order = np.lexsort((-rows, pd.Index(FINDINGS).get_indexer(found["finding"])))
    return named.join(found).iloc[order].reset_index(drop=True)


def _tests(forecaster: Forecaster, batches: Register, widest: float) -> pd.DataFrame:
    """Each set of specimens, with the `deviate` of its result from what its mix would give."""
    sets = sound_specimens(batches).groupby(["row", "age_days"])["strength_mpa"]
    tests = sets.agg(["mean", "min", "median", "max", "size"]).reset_index()
    tests["wide"] = tests["max"] - tests["min"] > (widest * tests["mean"]).clip(MIN_RANGE_MPA)
    ages, age = np.unique(tests["age_days"], return_inverse=True)
    expected = forecaster.predict(batches.as_known(fresh=False), ages)[tests["row"], age]
    tests = _without_strays(tests, expected)
    # Only the sets that could have a finding are forecast from their batch's other ages.
    ratios = (tests["mean"] / expected.mean).groupby(tests["row"])
    uneven = ratios.transform("max") - ratios.transform("min") > widest / 2
    odd = (tests["wide"] | uneven & (tests["rarity"] > LOW)) & (ratios.transform("size") > 1)
    for day, alike in tests[odd].groupby("age_days"):
        others = replace(batches, specimens=batches.specimens[batches.specimens["age_days"] != day])
        implied = forecaster.predict(others.select(alike["row"].to_numpy()), np.array([day]))
        tests.loc[alike.index] = _without_strays(alike, implied[:, 0])
    tests["usual"], tests["ratio"] = expected.mean, tests["result"] / expected.mean
    return tests.assign(deviate=_deviate(expected, tests["result"].to_numpy()))


def _without_strays(tests: pd.DataFrame, implied: Predictive) -> pd.DataFrame:
    """With the `stray` specimen of each wide set, the `result` of the rest, and its `rarity`."""
    low, median, high, size = (tests[name].to_numpy() for name in ("min", "median", "max", "size"))
    # Faults in making and testing nearly always cost strength: blame the higher only if it is odd.
    of_pair = implied.deviate(high) > np.abs(implied.deviate(low)) + 1
    higher = np.where(size > 2, high - median > median - low, of_pair)
    stray = tests["max"].where(higher, low).where(tests["wide"])
    result = ((tests["mean"] * size - stray) / (size - 1)).fillna(tests["mean"])
    rarity = np.abs(_deviate(implied, result.to_numpy()))
    return tests.assign(stray=stray, result=result, implied=implied.mean, rarity=rarity)


def _deviate(forecast: Predictive, value: Floats) -> Floats:
    """The normal deviate that is as rare as `value`, though the forecast's tails are heavier."""
    return ndtri(np.clip(forecast.below(value), 1e-15, 1 - 1e-15))


def _telling(tests: pd.DataFrame, widest: float) -> pd.DataFrame:
    """The set that says most of each batch, with its `finding`."""
    row, deviate, far = tests["row"], tests["deviate"], tests["deviate"].abs()
    batch, several = deviate.groupby(row), row.duplicated(keep=False)
    low = several & (batch.transform("max") < -LOW) & (batch.transform("mean") < -VERY_LOW)
    alone = (far >= UNUSUAL).groupby(row).transform("sum") <= 1
    alone &= far == far.groupby(row).transform("max")
    apart = (tests["rarity"] > ODD) & ((tests["result"] / tests["implied"] - 1).abs() > widest)
    findings = {
        LOW_BATCH: low & ~row.duplicated(keep="last"),
        ODD_SPECIMEN: tests["wide"] & (deviate > -VERY_LOW),
        ODD_RESULT: several & alone & apart,
        UNCONFIRMED: deviate < -np.where(several, ODD, VERY_LOW),
        NOTHING_ODD: row >= 0,
    }
    first = np.argmax(list(findings.values()), axis=0)
    ranked = tests.assign(finding=np.array([*findings])[first]).iloc[np.lexsort((deviate, first))]
    return ranked.drop_duplicates("row")


def _described(test: Any, ages: list[float], ratios: list[float]) -> tuple[Any, ...]:
    """A row of `_COLUMNS`. `ratios` are of the batch's results to its mix's, at its `ages`."""
    finding, age, count = test.finding, test.age_days, test.size - test.wide
    gaps = {a: f"{ratio - 1:+z.0%} at {a:g} days" for a, ratio in zip(ages, ratios, strict=True)}
    got, usual, text = test.result, test.usual, "Within the usual scatter: {}."
    if finding == LOW_BATCH:
        text = "Low at every age: {}."
    elif finding == UNCONFIRMED:
        text = "Low: {}. " + ("One specimen shows" if count == 1 else f"{count} specimens show")
        text += " it, and " + ("the other ages less so." if ages[1:] else "no other age is tested.")
    elif finding == ODD_SPECIMEN:
        got, usual, others = test.stray, test.result, "the other" if count == 1 else "the others"
        text = f"One {age:g}-day specimen is {_gap(got, usual)} {others}. Without it: {{}}."
    elif finding == ODD_RESULT:
        finding, usual = ODD_SPECIMEN if count == 1 else ODD_RESULT, test.implied
        text = "The only specimen is" if count == 1 else "The specimens agree, but are"
        text += f" {_gap(got, usual)} what the other ages imply for {age:g} days."
        text += " Those are ordinary: {}."
        del gaps[age]
    return finding, age, got, usual, text.format(f"{', '.join(gaps.values())} against the mix")


def _gap(value: float, reference: float) -> str:
    change = value / max(reference, 1e-9) - 1
    return f"{abs(change):.0%} {'below' if change < 0 else 'above'}"


def _unlike_their_mix(register: Register, widest: float) -> Flags:
    """The batches worth a forecast: low for their mix and plant then, uneven, or of a rare mix."""
    results = standard_results(register)
    results = results.iloc[np.argsort(register.cast_days()[results["row"]], kind="stable")]
    rows, strength = results["row"].to_numpy(), results["strength_mpa"]
    alike = strength.groupby([mix_names(register)[rows], results["age_days"], results["specimen"]])
    ratio = strength / alike.transform("median")
    plants = ratio.groupby(register.labels("source")[rows])
    ratio /= plants.rolling(61, 1, center=True).median().droplevel(0)
    own = ratio.groupby(results["row"])
    uneven = own.transform("max") - own.transform("min") > 2 / 3 * widest
    wide = results["sd_mpa"] * np.sqrt(2 * results["count"] - 2) > widest * strength
    odd = (ratio < ratio.quantile(0.1)) | uneven | wide | (alike.transform("size") < MIN_TO_COMPARE)
    return np.isin(np.arange(len(register)), results["row"][odd])
