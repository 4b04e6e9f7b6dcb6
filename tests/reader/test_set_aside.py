"""A bad cell costs only itself, and is listed; roles are chosen by headers and values together."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import curecast
from curecast.register import writing

SOUND = "".join(f"P{n},2026-03-{n:02},300,170,90,{38 + n % 5}.5\n" for n in range(1, 29))
HEAD = "Batch,Date,Cement,Water,Slump,28d\n"


def test_a_bad_cell_costs_only_itself(csv):
    bad = "X,2026-03-29,300,170,90 kg,3y.0\nY,soon,300,-170,80,41\n"
    report = curecast.check(csv(HEAD + SOUND + bad))
    assert sorted(report.cells["cell"]) == ["B31", "D31", "E30", "F30"]
    assert "Cells set aside: 4" in report.notes[0] and len(repr(report)) < 100
    x, y = report.register.batches.iloc[-2:].to_dict("records")
    assert "3y.0" in x["unreadable"] and x["cement"] == 300 and np.isnan(x["slump_mm"])
    assert np.isnan(y["cement"]) and y["slump_mm"] == 80 and not y["unreadable"]
    assert len(report.register.results) == 29


def test_check_marks_a_copy_and_every_command_counts(run):
    Path("cubes.csv").write_text(f"{HEAD}{SOUND}=X,2026-03-29,300,170,90,broke\n", "utf-8")
    assert run("check", "cubes.csv", "-o", "marked.xlsx", "--show", "cells").code == 0
    sheet = openpyxl.load_workbook("marked.xlsx").active
    assert sheet["F30"].value == "broke" and "not a number" in sheet["F30"].comment.text
    assert sheet["F30"].fill.fgColor.rgb == "FFFFC7CE" and sheet["A30"].data_type == "s"
    assert "F30" in run("check", "cubes.csv").out
    assert "set aside: 1" in run("conformity", "cubes.csv", "--class", "C25/30").err


def test_one_name_with_two_recipes_among_many_is_two_batches(read):
    register = read(f"{HEAD}{SOUND}P28,2026-03-28,380,170,90,50\n")
    assert register.labels("batch")[-2:].tolist() == ["P28", "P28 (2)"]


def test_a_typed_zero_needs_attention_and_a_formulas_zero_does_not(read):
    assert read("Batch,7d,28d\nA,30,41\nB,0,\n").labels("unreadable")[1]
    formulas = read("Batch,7d,28d\nA,30,41\nB,29,0\nC,31,0\n")
    assert not formulas.has("unreadable") and formulas.pending().tolist() == [False, True, True]


def test_a_load_mends_its_strength_and_tells_the_mould(read, results):
    rows = "A,28,900,40\nB,28,945,42\nC,28,810,#REF!\nD,28,877.5,39\n"
    register = read(f"Batch,Age,Load (kN),Strength\n{rows}")
    assert results(register)["C", 28] == 36 and set(register.labels("specimen")) == {"cube 150"}


def test_a_cast_date_comes_from_the_test_date_and_age(read):
    register = read("Batch,Cast,Tested,Age,Strength\nA,?3/2026,30/03/2026,28,40\nB,3/3/26,,,\n")
    assert register.batches["cast_date"][0] == pd.Timestamp("2026-03-02")


def test_an_unreadable_test_date_never_takes_the_age_above(read):
    rows = "".join(f"P{n},13/03/2026,20/03/2026,30\n" for n in range(12))
    register = read(f"Batch,Cast,Tested,Strength\n{rows},,next month,45\n")
    assert set(register.results["strength_mpa"]) == {30} and register.labels("unreadable")[-1]


@pytest.mark.parametrize("seed", range(20))
def test_sound_dates_are_never_mended_whatever_their_order_and_ages(seed, csv):
    rng = np.random.default_rng(seed)
    days = np.sort(rng.integers(0, rng.choice([60, 300, 900]), 600))
    days = rng.permutation(days) if seed % 2 else days
    cast = [date(2025, 1, 1) + timedelta(int(day)) for day in days]
    ages = rng.choice([7, 7, 8, 10, 28, 28, 29, 35, 38, 45, 59], len(cast)).tolist()
    rows = (
        f"P{n},{c},{c + timedelta(a)},30\n" for n, (c, a) in enumerate(zip(cast, ages, strict=True))
    )
    assert curecast.check(csv("Batch,Cast,Tested,Strength\n" + "".join(rows))).cells.empty


def test_a_bare_day_number(read):
    rows = "".join(f"2024-02-{day},40\n" for day in range(22, 29))
    assert read(f"Date,28d\n{rows}29,41\n").batches["cast_date"].max() == pd.Timestamp("2024-02-29")


def test_an_average_on_the_middle_row_binds_its_set(read, results):
    rows = ",M25,32,\n28,M25,33,33\n28,M25,34,\n7,M25,21,\n7,M25,22,22\n7,M25,23,\n"
    assert results(read(f"Age,Grade,Strength,Average\n{rows}")) == {("1", 7): 22, ("1", 28): 33}


MIXES = pd.DataFrame(
    {"Cement": [300, 320, 340, 360, 380, 400], "Water": [175, 160, 180, 170, 185, 165]}
)
STRENGTHS = [38.5, 46.2, 41.9, 49.3, 44.4, 57.6]


@pytest.mark.parametrize(
    ("header", "values", "name"),
    [
        ("Ref.", ["Study A"] * 3 + ["Study B"] * 3, "factor:ref"),
        ("Initial set (min)", [200, 230, 215, 250, 190, 240], "property:initial_set_min"),
        ("NaOH molarity", [8, 10, 12] * 2, "covariate:naoh_molarity"),
        ("F_D", [0.2, 0.3, 0.5] * 2, "covariate:f_d"),
        ("Reference", ["Author et al., 2020"] * 3 + ["Other (2021)"] * 3, "factor:reference"),
        ("Lat", [35.1, 35.2, 35.1, 35.3, 35.2, 35.1], "ignore"),
        ("High range (oz/yd3)", [20, 23, 26, 21, 30, 25], "superplasticiser"),
        ("Cmp.St. Mpa_3 day", [20.5, 25.2, 22.1, 27.4, 23.3, 30.9], "strength_3d"),
        ("D10", [0.6, 0.9, 1.1, 0.7, 1.6, 1.2], "covariate:d10"),
        (
            "Bulk density of NA (kg/m3)",
            [2690, 2650, 2720] * 2,
            "covariate:bulk_density_of_na_kg_m3",
        ),
        ("Cement replacement", [0, 0.1, 0.3] * 2, "covariate:cement_replacement"),
        ("Slump", [0] * 6, "ignore"),
        ("Zeta", [12, 3, 40, 7, 9, 22], "covariate:zeta"),
        ("Zeta", np.divide(STRENGTHS, MIXES["Cement"]), "property:zeta"),
        ("Ambient cured strength 7 d", [25.1, 30.2, 28.3, 33.4, 29.5, 38.6], "strength_7d"),
        ("Cement 28d strength", [52.1, 55.4, 51.9] * 2, "covariate:cement_strength_mpa"),
        ("Tested by", ["AB", "CD"] * 3, "factor:technician"),
        ("Purpose", ["Trial", "Production"] * 3, "trial"),
        ("Exposure", ["XC4"] * 6, "exposure_class"),
        ("Прочность 7 сут", [25.1, 30.2, 28.3, 33.4, 29.5, 38.6], "strength_7d"),
        ("Sabbia", [800] * 6, "fine_aggregate"),
        ("Popiół lotny", [50] * 6, "fly_ash"),
        ("UÇUCU KÜL", [50] * 6, "fly_ash"),
        ("Kuat tekan 7 hari", [25.1, 30.2, 28.3, 33.4, 29.5, 38.6], "strength_7d"),
    ],
)
def test_the_role_of_a_further_column(header, values, name):
    report = curecast.check(MIXES.assign(**{header: values, "28 day strength": STRENGTHS}))
    assert report.columns["name"].tolist() == ["cement", "water", name, "strength_28d"]


def test_an_unknown_column_that_completes_the_cubic_metre_is_a_material():
    share = np.array([0, 100, 200, 300, 400, 500])
    table = MIXES.assign(Cement=340, Water=175, Sand=790, Stone=1060 - share, Zeta=share)
    assert curecast.read(table).materials["zeta"] == "other"


def test_a_formulas_zeros_on_pending_rows_are_no_input():
    table = MIXES.assign(Strength=[*STRENGTHS[:4], None, None])
    assert not curecast.read(table.assign(Corrected=0.8 * table["Strength"].fillna(0))).covariates


def test_an_unknown_last_column_beside_ages_and_no_results_is_asked_about():
    with pytest.raises(curecast.InputError, match="the strength or an input"):
        curecast.read(MIXES.assign(Age=28, Y=STRENGTHS))


def test_round_strengths_with_no_age_are_classes(read):
    rows = "".join(f"K{n},{psi},500\n" for n, psi in enumerate([3000, 4000, 4000, 5000, 6000]))
    register = read(f"Mix,Strength (psi),Cement (pcy)\n{rows}")
    assert not len(register.specimens) and register.labels("strength_class")[0] == "3000 psi"


def test_unsure_columns_come_first_and_a_dropped_strength_is_said(csv):
    report = curecast.check(csv("Batch,28d,Target strength,Zeta\nA,40.5,38,3\n"))
    assert report.summary["header"].iloc[0] == "Zeta"
    assert any("'Target strength'" in note for note in report.notes)


@pytest.mark.parametrize("key", ["column C", "Strength (column C)"])
def test_two_columns_of_one_header_are_told_apart(read, results, key):
    columns = {"Strength": "strength_28d", key: "strength_7d"}
    register = read("Batch,Strength,Strength\nA,40,28\n", columns=columns)
    assert results(register) == {("A", 7): 28, ("A", 28): 40}


def test_a_batch_is_its_name_plant_and_date(csv):
    rows = "1,North,2025-11-02,22\n1,South,2025-11-02,25\n1,North,2026-11-02,24\n,N,2026-11-03,24\n"
    report = curecast.check(csv(f"Batch,Plant,Cast date,7 day\n{rows}"))
    assert report.typed_names == ["1", "1", "1", ""]
    assert report.register.labels("batch").tolist() == ["1", "1 (South)", "1 (2026-11-02)", "row 5"]


def test_certificates_and_weather_join_by_date_and_plant(xlsx):
    days = [date(2026, 3, day) for day in (2, 3, 10, 10)]
    plants = ["North", "North", "North", "South"]
    cubes = [
        [f"P{n}", day, plant, 40] for n, (day, plant) in enumerate(zip(days, plants, strict=True))
    ]
    mill = [[date(2026, 3, 1), "North", 30, 55], [date(2026, 3, 8), "North", 27, 51]]
    register = curecast.read(
        xlsx(
            Cubes=[["Batch", "Cast date", "Plant", "28d"], *cubes],
            Mill=[["Date", "Plant", "2 day strength", "28 day strength"], *mill],
            Weather=[["Date", "Air temp (°C)"], [days[0], 4], [days[1], 6], [date(2026, 3, 4), 5]],
        )
    )
    np.testing.assert_equal(register.numbers("cement_strength_mpa"), [55, 55, 51, np.nan])
    np.testing.assert_equal(register.numbers("air_temp_c"), [4, 6, np.nan, np.nan])
    assert len(register.specimens) == 4


def test_the_later_facts_survive_a_round_trip(read, tmp_path):
    register = read(
        """
        Batch,Date,Mix,Client,Lab,Exposure,Volume (m3),Cube no,Specimen,Age,Strength (psi)
        '=q,2026-03-02,Trial 4,Łódź,Apex,XC4,6,1,core 100x100,28,4000
        B,2026-03-03,M1,Łódź,Own,XD3,7.5,2,4x8,28,5000
        C,2026-03-04,M1,Kiel,Own,XD3,8,3,4x8,28,5100
    """.replace("'=q", "''=q")
    )
    assert register.factors == ("client", "test_lab") and register.units == "us"
    assert register.trials().tolist() == [True, False, False]
    assert register.specimens["specimen_id"].tolist() == ["1", "2", "3"]
    assert register.batches.loc[0, ["batch", "client", "delivered_m3"]].tolist() == [
        "'=q",
        "Łódź",
        6,
    ]
    for name in ("tidy.csv", "tidy.xlsx"):
        writing.write(register.to_frame(), tmp_path / name)
        pd.testing.assert_frame_equal(curecast.read(tmp_path / name).batches, register.batches)


def test_a_further_pour_of_the_day_takes_the_date_that_its_test_confirms(read):
    rows = "13/03/2026,Slab,20/03/2026,25\n,Wall,20/03/2026,21\n"
    register = read(f"Cast,Location,Tested,Strength\n{rows}")
    assert register.results["age_days"].tolist() == [7, 7] and len(register) == 2


def test_a_column_that_does_not_matter_never_stops_the_reading(read):
    rows = "".join(f"P{n},{3 + n},{70_000 + 900 * n},{31 + n}.5\n" for n in range(6))
    register = read(f"Batch,Slump,Load,28th day strength\n{rows}")
    assert len(register.results) == 6 and np.isnan(register.numbers("slump_mm")).all()
    assert any("'Slump'" in note and "not used" in note for note in register.notes)


def test_a_later_page_of_another_grade_is_not_read_as_the_first(read):
    page = "Grade,{},Page,1\nDate,Location,7d,28d\n2026-03-02,Slab,25,35\n"
    register = read(page.format("M25") + page.format("M40"))
    assert register.labels("strength_class").tolist() == ["M25", "M40"]


@pytest.mark.parametrize("rows", [30, 300])
def test_a_line_with_surplus_fields_costs_only_its_row(csv, rows):
    sound = "".join(f"P{n},300,28,40\n" for n in range(rows))
    report = curecast.check(csv(f"Batch,Cement,7d,28d\n{sound}X,300,28,5,40\n"))
    last = report.register.batches.iloc[-1]
    assert last["unreadable"] and np.isnan(last["cement"])
    assert len(report.register.results) == 2 * rows
    assert report.cells["cell"].tolist() == [f"E{rows + 2}"]


@pytest.mark.parametrize("word", ["lost", "Damaged", "BROKEN", "cube missing"])
def test_a_lost_specimen_needs_attention_and_never_stops_the_reading(read, word):
    register = read(f"Batch,7d,28d\nA,30,{word}\nB,29,not req'd\nC,31,Due 12/04/26\n")
    assert [word in said for said in register.labels("unreadable")] == [True, False, False]


def test_the_findings_hold_each_row_that_a_note_leaves_out(csv):
    rows = "".join(f"P{n},2026-03-02,{'Trial' if n < 9 else 'A'},40\n" for n in range(30))
    report = curecast.check(csv(f"Batch,Date,Mix,28d\n{rows}"))
    assert "and 3 more" in report.notes[0] and "lists them all" in report.notes[0]
    assert (report.findings["check"] == "trial").sum() == 9


@pytest.mark.parametrize("error", ["#DIV/0!", "NaN"])
def test_an_error_needs_attention_unless_a_test_still_to_come_explains_it(read, error):
    def doubted(*cells, header="28d"):
        rows = "".join(f"P{n},30,{cell}\n" for n, cell in enumerate(cells))
        return np.flatnonzero(read(f"Batch,7d,{header}\n{rows}").labels("unreadable")).tolist()

    assert doubted(40, 41, error) == [2]
    assert doubted(40, error, 41, 42, error, error) == [1]
    assert doubted(40, 41, error, header="28d average") == []


@pytest.mark.parametrize("remark", ["Cubes lost", "28-day cubes were damaged", "Rain; all missing"])
def test_a_remark_that_specimens_are_lost_needs_attention(read, remark):
    rows = f"A,30,,{remark}\nB,30,41,{remark}\nC,30,,Ticket missing\nD,30,,Cubes not lost\n"
    said = read(f"Batch,7d,28d,Remarks\n{rows}").labels("unreadable")
    assert remark in said[0] and not said[1:].any()


def test_an_age_with_an_unknown_word_is_judged_beside_the_other_ages():
    def read_as(share):
        table = MIXES.assign(**{"7 day zorb": np.multiply(STRENGTHS, share), "28 day": STRENGTHS})
        report = curecast.check(table)
        return report.columns["name"][2] if report.register else "asked"

    assert [*map(read_as, (0.7, 0.3, 0.08))] == ["strength_7d", "asked", "property:7_day_zorb"]
    with pytest.raises(curecast.InputError, match="the compressive strength or another test"):
        curecast.read(MIXES.assign(**{"7 day zorb": STRENGTHS}))


def test_a_column_filled_only_beside_results_is_no_input_in_a_long_register():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(30, 50, (5000, 2)) * [1, 0.1], columns=["28d", "Zeta"])
    table[-20:] = np.nan
    assert not curecast.read(table.assign(Batch=[f"P{n}" for n in table.index])).covariates
