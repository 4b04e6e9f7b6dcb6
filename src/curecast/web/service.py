"""One running server: what the pages and the REST API both call."""

import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Request
from sqlalchemy import Connection

from curecast.errors import InputError
from curecast.web.board import Adviser, Board, Figures
from curecast.web.refits import Refits
from curecast.web.refusals import Conflict
from curecast.web.store import batches, catalogue, changes, models
from curecast.web.store.database import Database
from curecast.web.store.records import Batch
from curecast.web.workers import Workers

R = TypeVar("R")

MAX_WAITING_JOBS = 8
MAX_ANSWERS = 40


@dataclass(eq=False)
class Service:
    """The store, the model and the workers."""

    database: Database
    workers: Workers = field(default_factory=Workers)
    title: str = ""
    notice: str = ""
    """For the top of every page. The first sentence shows, and the rest unfolds."""
    units: str = ""
    """For a browser that has not chosen. By default, the register's own."""
    prior_excludes: str | None = None

    def __post_init__(self) -> None:
        self.board = Board()
        self.refits = Refits(self.database, self.workers, self.prior_excludes, self._record_pending)
        self._places = threading.Semaphore(MAX_WAITING_JOBS)
        self._answers: dict[str, tuple[object, Any]] = {}
        self._computing: dict[str, threading.Lock] = {}

    def close(self) -> None:
        self.refits.stop()
        self.database.close()

    def forget(self) -> None:
        """Drop all that is held in memory, since a backup has replaced the data."""
        self.board, self._answers = Board(), {}
        self.refits.forget()

    def adviser(self, connection: Connection) -> Adviser | None:
        if not (fitted := self.refits.current):
            return None
        return Adviser(fitted, batches.inputs(connection), catalogue.settings(connection))

    def forecasts(self, adviser: Adviser) -> dict[Any, Figures]:
        """Today's forecasts by this adviser, by batch name and content."""
        return self.remembered("forecasts", (adviser, date.today()), dict)

    def forecast(self, connection: Connection, batch: Batch) -> Figures | None:
        """None if it cannot be forecast, since what was entered must still be kept."""
        if not (adviser := self.adviser(connection)):
            return None
        if (key := (batch.name, batch.content)) not in (known := self.forecasts(adviser)):
            with suppress(InputError):
                known[key] = adviser.forecast([batch])[0]
        return known.get(key)

    def required_adviser(self) -> Adviser:
        """Waits a little for a first model that is being fitted."""
        self.refits.first_model(self.database.read(batches.revision))
        if adviser := self.database.read(self.adviser):
            return adviser
        raise Conflict("model", self.database.read(self.why_no_model))

    def why_no_model(self, connection: Connection) -> str:
        if batches.is_empty(connection):
            return "There is nothing to learn from yet. Import a register, or add a pour."
        return self.refits.problem or "The first model is being fitted. Try again shortly."

    def undo(self, id: int, reason: str = "", step: changes.Step = "undo") -> None:
        with self.database.writing(reason=reason) as connection:
            changes.undo(connection, id, step)
        self.refits.hurry()

    def run(self, job: Callable[..., R], *arguments: Any) -> R:
        """Wait for one of `jobs`, or refuse at once if too many are waiting already."""
        if not self._places.acquire(blocking=False):
            raise HTTPException(429, "The server is busy with other long tasks. Try again shortly.")
        try:
            return self.workers.run(job, self.database.path, *arguments)
        except BrokenExecutor as error:
            why = "That task ran out of memory or was ended. Try again."
            raise HTTPException(429, why) from error
        finally:
            self._places.release()

    def remembered(self, key: str, state: object, compute: Callable[[], R]) -> R:
        """`compute()`, unless it is known under this `key` from when `state` was the same."""
        with self._computing.setdefault(key, threading.Lock()):
            if (answer := self._answers.get(key)) is None or answer[0] != state:
                if len(self._computing) > MAX_ANSWERS:
                    self._answers, self._computing = {}, {}
                answer = self._answers[key] = state, compute()
            return answer[1]

    def _record_pending(self) -> None:
        """Give every pending batch a history, and have the lists ready for their readers."""
        with self.database.reading() as connection:
            if not (adviser := self.adviser(connection)):
                return
            pours = self.board.pours(connection, adviser)
            self.board.due(connection)
            names = (pour["batch"] for pour in pours if pour["measured_mpa"] is None)
            pending = batches.load(connection, batches.named(names))
        made = list(zip(pending, adviser.forecast(pending), strict=True))
        self.forecasts(adviser).update(((batch.name, batch.content), row) for batch, row in made)
        with self.database.writing() as connection:
            models.record(connection, made)


async def _service(request: Request) -> Service:
    return request.app.state.service


Served = Annotated[Service, Depends(_service)]
