"""Real servers, killed outright and crowded with writers."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import httpx
import pytest
from web.sites import Site, csv_of, wait_until

from curecast.register import simulated

WRITERS = 20
TOKEN = "correct-horse-battery"


@pytest.fixture
def database(tmp_path, fitted_database):
    (path := tmp_path / "curecast.sqlite").write_bytes(fitted_database)
    return path


def assert_sound(path):
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert connection.execute("PRAGMA foreign_key_check").fetchall() == []


def test_twenty_writers_on_two_servers_lose_nothing_and_double_nothing(start, database):
    servers = [start(CURECAST_TOKEN=TOKEN), start()]
    servers[0].client.headers["authorization"] = f"Bearer {TOKEN}"

    def write(writer):
        server = servers[writer % 2]
        statuses = [server.post("batches", batch="Shared").status_code]
        for n in range(5):
            # Equal specimens under keys of their own, and one that every writer reports.
            own = {"age_days": 7, "strength_mpa": 30, "key": f"{writer}.{n}"}
            for result in (own, {"age_days": 3, "strength_mpa": 20 + n}):
                statuses.append(server.post("measurements", batch="Shared", **result).status_code)
        return statuses

    with ThreadPoolExecutor(WRITERS) as pool:
        statuses = [status for own in pool.map(write, range(WRITERS)) for status in own]
    assert set(statuses) == {200, 201} and statuses.count(201) == 1 + 5 + 5 * WRITERS
    expected = [(3, 20 + n) for n in range(5)] + [(7, 30)] * 5 * WRITERS
    assert servers[0].strengths("Shared") == expected

    servers[0].client.get("/api/status", headers={"authorization": f"Bearer {TOKEN}!"})
    servers[0].process.terminate()
    servers[0].finish()
    assert TOKEN not in servers[0].log and "Traceback" not in servers[0].log


def test_a_kill_during_writes_loses_none_that_was_acknowledged(start, database):
    server, acknowledged = start(), []
    names = [batch["batch"] for batch in server.get("batches", limit=8)["items"]]

    def write(name):
        with suppress(httpx.TransportError):
            for n in count():
                pair = {"age_days": 100 + n, "strength_mpa": [50, 51], "confirm": True}
                server.post("measurements", batch=name, **pair).raise_for_status()
                acknowledged.append((name, 100 + n))

    with ThreadPoolExecutor(len(names)) as pool:
        writers = [pool.submit(write, name) for name in names]
        try:
            wait_until(lambda: len(acknowledged) > 60)
        finally:
            server.kill()
        for writer in writers:
            writer.result()
    assert_sound(database)
    with Site(database) as restarted:
        held = [(name, age) for name in names for age, _ in restarted.strengths(name) if age >= 100]
    assert set(acknowledged) <= set(held)
    assert all(held.count(pair) == 2 for pair in held), "Half of a write was stored."


def test_a_kill_during_an_import_leaves_none_of_it(start, tmp_path):
    server, database = start(), tmp_path / "curecast.sqlite"
    register, answers = csv_of(simulated.producer(40_000)), []

    def upload():
        with suppress(httpx.TransportError):
            answers.append(server.upload(register, confirm="true"))

    # SQLite's log grows by this much only once the import's transaction is well under way.
    log = database.with_name("curecast.sqlite-wal")
    (uploading := threading.Thread(target=upload)).start()
    wait_until(lambda: log.exists() and log.stat().st_size > 1_000_000)
    server.kill()
    uploading.join()
    assert_sound(database)
    with Site(database) as restarted:
        totals = [restarted.get(path)["total"] for path in ("measurements", "imports")]
        assert totals == [40_000, 1] or (totals == [0, 0] and not answers)
        assert (restarted.get("batches")["total"] > 0) == (totals[0] > 0)


def test_a_kill_during_a_refit_keeps_the_import_and_the_last_model(start, database):
    server = start()
    name = server.untested()["batch"]
    more = simulated.producer(1500, seed=5).assign(batch=lambda table: "N" + table["batch"])
    server.upload(csv_of(more), confirm="true").raise_for_status()
    for _ in range(40):
        assert server.get(f"forecasts/{name}")[0]["model"] == 1
    assert server.get("status")["refitting"]
    server.kill()
    assert_sound(database)
    with Site(database) as restarted:
        assert restarted.get("measurements")["total"] == 80 + 1500
        assert restarted.get(f"forecasts/{name}")[0]["model"] == 1
        assert restarted.get("status")["refitting"]
