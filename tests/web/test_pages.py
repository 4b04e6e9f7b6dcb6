"""The pages and their forms, without a browser."""

import io
import re
from datetime import date, timedelta
from html import unescape

import pandas as pd
import pytest
from web.sites import csv_of

from curecast.api.documents import client_report
from curecast.api.due import due
from curecast.api.forecast import forecast
from curecast.register import simulated

PAGES = ("/", "/pours", "/pours?view=all", "/mixes", "/mix", "/designs", "/materials", "/quality")
PARTS = [
    f"/quality/{name}"
    for name in ("conformity", "drift", "testing", "review", "cards", "track-record")
]
MARKUP = "<img src=x onerror=alert(1)>'\"</script>"
RECIPE = {"cement": 340, "water": 170, "fine_aggregate": 800, "coarse_aggregate": 1060}


def text_of(response):
    return unescape(" ".join(re.sub(r"<[^>]*>", " ", response.raise_for_status().text).split()))


def shown(site, path, **query):
    return text_of(site.client.get(path, params=query or None))


def submit(site, path, **form):
    return site.client.post(path, data=form)


def reason_of(response, status):
    assert response.status_code == status, response.text
    return response.json()["errors"][0]["reason"]


def days_ago(days):
    return (date.today() - timedelta(days)).isoformat()


def amounts(recipe):
    return {f"recipe.{name}": kg for name, kg in recipe.items()}


def tile(site, words, path="/pours"):
    return int(re.search(rf"(\d+) {words}", shown(site, path))[1])


def pour(site, name, age=7, **facts):
    facts = {"recipe": RECIPE, "strength_class": "C25/30", "specimen": "cube 150"} | facts
    site.post("batches", batch=name, cast_date=days_ago(age), **facts).raise_for_status()


@pytest.mark.parametrize("path", ["/", "/pours", "/quality"])
def test_an_empty_database_points_to_the_import_and_to_typing(site, path):
    assert "Import a register Or start by typing" in shown(site, path)


def test_a_register_with_only_mix_codes_says_what_each_page_lacks(site):
    rows = "".join(f"P{n},M{n % 3},{30 + 5 * (n % 3) + n / 7:.1f}\n" for n in range(12))
    site.load(f"Batch,Mix code,28 days\n{rows}P12,M1,\n")
    assert "Learning from your results" in shown(site, "/pours")
    assert "No forecast yet" in shown(site, "/pour?batch=P12")
    site.refit()
    assert "cannot be judged yet" in shown(site, "/pours")
    assert "no cast date, and so no test dates: 1" in shown(site, "/")
    assert "Now: mix code" in shown(site, "/pour?batch=P12")
    assert "Type the amounts" in shown(site, "/mix?code=M1")
    assert "cast date" in shown(site, "/quality/drift")


def test_a_missing_batch_gets_a_page_and_not_json(site):
    for path in ("/pour?batch=P9", "/index.html"):
        response = site.client.get(path, headers={"accept": "text/html"})
        assert response.status_code == 404 and "Back to" in response.text


def test_a_lab_types_a_material_a_mix_and_a_pour_from_an_empty_start(site):
    clay = {"role": "addition", "relative_density": "2,55", "co2_kg_kg": "0.2"}
    assert "Saved clay b" in text_of(submit(site, "/materials", name="Clay B", **clay))
    recipe = RECIPE | {"cement": 250, "clay_b": 100}
    mix = {"code": "LC3", "strength_class": "C25/30", "specimen": "cube 100", "plan": "3, 3, 28"}
    submit(site, "/mix", **mix, **amounts(recipe)).raise_for_status()
    submit(site, "/pours", batch="A", mix_code="LC3").raise_for_status()
    stored = site.get("batches/A")
    assert (stored["recipe"], stored["cast_date"]) == (recipe, days_ago(0))
    assert (stored["strength_class"], stored["specimen"]) == ("C25/30", "cube 100")

    site.post("batches", batch="B", mix_code="LC3", cast_date=days_ago(3)).raise_for_status()
    assert site.get("batches/B")["recipe"] == recipe
    page = site.client.get("/")
    assert "3-day" in text_of(page) and page.text.count('aria-label="B, specimen') == 2
    site.refit()
    carbon = 250 * 0.84 + 100 * 0.2 + 170 * 0.0003 + 1860 * 0.0075
    assert f"Embodied CO₂e {carbon:.0f} " in shown(site, "/mix?code=LC3")
    assert "already" in reason_of(submit(site, "/mix", **mix), 409)


def test_a_material_needs_plausible_figures_and_a_name_of_its_own(fitted):
    assert "0.01 to 9" in reason_of(
        submit(fitted, "/materials", name="slag", relative_density=29), 422
    )
    assert "another column" in reason_of(
        submit(fitted, "/materials", name="Source", role="fine"), 409
    )


def test_loads_become_strengths_by_the_specimens_area(site):
    pour(site, "A")
    loads = {"age_days": "7", "typed": "load"}
    submit(site, "/pour/tests?batch=A", **loads, specimen="cube 150", result=["675", "686,3"])
    submit(
        site, "/pour/tests?batch=A", **loads, specimen="cylinder 4x8", result="50,265", units="us"
    )
    assert [mpa for _, mpa in site.strengths("A")] == pytest.approx([27.58, 30, 30.5], abs=0.01)
    refused = submit(site, "/pour/tests?batch=A", **loads, specimen="cube", result="700")
    assert "size" in reason_of(refused, 422)
    assert "without the comma" in reason_of(
        submit(site, "/pour/tests?batch=A", result="1,050"), 422
    )


def test_a_test_that_cannot_have_been_made_yet_is_refused(site):
    pour(site, "A")
    late = site.post("measurements", batch="A", age_days=77, strength_mpa=25)
    assert "is 7 days old" in reason_of(late, 422)
    assert "still to come" in reason_of(
        submit(site, "/pours", batch="B", cast_date=days_ago(-365)), 422
    )
    site.post("measurements", batch="A", age_days=7, strength_mpa=25).raise_for_status()
    specimen = site.get("batches/A")["specimens"][0]["id"]
    assert site.patch(f"measurements/{specimen}", age_days=77).status_code == 422
    for slip in (days_ago(-358), days_ago(1)):
        assert site.patch("batches/A", cast_date=slip).status_code == 422
    assert site.strengths("A") == [(7, 25)] and site.get("batches/A")["cast_date"] == days_ago(7)
    pour(site, "Tomorrow", -3)
    assert site.post("measurements", batch="Tomorrow", slump_mm=90).status_code == 422


@pytest.mark.parametrize(("fixture", "typed"), [("site", 295), ("fitted", 295), ("fitted", 85)])
def test_a_strength_far_too_high_is_a_question(request, fixture, typed):
    site = request.getfixturevalue(fixture)
    pour(site, "A")
    result = {"batch": "A", "age_days": 7, "strength_mpa": [29.5, typed], "key": "k"}
    assert "typed rightly?" in reason_of(site.post("measurements", **result), 409)
    assert site.strengths("A") == []
    site.post("measurements", **result, confirm=True).raise_for_status()
    sound = site.get("batches/A")["specimens"][0]["id"]
    assert site.patch(f"measurements/{sound}", strength_mpa=typed).status_code == 409
    site.post("measurements", batch="A", age_days=7, strength_mpa=2.9).raise_for_status()
    assert site.strengths("A") == [(7, 2.9), (7, 29.5), (7, typed)]


def test_a_set_that_shares_a_value_with_an_earlier_one_is_a_question(site):
    pour(site, "A")
    path = "/pour/tests?batch=A"
    submit(site, path, age_days=7, result=[29.5, 30.1]).raise_for_status()
    assert "recorded already" in reason_of(submit(site, path, age_days=7, result=[30.1, 29.5]), 409)
    assert "30.1 MPa" in reason_of(submit(site, path, age_days=7, result=[30.1, 31]), 409)
    for _ in range(2):
        submit(site, path, age_days=7, result=[30.1, 31], key="yes").raise_for_status()
    assert [mpa for _, mpa in site.strengths("A")] == [29.5, 30.1, 30.1, 31]


def test_correcting_only_the_water_keeps_the_rest_of_the_mix(site):
    site.load("Batch,Mix code,28 days\nOld,M1,40\nOther,M9,38\n")
    pour(site, "A", mix_code="M1")
    for name in ("Old", "Other"):
        submit(site, f"/pour/details?batch={name}", **{"recipe.water": 185}).raise_for_status()
    assert site.get("batches/Old")["recipe"] == RECIPE | {"water": 185}
    assert site.get("batches/Other")["recipe"] == dict.fromkeys(RECIPE) | {"water": 185}


def test_the_recipe_follows_the_mix_code(site):
    blended = RECIPE | {"cement": 200, "slag": 150}
    pour(site, "A", mix_code="M1", recipe=blended)
    pour(site, "B", mix_code="M2", strength_class="C16/20")
    site.patch("batches/A", mix_code="M2").raise_for_status()
    after = site.get("batches/A")
    assert (after["recipe"], after["strength_class"]) == (RECIPE | {"slag": 0}, "C25/30")
    pour(site, "C", mix_code="M3", strength_class="C40/50")
    assert site.patch("batches/A", mix_code="M3").json()["forecast"] is None
    assert site.get("batches/A")["strength_class"] == "C40/50"
    site.patch("batches/A", mix_code="Unheard of").raise_for_status()
    assert set(site.get("batches/A")["recipe"].values()) == {None}


def test_a_mistyped_mix_code_is_mended_or_questioned(site):
    mix = {"code": "M30", "strength_class": "C30/37", **amounts(RECIPE)}
    assert "Choose the specimen" in reason_of(submit(site, "/mix", **mix), 422)
    submit(site, "/mix", **mix, specimen="cube 150").raise_for_status()
    submit(site, "/pours", batch="A", mix_code="m30", source="North").raise_for_status()
    slip = {"batch": "B", "mix_code": "M3O", "source": "north"}
    assert "no mix M3O" in reason_of(submit(site, "/pours", **slip), 409)
    submit(site, "/pours", **slip, confirm="true").raise_for_status()
    assert submit(site, "/pour/details?batch=A", mix_code="M300").status_code == 409
    submit(site, "/pour/details?batch=B", mix_code="m30").raise_for_status()
    for name in "AB":
        stored = site.get(f"batches/{name}")
        facts = [stored[key] for key in ("mix_code", "source", "strength_class", "recipe")]
        assert facts == ["M30", "North", "C30/37", RECIPE]


def test_a_new_pour_under_a_name_in_use_gets_a_message(site):
    pour(site, "A", 0, slump_mm=90)
    for form in ({}, {"slump_mm": 150}):
        assert "already a batch 'A'" in reason_of(submit(site, "/pours", batch="A", **form), 409)
    assert site.get("batches/A")["slump_mm"] == 90


def test_a_void_cube_stays_void_when_another_tab_edits_it_and_its_shape_can_be_corrected(site):
    pour(site, "A")
    submit(site, "/pour/tests?batch=A", age_days=7, result=25, specimen="cylinder 150x300")
    first = site.get("batches/A")["specimens"][0]
    assert (first["specimen"], site.get("batches/A")["specimen"]) == (
        "cylinder 150x300",
        "cube 150",
    )
    path = f"/pour/specimens/{first['id']}"
    submit(site, path, void="on", reason="honeycombed").raise_for_status()
    submit(site, path, strength_mpa=26, specimen="cube 150", **{"was.void": ""}).raise_for_status()
    after = site.get("batches/A")["specimens"][0]
    assert (after["void"], after["strength_mpa"], after["specimen"]) == (True, 26, "cube 150")
    assert "honeycombed" in shown(site, "/pour?batch=A")


def test_a_failure_and_an_overdue_risk_stay_in_the_red_count(fitted):
    for name, age in (("Fails", 28), ("Forgotten", 60)):
        pour(fitted, name, (date.today() - date(2025, 12, 19)).days + age)
        fitted.post("measurements", batch=name, age_days=7, strength_mpa=9).raise_for_status()
    fitted.post("measurements", batch="Fails", age_days=28, strength_mpa=15).raise_for_status()
    red = shown(fitted, "/pours?view=act")
    assert re.search("Fails .*? Failed", red) and re.search("Forgotten .*? Overdue", red)
    assert tile(fitted, "Failed or at risk") == tile(fitted, "Pours in red", "/") >= 2


def test_an_entry_is_confirmed_listed_under_a_name_and_undone(site):
    pour(site, "A")
    submit(site, "/name", who="Zoë K").raise_for_status()
    answer = submit(site, "/pour/tests?batch=A", age_days=7, result=[29.5, 30.1])
    assert "Saved 29.5 MPa, 30.1 MPa at 7 days for A. Correct Undo" in text_of(answer)
    assert "29.5 , 30.1 MPa at 7 d" in shown(site, "/") and tile(site, "Tests to do", "/") == 0
    submit(site, "/pour/details?batch=A", strength_class="C30/37").raise_for_status()
    assert "C25/30 C30/37 Zoë K" in shown(site, "/pour?batch=A")
    submit(site, re.search(r"/undo/\d+", answer.text)[0]).raise_for_status()
    assert site.strengths("A") == [] and tile(site, "Tests to do", "/") == 1


def test_the_lists_equal_the_librarys_after_each_write(site, monkeypatch):
    monkeypatch.setattr("curecast.web.board.MAX_CHANGED", 0.1)
    table = simulated.producer(300, seed=4, last_date=date.today() - timedelta(20))
    site.load(csv_of(table.assign(strength_mpa=0.9 * table["strength_mpa"])))
    site.refit()
    board, model = site.service.board, site.service.refits.current.strength
    for step in range(9):
        with site.service.database.reading() as connection:
            tests, pours = (
                board.due(connection),
                board.pours(connection, site.service.adviser(connection)),
            )
        expected = forecast(site.register(), model=model).table
        said = ["batch", "status", "advice", "reason"]
        shown = pd.DataFrame(pours)
        assert shown["p_meets"].tolist() == pytest.approx(expected["p_meets"].tolist(), nan_ok=True)
        assert sorted(shown[said].values.tolist()) == sorted(expected[said].values.tolist())
        listed = [
            table[["batch", "age_days", "specimens"]].values.tolist()
            for table in (tests, due(site.register()).table)
        ]
        assert sorted(listed[0]) == sorted(listed[1])
        first = tests.iloc[-1 if step < 6 else 0]
        if step in (2, 4):
            submit(site, f"/undo/{site.get('status')['revision']}").raise_for_status()
        elif step == 5:
            site.client.delete(f"/api/batches/{first['batch']}").raise_for_status()
        elif step == 1:
            pour(site, "New", mix_code=first["mix_code"])
        else:
            site.post(
                "measurements", batch=first["batch"], age_days=first["age_days"], strength_mpa=12
            ).raise_for_status()


def test_a_later_day_makes_the_same_pours_overdue_as_in_the_library(site, monkeypatch):
    monkeypatch.setattr("curecast.web.board.MAX_CHANGED", 0.1)
    site.load(csv_of(simulated.producer(600, seed=4, last_date=date.today() - timedelta(30))))
    site.refit()
    before, model = tile(site, "Overdue"), site.service.refits.current.strength
    for days in range(30, 0, -4):
        pour(site, f"New {days}", days, slump_mm=100)
        expected = forecast(site.register(), model=model).table
        overdue = site.get("forecasts", status="overdue", limit=1000)["items"]
        assert {row["batch"] for row in overdue} == set(expected.query("status == 'overdue'").batch)
    assert tile(site, "Overdue") > before


def test_a_refit_brings_a_fall_and_its_undoing_to_the_pours_that_did_not_change(site, monkeypatch):
    monkeypatch.setattr("curecast.web.board.MAX_CHANGED", 0.5)
    site.load(csv_of(simulated.producer(600, seed=4, last_date=date.today() - timedelta(30))))

    def chances():
        site.refit()
        shown = {row["batch"]: row for row in site.get("forecasts", limit=1000)["items"]}
        expected = forecast(site.register()).table.query("status == 'pending'")
        found = {name: row["p_meets"] for name, row in shown.items()}
        assert found == pytest.approx(dict(zip(expected.batch, expected.p_meets, strict=True)))
        return shown

    before, changes = chances(), []
    untouched, *weak = [row for row in before.values() if "result" not in row["stage"]]
    for row in weak:
        low = round(0.5 * row["mean_mpa"], 1)
        site.post("measurements", batch=row["batch"], age_days=7, strength_mpa=low)
        changes.append(site.get("status")["revision"])
    assert chances()[untouched["batch"]]["mean_mpa"] < untouched["mean_mpa"]
    for change in changes:
        submit(site, f"/undo/{change}").raise_for_status()
    assert chances().keys() == before.keys()


def test_a_failed_mean_of_a_family_member_opens_to_all_of_its_results(site):
    results = [("Lean", 41), ("Rich", 45), ("Rich", 46), ("Lean", 34), ("Rich", 44), ("Lean", 34)]
    results += [("Rich", 45), ("Lean", 34)]
    rows = [
        f"{ticket},{days_ago(60 - day)},{mix},F1,C30/37,cube 150,{mpa}"
        for day, (ticket, (mix, mpa)) in enumerate(zip("QAZBYCXD", results, strict=True))
    ]
    site.load("\n".join(["Ticket,Cast date,Mix,Family,Class,Specimen,28 day (MPa)", *rows]))
    page = site.client.get("/quality/conformity").raise_for_status().text
    cards = [card.partition("</details>")[0] for card in page.split('class="failure"')[1:]]
    assert ["Q", "B", "C", "D"] in [re.findall(r"batch=(\w)", card) for card in cards]


def test_the_filter_and_the_search_choose_one_plant_and_stay_in_every_link(fitted):
    plants = fitted.register().batches["source"]
    for query in ("q=Plant+A", "source=Plant+A"):
        assert (
            tile(fitted, "All batches", f"/pours?{query}")
            == (plants == "Plant A").sum()
            < len(plants)
        )
    for path in (page.partition("?")[0] for page in PAGES):
        page = fitted.client.get(path, params={"source": "Plant A", "start": "2025-11-01"}).text
        assert '<option value="Plant A" selected>' in page
        assert 'href="/quality?source=Plant+A&amp;start=2025-11-01"' in page
    pour(fitted, "Nowhere")
    assert not re.search("Plant B|no source", shown(fitted, "/quality/drift", source="Plant A"))
    assert fitted.client.get("/pours?start=soon").status_code == 422


def test_us_units_are_converted_on_the_way_in_and_out(fitted):
    pour(fitted, "A", specimen="cylinder 100x200")
    typed = {"units": "us", "age_days": "7", "result": ["4,000", "", ""], "slump_mm": "4"}
    submit(fitted, "/pour/tests?batch=A", **typed).raise_for_status()
    assert fitted.strengths("A") == [(7, pytest.approx(27.579, abs=1e-3))]
    assert fitted.get("batches/A")["slump_mm"] == pytest.approx(101.6)

    submit(fitted, "/units", units="us")
    mean = fitted.get("forecasts/A")[0]["mean_mpa"]
    assert f"{round(mean * 145.03774, -1):,.0f} psi" in shown(fitted, "/pour?batch=A")
    fitted.patch("batches/A", recipe={"cement": 700})
    assert "cylinder 4x8" in (page := shown(fitted, "/pour?batch=A")) and "1,180 lb/yd³" in page
    for path in (
        *PAGES,
        *PARTS,
        "/pour?batch=A",
        "/mix?units=si&recipe.cement=700&recipe.water=180",
    ):
        assert not re.search(r".{30}(MPa|kg/m³|\bmm\b|100x200| --\w)", shown(fitted, path)), path
    refused = submit(fitted, "/pour/tests?batch=A", **typed | {"result": "99999"})
    assert reason_of(refused, 422) == "Strength must be at most 43,510 psi."


def test_a_register_in_psi_opens_in_psi(site):
    site.load("Batch,28 days (psi)\nP1,4500\nP2,4800\n")
    assert "4,500" in shown(site, "/pour?batch=P1")


def test_correcting_one_detail_in_us_units_rounds_no_other(fitted):
    name = fitted.untested()["batch"]
    before = fitted.get(f"batches/{name}")
    form = {"units": "us", "location": "Pier 3", "was.location": ""}
    form |= {"recipe.water": "295.1", "was.recipe.water": "295.1"}
    submit(fitted, f"/pour/details?batch={name}", **form).raise_for_status()
    after = fitted.get(f"batches/{name}")
    assert (after["location"], after["recipe"]) == ("Pier 3", before["recipe"])


def test_users_text_is_never_markup(site):
    names = {"Plant A": MARKUP, "Plant B": "cut"}
    table = simulated.producer(150, seed=6).replace({"source": names}).assign(client=MARKUP)
    table.loc[table["mix_code"] == table["mix_code"].mode()[0], "mix_code"] = MARKUP
    table = table.assign(batch=MARKUP + table["batch"], strength_mpa=0.7 * table["strength_mpa"])
    submit(site, "/name", who=MARKUP)
    site.load(csv_of(table.rename(columns={"slag": "ash"})), columns={"ash": "addition:sunflower"})
    pour(site, MARKUP, mix_code=MARKUP, source=MARKUP, client=MARKUP, location=MARKUP)
    site.patch(f"batches/{MARKUP}", strength_class="30 MPa", reason=MARKUP).raise_for_status()
    submit(site, "/settings", risk=10, producer=MARKUP).raise_for_status()
    site.refit()
    query = dict.fromkeys(("batch", "q", "code", "source", "mix_code", "client"), MARKUP)
    paths = [path.partition("?")[0] for path in (*PAGES, "/pour", "/history", *PARTS[::3])]
    paths += ["/submittal.html", "/client-report.html", "/conformity-grid.html"]
    pages = [site.client.get(path, params=query) for path in paths]
    pages.append(site.client.post("/pour/tests", params=query, data={"slump_mm": 80}))
    for page in pages:
        assert "&lt;img src=" in page.text and "<img src=x" not in page.text, page.url.path
    assert "Sunflower" in shown(site, "/quality/review")


def test_a_mix_is_the_baseline_for_its_own_changes_at_the_chosen_plant(fitted):
    submit(fitted, "/mix", code="M", **amounts(RECIPE)).raise_for_status()
    submit(fitted, "/materials", name="water", price_per_tonne=2).raise_for_status()
    same = shown(fitted, "/mix", code="M", source="Plant B")
    assert "as M" in same and "This recipe at Plant B" in same and "needs prices" in same
    wetter = shown(fitted, "/mix", code="M", units="si", **amounts(RECIPE | {"water": 195}))
    assert float(re.search(r"Strength at 28 days .*? (\S+) on M", wetter)[1]) < -2


def test_one_fibre_batch_leaves_the_explorer_and_the_designs_working(site, register_table):
    site.load(
        csv_of(register_table.assign(steel_fibre=30.0 * (register_table["batch"] == "B00001")))
    )
    site.refit()
    assert re.search(r"Embodied CO₂e \d+", shown(site, "/mix"))
    assert "Designs for 30 MPa" in text_of(submit(site, "/designs", required=30, job="design"))


def test_designs_are_kept_downloaded_and_added_together_as_trials(fitted):
    asked = {"strength_class": "C25/30", "age": "56", "air_pct": "4", "job": "design"}
    submit(fitted, "/designs?source=Plant+B", **asked).raise_for_status()
    id = re.search(r"/designs/(\w+)\.xlsx", fitted.client.get("/designs").text)[1]
    table = pd.read_excel(io.BytesIO(fitted.client.get(f"/designs/{id}.xlsx").content))
    names = {f"name.{number}": name for number, name in enumerate(table["batch"])}
    clash = submit(fitted, f"/designs/{id}/trials", **names | {"name.1": "B00001"})
    assert clash.status_code == 409 and fitted.client.get("/api/batches/D1").status_code == 404
    submit(fitted, f"/designs/{id}/trials", **names, cast_date=days_ago(0)).raise_for_status()
    for row in table.itertuples():
        trial = fitted.get(f"batches/{row.batch}")
        facts = [
            trial[name]
            for name in ("trial", "specified_age_days", "strength_class", "air_pct", "source")
        ]
        assert (
            facts == [True, 56, "C25/30", 4, "Plant B"] and trial["recipe"]["cement"] == row.cement
        )
    submit(fitted, f"/designs/{id}/discard").raise_for_status()
    assert "Add as trials" not in shown(fitted, "/designs")


def test_a_design_opens_with_the_same_figures(site):
    table = simulated.producer(300, seed=5)
    table.loc[table["cast_date"].astype(str) > "2025-10-25", "strength_mpa"] *= 0.85
    site.load(csv_of(table))
    site.refit()
    asked = {"required": 28, "age": 56, "air_pct": 5, "job": "design"}
    page = submit(site, "/designs?source=Plant+B", **asked)
    opened = shown(site, unescape(re.search(r'href="(/mix\?[^"]+)">Open', page.text)[1]))
    for label in ("Strength at 56 days", "CO₂e"):
        figure = re.search(rf"{label} \S+ ([\d.]+)", text_of(page))[1]
        assert f"{label} {figure} " in opened
    assert "Strength is down" in opened and "Yield 1.000" in opened


def test_a_recipe_is_forecast_before_there_is_any_batch(site):
    page = shown(site, "/mix", units="si", **amounts(RECIPE))
    assert 25 < float(re.search(r"28 days (\S+)", page)[1]) < 55 and "other labs' data" in page


def test_a_specimen_in_the_requirements_does_not_weaken_designs(site, register_table):
    site.load(csv_of(register_table.drop(columns="specimen")))
    site.refit()

    def carbon():
        page = text_of(submit(site, "/designs", required=35, job="design"))
        return re.search(r"CO₂e kg/m³ (\d+)", page)[1]

    before = carbon()
    submit(site, "/settings", specimen="cylinder", risk="10").raise_for_status()
    assert carbon() == before


def test_trials_are_suggested_from_nothing(site):
    page = text_of(submit(site, "/designs", required=30, job="trials", new="calcined_clay"))
    assert "Trials for 30 MPa" in page and "Calcined clay" in page.partition("Trials for")[2]


def test_a_cold_log_gives_a_later_striking_time_and_is_kept(fitted):
    pour(fitted, "A", 2)

    def days(celsius):
        log = "Hours,Temperature (°C)\n" + "".join(f"{hour},{celsius}\n" for hour in range(48))
        sent = fitted.client.post(
            "/pour/log?batch=A", data={"strength": "25"}, files={"file": ("log.csv", log)}
        )
        sent.raise_for_status()
        return float(re.search(r"after ([\d.]+) days", shown(fitted, "/pour/striking?batch=A"))[1])

    assert days(5) > 1.5 * days(20)
    assert "Striking record" in shown(fitted, "/pour/striking?batch=A&record=1")
    assert "now log.csv" in shown(fitted, "/pour?batch=A")


def test_a_failure_opens_to_its_results_and_no_filter_alters_it(site):
    rows = [f"P{n},M1,C25/30,cube,2025-03-{n + 1:02},{30 if n < 3 else 42}\n" for n in range(9)]
    site.load("Batch,Mix code,Class,Specimen,Cast date,28 days\n" + "".join(rows))
    for query in ({}, {"start": "2025-03-03"}):
        page = shown(site, "/quality/conformity", **query)
        failure = page.partition("mean: 30.0 MPa against 34.0 2025-03-01 to 2025-03-03")[2]
        assert re.findall(r"P\d", failure)[:3] == ["P0", "P1", "P2"]


def test_the_review_and_the_documents_take_what_was_typed(site):
    table = simulated.producer(400, seed=3).assign(client=lambda t: t["source"].str[-1] + " Ltd")
    site.load(csv_of(table))
    code = table["mix_code"].mode()[0]
    submit(site, "/settings", risk=10, producer="Example Readymix").raise_for_status()
    submit(site, "/mix", code=code, delivered_m3=9000, **{"was.code": code}).raise_for_status()
    page = shown(site, "/quality/review", source="Plant A")
    assert f"Plant A {code}" in page and f"Plant B {code}" not in page and "a year" in page
    assert (
        "To batch" in pd.ExcelFile(io.BytesIO(site.client.get("/review.xlsx").content)).sheet_names
    )
    assert "Example Readymix" in shown(site, "/submittal.html", mix_code=code)
    assert "filter" in reason_of(site.client.get("/submittal.html"), 422)
    report = shown(site, "/client-report.html", client="A Ltd")
    ours, theirs = (table["batch"][table["client"] == name].iloc[0] for name in ("A Ltd", "B Ltd"))
    assert ours in report and theirs not in report
    period = {"client": "A Ltd", "since": "2025-10-01"}
    assert site.client.get("/client-report.html?client=A+Ltd&start=2025-10-01").text == (
        client_report(site.register(), producer="Example Readymix", **period)
    )
    for path in ("/conformity-grid.html", "/report.html"):
        page = shown(site, path, source="Plant A")
        assert code in page and "Plant B" not in page
    assert "Slag" in shown(site, "/quality/cards")


def test_the_parts_and_the_filter_follow_each_change(site):
    rows = [f"P{n},M1,C25/30,cube,2025-03-{n + 1:02},42\n" for n in range(6)]
    site.load("Batch,Mix code,Class,Specimen,Cast date,28 days\n" + "".join(rows))
    before = shown(site, "/quality/conformity")
    assert "does not conform" not in before and "North" not in shown(site, "/quality")
    specimen = site.get("batches/P5")["specimens"][0]["id"]
    site.patch(f"measurements/{specimen}", strength_mpa=20).raise_for_status()
    assert "one result: 20.0 MPa against 26.0" in shown(site, "/quality/conformity")
    submit(site, f"/undo/{site.get('status')['revision']}").raise_for_status()
    assert shown(site, "/quality/conformity") == before
    site.patch("batches/P0", source="North").raise_for_status()
    assert "North" in shown(site, "/quality")


def test_a_sliders_move_gets_the_whole_pages_figures_without_its_lists(fitted):
    query = {"units": "si", "code": "P101", **amounts(RECIPE)}
    whole, part = (
        fitted.client.get("/mix", params=query, headers=headers).text
        for headers in ({}, {"Curecast-Part": "1"})
    )
    figures = [re.search('id="readout".*?class="legend"', page, re.S)[0] for page in (whole, part)]
    assert figures[0] == figures[1] and "Strength at 28 days" in figures[0]
    assert 'class="filter"' in whole and 'class="filter"' not in part
