"""Loads of one day, place and class stay apart, and the specimens of one load stay together."""

import pytest


@pytest.fixture
def means(read):
    """The strengths of each batch, by age, from rows that share their date, place and class."""

    def by_batch(header, rows):
        lines = "".join(f"2026-03-13,Raft,C30/37,{row}\n" for row in rows.split())
        results = read(f"Date cast,Location,Grade,{header}\n{lines}").results
        return results.groupby("row")["strength_mpa"].agg(list).tolist()

    return by_batch


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("Age,Strength", "7,27 28,41 28,39 7,25 28,37 28,35", [[27, 40], [25, 36]]),
        ("Age,Strength", "7,27 28,41 28,39 7,25 28, 28,", [[27, 40], [25]]),
        ("Cube No,Age,Strength", "1,28,41 2,28,39 1,28,38 2,28,36", [[40], [37]]),
        ("Slump,Age,Strength", "100,28,41 ,28,39 160,28,38 ,28,36", [[40], [37]]),
        ("Truck,Age,Strength", "KX1,28,41 KX1,28,39 KX2,28,38 KX2,28,36", [[40], [37]]),
        ("Time cast,Age,Strength", "8:10,28,41 ,28,39 11:00,28,38 ,28,36", [[40], [37]]),
        ("7 day,28 day", "27,41 20,29", [[27, 41], [20, 29]]),
        ("Age,Strength", "7,27 7,18", [[27], [18]]),
        ("Age,Strength", "28,41 28,40 28,33 28,32", [[41], [40], [33], [32]]),
        ("Pour,Age,Cube 1,Cube 2", "S1,28,41,39 S1,28,38,36", [[40], [37]]),
    ],
)
def test_a_weaker_load_is_not_averaged_away(means, header, rows, expected):
    assert means(header, rows) == expected


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("7 day,28 day", "26,41 28,39"),
        ("Age,Strength", "28,41 28,39 7,26 7,28"),
        ("Age,Strength", "7,27 28,44 28,41 28,35"),
        ("Cube ref,Age,Strength", "A,7,26 B,7,28 A,28,41 B,28,39"),
        ("Slump,Age,Strength", "100,7,27 ,28,41 ,28,39"),
        ("Pour,Age,Cube 1,Cube 2", "S1,7,26,28 S1,28,41,39"),
        ("Batch,7 day,28 day", "B1,31,48 B1,23,32"),
    ],
)
def test_the_specimens_of_one_load_are_one_batch(means, header, rows):
    assert means(header, rows) == [[27, 40]]
