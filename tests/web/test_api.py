"""The REST API."""

import asyncio
from datetime import date, timedelta

import httpx
import pytest
from web.sites import csv_of

import curecast
from curecast.api.due import due
from curecast.api.forecast import forecast
from curecast.register import simulated
from curecast.web.board import Adviser

RECIPE = {"cement": 350, "water": 175, "fine_aggregate": 800, "coarse_aggregate": 1050}


def width(forecast):
    return forecast["upper_mpa"] - forecast["lower_mpa"]


def test_the_board_gives_the_librarys_forecasts_riskiest_first(fitted, register_table):
    register = curecast.read(register_table)
    expected = forecast(register).table.set_index("batch")
    board = fitted.get("forecasts")["items"]
    assert {row["batch"] for row in board} == set(expected.index[expected["status"] == "pending"])
    for row in board:
        for name in ("mean_mpa", "lower_mpa", "upper_mpa", "p_meets"):
            assert row[name] == pytest.approx(expected.loc[row["batch"], name], rel=1e-4)
    chances = [row["p_meets"] for row in board]
    assert chances == sorted(chances)


def test_each_test_narrows_the_forecast_and_is_kept_in_the_history(fitted):
    added = fitted.post("batches", batch="N/1", recipe=RECIPE, strength_class="c30/37")
    first = added.json()["forecast"]
    assert (added.status_code, first["stage"], first["required_mpa"]) == (201, "recipe", 37)
    fitted.post("measurements", batch="N/1", slump_mm=120)
    expected = fitted.get("forecasts/N/1", age=7)[0]["mean_mpa"]
    low = fitted.post("measurements", batch="N/1", age_days=7, strength_mpa=expected - 3)
    last = low.json()["forecast"]
    assert width(last) < width(first) and last["mean_mpa"] < first["mean_mpa"]

    fitted.refit()
    fitted.post("measurements", batch="N/1", age_days=14, strength_mpa=expected + 2)
    history = fitted.get("batches/N/1")["forecasts"]
    assert [(row["stage"], row["model"]) for row in history] == [
        ("recipe", 1),
        ("fresh tests", 1),
        ("7-day result", 1),
        ("14-day result", 2),
    ]
    assert history[0]["mean_mpa"] == first["mean_mpa"]


def test_a_batch_leaves_the_board_with_its_result_and_returns_if_that_is_void(fitted):
    name = fitted.untested()["batch"]
    done = fitted.post("measurements", batch=name, age_days=28, strength_mpa=5).json()["forecast"]
    assert (done["measured_mpa"], done["advice"]) == (5, "investigate")
    assert fitted.get("forecasts", q=name)["total"] == 0
    fitted.patch(
        f"measurements/{fitted.get('measurements', batch=name)['items'][0]['id']}", void=True
    )
    assert fitted.get("forecasts", q=name)["total"] == 1


def test_a_batch_long_past_its_test_is_listed_apart(fitted):
    before = fitted.get("forecasts")["total"]
    fitted.post("batches", batch="Lost", recipe=RECIPE, cast_date="2025-01-06")
    overdue = [row["batch"] for row in fitted.get("forecasts", status="overdue")["items"]]
    assert "Lost" in overdue and fitted.get("forecasts")["total"] == before


def test_a_repeated_post_is_safe_and_equal_specimens_are_kept(site):
    assert [site.post("batches", batch="P1", mix_code="M").status_code for _ in "12"] == [201, 200]
    result = {"batch": "P1", "age_days": 7, "strength_mpa": [30, 30]}
    assert [site.post("measurements", **result).status_code for _ in "12"] == [201, 200]
    assert site.strengths("P1") == [(7, 30)] * 2
    third = result | {"strength_mpa": 30, "key": "press 2"}
    assert [site.post("measurements", **third).status_code for _ in "12"] == [201, 200]
    assert site.strengths("P1") == [(7, 30)] * 3
    assert site.post("measurements", **third | {"age_days": 8}).status_code == 409
    assert site.post("batches", batch="P1", mix_code="Other").status_code == 409


def test_a_correction_keeps_the_old_value_and_a_late_repeat_does_not_bring_it_back(site):
    site.post("batches", batch="P1", slump_mm=90)
    result = {"batch": "P1", "age_days": 7, "strength_mpa": 13.0}
    site.post("measurements", **result)
    site.patch("measurements/1", strength_mpa=31.0, reason="digits swapped")
    site.post("measurements", batch="P1", slump_mm=95)
    site.post("measurements", **result)
    assert site.strengths("P1") == [(7, 31)]
    kept = [(c["field"], c["old"], c["reason"]) for c in site.get("batches/P1")["corrections"]]
    assert kept == [("strength_mpa", 13, "digits swapped"), ("slump_mm", 90, "")]


@pytest.mark.parametrize(
    ("path", "body", "status", "field"),
    [
        ("measurements", {"batch": "nobody", "slump_mm": 90}, 404, "batch"),
        ("measurements", {"batch": "P1", "slump_mm": -1}, 422, "slump_mm"),
        ("measurements", {"batch": "P1", "slump_mm": True}, 422, "slump_mm"),
        ("measurements", {"batch": "P1", "slump": 90}, 422, "slump"),
        ("measurements", {"batch": "P1", "age_days": 0, "strength_mpa": 30}, 422, "age_days"),
        ("measurements", {"batch": "P1", "age_days": 7, "strength_mpa": 4000}, 422, "strength_mpa"),
        ("measurements", {"batch": "P1", "strength_mpa": 30}, 422, "age_days"),
        ("measurements", {"batch": "P1"}, 422, "body"),
        ("batches", {"batch": " "}, 422, "batch"),
        ("batches", {"batch": "P2", "cast_date": "31/02/2025"}, 422, "cast_date"),
        ("batches", {"batch": "P2", "strength_class": "strong"}, 422, "strength_class"),
        ("batches", {"batch": "P2", "recipe": {"cemnt": 300}}, 422, "recipe.cemnt"),
        ("batches", {"batch": "P2", "recipe": {"water": -1}}, 422, "recipe.water"),
        ("forecasts", {"batches": [{}]}, 409, "model"),
        ("designs", {"required_mpa": 40}, 422, "requirements"),
        ("imports/7/confirm", {}, 404, "id"),
    ],
)
def test_bad_input_names_its_field_and_stores_nothing(site, path, body, status, field):
    site.post("batches", batch="P1")
    response = site.post(path, **body)
    (error,) = response.json()["errors"]
    assert (response.status_code, error["field"]) == (status, field)
    assert len(error["reason"]) > 10
    assert site.get("status")["revision"] == 1


@pytest.mark.parametrize(
    "content",
    [b"{", b"[" * 100_000, b"\xff", b'{"batch":"P","slump_mm":NaN}', b'{"batch":"P","\\ud800":1}'],
    ids=["cut short", "nested", "not text", "not a number", "half a character"],
)
def test_a_damaged_body_is_the_senders_fault(site, content):
    headers = {"content-type": "application/json"}
    response = site.client.post("/api/batches", content=content, headers=headers)
    assert response.status_code in (400, 422) and response.json()["errors"]


@pytest.mark.parametrize("path", ["batches", "measurements", "forecasts"])
def test_pages_of_a_list_join_up(fitted, path):
    whole = fitted.get(path, limit=1000)
    pages = [fitted.get(path, limit=7, offset=at) for at in range(0, whole["total"], 7)]
    assert [item for page in pages for item in page["items"]] == whole["items"] != []
    assert fitted.client.get(f"/api/{path}?limit=1001").json()["errors"][0]["field"] == "limit"


def test_search_takes_its_words_as_text(site):
    for name, place in (("P1", "50% of slab"), ("P2", "500 of slab"), ("P3", "Süd wall")):
        site.post("batches", batch=name, location=place)
    found = {q: site.get("batches", q=q)["total"] for q in ("50%", "SLAB of", "süd", "' OR 1=1")}
    assert found == {"50%": 1, "SLAB of": 2, "süd": 1, "' OR 1=1": 0}


def test_candidates_are_forecast_and_not_stored(fitted):
    tested = {"recipe": RECIPE, "results": [{"age_days": 7, "strength_mpa": 33}]}
    before = fitted.get("status")["revision"]
    rows = fitted.post("forecasts", batches=[{"recipe": RECIPE}, tested], ages=[28, 56]).json()
    assert [(row["batch"], row["age_days"]) for row in rows] == [
        (name, age) for name in "12" for age in (28, 56)
    ]
    assert width(rows[2]) < width(rows[0])
    assert fitted.get("status")["revision"] == before


def test_forecasts_that_share_a_call_are_those_of_each_alone(fitted, monkeypatch):
    fitted.client.put("/api/settings", json={"strength_class": "C30/37"})
    extras = [{}, {"specimen": None}, {"strength_class": "C50/60"}, {"cast_date": "2020-01-06"}]
    extras += [{"results": [{"age_days": 7, "strength_mpa": 12}]}, {"source": "Elsewhere"}]
    bodies = [
        {"batches": [{"recipe": RECIPE | {"water": 160 + n}, **x}]} for n, x in enumerate(extras)
    ]
    alone = [fitted.post("forecasts", **body).json()[0] for body in bodies]
    calls, forecast = [], Adviser.forecast
    monkeypatch.setattr(Adviser, "forecast", lambda *given: calls.append(1) or forecast(*given))

    async def together():
        transport = httpx.ASGITransport(fitted.client.app)
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await asyncio.gather(*(client.post("/api/forecasts", json=b) for b in bodies))

    assert [one.json()[0] for one in asyncio.run(together())] == [*map(pytest.approx, alone)]
    assert len(calls) < len(bodies)


def test_settings_judge_only_batches_with_no_class_of_their_own(fitted):
    fitted.post("batches", batch="N1", recipe=RECIPE)
    own = fitted.untested()
    assert fitted.get("forecasts/N1")[0]["p_meets"] is None
    fitted.client.put("/api/settings", json={"strength_class": "C80/95"}).raise_for_status()
    assert fitted.get("forecasts/N1")[0]["required_mpa"] == 95
    assert fitted.get(f"forecasts/{own['batch']}")[0] == pytest.approx(own)


def test_a_design_meets_its_requirement_on_the_serving_model(fitted):
    found = fitted.post("designs", required_mpa=35, n=1, unavailable=["fly_ash"]).json()
    (mix,) = found["mixes"]
    assert mix["p_meets"] >= 0.9 and mix["fly_ash"] == 0
    candidate = {
        "recipe": {name: mix[name] for name in found["materials"]},
        "source": mix["source"],
    }
    forecast = fitted.post("forecasts", batches=[candidate]).json()[0]
    assert forecast["mean_mpa"] == pytest.approx(mix["mean_mpa"], rel=0.03)


def test_a_design_takes_the_librarys_requirements_and_words_its_refusals_as_fields(fitted):
    asked = {"required": ["20@7", "35"], "bounds": {"w/b": [None, 0.5]}, "age_days": None, "n": 1}
    (mix,) = fitted.post("designs", **asked).raise_for_status().json()["mixes"]
    assert mix["water_binder_ratio"] <= 0.5
    (error,) = fitted.post("designs").json()["errors"]
    assert '"required": 40' in error["reason"] and "--" not in error["reason"]
    assert fitted.post("designs", required=5000, units="us").json()["errors"][0]["field"] == "units"


def test_the_due_tests_are_the_librarys(site):
    table = simulated.producer(400, seed=3, last_date=date.today() - timedelta(2))
    site.load(csv_of(table))
    tests, answer = due(table).table, site.get("due", limit=1000)["items"]
    assert sorted((t["batch"], t["age_days"], t["days_late"]) for t in answer) == sorted(
        zip(tests["batch"], tests["age_days"], tests["days_late"], strict=True)
    )
    code = tests["mix_code"].iloc[0]
    assert site.get("due", mix_code=code)["total"] == (tests["mix_code"] == code).sum()


def test_openapi_lists_the_api_and_no_page_that_needs_a_network(site):
    paths = site.client.get("/openapi.json").json()["paths"]
    for name in ("batches", "measurements", "forecasts", "imports", "designs"):
        assert "4XX" in paths[f"/api/{name}"]["post"]["responses"]
    assert all(path.startswith("/api/") for path in paths)
    assert site.client.get("/docs").status_code == 404
