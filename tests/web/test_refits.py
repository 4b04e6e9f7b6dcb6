"""The last good model keeps answering."""

import os
import threading
from concurrent.futures import BrokenExecutor
from contextlib import closing

import pytest
from web.sites import Site, wait_until

from curecast.web import jobs
from curecast.web.store.tables import model_files
from curecast.web.workers import Workers


def test_the_model_survives_a_restart_without_a_refit(fitted):
    before = fitted.get("forecasts")
    with Site(fitted.path) as restarted:
        assert restarted.get("status")["refitting"] is False
        assert restarted.get("forecasts") == before


def test_writes_and_forecasts_go_on_while_a_refit_runs(fitted, monkeypatch):
    running, release, fit = threading.Event(), threading.Event(), jobs.fit

    def slow_fit(*arguments):
        fitted_model = fit(*arguments)
        running.set()
        release.wait(60)
        return fitted_model

    monkeypatch.setattr(jobs, "fit", slow_fit)
    name = fitted.untested()["batch"]
    fitted.post("measurements", batch=name, age_days=3, strength_mpa=20)
    fitted.service.refits.start()
    assert running.wait(60)
    during = fitted.post("measurements", batch=name, age_days=7, strength_mpa=28).json()
    assert (during["forecast"]["model"], during["forecast"]["stage"]) == (1, "7-day result")
    release.set()
    wait_until(lambda: fitted.get("status")["model"]["id"] == 2)
    assert fitted.get("status")["refitting"], "The second result is still to be learned."


def test_a_failed_refit_is_reported_and_the_last_model_stays(fitted, monkeypatch):
    monkeypatch.setattr(jobs, "fit", lambda *_: 1 / 0)
    name = fitted.untested()["batch"]
    fitted.post("measurements", batch=name, air_pct=2)
    fitted.service.refits.start()
    wait_until(lambda: fitted.get("status")["problem"])
    assert fitted.get(f"forecasts/{name}")[0]["model"] == 1
    assert "The last refit failed" in fitted.client.get("/").text


def test_one_batch_is_enough_for_a_forecast(site):
    site.load("batch,cement,water,28 days\nP1,300,170,35\n")
    site.refit()
    assert site.get("status")["refitting"] is False
    assert site.get("forecasts/P1", age=56)[0]["mean_mpa"] > 35


def test_a_damaged_model_is_replaced(fitted):
    with fitted.service.database.writing() as connection:
        connection.execute(model_files.update().values(content=b"damaged"))
    with Site(fitted.path) as restarted:
        assert restarted.get("status")["model"] is None
        restarted.refit()
        assert restarted.get("forecasts")["items"][0]["model"] == 2


def test_two_servers_on_one_database_see_each_others_work(fitted):
    with Site(fitted.path) as second:
        name = second.untested()["batch"]
        fitted.post("measurements", batch=name, age_days=7, strength_mpa=28)
        fitted.refit()
        second.refit()
        (row,) = second.get("forecasts", q=name)["items"]
        assert (row["stage"], row["model"]) == ("7-day result", 2)


def test_a_worker_that_dies_fails_one_job_only():
    with closing(Workers()) as workers:
        with pytest.raises(BrokenExecutor):
            workers.run(os._exit, 1)
        assert workers.run(os.getpid) != os.getpid()


def test_a_long_task_is_refused_when_too_many_wait_or_its_worker_dies(site, monkeypatch):
    def dies(*_):
        raise BrokenExecutor

    monkeypatch.setattr(site.service.workers, "run", dies)
    for places, words in ((1, "was ended"), (0, "is busy")):
        monkeypatch.setattr(site.service, "_places", threading.Semaphore(places))
        response = site.client.get("/api/export.xlsx")
        [error] = response.json()["errors"]
        assert response.status_code == 429 and error["field"] == "request"
        assert words in error["reason"]
