"""Units, strength classes, and tables written out."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curecast
from curecast.register import schema, writing
from curecast.register.grades import parse_grade


def test_a_table_in_us_units():
    si = {"cement": 296.6382, "biochar": 5.932764, "mean_mpa": 27.57903, "slump_mm": 101.6}
    si |= {"curing_temp_c": 20, "fresh_density": 2402.77, "cost": 100, "age_days": 28}
    us = schema.table_in("us", pd.DataFrame([si]), ["biochar"]).iloc[0].to_dict()
    assert us == pytest.approx(
        {"cement_lb_yd3": 500, "biochar_lb_yd3": 10, "mean_psi": 4000, "slump_in": 4}
        | {"curing_temp_f": 68, "fresh_density_lb_ft3": 150, "cost": 76.4555, "age_days": 28}
    )


@given(st.floats(-1e4, 1e4), st.sampled_from(["water", "sd_mpa", "curing_temp_c", "air_pct"]))
def test_a_typed_value_converts_both_ways(value, column):
    back = schema.table_in("us", pd.DataFrame({column: [schema.to_si(value, column)]}))
    assert back.iloc[0, 0] == pytest.approx(value, abs=1e-9)
    assert schema.to_si(value, column, "si") == value


@pytest.mark.parametrize(
    ("typed", "name", "cube", "cylinder"),
    [
        ("c 30 / 37 XC4", "C30/37", 37, 30),
        ("RC28/35", "C28/35", 35, 28),
        ("M-30", "M30", 30, 25),
        ("M:25", "M25", 25, 20),
        ("M30/20", "M30", 30, 25),
        ("Grade 45", "G45", 45, 45),
        ("N32", "N32", 40, 32),
        ("30 MPa", "30 MPa", 30, 30),
        ("4,351 psi", "4351 psi", 37, 30),
        ("K-306", "K306", 30, 25),
    ],
)
def test_grades(typed, name, cube, cylinder):
    grade = parse_grade(typed)
    assert grade.name == name and parse_grade(name) == grade
    assert (grade.on("cube 150"), grade.on("cylinder")) == pytest.approx((cube, cylinder), abs=0.02)


@pytest.mark.parametrize("typed", ["", "strong", "XC4", "S3", "C0"])
def test_what_is_no_grade(typed):
    with pytest.raises(curecast.InputError, match="C30/37"):
        parse_grade(typed)


FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "{=A1}", "http://example.org"]
TABLE = pd.DataFrame({"batch": FORMULAS, "=x": -1.5})


def test_text_is_never_a_formula_in_csv():
    back = pd.read_csv(io.StringIO(writing.to_csv(TABLE)))
    assert not any(text[0] in "=+-@" for text in [*back, *back["batch"]])
    assert back.iloc[:, 1].tolist() == [-1.5] * 6


def test_text_is_never_a_formula_in_xlsx():
    sheet = openpyxl.load_workbook(io.BytesIO(writing.to_xlsx(TABLE))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(f, "s") for f in FORMULAS]
    assert sheet["B1"].data_type == "s"


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_names_survive_being_written_and_read(tmp_path, name):
    writing.write(TABLE.assign(location="Süd 北"), tmp_path / name)
    batches = curecast.read(tmp_path / name).batches
    assert batches["batch"].tolist() == FORMULAS and set(batches["location"]) == {"Süd 北"}


def test_json_has_null_and_iso_dates():
    table = pd.DataFrame({"cast_date": pd.to_datetime(["2026-03-02", None]), "x": [np.nan, 1]})
    assert json.loads(writing.to_json({"a": table})) == {
        "a": [{"cast_date": "2026-03-02", "x": None}, {"cast_date": None, "x": 1}]
    }


def test_sheet_names_are_made_valid():
    content = writing.to_xlsx({"C30/37": TABLE, "c30:37": TABLE, "x" * 40: TABLE[:0]})
    assert openpyxl.load_workbook(io.BytesIO(content)).sheetnames == [
        "C30 37",
        "c30 37 2",
        "x" * 31,
    ]


def test_an_unknown_ending_writes_nothing(tmp_path):
    with pytest.raises(curecast.InputError, match=r"\.xlsx"):
        writing.write(TABLE, tmp_path / "out.doc")
    assert not list(tmp_path.iterdir())
