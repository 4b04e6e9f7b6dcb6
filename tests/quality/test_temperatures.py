"""One temperature history, as loggers and people write it down."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curecast.errors import InputError
from curecast.quality.maturity import InPlaceCurve, MaturityFunction
from curecast.quality.temperatures import read_log as read_logs

START = pd.Timestamp("2025-03-01 08:00")


def read_log(*given):
    logs, notes = read_logs(*given)
    return logs[""], notes


def written(tmp_path, text):
    (tmp_path / "log.csv").write_text(text.replace("|", "\n"), encoding="utf-8")
    return tmp_path / "log.csv"


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("hours,temp_c|0,10|12,22.5|24,15", None),
        ("Age (days);Temperature °C|0;10|0,5;22,5|1;15", None),
        ("Elapsed (min),Concrete (°F)|0,50|720,72.5|1440,59", None),
        ("hours,temperature|0,50|12,72.5|24,59", None),
        (
            "Logger 7||hours,Ambient °C,Sensor 1,Sensor 2|24,1,15,30|0,1,12,10|6,1,,|12,1,22.5,23",
            None,
        ),
        ("hours,Core temp °C,Edge|0,20,10|12,40,22.5|24,35,15", None),
        ("hours,T1,T2|0,10,11|12,30,22.5|24,15,19", None),
        ("hours,Sensor E,Sensor F|0,10,11|12,30,22.5|24,15,19", None),
        ("hours,Sensor C|0,50|12,72.5|24,59", None),
        ("hours,Sensor,°C|0,a,10|0,b,12|12,a,30|12,b,22.5|24,a,15|24,b,16", None),
        ("time,temp|45717.333333,10|45717.833333,22.5|45718.333333,15", START),
        ("time,temp|2025-03-01 08:00,10|2025-03-01 20:00,22.5|2025-03-02 08:00,15", START),
        ("Date,Time,Temp|01/03/2025,08:00,10|,20:00,22.5|02/03/2025,08:00,15", START),
        ("Date Time,°C|3/1/2025 8:00 AM,10|3/1/2025 8:00 PM,22.5|3/2/2025 8:00 AM,15", START),
    ],
)
def test_every_form_gives_the_same_log(tmp_path, text, start):
    log, _ = read_log(written(tmp_path, text))
    assert log.days == pytest.approx([0, 0.5, 1])
    assert log.celsius == pytest.approx([10, 22.5, 15])
    assert log.start == start


def test_a_workbook_with_separate_date_and_time_cells(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["Date", "Time", "Temperature (°C)"])
    book.active.append([datetime.date(2025, 3, 1), datetime.time(8), 10])
    book.active.append([datetime.date(2025, 3, 2), datetime.time(20), 15])
    book.save(tmp_path / "log.xlsx")
    log, _ = read_log(tmp_path / "log.xlsx")
    assert (log.start, log.days[-1]) == (START, pytest.approx(1.5))


def test_a_batch_column_gives_a_log_for_each():
    table = pd.DataFrame({"batch": [7, 7, 8, 8], "hours": [0, 24] * 2, "temp_c": [5, 6, 20, 21]})
    logs, _ = read_logs(table)
    assert {name: log.celsius[0] for name, log in logs.items()} == {"7": 5, "8": 20}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,temp|0,10|12,20", "in hours or in days"),
        ("hours,strength|0,10|12,20", "no time column beside a temperature"),
        ("hours,temp|0,10|12,warm", "row 3.*'warm' is not a temperature"),
        ("batch,hours,°C|,0,30|A,0,10|A,12,20", "row 2.*is not a batch"),
        ("hours,temp|0,10|,20|24,20", "row 3"),
        ("hours,temp_c|0,85|12,999", "no sound reading"),
        ("hours,temperature|0,39|12,44|24,48", "names no unit"),
        ("hours,temperature|0,30|12,54|24,48", "names no unit"),
        ("hour,day,°C|8,0,10|8,1,12|9,4,9", "'hour' is not the time since casting"),
        ("date,Min,Max °C|2025-03-01,4,20|2025-03-05,6,21", "'Min' is not the time"),
        ("hours,temp|0,10", "two times"),
        ("hours,temp", "no readings"),
    ],
)
def test_a_faulty_log_names_its_fault(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_log(written(tmp_path, text))


@pytest.mark.parametrize(
    ("readings", "units", "celsius"),
    [("0,41|12,50", "us", [5, 10]), ("0,41|12,50", "si", [41, 50]), ("0,14|12,22", None, [14, 22])],
)
def test_a_log_with_no_unit_follows_the_units_asked_for(tmp_path, readings, units, celsius):
    log, _ = read_log(written(tmp_path, f"hours,temperature|{readings}"), units)
    assert log.celsius == pytest.approx(celsius)


HOURS = np.arange(97.0)
TRUE = 12 + 14 * np.exp(-(((HOURS - 20) / 14) ** 2)) + 3 * np.sin(HOURS / 24 * 2 * np.pi)


def maturity(**sensors):
    log, notes = read_log(pd.DataFrame({"hours": HOURS, **sensors}))
    curve = InPlaceCurve(None, None, log, MaturityFunction("arrhenius", 20, 5000))
    return curve.maturity(HOURS / 24), notes


@given(st.integers(1, 90), st.integers(5, 40), st.sampled_from([85, -127, 999, 62, np.nan]))
def test_a_fault_or_a_gap_never_adds_maturity(first, length, reading):
    faulty = np.where((first <= HOURS) & (first + length > HOURS), reading, TRUE)
    sound, unremarked = maturity(temp_c=TRUE)
    alone, notes = maturity(temp_c=faulty)
    beside_a_warmer, _ = maturity(**{"edge °C": faulty, "core °C": TRUE + 15})
    # The gap may hide the coldest reading of all, which nothing can make up for.
    hidden = np.exp(0.065 * (TRUE[faulty == TRUE].min() - TRUE.min()))
    assert (np.maximum(alone, beside_a_warmer) <= hidden * sound * 1.02 + 1e-9).all()
    assert not unremarked and (notes or np.isnan(faulty[-1]))


def test_a_logger_that_writes_error_is_bridged_like_any_fault():
    typed = [*TRUE[:20], "ERR", "ERR", *TRUE[22:]]
    coded = [*TRUE[:20], -127, -127, *TRUE[22:]]
    assert maturity(temp_c=typed)[0] == pytest.approx(maturity(temp_c=coded)[0])


def test_sensors_that_take_turns_in_one_column_are_not_averaged():
    readings = {"hours": [*HOURS, *HOURS + 0.5], "temp_c": [*TRUE, *TRUE + 15]}
    log, _ = read_log(pd.DataFrame(readings | {"Sensor ID": np.repeat([1, 2], len(HOURS))}))
    assert log.celsius.max() <= TRUE.max()


def test_a_sensor_stuck_at_its_peak_adds_no_maturity():
    stuck, notes = maturity(temp_c=np.where((HOURS > 20) & (HOURS < 60), TRUE[20], TRUE))
    assert stuck[-1] < maturity(temp_c=TRUE)[0][-1] and "Faulty" in notes[0]


@pytest.mark.parametrize("years", [(2025, 2025, 2025, 2026), (2024, 2025, 2025, 2025)])
def test_a_slip_in_a_readings_year_is_refused(years):
    times = [f"{year}-03-14 {6 * n:02}:00" for n, year in enumerate(years)]
    with pytest.raises(InputError, match="jumps 365 days"):
        read_log(pd.DataFrame({"date and time": times, "temp_c": 10}))
