"""Sheets that hold more than one tidy table, and sets of cubes that span several rows."""

from datetime import date, timedelta

import numpy as np
import pytest

import curecast

DAYS = [date(2026, 3, 2) + timedelta(n) for n in range(12)]
HEAD = ["Cube ref", "Date cast", "Mix", "7 day", "28 day"]
ROWS = [[f"P{n}", day, "A1", 25.5 + n, 38.5 + n] for n, day in enumerate(DAYS)]
TRUTH = {(f"P{n}", age): start + n for n in range(12) for age, start in ((7, 25.5), (28, 38.5))}
DITTOED = ((2, 90, "-do-"), (3, "", ""), (4, 110, "-do-"))
SMALL_TABLES = [
    [["Summary", "7 day", "28 day"], ["Mean", 31, 44], ["Max", 36.5, 49.5], ["Min", 25.5, 38.5]],
    [["Mix", "Target strength", "Slump"], ["A1", 48, 100], ["B2", 43, 120]],
    [["Key", None], ["Green", "Pass"], ["Red", "Fail"]],
    [["Revision", "Date", "By"], ["First", date(2026, 1, 5), "JS"], ["Second", DAYS[0], "JS"]],
]


@pytest.mark.parametrize("small", SMALL_TABLES)
@pytest.mark.parametrize("where", ["beside", "under"])
def test_a_small_table_adds_no_batch_and_no_result(xlsx, results, small, where):
    rows = [HEAD, *ROWS, [], *small]
    if where == "beside":
        rows = [[*row, None, *more] for row, more in zip([HEAD, *ROWS], small + [[]] * 13)]  # noqa: B905
    register = curecast.read(xlsx(Cubes=rows))
    assert results(register) == TRUTH and len(register) == 12


def test_two_registers_side_by_side(xlsx, results):
    rows = [[*left, None, *right] for left, right in zip(ROWS[:6], ROWS[6:], strict=True)]
    assert results(curecast.read(xlsx(Cubes=[[*HEAD, None, *HEAD], *rows]))) == TRUTH


def test_a_spacer_before_results_that_are_mostly_pending_is_no_second_table(xlsx):
    late = [[f"R{n}", 40 + n] if n < 3 else [] for n in range(12)]
    rows = [[*row[:4], None, *more] for row, more in zip(ROWS, late, strict=True)]
    register = curecast.read(xlsx(Cubes=[[*HEAD[:4], None, "Report no", "28 day"], *rows]))
    assert len(register.results) == 15


def test_a_blank_label_among_the_signatures_is_no_batch(xlsx):
    rows = [HEAD, *ROWS, [], ["Checked by"], ["Date: ______"], ["Name:"]]
    assert len(curecast.read(xlsx(Cubes=rows))) == 12


def test_three_cubes_with_their_own_marks_under_one_merged_date_are_one_result(xlsx):
    rows = [["Sr. No.", "Date of casting", "Cube ID", "7 days", "28 days"]]
    for n, day in enumerate(DAYS):
        rows += [[n + 1, day, f"{n}A", 24, 39], *([None, None, f"{n}{m}", 25, 40] for m in "BC")]
    merged = [f"B{row}:B{row + 2}" for row in range(2, 38, 3)]
    assert curecast.read(xlsx(Cubes=rows, merged=merged)).results["count"].tolist() == [3] * 24


def test_the_mean_of_a_group_of_pours_does_not_make_them_one_batch(xlsx):
    rows = [[day, 30 + n, 29 + n if n % 3 == 2 else None] for n, day in enumerate(DAYS)]
    register = curecast.read(xlsx(Cubes=[["Date cast", "28 day strength", "Average"], *rows]))
    assert register.results["strength_mpa"].tolist() == list(range(30, 42))


def test_a_row_of_units_in_brackets(read):
    register = read("Batch,Cement,28 day strength\n,(lb/yd3),(kg/cm2)\nP1,600,300\n")
    assert register.results["strength_mpa"].item() == pytest.approx(29.42, abs=0.01)
    assert register.numbers("cement") == pytest.approx([355.97], abs=0.01)


def test_limits_beside_the_results_are_no_results(xlsx, results):
    rows = [[*HEAD, "fck+3", "fck-3"], *([*row, 33, 27] for row in ROWS)]
    assert results(curecast.read(xlsx(Cubes=rows))) == TRUTH


def test_a_title_gives_the_age(read):
    text = "Cube results at 7 days\nBatch,Grade,Strength\nP1,M30,25\n"
    assert read(text).results["age_days"].tolist() == [7]


def test_mill_certificates_are_known_by_their_tests(xlsx):
    mill = [["Date", "Blaine", "SO3", "28 day strength"], [date(2026, 3, 1), 380, 2.9, 55]]
    register = curecast.read(xlsx(Cubes=[HEAD, *ROWS], Sheet2=mill))
    np.testing.assert_equal(register.numbers("cement_strength_mpa"), 55)


@pytest.mark.parametrize(
    "header",
    [
        "Ref,7 days test date,Strength,28 days test date,Strength",
        "Ref,7 days weight,Strength,28 days weight,Strength",
        "Ref,,Cyl A,,Cyl B\n,,7 Day,,28 Day",
    ],
)
def test_a_block_of_columns_for_each_age(read, results, header):
    rows = "".join(f"{name},,{early},,{late}\n" for name, _, _, early, late in ROWS)
    assert results(read(f"{header}\n{rows}")) == TRUTH


def test_two_unlike_strengths_with_no_age_are_not_averaged(refusal):
    rows = "".join(f"{name},{early},{late}\n" for name, _, _, early, late in ROWS)
    assert "it has no age" in refusal(f"Ref,Strength,Strength\n{rows}")


def test_a_weak_set_is_not_averaged_with_another_of_its_day(read):
    rows = "28,40,41,42\n", "7,18,19,20\n", "28,24,25,26\n"
    sets = "".join(f"2026-03-02,M30,{row}" for row in ("7,28,29,30\n", *rows))
    results = read(f"Date,Grade,Age,Cube 1,Cube 2,Cube 3\n{sets}").results
    assert results[["row", "strength_mpa"]].to_numpy().tolist() == [
        [0, 29],
        [0, 41],
        [1, 19],
        [1, 25],
    ]


def test_a_line_with_the_date_holds_for_the_rows_below(xlsx):
    rows = [[f"Date of casting: {day:%d.%m.%Y}"] for day in DAYS[:2]]
    book = xlsx(
        Cubes=[["Ref", "Grade", "28 day"], rows[0], ["A", "M30", 40], rows[1], ["B", "M30", 41]]
    )
    assert curecast.read(book).batches["cast_date"].dt.date.tolist() == DAYS[:2]


def test_each_average_of_one_day_is_a_batch_and_a_copy_counts_once(read):
    rows = "".join(f"2026-03-02,M30,{means}\n" for means in ("28,41", "20,27", "20,27"))
    results = read(f"Date,Grade,7 day average,28 day average\n{rows}").results
    assert results["strength_mpa"].tolist() == [28, 41, 20, 27]


@pytest.mark.parametrize("header", ["Pile No.", "Floor", "Area", "Item"])
def test_a_days_pours_are_told_apart_by_text_under_any_header(read, header):
    rows = "North 1,2026-03-02,28,41\nNorth 2,2026-03-02,20,27\n"
    register = read(f"{header},Date cast,7 days,28 days\n{rows}")
    assert register.results["strength_mpa"].tolist() == [28, 41, 20, 27]
    assert set(register.batches) <= {"batch", "cast_date", "location"}


def test_a_heading_among_the_rows_replaces_the_titles_grade(read):
    text = "Grade: M30\nRef,7d,28d\nA,28,41\nGrade M40,,\nB,35,50\n"
    assert read(text).labels("strength_class").tolist() == ["M30", "M40"]


def test_an_age_unlike_its_dates_is_used_and_found(csv):
    rows = "".join(f"P{n},{day},{day + timedelta(28)},28,40\n" for n, day in enumerate(DAYS))
    text = f"Ref,Cast,Tested,Age,Strength\n{rows}X,2026-03-14,2026-03-31,7,30\n"
    report = curecast.check(csv(text))
    assert report.findings["check"].tolist() == ["age and dates differ"]
    assert report.register.results["age_days"].iloc[-1] == 7


@pytest.mark.parametrize("second", [",,", "31,,", "31,36,", "31,36,35"])
def test_a_days_second_set_is_a_batch_however_far_it_is_tested(read, second):
    rows = f"2026-03-02,M1,27,39,\n2026-03-02,M1,{second}\n"
    register = read(f"Date,Mix,7 days,28 days 1,28 days 2\n{rows}")
    assert register.labels("batch").tolist() == ["M1 2026-03-02", "M1 2026-03-02 (2)"]


def test_a_pasted_batch_counts_once_where_each_specimen_has_a_row(read):
    rows = "P1,7,28\n,28,39\n,,41\n"
    assert len(read(f"Batch,Age,Strength\n{rows}P2,7,21\n{rows}").specimens) == 4


def test_a_repeated_header_with_specimen_numbers_gives_no_strengths(xlsx):
    head = [["Ref", "7 days", None, "28 days", None], [None, 1, 2, 1, 2]]
    rows = [*head, ["P1", 28, 29, 40, 41], *head, ["P2", 27, 28, 39, 38]]
    assert curecast.read(xlsx(Cubes=rows)).specimens["strength_mpa"].min() == 27


def test_signatures_under_names_and_places_are_no_batch(xlsx):
    rows = [HEAD, *ROWS, [], ["QC Engineer", None, "Client rep"]]
    assert len(curecast.read(xlsx(Cubes=rows))) == 12


def test_a_ditto_fills_only_its_own_cell_and_its_row_is_no_statistic(read):
    sets = (f"2026-03-0{n},{slump},{29 + n}\n-do-,{mark},32\n" for n, slump, mark in DITTOED)
    register = read("Date,Slump,28d\n" + "".join(sets))
    np.testing.assert_equal(register.numbers("slump_mm"), [90, np.nan, 110])
    assert len(register.specimens) == 6


@pytest.mark.parametrize("header", ["Cube ID", "S.No"])
def test_a_mark_that_a_pours_rows_share_tells_it_from_the_days_other_pours(read, header):
    pours = ((1, 2, 41), (2, 2, 27), (3, 3, 40))
    rows = "".join(f"{n},2026-03-0{day},25,{late + d}\n" for n, day, late in pours for d in (-1, 1))
    results = read(f"{header},Date,7d,28d\n{rows}").results
    assert results["strength_mpa"][1::2].tolist() == [41, 27, 40]
