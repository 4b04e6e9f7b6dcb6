import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from curecast.cli.output import Output

TABLE = pd.DataFrame({"batch": ["A", "B"], "mean_mpa": [27.579029, np.nan], "slump_mm": [127, 254]})


def output_to(asked_units=None, format="table", output=None):
    return Output(asked_units, format, output)


def test_the_screen_names_units_and_leaves_unknowns_blank(capsys):
    output_to(asked_units="us").show({"Title": TABLE})
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[2] == ["batch", "psi", "in"]
    assert lines[-2:] == [["A", "4000", "5"], ["B", "10"]]


@pytest.mark.parametrize("width", [40, 80, 100])
def test_a_wide_table_fits_and_loses_no_digit(width, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    numbers = {f"long_name_{number}": [1234500 + number] for number in range(30)}
    output_to().show(
        {"": pd.DataFrame({"batch": ["A"], **numbers, "reason": ["many words " * 30]})}
    )
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= width
    assert all(str(value) in shown.split() for [value] in numbers.values())
    assert shown.count("words") == 30


def test_users_text_is_neither_markup_nor_control_codes(capsys):
    text = "[/red]:smile:\x1b[2J"
    output_to().show({text: pd.DataFrame({text: [text]})})
    shown = capsys.readouterr().out
    assert shown.count("[/red]:smile:") == 3
    assert "\x1b" not in shown


def test_a_long_table_shows_its_head_and_says_how_to_get_the_rest(capsys):
    output_to().show({"": pd.DataFrame({"number": np.arange(100_000)})})
    shown = capsys.readouterr()
    assert shown.out.split()[-1] == "99"
    assert "of 100,000 rows" in shown.err and "--format csv" in shown.err


def test_programs_get_the_whole_table_and_not_the_brief_one(capsys):
    output_to(format="csv").show({"Title": TABLE}, {"Title": TABLE[["batch"]]})
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(capsys.readouterr().out)), TABLE)
    output_to(format="json").show({"One": TABLE, "Two": TABLE[:1]})
    tables = json.loads(capsys.readouterr().out)
    assert (tables["One"][1]["mean_mpa"], len(tables["Two"])) == (None, 1)


def test_a_file_is_written_in_place_of_printing(tmp_path, capsys):
    output_to(output=tmp_path / "out.xlsx", asked_units="us").show({"": TABLE})
    assert pd.read_excel(tmp_path / "out.xlsx", engine="openpyxl")[
        "slump_in"
    ].tolist() == pytest.approx([5, 10])
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("name", "remedy"), [("a.docx", "End the name"), ("no/a.csv", "folder")])
def test_an_unwritable_file_is_refused_before_the_work(name, remedy, run):
    refused = run("forecast", "missing.csv", "-o", name)
    assert refused.code == 2 and remedy in refused.err


def test_typed_values_become_si():
    assert output_to(asked_units="us").strength_mpa(4000) == pytest.approx(27.579, abs=1e-3)
    assert output_to().strength_mpa(40) == 40


@pytest.mark.parametrize("format", ["table", "csv"])
def test_a_closed_pipe_ends_quietly(format, producer_csv):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "curecast", "forecast", producer_csv, "--format", format]
    finished = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert finished.returncode in (0, 1)
    assert b"Error" not in finished.stderr and b"Traceback" not in finished.stderr


def test_a_console_that_is_not_utf8_gets_a_table_and_loses_no_data(monkeypatch):
    def printed(format):
        stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", errors="replace")
        monkeypatch.setattr(sys, "stdout", stream)
        output_to(format=format).show({"": TABLE.assign(batch=["水", "ß"])})
        return stream.buffer.getvalue()

    assert "水" in printed("csv").decode("utf-8")
    assert "27.6" in printed("table").decode("cp1252")
