"""Undoing, removing, renaming and merging; the history; backups."""

import random
import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest
from web.sites import Site
from web.test_imports import WEEK_1, WEEK_2, changes

from curecast.web.store import batches, catalogue


def state(site):
    """All that is stored, but for the history and the batches' revisions."""
    with site.service.database.reading() as connection:
        held = batches.load(connection, removed_too=True)
        return (
            [(b.id, b.name, b.facts, b.specimens, b.flag, b.removed, b.merged_into) for b in held],
            connection.exec_driver_sql("SELECT count(*) FROM specimens").scalar(),
            batches.inputs(connection),
            catalogue.settings(connection),
            catalogue.load(connection, "mix"),
        )


def last_change(site):
    return site.get("changes", limit=1)["items"][0]


def names(site, **query):
    return [batch["batch"] for batch in site.get("batches", **query)["items"]]


def random_step(site, rng):
    stored = site.get("batches")["items"]
    name, other = (rng.choice(stored)["batch"] if stored else "P1" for _ in range(2))
    ids = [specimen["id"] for batch in stored for specimen in batch["specimens"]] or [1]

    def register():
        header, *rows = WEEK_2.splitlines()
        rows = rng.sample(rows, rng.randint(2, 6))
        old, new = rng.choice(
            [("P2", "P20"), ("27.0", "27.3"), (",170", ",175"), ("24.0", ""), ("", "")]
        )
        header = header.replace("Slump", rng.choice(["Slump", "Slump", "Slag"]))
        site.upload("\n".join([header, *rows]).replace(old, new), confirm="true")

    def mix():
        with site.service.database.writing("Saved a mix") as connection:
            content = rng.choice([None, {"plan": [7, 28]}, {"plan": [28], "a.b": {"c": 1}}])
            catalogue.save(connection, "mix", rng.choice("MN"), content)

    steps = [
        *[register] * 4,
        mix,
        lambda: site.post("batches", batch=f"P{rng.randint(4, 9)}", recipe={"fly_ash": 60}),
        lambda: site.post(
            "measurements", batch=name, age_days=7, strength_mpa=rng.choice([27, 30])
        ),
        lambda: site.patch(f"measurements/{rng.choice(ids)}", void=rng.random() < 0.7),
        lambda: site.patch(f"measurements/{rng.choice(ids)}", strength_mpa=rng.uniform(25, 40)),
        lambda: site.patch(f"batches/{name}", slump_mm=rng.choice([None, 70]), location="Wall"),
        lambda: site.client.delete(f"/api/batches/{name}"),
        lambda: site.post(f"batches/P{rng.randint(1, 6)}/restore"),
        lambda: site.post(f"batches/{name}/rename", name=f"P{rng.randint(1, 12)}"),
        lambda: site.post(f"batches/{name}/merge", name=other),
        lambda: site.client.put("/api/settings", json={"risk": rng.choice([0.02, 0.2])}),
    ]
    rng.choice(steps)()


@pytest.mark.parametrize("seed", range(8))
def test_random_imports_edits_and_undos_return_to_the_state_before(site, seed):
    rng, start, standing = random.Random(seed), state(site), []
    for _ in range(40):
        before, count = state(site), site.get("changes")["total"]
        if standing and rng.random() < 0.25:
            # Any earlier change, whatever came after it. Redoing it leaves no trace of the undo.
            if site.post(f"changes/{(id := rng.choice(standing))}/undo").is_success:
                site.post(f"changes/{id}/redo").raise_for_status()
        else:
            random_step(site, rng)
            if site.get("changes")["total"] > count:
                id, after = last_change(site)["id"], state(site)
                site.post(f"changes/{id}/undo").raise_for_status()
                assert state(site) == before
                if rng.random() < 0.8:
                    site.post(f"changes/{id}/redo").raise_for_status()
                    before, standing = after, [*standing, id]
        assert state(site) == before
    assert state(site) != start
    # In any order. One that would give two batches one name waits for another.
    while standing:
        id = rng.choice(standing)
        if site.post(f"changes/{id}/undo").is_success:
            standing.remove(id)
        else:
            assert id != standing[-1]
    assert state(site) == start


def test_undoing_an_import_keeps_what_was_typed_since_and_what_another_file_has(site):
    first = site.load(WEEK_1)
    site.post("measurements", batch="P5", age_days=7, strength_mpa=31)
    site.patch("measurements/1", void=True)
    header, _, second, *_ = WEEK_1.splitlines()
    site.load(f"{header}\n{second.replace('38.0,39.5', ',')}\n", "lab.csv")
    assert site.post(f"imports/{first['id']}/undo").json()["undone"]
    assert {name: site.strengths(name) for name in names(site)} == {
        "P2": [(7, 27)],
        "P5": [(7, 31)],
    }
    assert site.get("batches/P5")["recipe"] == {"cement": 380, "water": 170}


def test_undoing_a_new_version_brings_back_what_it_corrected(site):
    site.load(WEEK_1)
    second = site.load(WEEK_2)
    site.post("measurements", batch="P2", slump_mm=60)
    site.post(f"imports/{second['id']}/undo")
    assert site.strengths("P2") == [(7, 27), (28, 38), (28, 39.5)] and "P6" not in names(site)
    assert [c["field"] for c in site.get("batches/P2")["corrections"]] == ["slump_mm"]
    assert changes(site.load(WEEK_2))["new_batches"] == 1


def test_an_undone_import_leaves_the_board_and_the_model(fitted):
    assert fitted.get("forecasts")["total"]
    fitted.post("imports/1/undo").raise_for_status()
    assert fitted.get("forecasts")["total"] == 0
    fitted.refit()
    assert fitted.get("status")["model"]["results"] == 0


def test_next_weeks_file_respects_a_removal_a_new_name_and_a_merge(site):
    site.load(WEEK_1)
    assert site.client.delete("/api/batches/P1?reason=not+ours").status_code == 204
    site.post("batches/P2/rename", name="Wall/2").raise_for_status()
    site.post("batches/P4/merge", name="P5").raise_for_status()
    assert site.client.get("/api/batches/P1").status_code == 404
    assert site.get("measurements")["total"] == 7
    site.load(WEEK_2)
    assert names(site) == ["Wall/2", "P3", "P5", "P6"]
    assert site.strengths("Wall/2") == [(7, 27), (28, 38), (28, 38.5)]
    assert site.strengths("P5") == [(7, 33), (28, 45), (28, 46)]
    assert site.get("batches/P5")["recipe"]["cement"] == 380

    site.post("batches", batch="P1")
    assert site.post("batches/P1/restore").status_code == 409
    site.post("batches/P1/rename", name="P0")
    site.post("batches/P1/restore").raise_for_status()
    assert len(site.strengths("P1")) == 3


def test_merging_a_duplicate_counts_its_specimens_once(site):
    for text in (WEEK_1, WEEK_2.replace("P4,", "P40,")):
        site.upload(text, confirm="true")
    site.post("batches/P4/merge", name="P40")
    assert site.strengths("P40") == [(7, 33), (28, 45), (28, 46)]
    assert names(site, only="flagged") == []


def test_a_change_is_recorded_with_who_and_why_and_shown_as_text(site):
    site.client.cookies["curecast_name"] = quote("Zoë <b>")
    site.load(WEEK_1)
    site.patch("measurements/1", strength_mpa=25, reason="<i>misread")
    change = last_change(site)
    assert (change["who"], change["reason"]) == ("Zoë <b>", "<i>misread") and "P1" in change["what"]
    page = site.client.get("/history?q=misread").text
    assert "Zoë &lt;b&gt;" in page and "24.0 MPa → 25.0 MPa" in page and "Imported" not in page
    site.client.post(f"/history/{change['id']}/undo", headers={"Curecast-Name": "press 2"})
    undo = last_change(site)
    assert (undo["who"], site.strengths("P1")[0]) == ("press 2", (7, 24))
    assert site.post(f"changes/{undo['id']}/undo").status_code == 409


def restore(site, content):
    return site.client.post("/api/restore", files={"file": ("backup.sqlite", content)})


def test_a_backup_restores_everything_and_the_restore_can_be_taken_back(fitted, tmp_path):
    fitted.patch("measurements/1", void=True, reason="dropped")
    fitted.client.put("/api/settings", json={"producer": "Acme"})
    fitted.upload(WEEK_1)
    backup = fitted.client.get("/api/backup").content
    with Site(tmp_path / "other.sqlite") as other:
        other.load(WEEK_2)
        before = state(other)
        restore(other, backup).raise_for_status()
        assert state(other) == state(fitted)
        for path in ("imports", "forecasts"):
            assert other.get(path) == fitted.get(path)
        assert other.get("changes")["items"][1:] == fitted.get("changes")["items"]
        other.post("changes/2/undo").raise_for_status()
        assert not other.get("measurements")["items"][0]["void"]
        other.client.post("/history/go-back")
        assert state(other) == before


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        WEEK_1.encode(),
        slice(20_000),
        "CREATE TRIGGER t AFTER INSERT ON changes BEGIN DELETE FROM specimens; END",
        "ALTER TABLE models ADD COLUMN big AS (zeroblob(9))",
        "DROP TABLE shelf",
        "UPDATE curecast_schema SET version_num = '99'",
        "UPDATE specimens SET strength_mpa = 'strong'",
        "UPDATE specimens SET strength_mpa = -1",
        "UPDATE specimens SET batch_id = 99",
        "UPDATE batches SET facts = '[]'",
        "UPDATE batches SET facts = json_set(facts, '$.cement', 'much')",
        "UPDATE batches SET facts = json_set(facts, '$.cast_date', 'soon')",
        "UPDATE batches SET facts = json_set(facts, '$.mix_code', 7)",
        """UPDATE catalogue SET content = '{"risk": 7}' WHERE kind = 'settings'""",
        "UPDATE spans SET last = 1e12",
        "DROP INDEX ix_batches_name; UPDATE batches SET name = 'P'",
    ],
    ids=lambda damage: str(damage)[:60],
)
def test_a_damaged_backup_is_refused_and_changes_nothing(site, tmp_path, damage):
    site.load(WEEK_1)
    before, content = state(site), site.client.get("/api/backup").content
    if isinstance(damage, str):
        (path := tmp_path / "backup").write_bytes(content)
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(damage)
        damage = path.read_bytes()
    refused = restore(site, content[damage] if isinstance(damage, slice) else damage)
    assert (refused.status_code, state(site)) == (422, before)


def test_undoing_a_version_keeps_the_corrections_that_a_later_one_repeats(site):
    site.load(WEEK_1)
    before, filled = state(site), WEEK_2.replace("380,170,,", "380,170,75,")
    second, third = site.load(filled), site.load(filled + "P7,2025-03-11,300,175,95,,,\n")
    after = state(site)
    site.post(f"imports/{second['id']}/undo").raise_for_status()
    assert state(site) == after and len(site.get("batches/P2")["corrections"]) == 1
    restore(site, site.client.get("/api/backup").content).raise_for_status()
    site.post(f"imports/{third['id']}/undo").raise_for_status()
    assert state(site) == before


def test_undoing_one_of_two_imports_whose_batches_were_merged_loses_no_result(site):
    site.load(WEEK_1)
    second = site.upload(WEEK_1.replace("P2,", "P20,"), confirm="true").json()
    site.post("batches/P2/merge", name="P20").raise_for_status()
    site.post(f"imports/{second['id']}/undo").raise_for_status()
    assert site.strengths("P20") == [(7, 27), (28, 38), (28, 39.5)]


def test_a_pour_that_was_only_renamed_or_checked_goes_with_its_import(site):
    done = site.load(WEEK_1)
    site.post("batches/P2/rename", name="Wall")
    site.post(f"imports/{done['id']}/undo").raise_for_status()
    assert names(site) == []
    site.post(f"changes/{site.get('changes')['items'][-1]['id']}/redo").raise_for_status()
    assert len(site.strengths("Wall")) == 3


@pytest.mark.parametrize(("name", "into"), [("P2", "P20"), ("P20", "P2")])
def test_merging_a_duplicate_keeps_what_was_corrected_or_made_void_in_either(site, name, into):
    site.load(WEEK_1)
    seven, low, _ = site.get("batches/P2")["specimens"]
    site.patch(f"measurements/{seven['id']}", strength_mpa=27.5)
    site.patch(f"measurements/{low['id']}", void=True)
    site.upload(mended := WEEK_1.replace("P2,", "P20,"), confirm="true")
    site.post(f"batches/{name}/merge", name=into).raise_for_status()
    site.load(mended)
    assert site.strengths(into) == [(7, 27.5), (28, 39.5)] and len(names(site)) == 5


def test_a_removed_batch_keeps_its_results_when_an_earlier_version_is_undone(site):
    first = site.load(WEEK_1)
    site.client.delete("/api/batches/P4")
    site.load(WEEK_2)
    site.post(f"imports/{first['id']}/undo").raise_for_status()
    site.post("batches/P4/restore").raise_for_status()
    assert site.strengths("P4")[0] == (7, 33)


def test_a_merge_outlasts_the_import_that_gave_its_batch(site):
    first = site.load(WEEK_1)
    site.post("batches", batch="Wall")
    site.post("batches/P2/merge", name="Wall").raise_for_status()
    site.load(WEEK_1)
    site.post(f"imports/{first['id']}/undo").raise_for_status()
    site.load(WEEK_1)
    assert "P2" not in names(site) and len(site.strengths("Wall")) == 3


def test_a_typed_result_that_a_file_gave_first_outlasts_that_import(site):
    first, revision = site.load(WEEK_1), site.get("status")["revision"]
    assert site.post("measurements", batch="P2", age_days=7, strength_mpa=27).status_code == 200
    assert site.get("status")["revision"] == revision
    site.post(f"imports/{first['id']}/undo").raise_for_status()
    assert (names(site), site.strengths("P2")) == (["P2"], [(7, 27)])


def test_a_key_goes_with_its_specimen_into_a_merged_batch(site):
    result = {"age_days": 7, "strength_mpa": 31, "key": "press 1"}
    for name in "AB":
        site.post("batches", batch=name)
    site.post("measurements", batch="A", **result)
    site.post("batches/A/merge", name="B").raise_for_status()
    assert site.post("measurements", batch="B", **result).status_code == 200
    assert site.strengths("B") == [(7, 31)]


@pytest.mark.parametrize(("again", "status"), [(7, 409), (28, 200)])
def test_a_redo_does_not_double_what_was_entered_since_the_undo(site, again, status):
    site.load(WEEK_1)
    second = site.load(WEEK_1.replace("380,170,,", "380,170,,31"))
    assert site.strengths("P5") == [(7, 31)]
    id = last_change(site)["id"]
    site.post(f"imports/{second['id']}/undo").raise_for_status()
    site.post("measurements", batch="P5", age_days=again, strength_mpa=31)
    assert site.post(f"changes/{id}/redo").status_code == status
    assert site.strengths("P5") == sorted({(7, 31), (again, 31)})


def test_redoing_a_merge_hides_no_result_that_was_entered_since(site):
    site.load(WEEK_1)
    site.post("batches/P5/merge", name="P4")
    id = last_change(site)["id"]
    site.post(f"changes/{id}/undo")
    site.post("measurements", batch="P5", age_days=3, strength_mpa=12)
    assert site.post(f"changes/{id}/redo").status_code == 409
    assert site.strengths("P5") == [(3, 12)]
