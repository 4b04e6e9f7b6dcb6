"""The HTML report: its content, its escaping, and how a browser takes it."""

import re
import shutil

import pandas as pd
import pytest
from quality.made_up import register_of

import curecast
from curecast.api.forecast import forecast
from curecast.register.simulated import producer

MARKUP = '<img src=x onerror="alert(1)">{{7*7}}'


@pytest.fixture(scope="module")
def rows():
    table = producer(300)
    for column in ("batch", "mix_code", "source"):
        table[column] = table[column] + MARKUP
    return table.assign(**{f"remark {MARKUP}": "text"})


@pytest.fixture(scope="module")
def page(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    return curecast.write_report(rows, path, required_mpa=45, title=MARKUP, producer=MARKUP)


@pytest.fixture(scope="module")
def html(page):
    return page.read_text(encoding="utf-8")


def test_attention_comes_first_and_no_section_is_left_out(html):
    assert re.findall("<h2>(.*)</h2>", html) == [
        "Needs attention",
        "Pending batches",
        "Conformity",
        "Drift",
        "Bad concrete or a bad cube?",
        "How well the model did",
        "How the file was read",
    ]
    assert "Left out." not in html
    assert re.search(r'class="pill (\w+)"', html)[1] == "act"


def test_it_says_how_each_column_was_read(html):
    reading = html.partition("How the file was read</h2>")[2]
    assert re.search(r"fly_ash.*material \(addition\)", reading)
    assert "remark &lt;img" in reading


def test_every_pending_batch_has_a_curve_that_narrows(html, rows):
    cards = re.findall(r"<article.*?</article>", html, re.S)
    assert len(cards) == (forecast(rows).table["status"] == "pending").sum()
    for card in (card for card in cards if "7-day result" in card):
        bars = re.findall(r'class="bar[ a-z]*" d="M\S+ (\S+)V(\S+)"', card)
        widths = [float(lower) - float(upper) for lower, upper in bars]
        assert len(widths) == 3 and 0 < widths[-1] < widths[0]


def test_users_text_stays_text_and_nothing_is_fetched(html):
    assert "&lt;img src=x" in html and "{{7*7}}" in html
    assert not re.search(r"<(img|script|iframe)\b|@import|href=\"http", html)


def test_sections_without_data_say_why(tmp_path):
    bare = register_of([38, 40, 41, 43, 39, 42, 40, 37])
    html = curecast.write_report(bare, tmp_path / "r.html").read_text(encoding="utf-8")
    reasons = " ".join(re.findall(r"Left out\. ([^<]*)", html))
    assert all(
        why in reasons for why in ("Nothing is pending", "No specified strength", "cast date")
    )
    assert "Not checked: conformity" in html


def test_us_units_reach_every_section(run, tmp_path):
    producer(300).to_csv("register.csv", index=False)
    assert run("report", "register.csv", "--units", "us").code == 0
    html = (tmp_path / "curecast-report.html").read_text(encoding="utf-8")
    findings = html.partition("How the file was read</h2>")[0]
    assert "psi" in findings and "MPa" not in findings and "kg/m³" not in findings


def test_a_saved_model_keeps_its_warnings_and_its_reading_of_the_columns(run, tmp_path):
    table = producer(150).rename(columns={"strength_mpa": "Q"})
    table.to_csv("register.csv", index=False)
    assert run("fit", "register.csv", "--column", "Q=strength_mpa", "-o", "m.curecast").code == 0
    rich = table.tail(1).assign(batch="Rich", cement=900, Q=None, age_days=None)
    pd.concat([table, rich]).to_csv("later.csv", index=False)
    finished = run("report", "later.csv", "--model", "m.curecast")
    assert finished.code == 0, finished.err
    html = (tmp_path / "curecast-report.html").read_text(encoding="utf-8")
    assert re.search("Outside the training data: [^<]*cement 900", html)
    assert "Left out. No result" not in html


def test_a_browser_shows_it_offline_and_within_the_page(page):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    events = []
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=chromium).new_page(offline=True)
        for kind in ("console", "dialog", "pageerror", "request"):
            tab.on(kind, events.append)
        tab.goto(page.as_uri())
        assert [getattr(event, "url", event) for event in events] == [page.as_uri()]
        assert MARKUP in tab.title()
        assert tab.locator("figure svg").count() >= 4
        for media, width in [("screen", 390), ("print", 690)]:
            tab.emulate_media(media=media)
            tab.set_viewport_size({"width": width, "height": 900})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
