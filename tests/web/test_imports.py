"""Importing, and above all importing again."""

import io
import random
import re
from copy import deepcopy

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from web.sites import Site, csv_of

import curecast
from curecast.reader.reading import Upload
from curecast.register.writing import to_xlsx
from curecast.web.importing.merging import Merge
from curecast.web.store.records import Batch, Specimen

WEEK_1 = """\
Batch,Cast date,Cement,Water,Slump,7 days,28 days 1,28 days 2
P1,2025-03-03,300,170,90,24.0,35.0,35.0
P2,2025-03-04,320,170,100,27.0,38.0,39.5
P3,2025-03-05,340,170,110,30.0,42.0,41.0
P4,2025-03-06,360,170,120,33.0,,
P5,2025-03-07,380,170,,,,
"""
WEEK_2 = (
    WEEK_1.replace("33.0,,", "33.0,45.0,46.0").replace("38.0,39.5", "38.0,38.5")
    + "P6,2025-03-10,300,175,95,,,\n"
)


def changes(report):
    return {name: count for name, count in report["counts"].items() if count}


def without(text, *columns):
    return pd.read_csv(io.StringIO(text)).drop(columns=list(columns))


def pairs(draft):
    return sorted((one["stored"]["batch"], one["in_file"]["batch"]) for one in draft["questions"])


def answered(site, content, answer):
    draft = site.upload(content).json()
    site.patch(f"imports/{draft['id']}", answers={q["key"]: answer for q in draft["questions"]})
    return site.post(f"imports/{draft['id']}/confirm").raise_for_status().json()


def stored_alone(site, content):
    with Site(site.path.with_name("alone.sqlite")) as other:
        other.load(content)
        return other.register().to_frame()


def test_a_draft_changes_nothing_until_it_is_confirmed_and_then_only_once(site):
    draft = site.upload(WEEK_1).json()
    assert changes(draft) == {"new_batches": 5, "new_specimens": 10}
    assert site.get("batches")["total"] == 0
    for _ in range(2):
        assert site.post(f"imports/{draft['id']}/confirm").json()["confirmed_at"]
        assert site.get("measurements")["total"] == 10
    assert site.strengths("P1") == [(7, 24), (28, 35), (28, 35)]


def test_the_same_file_again_changes_nothing(site):
    site.load(WEEK_1)
    revision = site.get("status")["revision"]
    assert changes(site.load(WEEK_1, "copy.csv")) == {"unchanged_batches": 5}
    assert site.get("status")["revision"] == revision


def test_next_week_adds_what_is_new_and_keeps_what_it_corrects(site):
    site.load(WEEK_1)
    report = site.load(WEEK_2)
    expected = {"new_batches": 1, "new_specimens": 2, "corrected": 1, "unchanged_batches": 3}
    assert changes(report) == expected
    first = report["changes"][0]
    assert (first["kind"], first["batch"], first["old"], first["new"]) == (
        "corrected",
        "P2",
        39.5,
        38.5,
    )
    assert site.strengths("P2") == [(7, 27), (28, 38), (28, 38.5)]
    assert [(c["old"], c["new"]) for c in site.get("batches/P2")["corrections"]] == [(39.5, 38.5)]


@pytest.mark.parametrize("missing", [("Batch",), ("Batch", "Cast date")])
def test_rows_with_no_names_are_recognised_wherever_they_move(site, missing):
    site.load(csv_of(without(WEEK_1, *missing)))
    *_, third, fourth, fifth = (batch["batch"] for batch in site.get("batches")["items"])
    site.post("measurements", batch=fifth, age_days=3, strength_mpa=25.0)
    week_2 = without(WEEK_2.replace(",340,", ",345,"), *missing)[::-1]
    report = site.load(csv_of(week_2))
    assert (report["counts"]["new_batches"], report["counts"]["corrected"]) == (1, 2)
    assert site.get(f"batches/{third}")["recipe"]["cement"] == 345
    assert site.strengths(fourth) == [(7, 33), (28, 45), (28, 46)]
    assert site.get(f"batches/{fifth}")["recipe"]["cement"] == 380
    assert site.strengths(fifth) == [(3, 25)]
    assert changes(site.load(csv_of(week_2))) == {"unchanged_batches": 6, "kept": 1}


def test_row_numbers_that_shift_do_not_pass_results_to_other_batches(site):
    site.load(csv_of(without(WEEK_1, "Batch").assign(Batch=range(1, 6))))
    rows = without(WEEK_2, "Batch").iloc[[5, 0, 1, 2, 3, 4]]
    draft = site.upload(csv_of(rows.assign(Batch=range(1, 7)))).json()
    assert pairs(draft) == [("1", "2"), ("3", "4"), ("4", "5")] and not draft["counts"]["corrected"]


def test_a_lone_row_with_no_name_is_recognised_when_it_moves(site):
    header, *rows = WEEK_1.replace("P2", "").splitlines()
    site.load("\n".join([header, *rows]))
    assert changes(site.load("\n".join([header, *rows[::-1]]))) == {"unchanged_batches": 5}


def test_batches_take_the_names_that_a_later_file_gives_them(site):
    site.load(csv_of(without(WEEK_1, "Batch")))
    assert site.load(WEEK_1)["counts"]["new_batches"] == 0
    assert site.strengths("P4") == [(7, 33)]


def test_a_further_trial_of_a_recipe_is_not_taken_for_a_correction(site):
    header = "Cement,Water,28 days\n"
    site.load(header + "300,170,35\n320,170,38\n340,170,42\n")
    assert changes(site.load(header + "300,170,33\n"))["new_batches"] == 1
    assert site.strengths("1") == [(28, 35)]


def test_what_was_typed_survives_a_file_that_lacks_it_and_is_not_doubled_by_one_that_has_it(site):
    site.load(WEEK_1)
    site.post("measurements", batch="P5", slump_mm=130)
    site.post("measurements", batch="P4", age_days=28, strength_mpa=[45.0, 46.0])
    assert changes(site.load(WEEK_1))["kept"] == 2
    assert site.load(WEEK_2)["counts"]["new_specimens"] == 0
    assert site.strengths("P4") == [(7, 33), (28, 45), (28, 46)]
    assert site.get("batches/P5")["slump_mm"] == 130


@pytest.mark.parametrize(
    ("answer", "strengths", "flagged"),
    [
        ("same", [45.04, 46.3], 0),
        ("different", [45, 45.04, 46, 46.3], 0),
        ("", [45, 45.04, 46, 46.3], 1),
    ],
)
def test_typed_cubes_that_a_file_gives_to_one_more_decimal_are_a_question(
    site, answer, strengths, flagged
):
    site.load(WEEK_1)
    site.post("measurements", batch="P4", age_days=28, strength_mpa=[45.0, 46.0])
    finer = WEEK_2.replace("45.0,46.0", "45.04,46.3")
    assert len(answered(site, finer, answer)["questions"]) == 2
    assert [mpa for age, mpa in site.strengths("P4") if age == 28] == strengths
    assert site.get("batches", only="flagged")["total"] == flagged
    assert not site.upload(finer).json()["questions"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("P2,", "P20,"), ("P5,", "P50,"), ("2025-03-04", "2025-04-03"), ("2025-03-07", "2025-03-08")],
)
def test_a_typo_that_is_mended_in_a_name_or_a_date_is_a_question(site, old, new):
    site.load(WEEK_1)
    mended = WEEK_1.replace(old, new)
    assert len(answered(site, mended, "same")["questions"]) == 1
    assert site.register().to_frame().equals(stored_alone(site, mended))


def test_an_import_that_nobody_sees_keeps_both_and_flags_them(site):
    site.load(WEEK_1)
    done = site.upload(WEEK_1.replace("P2,", "P20,"), confirm="true").json()
    (flagged,) = site.get("batches", only="flagged")["items"]
    assert (done["counts"]["flagged"], flagged["batch"]) == (1, "P20") and "'P2'" in flagged["flag"]
    assert site.strengths("P2") == site.strengths("P20") != []


def test_a_batch_is_its_plant_name_and_day(site):
    header = "Batch,Plant,Cast date,Mix code,7 day,28 day\n"
    rows = ["1,North,2025-11-02,M1,22,33", "1,South,2025-11-02,M1,25,38", "1,North,2026-11-02,M1,,"]
    for row in rows * 2:
        assert not site.upload(header + row, confirm="true").json()["questions"]
    expected = [[(7, 22), (28, 33)], [(7, 25), (28, 38)], []]
    assert [site.strengths(b["batch"]) for b in site.get("batches")["items"]] == expected
    assert changes(site.load(header + "\n".join(rows[::-1]))) == {"unchanged_batches": 3}

    undated = "Batch,Plant,56 day\n1,{},44\n".format
    assert pairs(site.upload(undated("North")).json()) == [("1 (3)", "1")]
    assert site.upload(undated("South")).json()["changes"][0]["batch"] == "1 (2)"


@pytest.mark.parametrize(
    ("stored", "given"),
    [
        (
            "Batch,Cast date,28 day\n1,2025-11-02,33",
            "Batch,Plant,Cast date,28 day\n1,South,2025-11-02,38",
        ),
        ("Batch,Mix code,28 day\n1,M1,33", "Batch,Mix code,Cast date,28 day\n1,M1,2026-11-02,"),
        ("Batch,Mix code,28 day\n1,M1,33", "Batch,Mix code,7 day\n1,M2,20"),
    ],
)
def test_a_namesake_that_lacks_a_plant_or_a_date_and_disagrees_is_a_question(site, stored, given):
    site.load(stored)
    assert pairs(site.upload(given, confirm="true").json()) == [("1", "1")]
    assert site.strengths("1") == [(28, 33)]


def test_a_file_of_the_last_few_weeks_tests_keeps_a_failure_that_has_dropped_out_of_it(site):
    rest = "P2,28,41\nP3,28,42\nP4,28,43\n"
    for first in ("P1,28,19\n", "P1,56,38\n"):
        done = site.load(f"batch,age_days,strength_mpa\n{first}{rest}")
    assert done["version_of"] and site.strengths("P1") == [(28, 19), (56, 38)]


CUBES = "Batch,Cube no,Cast date,Test date,Strength\n"
FIRST_CUBES = CUBES + (
    "A,A1,2026-11-02,2026-11-09,28\nA,A2,2026-11-02,2026-11-30,31\nB,B1,2026-11-03,2026-11-10,25\n"
)


@pytest.mark.parametrize("unlabelled", [(), ("Cube no",)])
def test_a_file_of_new_cubes_never_replaces_a_failed_one(site, unlabelled):
    later = CUBES + "A,A3,2026-11-02,2026-11-30,41\nB,B2,2026-11-03,2026-12-01,44\n"
    for text in (FIRST_CUBES, later, later):
        site.upload(csv_of(without(text, *unlabelled)), "cubes.csv", confirm="true")
    assert site.strengths("A") == [(7, 28), (28, 31), (28, 41)]


def test_a_specimen_is_its_own_id(site):
    site.load(FIRST_CUBES)
    site.load(CUBES + "A,A3,2026-11-02,2026-11-30,31\n", "equal cube.csv")
    assert site.strengths("A") == [(7, 28), (28, 31), (28, 31)]
    other = site.upload(CUBES + "A,A2,2026-11-02,2026-11-30,39\n", "other.csv").json()
    assert other["questions"][0]["stored"]["specimen_id"] == "A2" and not other["version_of"]
    site.load(FIRST_CUBES.replace("11-30,31", "12-01,32"))
    assert site.strengths("A") == [(7, 28), (28, 31), (29, 32)]


def test_another_file_corrects_nothing_unless_it_is_said_to_be_a_new_version(site):
    site.load(WEEK_1)
    other = WEEK_1.splitlines()[0] + "\nP1,2025-03-03,300,190,90,24.0,35.0,36.0\n"
    draft = site.upload(other, "other.csv").json()
    assert changes(draft) == {"new_specimens": 1, "kept": 1, "batches_not_in_file": 4}
    said = site.patch(f"imports/{draft['id']}", answers={"version": "same"}).json()
    assert changes(said) == {"corrected": 2, "batches_not_in_file": 4}


def test_a_list_of_invoices_is_refused(site):
    invoices = "ID,Item,Qty,Price\nINV-1,Gloves,10,4.5\nINV-2,Moulds,3,55\n"
    assert site.upload(invoices, confirm="true").status_code == 422


def test_results_move_when_their_column_is_read_at_another_age(site):
    text = "Batch,Cement,Water,28 days\nA,300,170,25\nB,320,170,28\n"
    site.load(text)
    site.load(text, columns={"28 days": "strength_7d"})
    assert (site.strengths("A"), site.get("measurements")["total"]) == ([(7, 25)], 2)


@pytest.mark.parametrize(("unit", "first"), [("psi", (5800, 5500)), ("kgf/cm2", (400, 380))])
def test_a_remembered_unit_that_no_longer_fits_stops_the_import(site, unit, first):
    text = "Batch,Age,Strength\n{}1,28,{}\n{}2,28,{}\n".format
    site.load(text("A", first[0], "A", first[1]), columns={"Strength": f"strength_mpa[{unit}]"})
    draft = site.upload(text("B", 40, "B", 42)).json()
    assert "'Strength'" in draft["problems"][0] and "--" not in draft["problems"][0]
    assert site.upload(text("B", 40, "B", 42), confirm="true").status_code == 422
    site.load(text("B", 40, "B", 42), columns={"Strength": "strength_mpa[MPa]"})
    assert site.strengths("B1") == [(28, 40)]


def test_a_new_sheet_is_offered_until_it_is_read(site):
    months = {
        name: without(WEEK_1).assign(Batch=lambda t, n=name: n + t["Batch"]) for name in "JFM"
    }
    site.load(to_xlsx({name: months[name] for name in "JF"}), "year.xlsx", sheet="F")
    for _ in range(2):
        assert "left out: M." in site.load(to_xlsx(months), "year.xlsx")["notes"][0]
    draft = site.upload(to_xlsx(months), "year.xlsx").json()
    assert "M (new)" in site.client.get(f"/import/{draft['id']}").text
    assert changes(site.patch(f"imports/{draft['id']}", sheet="M").json())["new_batches"] == 5


def test_only_the_draft_that_was_shown_is_confirmed(site):
    id = site.upload(WEEK_1).json()["id"]

    def shown():
        page = site.client.get(f"/import/{id}").text
        assert "P1 · P2 · P3" in page
        return {"seen": re.search(r'name="seen" value="(\w+)"', page)[1]}

    stale = shown()
    site.patch(f"imports/{id}", columns={"7 days": "strength_3d"})
    assert site.client.post(f"/import/{id}/confirm", data=stale).status_code == 409
    site.client.post(f"/import/{id}/confirm", data=shown(), follow_redirects=False)
    assert site.strengths("P4") == [(3, 33)]


def test_a_draft_can_be_discarded_and_an_import_cannot(site):
    draft, done = site.upload(WEEK_2).json(), site.load(WEEK_1)
    assert site.post(f"imports/{draft['id']}/undo").status_code == 409
    assert [site.client.delete(f"/api/imports/{i['id']}").status_code for i in (draft, done)] == [
        204,
        422,
    ]
    assert [row["id"] for row in site.get("imports")["items"]] == [done["id"]]


def test_a_file_does_not_undo_corrections_made_in_the_app(site):
    site.load(WEEK_1)
    seven, low, _ = site.get("batches/P2")["specimens"]
    site.patch(f"measurements/{seven['id']}", strength_mpa=27.5)
    site.patch(f"measurements/{low['id']}", void=True)
    site.patch("batches/P2", recipe={"water": 180})
    assert changes(site.load(WEEK_1)) == {"kept": 3, "unchanged_batches": 5}
    assert site.strengths("P2") == [(7, 27.5), (28, 39.5)]
    site.load(WEEK_1.replace("320,170", "320,185"))
    assert site.get("batches/P2")["recipe"]["water"] == 185


def test_a_result_moved_to_its_right_row_is_void_on_the_wrong_one(site):
    site.load(WEEK_1)
    moved = WEEK_1.replace("120,33.0", "120,").replace("380,170,,", "380,170,,33.0")
    assert changes(site.load(moved)) == {"withdrawn": 1, "new_specimens": 1, "unchanged_batches": 3}
    assert (site.strengths("P4"), site.strengths("P5")) == ([], [(7, 33)])
    assert site.get("batches/P4")["specimens"][0]["strength_mpa"] == 33
    site.load(WEEK_1)
    assert (site.strengths("P4"), site.strengths("P5")) == ([(7, 33)], [])


def test_a_file_of_only_this_weeks_tests_takes_nothing_away(site):
    header = "batch,age_days,strength_mpa\n"
    site.load(header + "P1,7,24\nP2,7,27\nP3,7,30\n")
    site.load(header + "P1,28,35\nP2,28,27\n")
    assert [site.strengths(name) for name in ("P1", "P2", "P3")] == [
        [(7, 24), (28, 35)],
        [(7, 27), (28, 27)],
        [(7, 30)],
    ]


def test_a_name_used_again_for_another_batch_overwrites_nothing(site):
    site.load(WEEK_1)
    other_job = WEEK_1.splitlines()[0] + "\nP1,2025-09-01,420,160,80,40.0,55.0,56.0\n"
    for _ in range(2):
        site.load(other_job)
    assert site.get("batches")["total"] == 6
    assert (site.strengths("P1")[0], site.strengths("P1 (2)")[0]) == ((7, 24), (7, 40))


AMBIGUOUS = "Batch,Cement,FA,Water,28 days\nA,300,400,170,35\nB,320,380,170,38\n"


def test_a_corrected_column_is_remembered(site):
    draft = site.upload(AMBIGUOUS).json()
    assert "sand or fly ash" in draft["problems"][0]
    assert site.post(f"imports/{draft['id']}/confirm").status_code == 422
    revised = site.patch(f"imports/{draft['id']}", columns={"FA": "fly_ash"}).json()
    assert not revised["problems"]
    site.post(f"imports/{draft['id']}/confirm")
    site.load(AMBIGUOUS + "C,340,360,170,40\n", "week 2.csv")
    site.load(AMBIGUOUS + "D,340,390,170,40\n", "week 3.csv")
    assert site.get("batches/D")["recipe"]["fly_ash"] == 390


def test_reading_a_column_anew_removes_what_it_was_misread_as(site):
    site.load(AMBIGUOUS, columns={"FA": "fly_ash"})
    site.load(AMBIGUOUS, columns={"FA": "fine_aggregate"})
    assert site.get("batches/A")["recipe"] == {"cement": 300, "water": 170, "fine_aggregate": 400}


def test_a_result_that_has_become_unreadable_is_shown_and_not_made_void(site):
    site.load(WEEK_1)
    smudged = WEEK_1.replace("38.0,39.5", "38.0,3?.5")
    assert "3?.5" in site.client.get(f"/import/{site.upload(smudged).json()['id']}").text
    site.load(smudged)
    assert len(site.strengths("P2")) == 3 and site.get("batches/P2")["unreadable"]
    site.load(WEEK_1)
    assert "unreadable" not in site.get("batches/P2")


def test_a_refused_file_leaves_no_trace(site):
    refused = site.upload(AMBIGUOUS, confirm="true")
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "file")
    assert site.get("batches")["total"] == site.get("imports")["total"] == 0


def test_the_fourteenth_of_lettered_mixes_is_a_batch(site):
    site.load("Batch,Cement,Water,28 days\nL,300,170,35\nM,320,170,38\nN,340,170,\n")
    assert site.get("batches/N")["recipe"]["cement"] == 340


def test_a_batch_with_too_many_specimens_is_refused(site):
    draft = site.upload("batch,age_days,strength_mpa\n" + "P1,28,35\n" * 501).json()
    assert "the limit is 500" in draft["problems"][0]


def test_the_export_imports_again_unchanged_here_and_elsewhere(site, tmp_path):
    own = {"Char": "addition:biochar", "Haul": "covariate:haul_km"}
    site.load(csv_of(without(WEEK_1).assign(Char=[0, 5, 10, 15, 20], Haul=12.5)), columns=own)
    site.post("batches", batch="=1+1", mix_code="@M", location="Süd <b>", specimen="cube 100")
    site.post("batches", batch="007", recipe={"cement": 300, "water": None, "slag": 50})
    site.post("measurements", batch="P5", age_days=0.75, strength_mpa=[9.1, 9.1], curing="site")
    site.post("batches", batch="Total")
    site.patch("measurements/1", void=True)
    workbook = site.client.get("/api/export.xlsx").content

    assert changes(site.load(workbook, "all.xlsx")) == {"unchanged_batches": 8}
    with Site(tmp_path / "elsewhere.sqlite") as other:
        other.load(workbook, "all.xlsx")
        for theirs in (other.register(), curecast.read(Upload("all.xlsx", workbook))):
            ours = site.register()
            assert (theirs.materials, theirs.covariates) == (ours.materials, ours.covariates)
            same = {"check_like": True, "check_dtype": False}
            pd.testing.assert_frame_equal(theirs.batches, ours.batches, **same)
            pd.testing.assert_frame_equal(theirs.specimens, ours.specimens, **same)


def test_the_export_keeps_the_requirements_and_the_corrections(site, tmp_path):
    site.load(WEEK_1)
    seven, low, _ = site.get("batches/P2")["specimens"]
    site.patch(f"measurements/{seven['id']}", strength_mpa=27.5, reason="misread")
    site.patch(f"measurements/{low['id']}", void=True)
    site.patch("batches/P2", recipe={"water": 180})
    site.post("batches/P3/rename", name="Wall")
    site.client.put("/api/settings", json={"strength_class": "C25/30", "risk": 0.02})
    with Site(tmp_path / "elsewhere.sqlite") as other:
        other.load(site.client.get("/api/export.xlsx").content, "all.xlsx")
        assert other.get("settings") == site.get("settings")
        assert changes(other.load(WEEK_1)) == {"kept": 3, "unchanged_batches": 5}
        assert other.strengths("P2") == [(7, 27.5), (28, 39.5)]
        assert "misread" in other.get("batches/P2")["corrections"][0]["reason"]


def test_the_export_also_shows_the_mixes_the_materials_and_what_was_removed(site, tmp_path):
    site.load(WEEK_1)
    site.client.delete("/api/batches/P1")
    mix = {"code": "M1", "plan": "7, 28", "recipe.cement": "330", "recipe.water": "170"}
    site.client.post("/mix", data=mix, follow_redirects=False)
    site.client.post("/materials", data={"name": "cement", "price_per_tonne": "120"})
    workbook = site.client.get("/api/export.xlsx").content
    sheets = pd.read_excel(io.BytesIO(workbook), None, engine="calamine")
    assert sheets["Removed"]["strength_mpa"].tolist() == [24, 35, 35]
    assert sheets["Mixes"].loc[0, ["recipe.cement", "plan"]].tolist() == [330, "7, 28"]
    assert sheets["Materials"].loc[0, "price_per_tonne"] == 120
    with Site(tmp_path / "elsewhere.sqlite") as other:
        assert changes(other.load(workbook, "all.xlsx")) == {"new_batches": 4, "new_specimens": 7}


def test_a_row_with_no_name_keeps_its_results_when_its_mix_is_mended(site):
    text = "Mix code,7 days,28 days\nM1,25,36\nM1,29,\nM2,31,44\nM2,30,43\n"
    site.load(text)
    done = site.load(text.replace("M1,25,36", "M3,25,36").replace("M1,29,", "M1,28.5,"))
    assert changes(done) == {"corrected": 2, "unchanged_batches": 2}


def test_many_nameless_rows_of_one_mix_are_each_found_again(site):
    def register(weeks):
        rows = [f"M1,{20 + n / 10},{30 + n / 10 if n < 40 * weeks else ''}" for n in range(80)]
        return "\n".join(["Mix code,7 days,28 days", *rows[:: 1 if weeks == 1 else -1]])

    site.load(register(1))
    assert changes(site.load(register(2))) == {"new_specimens": 40, "unchanged_batches": 40}
    assert site.strengths(site.get("batches")["items"][50]["batch"]) == [(7, 25), (28, 35)]


def test_part_of_a_register_imported_again_takes_no_correction_back(site):
    header, *rows = WEEK_1.splitlines()
    part = "\n".join([header, *rows[2:]])
    for text, name in ((WEEK_1, "all.csv"), (part, "part.csv")):
        site.load(text, name)
    site.load(WEEK_1.replace("42.0,41.0", "42.0,31.0"), "all.csv")
    assert not site.load(part, "part.csv")["counts"]["corrected"]
    assert (28, 31) in site.strengths("P3")


@settings(max_examples=60, derandomize=True)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_a_shuffled_and_grown_file_merges_to_exactly_that_file(seed, named, dated):
    """Few recipes, so that many batches look alike."""
    rng, inputs = random.Random(seed), {"cement": "cement", "water": "water"}
    truth = []
    for number in range(30):
        facts = {"cement": rng.choice([300.0, 320.0, 340.0]), "water": 170.0}
        facts |= {"cast_date": f"2025-03-{number + 1:02}"} if dated else {}
        results = [Specimen(age, round(rng.uniform(20, 50), 3)) for age in (7.0, 28.0, 28.0)]
        truth.append(Batch(f"P{number}", facts, results, named))
    stored = deepcopy(truth[:20])
    for number, batch in enumerate(stored, 1):
        known = batch.specimens[: 3 if number < 14 else rng.choice([0, 1])]
        batch.id = number
        batch.specimens = [s._replace(id=9 * number + i, import_id=1) for i, s in enumerate(known)]
    rng.shuffle(truth)
    for number, batch in enumerate(truth):
        batch.name = batch.name if named else f"P{number}"

    held = [range(s.id, s.id + 1) for batch in stored for s in batch.specimens]
    draft = {"file_name": "a.csv", "digest": "new", "attended": True}
    draft["options"] = {"columns": {}, "like": {}, "sheet": None}
    earlier = draft | {"digest": "old", "batches": [range(1, 21)], "specimens": held}
    merge = Merge(draft, {batch: batch.name * named for batch in truth}, stored, inputs, [earlier])
    after = {batch.name: batch for batch in (*stored, *merge.batches)}

    def content(batches):
        return sorted((str(b.facts), sorted(s[:5] for s in b.specimens)) for b in batches)

    assert content(after.values()) == content(truth)
    assert not merge.questions and not merge.counts["corrected"]


def year(weeks):
    """A batch a week, whose 28-day result comes four weeks later. P1's is corrected in week 6."""
    late = [f"{30 + n + (n == 1 and weeks > 5)}" if n + 4 <= weeks else "" for n in range(weeks)]
    rows = (f"P{n},2025-03-{n + 1:02},{20 + n},{late[n]}" for n in range(weeks))
    return "\n".join(["Batch,Cast date,7 days,28 days", *rows])


@pytest.mark.parametrize("weeks", [5, 17, 19])
def test_an_older_copy_of_a_register_takes_nothing_back(site, weeks):
    for text in (year(5), year(18), year(20)):
        site.upload(text, confirm="true")
    before = site.get("measurements")
    for _ in range(2):
        assert not site.upload(year(weeks), confirm="true").json()["version_of"]
        assert site.get("measurements") == before
    assert site.load(year(21).replace(",22,32", ",22,29"))["counts"]["corrected"] == 1


def test_an_older_copy_corrects_if_it_is_said_to_be_the_new_version(site):
    site.load(year(5)), site.load(year(6))
    said = site.patch(f"imports/{site.upload(year(5)).json()['id']}", answers={"version": "same"})
    assert (said.json()["counts"]["corrected"], said.json()["counts"]["withdrawn"]) == (1, 1)


def test_results_move_when_next_weeks_file_is_read_at_another_age(site):
    text = "Batch,Cement,Water,28 days\nA,300,170,25\nB,320,170,28\n"
    site.load(text)
    site.load(text + "C,340,170,31\n", columns={"28 days": "strength_7d"})
    assert (site.strengths("A"), site.get("measurements")["total"]) == ([(7, 25)], 3)


@pytest.mark.parametrize(("given", "asked"), [(39.46, 1), (40, 1), (39.8, 0)])
def test_a_result_that_another_file_rounds_otherwise_is_a_question(site, given, asked):
    site.load(WEEK_1)
    draft = site.upload(f"Batch,Age,Strength\nP2,7,27\nP2,28,{given}\n", "lab.csv").json()
    assert len(draft["questions"]) == asked


@pytest.mark.parametrize("south", ["1,2025-11-02,M1,25,38", "1,2025-11-02,M2,25,"])
def test_two_plants_that_name_no_plant_are_not_pooled_in_silence(site, south):
    header = "Batch,Cast date,Mix code,7 day,28 day\n"
    site.load(header + "1,2025-11-02,M1,22,33", "north.csv")
    assert pairs(site.upload(header + south, "south.csv", confirm="true").json()) == [("1", "1")]
    assert site.strengths("1") == [(7, 22), (28, 33)]


@pytest.mark.parametrize(
    ("row", "asked"),
    [("t 07,2025-03-03", 1), ("T-7,2025-03-02", 1), ("T-7,2024-03-03", 0), ("T-70,2025-03-03", 0)],
)
def test_a_typed_pour_that_a_file_spells_or_dates_a_little_otherwise_is_a_question(
    site, row, asked
):
    site.post("batches", batch="T-7", cast_date="2025-03-03")
    draft = site.upload(f"Batch,Cast date,7 days\n{row},21\n").json()
    assert len(draft["questions"]) == asked
