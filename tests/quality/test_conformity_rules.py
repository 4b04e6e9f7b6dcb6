"""The rules that conformity keeps on any plant, tried on simulated ones."""

import numpy as np
import pandas as pd
import pytest
from quality.made_up import START, dates, register_of

import curecast
from curecast.quality.standards import STANDARDS, standard_for

FIGURES = ["criterion", "first_batch", "last_batch", "value_mpa", "limit_mpa", "passed"]


def plant(seed, count=160):
    """Four mixes in two families, with a weak spell, a change of scatter and a long stop."""
    rng = np.random.default_rng(seed)
    mix = rng.choice(4, count, p=[0.55, 0.25, 0.15, 0.05])
    level = np.array([37, 30, 45, 25])[mix] + rng.uniform(4, 12, 4)[mix]
    level -= 6 * (abs(np.arange(count) - rng.integers(count)) < 10)
    scatter = np.where(np.arange(count) < rng.integers(count), 2.5, 4.5)
    gaps = rng.choice([0, 1, 3, 20, 400], count, p=[0.2, 0.5, 0.27, 0.025, 0.005])
    return register_of(
        (level + scatter * rng.normal(size=count)).round(1),
        strength_class=np.array(["C30/37", "C25/30", "C35/45", "C20/25"])[mix],
        mix_code=np.array(list("ABCD"))[mix],
        family=np.array(list("FFFG"))[mix],
        cast_date=START + pd.to_timedelta(gaps.cumsum(), unit="D"),
    )


def same(first, second, columns):
    first, second = (
        t[columns].sort_values(columns[:3], ignore_index=True) for t in (first, second)
    )
    pd.testing.assert_frame_equal(first, second, check_dtype=False)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "options",
    [
        *({"standard": key} for key in STANDARDS),
        *({"criteria": name} for name in ("initial", "continuous", "identity")),
        {"by": "mix"},
    ],
    ids=str,
)
def test_a_later_result_changes_no_earlier_check(options, seed):
    register = plant(seed)
    found = curecast.conformity(register, **options)
    whole, counted = found.checks, found.summary[["low_results", "low_means"]].to_numpy().sum()
    assert len(found.failures) == counted == (~whole["passed"]).sum() > 0
    for count in (34, 35, 36, 77, 159):
        earlier = curecast.conformity(register.select(np.arange(count)), **options).checks
        same(earlier, whole[whole["last_batch"].str[1:].astype(int) < count], FIGURES)


@pytest.mark.parametrize(("seed", "standard"), list(enumerate(STANDARDS)))
def test_dates_only_choose_what_is_reported(seed, standard):
    register = plant(seed)
    since, until = register.batches["cast_date"][[60, 120]]
    whole = curecast.conformity(register, standard=standard)
    part = curecast.conformity(register, standard=standard, since=since, until=until)
    same(part.checks, whole.checks[whole.checks["cast_date"].between(since, until)], FIGURES)
    late = curecast.conformity(register, standard=standard, since=since).summary
    shown = whole.summary[whole.summary["concrete"].isin(late["concrete"])]
    same(late, shown, ["concrete", "verdict", "last_failure", "target_mean_mpa"])


@pytest.mark.parametrize("standard", STANDARDS)
def test_an_old_failure_is_dated_and_a_recent_one_is_the_verdict(standard):
    def row(low):
        results = np.where(np.arange(160) == low, 5.0, 47 + np.resize([-1, 0, 1], 160))
        register = register_of(results, strength_class="C30/37", cast_date=dates(160, 3))
        return curecast.conformity(register, standard=standard).summary.iloc[0]

    assert row(158)["verdict"] == "does not conform"
    old = row(0)
    assert old["verdict"] == "conforms" and old["earlier_failures"] > 0
    assert START <= old["last_failure"] < old["period_from"]


@pytest.mark.parametrize(
    ("options", "results"),
    [
        ({"standard": "gb50107"}, [31, 32, 31, 45, 45, 45]),
        ({"standard": "gb50107"}, [28, 40, 40] + [40] * 7),
        ({"standard": "nbr12655"}, [40, 40, 29] + [40] * 17),
        ({"criteria": "identity"}, [34, 27, 28, 45]),
    ],
)
def test_a_lot_that_recovers_keeps_its_failure_on_the_record(options, results):
    register = register_of(results, cast_date=dates(len(results)))
    then, now = (
        curecast.conformity(register, required_mpa=30, until=day, **options)
        for day in ("2025-01-03", None)
    )
    assert [*then.summary["verdict"], *now.summary["verdict"]] == ["does not conform", "conforms"]
    same(then.failures, now.failures[now.failures["cast_date"] <= "2025-01-03"], FIGURES[:-1])
    assert now.summary["earlier_failures"][0] >= len(then.failures) > 0
    assert now.by_month["verdict"].tolist() == ["does not conform"]


@pytest.mark.parametrize("slip", ["2026-03-09", "2052-01-06"])
def test_a_slip_in_one_date_does_not_close_the_period(slip):
    cast = dates(61).where(np.arange(61) != 6, pd.Timestamp(slip))
    found = curecast.conformity(
        register_of([45, 47, 46] * 20 + [25], cast_date=cast), required_mpa=37
    )
    assert found.summary["verdict"].tolist() == ["does not conform"] and "B6" in found.notes[0]


def by_hand(key, results, fck=30):
    """(last result, value, limit) of each group, for fewer than 36 results cast in one month."""
    for n in range(1, len(results) + 1):
        lot = results[:n]
        mean, s = lot.mean(), lot.std(ddof=n > 1)
        if key == "en206" and n % 3 == 0:
            yield n, lot[-3:].mean(), fck + 4
        elif key in ("aci318", "csa", "as1379") and n >= 3:
            yield n, lot[-3:].mean(), fck
        elif key == "is456" and n % 4 == 0:
            yield n, lot[-4:].mean(), fck + 4  # 0.825 × the assumed 5, to the nearest 0.5
        elif key == "gb50107" and n >= 3:
            factor = 1.15 if n < 15 else 1.05 if n < 20 else 0.95
            yield n, mean, 1.15 * fck if n < 10 else fck + factor * max(s, 2.5)
        elif key == "nbr12655" and n >= 6:
            f, m = sorted(lot), n // 2
            psi = np.interp(n, [6, 7, 8, 10, 12, 14, 16], [0.89, 0.91, 0.93, 0.96, 0.98, 1, 1.02])
            small = max(2 * sum(f[: m - 1]) / (m - 1) - f[m - 1], psi * f[0])
            yield n, small if n < 20 else mean - 1.65 * s, fck


@pytest.mark.parametrize("key", STANDARDS)
def test_each_of_several_mixes_gets_the_checks_of_a_plain_calculation(key):
    results = np.random.default_rng(4).normal([36, 33, 41], 4, (33, 3))
    register = register_of(results.ravel(), mix_code=list("ABC") * 33, cast_date=dates(99, 0.25))
    checks = curecast.conformity(register, required_mpa=30, standard=key).checks
    for mix, own in zip("ABC", results.T, strict=True):
        found = checks[(checks["concrete"] == mix) & (checks["criterion"] != "one result")]
        place = found["last_batch"].str[1:].astype(int) // 3 + 1
        figures = np.transpose([place, found["value_mpa"], found["limit_mpa"]])
        assert figures == pytest.approx(np.array(list(by_hand(key, own))))


@pytest.mark.parametrize(("sd", "every"), [(2, 4), (3.5, 4), (6, 4), (6, 1)])
@pytest.mark.parametrize("key", STANDARDS)
def test_at_the_target_mean_at_most_one_group_in_twenty_fails(key, sd, every):
    standard, rng, count = standard_for(key), np.random.default_rng(7), 60_000 // every
    results = standard.target_mean(37, sd) + sd * rng.normal(size=count)
    register = register_of(results, cast_date=dates(count, every))
    found = curecast.conformity(register, required_mpa=37, standard=key)
    groups = found.checks[found.checks["criterion"] != "one result"]
    low = found.results["batch"].isin(
        found.failures.query("criterion == 'one result'")["last_batch"]
    )
    lows, last = np.append(0, low.cumsum()), groups["last_batch"].str[1:].astype(int)
    failed = ~groups["passed"] | (lows[last + 1] > lows[last + 1 - groups["results"]])
    assert failed.mean() <= 0.05


def test_the_chance_of_conforming_agrees_with_a_simulation():
    rng = np.random.default_rng(1)
    groups, earlier = (rng.normal(size=(20_000, size)) * 3.5 for size in (15, 35))
    doubt = rng.normal(size=(20_000, 1))
    for margin, mean_sd in [(1.64 * 3.5, 0), (7, 0), (7, 1.5)]:
        results = groups + margin + mean_sd * doubt
        passed = (results.mean(axis=1) >= 1.48 * earlier.std(axis=1, ddof=1)) & (
            results.min(axis=1) >= -4
        )
        chance = standard_for("en206").chance(37, 37 + margin, 3.5, mean_sd=mean_sd)
        assert chance == pytest.approx(passed.mean(), abs=0.025)


def family(seed, margins, shares, count=150):
    rng = np.random.default_rng(seed)
    mix = rng.choice(len(margins), count, p=shares)
    results = np.array([37, 25, 30])[mix] + np.array(margins)[mix] + 2.5 * rng.normal(size=count)
    classes, codes = np.array(["C30/37", "C20/25", "C25/30"])[mix], np.array(list("ABC"))[mix]
    register = register_of(
        results, strength_class=classes, mix_code=codes, family="F", cast_date=dates(count, 2)
    )
    return curecast.conformity(register).summary.set_index("concrete")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("shares", [[0.7, 0.3], [0.3, 0.7]])
def test_a_rich_member_does_not_fail_its_family(seed, shares):
    found = family(seed, [7.5, 22], shares)
    assert set(found["verdict"]) == {"conforms"}
    assert 1.5 < found["sd_mpa"]["family F"] < 3.5


@pytest.mark.parametrize("seed", range(6))
def test_rich_members_do_not_hide_a_lean_one(seed):
    found = family(seed, [12, 20, 1], [0.5, 0.3, 0.2])["verdict"]
    assert found.to_dict() == {"C": "does not conform", "family F": "conforms"}


def test_members_are_transposed_to_the_reference_by_their_means():
    mix = np.resize([0, 0, 1], 90)
    results = np.array([44.0, 47.0])[mix]
    classes = np.array(["C30/37", "C20/25"])[mix]
    found = curecast.conformity(register_of(results, strength_class=classes, family="F"))
    assert found.checks["value_mpa"].tail(40).tolist() == pytest.approx([44] * 40)


@pytest.mark.parametrize(
    ("cubes", "verdict"), [((30.1, 29, 60.3), "incomplete"), ((44, 45, 70), "conforms")]
)
def test_one_high_specimen_never_lifts_a_failed_set_over_its_class(cubes, verdict):
    sets = [(46, 47, 48)] * 5 + [cubes]
    rows = [(f"B{n}", 28, mpa) for n, its in enumerate(sets) for mpa in its]
    table = pd.DataFrame(rows, columns=["batch", "age_days", "strength_mpa"])
    assert curecast.conformity(table, required_mpa=37).summary["verdict"].tolist() == [verdict]
