"""Keeping the model up to date in the background, while the last good one answers."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from curecast.errors import InputError
from curecast.notes import joined
from curecast.web import jobs
from curecast.web.store import batches, models
from curecast.web.store.database import Database
from curecast.web.workers import Workers

LOOK_EVERY_SECONDS, MIN_REST_SECONDS, RETRY_SECONDS, FIRST_MODEL_SECONDS = 1, 10, 60, 15
REST_PER_SECOND_FITTED = 4
"""Under a stream of results, refits take a fifth of one core at most."""


class Refits(threading.Thread):
    """A thread that sends a fit to a worker whenever the store is ahead of the model.

    Attributes:
        current: The last good model. It is replaced whole, never changed.
        problem: Why the latest refit failed; "" if it did not.
    """

    def __init__(
        self, database: Database, workers: Workers, excludes: str | None, then: Callable[[], Any]
    ) -> None:
        """`excludes` is a data set to leave out of the prior, and `then` follows each refit."""
        super().__init__(name="refits", daemon=True)
        self._database, self._workers, self._then = database, workers, then
        self.excludes = excludes
        self._hurried, self._stopping = threading.Event(), threading.Event()
        self.forget()

    def stop(self) -> None:
        self._stopping.set()
        self.hurry()
        self._workers.close()
        if self.is_alive():
            self.join()

    def hurry(self) -> None:
        """Refit without the usual rest, as after an import."""
        self._hurried.set()

    def forget(self) -> None:
        """Start again from the store's own model, if it has one."""
        self.current: jobs.Fitted | None = None
        self.problem, self._settled, self._seen_model = "", 0, 0
        self._adopt_stored()
        self.hurry()

    def is_behind(self, revision: int) -> bool:
        """Whether a refit is running or due, for a database at this revision."""
        return revision > self._settled

    def first_model(self, revision: int) -> None:
        """If there is no model yet and a fit is due, wait a little for it."""
        deadline = time.monotonic() + FIRST_MODEL_SECONDS
        while not self.current and self.is_behind(revision) and self.is_alive():
            if self._stopping.wait(0.05) or time.monotonic() > deadline:
                break

    def catch_up(self) -> float:
        """Refit if anything has changed, and say how many seconds to rest for."""
        revision, began = self._adopt_stored(), time.monotonic()
        if not self.is_behind(revision):
            return 0
        try:
            trained_on, files = self._workers.run(jobs.fit, self._database.path, self.excludes)
        except InputError as error:
            self.problem, self._settled = joined(error.problems), revision
            return 0
        with self._database.writing() as connection:
            models.add(connection, trained_on, files)
        self._adopt_stored()
        self._then()
        return max(MIN_REST_SECONDS, REST_PER_SECOND_FITTED * (time.monotonic() - began))

    def _adopt_stored(self) -> int:
        """Take up the store's latest model, whichever process fitted it. Gives the revision."""
        with self._database.reading() as connection:
            if (about := models.latest(connection)) and about["id"] != self._seen_model:
                self._seen_model = about["id"]
                if fitted := jobs.Fitted.stored(connection):
                    # One that an earlier version saved answers only until it is fitted again.
                    self.current, self.problem = fitted, ""
                    self._settled = 0 if fitted.strength.history else about["revision"]
            return batches.revision(connection)

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                rest = self.catch_up()
            except Exception:
                if self._stopping.is_set():
                    return
                logging.getLogger("curecast.web").exception("A refit failed.")
                self.problem = "The fit stopped unexpectedly. It will be tried again shortly."
                rest = RETRY_SECONDS
            if self._hurried.wait(rest or LOOK_EVERY_SECONDS):
                self._hurried.clear()
