"""Each limit of each standard, just met and just missed, and published examples."""

import numpy as np
import pytest
from quality.made_up import dates, register_of

import curecast
from curecast.errors import InputError
from curecast.quality.requirements import Requirements
from curecast.quality.rules import Rules
from curecast.quality.specification import Specification
from curecast.quality.standards import standard_for

PSI = 0.006894757293168361
PASS, FAIL, FEW = "conforms", "does not conform", "too few results"


def verdict(results, grade="C30/37", specimen="cube 150", **options):
    summary = curecast.conformity(register_of(results, specimen), strength_class=grade, **options)
    (only,) = summary.summary["verdict"]
    return only


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([41, 41, 41], PASS),
        ([41, 41, 40.9], FAIL),
        ([33, 45, 45], PASS),
        ([32.9, 46, 46], FAIL),
        ([40.9, 41.0, 41.1], PASS),
        ([45, 45], FEW),
        ([45, 32.9], FAIL),
        ([45, 39, 39, 39, 39, 45], PASS),
        ([45, 45, 45, 41, 41, 40.9], FAIL),
    ],
)
def test_initial_production(results, expected):
    assert verdict(results) == expected


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([33], PASS),
        ([32.9], FAIL),
        *(([38] * n, PASS) for n in (2, 3, 4)),
        *(([38] * (n - 1) + [37.9], FAIL) for n in (2, 3, 4)),
        *(([39] * n, PASS) for n in (5, 6)),
        *(([39] * (n - 1) + [38.9], FAIL) for n in (5, 6)),
        ([32.9, 50], FAIL),
        ([39] * 6 + [38, 38], PASS),
    ],
)
def test_identity(results, expected):
    assert verdict(results, criteria="identity") == expected


def spread(count, mean, sd):
    """Results with exactly this mean and sample standard deviation."""
    pattern = np.resize([-1.0, 0.0, 1.0], count)
    return mean + sd * (pattern - pattern.mean()) / pattern.std(ddof=1)


@pytest.mark.parametrize(("offset", "expected"), [(0, PASS), (-0.01, FAIL)])
def test_continuous_production(offset, expected):
    before = np.concatenate([spread(21, 45, 3), spread(14, 42, 3)])
    limit = 37 + 1.48 * before.std(ddof=1)
    assert verdict([*before, 15 * (limit + offset) - before[-14:].sum()]) == expected


@pytest.mark.parametrize(
    ("count", "every", "expected"),
    [(34, 3, "initial"), (35, 3, "continuous"), (35, 10, "continuous"), (35, 11, "initial")],
)
def test_production_is_continuous_from_35_results_in_a_year(count, every, expected):
    register = register_of(spread(count, 45, 3), cast_date=dates(count, every))
    summary = curecast.conformity(register, strength_class="C30/37").summary
    assert summary["criteria"].tolist() == [f"EN 206 {expected}"]


def test_sigma_follows_a_plain_walk_through_the_results():
    rng = np.random.default_rng(3)
    results = 47 + rng.normal(size=200) * np.repeat([3, 6, 1.5, 3], 50)
    register = register_of(results, strength_class="C30/37", cast_date=dates(200, 3))
    checks = curecast.conformity(register).checks.query("results == 15")
    sigma, expected = results[:35].std(ddof=1), []
    for stop in range(36, 201):
        expected.append(37 + 1.48 * sigma)
        if not 0.63 <= results[stop - 15 : stop].std(ddof=1) / sigma <= 1.37:
            sigma = results[stop - 35 : stop].std(ddof=1)
    assert checks["limit_mpa"].tolist() == pytest.approx(expected)
    assert len(set(expected)) > 3


def test_initial_criteria_return_after_a_stop_of_a_year():
    cast = dates(43).to_numpy() + np.repeat([0, 400], [40, 3]) * np.timedelta64(1, "D")
    register = register_of([*spread(40, 45, 1), 40, 40, 40], cast_date=cast)
    row = curecast.conformity(register, strength_class="C30/37").summary.iloc[0]
    assert (row["criteria"], row["verdict"]) == ("EN 206 initial", FAIL)


@pytest.mark.parametrize(
    ("fc", "results", "expected"),
    [
        (4000, [4000, 4000, 4000], PASS),
        (4000, [4000, 4000, 3990], FAIL),
        (4000, [3500, 4300, 4300], PASS),
        (4000, [3495, 4300, 4300], FAIL),
        (4000, [4600, 3900, 3900, 3900, 4600, 4600], FAIL),
        (5000, [4500, 5300, 5300], PASS),
        (5000, [4495, 5300, 5300], FAIL),
        (6000, [5400, 6400, 6400], PASS),
        (6000, [5395, 6400, 6400], FAIL),
    ],
)
def test_aci_in_psi(fc, results, expected):
    assert verdict(np.array(results) * PSI, f"{fc} psi", "cylinder") == expected


@pytest.mark.parametrize(
    ("fc", "lowest", "expected"),
    [(30, 26.5, PASS), (30, 26.49, FAIL), (35, 31.5, PASS), (40, 36, PASS), (40, 35.99, FAIL)],
)
def test_aci_in_mpa(fc, lowest, expected):
    assert verdict([lowest, 50, 50], f"{fc} MPa", "cylinder", standard="ACI 318") == expected


@pytest.mark.parametrize(
    ("fc", "s", "tests", "expected"),
    [
        (4000, 400, 30, 4000 + 1.34 * 400),
        (4000, 600, 30, 4000 + 2.33 * 600 - 500),
        (6000, 700, 30, 0.9 * 6000 + 2.33 * 700),
        *((4000, 400, n, 4000 + 536 * k) for n, k in [(15, 1.16), (20, 1.08), (25, 1.03), (99, 1)]),
        (4000, 400, 17, 4000 + 536 * 1.128),
        (2990, 400, 14, 3990),
        (3000, 400, 14, 4200),
        (5000, 400, 14, 6200),
        (5010, 400, 14, 1.1 * 5010 + 700),
    ],
)
def test_required_average_strength_in_psi(fc, s, tests, expected):
    assert standard_for("aci318").target_mean(fc * PSI, s * PSI, tests) == pytest.approx(
        expected * PSI
    )


@pytest.mark.parametrize(("fc", "expected"), [(20, 27), (21, 29.3), (35, 43.3), (36, 44.6)])
def test_required_average_strength_in_mpa_with_no_record(fc, expected):
    assert standard_for("aci318").target_mean(fc) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sigma", "results", "margin"),
    [(1, 10, 6), (4.5, 30, 9), (np.nan, 0, 12)],
)
def test_en_target_mean(sigma, results, margin):
    assert standard_for("en206").target_mean(37, sigma, results) == pytest.approx(37 + margin)


@pytest.mark.parametrize(
    ("count", "margin"),
    [(2, -1), (3, 1), (4, 2), (5, 2.5), (6, 3), (7, 3.5), (9, 3.5), (10, 4), (13, 4.5), (15, 4.44)],
)
def test_a_family_member_must_hold_its_own_mean(count, margin):
    for offset, belongs in [(0, True), (-0.01, False)]:
        register = register_of(spread(count, 37 + margin + offset, 3), mix_code="A", family="F")
        found = curecast.conformity(register, strength_class="C30/37")
        assert found.results["concrete"].iloc[-1] == ("family F" if belongs else "A")


@pytest.mark.parametrize(
    ("grade", "results", "expected"),
    [
        ("M20", [23.5] * 4, PASS),  # 0.825 × the assumed 4.0 rounds to 3.5
        ("M20", [23.4] * 4, FAIL),
        ("M30", [34] * 4, PASS),
        ("M30", [33.9] * 4, FAIL),
        ("M30", [27, 40, 40, 40], PASS),
        ("M30", [26.9, 40, 40, 40], FAIL),
        ("M30", [40] * 3, FEW),
        ("M30", [*spread(32, 40, 1), *[33] * 4], PASS),
        ("M30", [*spread(32, 40, 1), *[32.9] * 4], FAIL),
    ],
)
def test_is_456_is_chosen_by_its_grades(grade, results, expected):
    assert verdict(results, grade) == expected


@pytest.mark.parametrize(
    ("grade", "results", "expected"),
    [
        ("C50", [57.5] * 6, PASS),
        ("C50", [57.4] * 9, FAIL),
        ("C60", [66] * 3, PASS),
        ("C30", [28.5, 40, 40], PASS),
        ("C30", [28.4, 40, 40], FAIL),
        *(("C30", [30 + k * 2.5] * n, PASS) for n, k in [(10, 1.15), (15, 1.05), (20, 0.95)]),
        *(("C30", [29.99 + k * 2.5] * n, FAIL) for n, k in [(14, 1.15), (19, 1.05), (20, 0.95)]),
        *(("C30", [low] + [40] * n, PASS) for n, low in [(9, 27), (14, 25.5)]),
        *(("C30", [low] + [40] * n, FAIL) for n, low in [(13, 26.9), (14, 25.4)]),
    ],
)
def test_gb_50107(grade, results, expected):
    assert verdict(results, grade, standard="gb50107") == expected


def test_gb_50107_on_a_published_lot():
    """g230.com/index.php/451836036.html: a mean of 33.16 against 33.37."""
    lot = register_of([33.6, 38.1, 28.9, 30.6, 35.3, 36.1, 34.2, 33.3, 31.7, 29.8])
    check = curecast.conformity(lot, strength_class="C30", standard="GB/T 50107").failures.iloc[0]
    assert (check.value_mpa, check.limit_mpa) == pytest.approx((33.16, 33.37), abs=0.01)


def test_gb_50107_discounts_small_cubes():
    assert verdict([35] * 3, "C30", "cube 150", standard="gb50107") == PASS
    assert verdict([36.3] * 3, "C30", "cube 100", standard="gb50107") == FAIL
    assert verdict([36.4] * 3, "C30", "cube 100", standard="gb50107") == PASS


def test_nbr_12655_on_published_lots(tmp_path):
    """The two lots of ALCONPAT's Boletín Técnico 9, table 2. A result is its higher specimen."""
    (tmp_path / "a.toml").write_text("[nbr12655]\ncondition_a = true", encoding="utf-8")
    first = [(19.0, 20.9), (24.9, 28.3), (22.2, 20.3), (21.2, 26.5), (22.5, 26.9), (22.5, 26.8)]
    second = [(22.1, 22.3), (20.1, 23.9), (23.9, 26.1), (21.5, 20.0), (20.0, 19.0), (23.5, 26.2)]
    for lot, estimate in [(first, 0.92 * 20.9), (second, 20.0 + 21.5 - 22.3)]:
        register = register_of([{28: pair} for pair in lot], "cylinder", strength_class="C20")
        found = curecast.conformity(register, standard="nbr12655", rules=tmp_path / "a.toml")
        assert found.failures["value_mpa"][0] == pytest.approx(estimate)


@pytest.mark.parametrize(
    ("standard", "results", "expected"),
    [
        ("nbr12655", spread(21, 30 + 1.65 * 3, 3), PASS),
        ("nbr12655", spread(21, 29.99 + 1.65 * 3, 3), FAIL),
        ("nbr12655", [42] * 39 + [25.5], PASS),
        ("nbr12655", [42] * 39 + [25.4], FAIL),
        ("nbr12655", [30] * 5, FEW),
        ("nbr12655", [29.9, 40], FAIL),
        ("csa", [26.5, 32, 32], PASS),
        ("csa", [26.4, 32, 32], FAIL),
        ("csa", [35, 30, 30, 29.9], FAIL),
        ("as1379", [25.5, 33, 33], PASS),
        ("as1379", [25.4, 33, 33], FAIL),
        ("as1379", [35, 30, 30, 29.9], FAIL),
    ],
)
def test_the_other_cylinder_standards(standard, results, expected):
    assert verdict(results, "C30", "cylinder", standard=standard) == expected


@pytest.mark.parametrize(
    ("grade", "specimen", "standard", "figure", "limit"),
    [
        ("C30", "cylinder", None, 30, 26),
        ("G30", "cylinder", None, 30, 26),
        ("C30", "cube", "nbr12655", 37, 37),
        ("C30", "cube", "gb50107", 30, 28.5),
        ("M30", "cube", None, 30, 27),
        ("N40", "cylinder", None, 40, 34),
        ("H-250", "cylinder", "csa", 24.517, 21.017),
    ],
)
def test_the_figure_and_the_limit_that_advice_uses(grade, specimen, standard, figure, limit):
    asked = Specification.of(strength_class=grade, standard=standard)
    needs = Requirements.of(register_of([{}], specimen), asked)
    assert (*needs.specified, *needs.limit) == pytest.approx((figure, limit), abs=1e-3)


def test_a_rules_file_changes_only_what_it_names(tmp_path):
    path = tmp_path / "national.toml"
    path.write_text("[en206]\noverlapping = true\nleast_sigma = 3\n", encoding="utf-8-sig")
    assert verdict([45, 39, 39, 39, 39, 45], rules=path) == FAIL
    assert verdict(spread(50, 40, 1)) == PASS
    assert verdict(spread(50, 40, 1), rules=path) == FAIL
    assert Rules.load().en206["overlapping"] is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[en206]\ninitial_margn = 3", "initial_margn is not a rule"),
        ("[en206]\ninitial_group = 0", "cannot be 0"),
        ("[en206]\ninitial_margin = 'four'", "cannot be 'four'"),
        ("[en206]\nsigma_limits = [1.0]", "cannot be"),
        ("[drift]\nshift_mpa = nan", "cannot be nan"),
        ("en206 = 3", "is a heading"),
        ("[en206", "not TOML"),
    ],
)
def test_a_faulty_rules_file_is_refused(tmp_path, text, message):
    (tmp_path / "rules.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        Rules.load(tmp_path / "rules.toml")
