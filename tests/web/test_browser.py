"""A user's day, in Chromium."""

import os
import re
import shutil
from datetime import date, timedelta

import pytest
from web.sites import csv_of

import curecast

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed.")
expect = playwright.expect

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
PATIENCE_MS = 120_000
QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
)
pytestmark = pytest.mark.skipif(
    not CHROMIUM, reason="No browser: install chromium, or set CHROMIUM to its path."
)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture
def visit(browser):
    """Open a server's first page. Its `complaints` are console messages and outside requests."""
    pages = []

    def opened(server, width=1280, height=800, name="Tester"):
        page = browser.new_page(base_url=server.url, viewport={"width": width, "height": height})
        pages.append(page)
        page.set_default_timeout(PATIENCE_MS)
        page.complaints = complaints = []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda sent: server.url in sent.url or complaints.append(sent.url))
        if name:
            page.request.post("/name", form={"who": name})
        page.goto("/")
        return page

    yield opened
    for page in pages:
        page.close()


def ready(locator):
    """An element can be on the page before the script that listens to it has loaded."""
    locator.wait_for(state="attached")
    locator.page.wait_for_load_state()
    return locator


def range_of(page):
    ends = page.locator("#range").inner_text().replace(",", "").split(" to ")
    return [float(end) for end in ends]


def band_of(page):
    return page.locator(".chart .mark-area path").last.get_attribute("d")


def go_to(page, name):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_have_text(name)
    page.wait_for_load_state()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_import_pour_result_design_and_documents(start, visit, tmp_path, register_table):
    table = register_table.rename(columns={"slag": "Silo 2"})
    (tmp_path / "week 1.csv").write_text(csv_of(table), "utf-8")
    server = start()
    page = visit(server)

    page.get_by_role("link", name="Import a register").click()
    ready(page.locator("[name=file]")).set_input_files(tmp_path / "week 1.csv")
    ready(page.get_by_label("Read Silo 2 as")).select_option("slag")
    expect(page.get_by_role("row", name="Silo 2")).to_contain_text("Material (addition)")
    ready(page.get_by_role("button", name="Confirm the import")).click()
    expect(page.get_by_text("80 new specimens")).to_be_visible()

    # The board fills by itself when the first model arrives, and follows new requirements.
    expect(page.locator(".board .pill").first).to_be_visible()
    server.client.put("/api/settings", json={"risk": 0.00001}).raise_for_status()
    expect(page.locator("#view-fine b")).to_have_text("0")
    server.client.put("/api/settings", json={}).raise_for_status()
    pour = server.untested()
    ready(page.get_by_role("searchbox")).fill(pour["batch"])
    expect(page.locator(".board tbody tr")).to_have_count(1)
    page.get_by_role("link", name=pour["batch"]).click()

    (low, high), band = range_of(page), band_of(page)
    early = server.get(f"forecasts/{pour['batch']}", age=7)[0]["mean_mpa"]
    page.locator(".entry [name=age_days]").fill("7")
    page.get_by_label("No. 1").fill(f"{early:.1f}")
    page.keyboard.press("Enter")
    expect(page.locator("#history tbody tr")).to_have_count(2)
    new_low, new_high = range_of(page)
    assert new_high - new_low < high - low
    expect(page.locator(".chart .mark-area path").last).not_to_have_attribute("d", band)

    (tmp_path / "log.csv").write_text("Hours,Temperature\n0,50\n3,52\n6,55\n9,55\n")
    page.get_by_label("Strength needed").fill("10")
    page.get_by_label("A log with no unit").select_option("us")
    page.get_by_label("Temperature log").set_input_files(tmp_path / "log.csv")
    page.get_by_role("button", name="Work it out").click()
    expect(page.locator("#striking .chart svg")).to_be_visible()

    # The mix's amounts and the chosen plant survive each other, and the plant every later page.
    page.locator("#title p a").click()
    carbon = page.locator("#now-co2_kg_m3").inner_text()
    ready(page.get_by_role("slider", name="Cement")).press("Home")
    expect(page.locator("#now-co2_kg_m3")).not_to_have_text(carbon)
    cement = page.get_by_role("textbox", name="Cement", exact=True).input_value()
    other = "Plant A" if "Plant+B" in page.url else "Plant B"
    page.locator(".filter [name=source]").select_option(other)
    expect(page.locator(".legend")).to_contain_text(other)
    expect(page.get_by_role("textbox", name="Cement", exact=True)).to_have_value(cement)

    go_to(page, "Designs")
    page.locator("[name=required]").fill("35")
    page.get_by_role("button", name="Design mixes").click()
    expect(page.locator("#answer")).to_contain_text(f"Designs for 35 MPa, {other}")
    assert page.complaints == []
    page.locator("[name=required]").fill("250")
    page.get_by_role("button", name="Design mixes").click()
    expect(page.locator("main .error:visible")).to_be_visible()
    expect(page.locator("#answer")).to_be_hidden()

    go_to(page, "Quality")
    expect(page.locator("#conformity .chart svg").first).to_be_visible()
    expect(page.locator("#track-record table")).to_be_visible()
    page.get_by_role("button", name="Documents").click()
    for button, name in (("Export all data", "all.xlsx"), ("Quality report", "report.html")):
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        download.value.save_as(tmp_path / name)
    assert len(curecast.read(tmp_path / "all.xlsx").specimens) == 81
    report = (tmp_path / "report.html").read_text("utf-8")
    assert other in report and pour["batch"] not in report
    page.keyboard.press("Escape")

    go_to(page, "Designs")
    page.get_by_role("button", name="Add as trials").click()
    page.get_by_role("button", name="Add the trials").click()
    expect(page.locator(".board tbody tr").first).to_contain_text(f"Trial · {other}")


def test_a_morning_on_a_phone_from_an_empty_start(start, visit):
    server = start()
    page = visit(server, 360, 740, name="")
    page.get_by_role("link", name="Or start by typing").click()
    ready(page.get_by_role("link", name="Type a mix")).click()
    for material, kg in (("Cement", "340"), ("Water", "170"), ("Coarse aggregate", "1850")):
        ready(page.get_by_role("textbox", name=material, exact=True)).fill(kg)
    page.get_by_role("button", name="Save the mix").click()
    dialog = page.get_by_role("dialog", name="Save the mix")
    dialog.get_by_label("Mix code").fill("M30")
    dialog.get_by_label("Strength class").fill("C25/30")
    dialog.get_by_label("Specimen", exact=False).first.select_option("cube 150")
    dialog.get_by_label("Testing plan").fill("7 7 28")
    page.keyboard.press("Enter")
    page.get_by_role("textbox", name="Your name").fill("Night shift")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Mix M30")
    cast = (date.today() - timedelta(7)).isoformat()
    for name in "ABC":
        server.post("batches", batch=name, mix_code="M30", cast_date=cast).raise_for_status()

    go_to(page, "Today")
    assert fits(page) and page.get_by_label("A, specimen 1").get_attribute("inputmode") == "decimal"
    page.get_by_label("A, specimen 1").focus()
    page.keyboard.type("29,5\n30.1\n295\n28\n31")
    expect(page.locator("#due .saved")).to_contain_text("29.5, 30.1 MPa at 7 d")
    expect(page.locator("#due .question")).to_contain_text("typed rightly?")
    expect(page.locator("#toast")).to_contain_text("Saved")
    expect(page.locator("#toast").get_by_role("link", name="Correct")).to_be_in_viewport(ratio=1)

    # What is half typed outlasts the arrival of a model.
    page.get_by_role("heading", name="Today", exact=True).click()
    expect(page.locator("#entered .pill")).to_be_visible()
    expect(page.get_by_label("C, specimen 1")).to_have_value("31")
    # So does the grid, but its saved rows follow that model, and an undo.
    expect(page.locator("#due .saved .pill")).to_be_visible()
    page.locator("#toast").get_by_role("button", name="Undo").click()
    expect(page.locator("#due .saved")).to_have_count(0)
    page.get_by_label("A, specimen 1").fill("29.5")
    page.get_by_label("A, specimen 2").fill("30.1")
    page.get_by_label("B, specimen 1").fill("29.5")
    page.get_by_role("button", name="Save all").click()
    expect(page.locator("#entered .saved")).to_have_count(3)
    assert [server.strengths(name) for name in "BC"] == [[(7, 28), (7, 29.5)], [(7, 31)]]

    page.locator("#entered .saved", has_text="30.1").get_by_role("link", name="Correct").click()
    correct = ready(page.locator("#specimens").get_by_role("button", name="Correct").last)
    expect(correct).to_be_in_viewport(ratio=1)
    correct.click()
    page.get_by_role("dialog").get_by_label("Void").check()
    page.get_by_role("button", name="Save, keeping the old value", exact=True).click()
    expect(page.locator("#corrections")).to_contain_text("Night shift")
    assert server.strengths("A") == [(7, 29.5)]
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#specimens .void")).to_have_count(0)
    for path in ("/pours", "/mixes", "/mix?code=M30", "/designs", "/materials", "/quality"):
        page.goto(path)
        assert fits(page), path


def test_the_demo_by_keyboard_in_us_units(start, visit):
    server = start("--demo")
    page = visit(server, 360, 740)

    def tab_to(locator):
        expect(ready(locator)).to_be_visible()
        for _ in range(50):
            page.keyboard.press("Tab")
            if locator.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"The Tab key does not reach {locator}.")

    page.goto("/pours")
    expect(page.locator(".board .pill").first).to_be_visible()
    tab_to(page.get_by_role("button", name="US", exact=True))
    page.keyboard.press("Enter")
    expect(page.locator(".board")).to_contain_text("psi")
    tab_to(page.get_by_role("link", name="A", exact=True))
    page.keyboard.press("Enter")
    tab_to(page.locator(".entry [name=slump_mm]"))
    page.keyboard.type("7\n")
    expect(page.locator("#legend")).to_contain_text("fresh tests")
    assert server.get("batches/A")["slump_mm"] == pytest.approx(177.8)
    assert fits(page) and page.complaints == []

    # The same result twice is questioned, and can be insisted on.
    for outcome in ("#specimens table", ".entry .error:visible"):
        page.locator(".entry [name=age_days]").fill("7")
        page.get_by_label("No. 1").fill("2900")
        page.keyboard.press("Enter")
        expect(page.locator(outcome)).to_contain_text(re.compile("2,900|recorded already"))
    page.get_by_role("button", name="these are further specimens").click()
    expect(page.locator("#specimens tbody tr")).to_have_count(2)

    server.kill()
    page.locator(".entry [name=air_pct]").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator(".entry .error:visible")).to_contain_text("does not answer")
    expect(page.locator(".entry [name=air_pct]")).to_have_value("2")
