"""Numbers, dates, units and specimens as they are typed."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

import curecast
from curecast.reader.specimens import parse_specimen
from curecast.reader.typed import to_number


@pytest.mark.parametrize(
    ("typed", "number"),
    [
        *[("28,5", 28.5), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1\xa0234,5", 1234.5)],
        *[("1'234", 1234), ("1,23,456", 123456), ("0,450", 0.45), ("２８.５", 28.5), ("−3", -3)],
        *[("50%", 50), ("75 mm", 75), ("3 1/2", 3.5), ("3½", 3.5), ("35.2 ± 1.1", 35.2)],
        *[("35.2*", 35.2), ("nil", 0), ("3y.0", None), ("1,2,3", None), ("28.5.1", None)],
        *[("about 30", None), ("#REF!", None), ("30 40", None)],
    ],
)
def test_typed_numbers(typed, number):
    assert to_number(typed) == number


@pytest.mark.parametrize(
    "blank", ["", "-", "–", "n/a", "N.A.", "pending", "TBC", "#DIV/0!", "offen"]
)
def test_a_blank_result_is_pending_and_a_blank_slump_unknown(read, blank):
    register = read(f"Batch,Slump,7d,28d\nP1,{blank},28,{blank}\n")
    assert register.pending().all() and np.isnan(register.numbers("slump_mm")).all()


@pytest.mark.parametrize(
    ("text", "column", "value"),
    [
        ("Batch;Kies;28d\nP1;1.060;40,5\n", "coarse_aggregate", 1060),
        ('Batch,Stone,28d\nP1,"1,060",40.5\n', "coarse_aggregate", 1060),
        ("Batch;SP;28d\nP1;1,125;40,5\n", "superplasticiser", 1.125),
        ("Batch,SP,28d\nP1,1.125,40.5\n", "superplasticiser", 1.125),
        ("Batch;28d (psi)\nP1;4,000\n", "strength_mpa", 27.579),
        ("Batch;28d\nP1;40,125\n", "strength_mpa", 40.125),
        ("Batch,28d\nP1,4.061\n", "strength_mpa", 4.061),
    ],
)
def test_a_mark_before_three_digits_goes_by_what_is_plausible(read, text, column, value):
    assert read(text).to_frame()[column][0] == pytest.approx(value, abs=0.001)


@pytest.mark.parametrize(
    ("header", "typed", "column", "si"),
    [
        ("Strength (ksi)", 5, "strength_mpa", 34.4738),
        ("Resistencia (kg/cm2)", 300, "strength_mpa", 29.42),
        ("Strength", 5000, "strength_mpa", 34.4738),
        ("Slump (cm)", 12, "slump_mm", 120),
        ("Slump, in.", 4, "slump_mm", 101.6),
        ("Slump", '4"', "slump_mm", 101.6),
        ("Curing temp (°F)", 68, "curing_temp_c", 20),
        ("Unit weight (pcf)", 145, "fresh_density", 2322.68),
        ("Rohdichte [kg/dm³]", 2.35, "hardened_density", 2350),
        ("Air", "4.5%", "air_pct", 4.5),
        ("Air %", 0.045, "air_pct", 4.5),
        ("Slag (pcy)", 100, "slag", 59.32764),
        ("Water (gal/yd³)", 35, "water", 173.2896),
        ("Water (l/m³)", 170, "water", 170),
        ("SP (L/m3)", 2, "superplasticiser", 2.14),
        ("SP (% of binder)", 0.8, "superplasticiser", 3.2),
        ("HRWR (fl oz/cwt)", 5, "superplasticiser", 5 * 65.19847e-3 * 4 * 1.07),
        ("Split tensile (psi)", 500, "split_tensile_mpa", 3.44738),
    ],
)
def test_units(header, typed, column, si):
    table = pd.DataFrame({"Batch": ["P1"], "Cement (kg/m3)": [400], header: [typed]})
    assert curecast.read(table).to_frame()[column][0] == pytest.approx(si, rel=1e-5)


def test_an_assumed_unit_is_said_and_carries_over_to_a_short_file(read):
    rows = "".join(f"P{n},{slump},40\n" for n, slump in enumerate([8, 12, 15, 18, 21]))
    register = read(f"Batch,Slump,28d\n{rows}")
    assert register.numbers("slump_mm")[0] == 80 and "cm" in register.notes[0]
    assert read("Batch,Slump,28d\nP9,10,\n", like=register).numbers("slump_mm") == [100]


def test_a_unit_that_could_be_either_is_refused_until_it_is_stated(read, refusal):
    text = "Batch,28d\nP1,310\nP2,355\n"
    assert "28d=strength_mpa[kgf/cm2]" in refusal(text)
    stated = read(text, columns=["28d=strength_mpa[kgf/cm2]"])
    assert stated.results["strength_mpa"][0] == pytest.approx(30.4, abs=0.01)


def test_dates_of_every_kind_in_one_column(xlsx):
    typed = [date(2026, 3, 2), 46083, "46083", "2026-03-02", "2-Mar-26", "March 2nd, 2026"]
    typed += ["02.03.2026", "2 de marzo de 2026", "2026年3月2日", 20260302, "02/03/26"]
    rows = [[f"P{n}", day, 40] for n, day in enumerate([*typed, "25/03/2026"])]
    dates = curecast.read(xlsx(Log=[["Batch", "Cast date", "28d"], *rows])).batches["cast_date"]
    assert set(dates[:-1]) == {pd.Timestamp("2026-03-02")}


@pytest.mark.parametrize(
    ("text", "cast"),
    [
        ("Batch,Cast date,28d\nP1,02/03/2026,40\nP2,02/13/2026,40\n", "2026-02-03"),
        ("Batch,Cast date (dd/mm/yyyy),28d\nP1,02/03/2026,40\n", "2026-03-02"),
        ("Batch,Cast date,Test date,Strength\nP1,02/03/2026,09/03/2026,30\n", "2026-03-02"),
        ("Batch,Cast date,Test date,Age,Strength\nP1,02/03/26,02/05/26,2,9\n", "2026-02-03"),
    ],
)
def test_day_or_month_first_is_settled_by_evidence(read, text, cast):
    assert read(text).batches["cast_date"][0] == pd.Timestamp(cast)


def test_day_or_month_first_is_never_guessed(read, refusal):
    text = "Batch,Date,28d\nP1,02/03/2026,40\n"
    assert "Date=cast_date[dmy]" in refusal(text)
    assert read(text, columns={"Date": "cast_date[mdy]"}).batches["cast_date"][0].month == 2
    assert "row 3" in refusal("Batch,Date,28d\nP1,13/03/2026,40\nP2,03/14/2026,40\n")


def test_ages_in_hours(read, xlsx):
    ages = read("Batch,Age,Strength\nP1,18 h,9\nP1,7,28\nP1,4 weeks,40\n").results["age_days"]
    assert ages.tolist() == [0.75, 7, 28]
    assert read("Batch,Age (hours),Strength\nP1,36,9\n").results["age_days"][0] == 1.5
    timed = ["P1", datetime(2026, 3, 2, 15), datetime(2026, 3, 3, 9), 9]
    book = xlsx(Log=[["Batch", "Cast date", "Test date", "Strength"], timed])
    assert curecast.read(book).results["age_days"][0] == 0.75


@pytest.mark.parametrize(
    ("typed", "label"),
    [
        *[("150 mm cube", "cube 150"), ("100x100x100", "cube 100"), ("15x15x15", "cube 150")],
        *[("4x8", "cylinder 100x200"), ('6" x 12"', "cylinder 150x300"), ("150", "cube 150")],
        *[("Ø150×300", "cylinder 150x300"), ("10x20 cm", "cylinder 100x200"), ("Würfel", "cube")],
        *[("2 in cube", "cube 50"), ("cyl 100", "cylinder 100x200"), ("P-12", "")],
    ],
)
def test_specimens(typed, label):
    assert parse_specimen(typed).label == label


def test_strength_from_load_needs_a_size(read, refusal):
    assert read("Batch,Size,Age,Load (kN)\nP1,100,28,400\n").results["strength_mpa"][0] == 40
    text = "Batch,Age,Load (kN)\nP1,28,900\n"
    assert '--column "Load (kN)=load[kN, cube 150]"' in refusal(text)
    assert read(text, columns=["Load (kN)=load[kN, cube 150]"]).results["strength_mpa"][0] == 40


def test_shapes_and_curings_are_never_pooled(read):
    register = read("Batch,28d cube,28d cylinder,28d cube site cured\nP1,40,32,35\n")
    assert sorted(register.results["strength_mpa"]) == [32, 35, 40]


def test_void_specimens_are_kept_and_not_used(read):
    register = read("""
        Batch,Age,Strength,Void,Remarks
        P1,28,40,,no voids seen
        P1,28,20,yes,
        P1,28,21 (void),,
        P1,28,22,,Void - dropped
    """)
    assert register.specimens["void"].tolist() == [False, True, True, True]
    assert register.results["strength_mpa"].tolist() == [40]


def test_a_zero_after_a_result_is_a_test_still_to_come(read):
    register = read("Batch,1d,7d,28d\nP1,0,28,0\n")
    assert register.results["strength_mpa"].tolist() == [0, 28]
    assert register.pending().all() and "not tested" in register.notes[0]


def test_a_slump_class_or_range_is_unknown_and_said(read):
    register = read("Batch,Slump,28d\nP1,S3,40\nP2,100-150,40\nP3,collapse,40\nP4,90,40\n")
    assert np.isnan(register.numbers("slump_mm")).tolist() == [True, True, True, False]
    assert "S3" in register.notes[0]


def test_a_workbooks_error_cell_is_never_a_zero(xlsx):
    with pytest.raises(curecast.InputError, match="#REF!"):
        curecast.read(xlsx(Log=[["Batch", "Cement", "Slag", "28d"], ["P1", 300, "#REF!", 40]]))


@pytest.mark.parametrize(
    ("place", "encoding"),
    [
        *((place, "cp1252") for place in ("Süd", "Fundação", "Béton armé", "Größe", "Señor")),
        *[
            ("Плита перекрытия", "cp1251"),
            ("一层柱", "gb18030"),
            *((place, "utf-8") for place in ("Süd", "Łódź", "20°C", "Ø150×300")),
            ("Süd", "utf-16"),
        ],
    ],
)
def test_a_file_of_one_row_keeps_its_letters(csv, place, encoding):
    file = csv(f"Batch,Location,28d\nP1,{place},40\n", encoding)
    assert curecast.read(file).labels("location").tolist() == [place]


def test_a_cement_is_one_whatever_its_decimal_mark_case_and_spacing(read):
    rows = "A;CEM I 52.5 N;40\nB;CEM I 52,5 N;41\nC;cem I 52.5N;42\nD;CEM I 42,5 N;39\n"
    cements = read(f"Batch;Cement type;28d\n{rows}").labels("cement_type")
    assert cements.tolist() == [*["CEM I 52.5 N"] * 3, "CEM I 42,5 N"]
