"""The library's forecasts and due tests for the stored batches, remembered until they change."""

import datetime
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import pandas as pd
from sqlalchemy import Connection, select

from curecast.api.due import due
from curecast.api.forecast import forecast
from curecast.errors import InputError
from curecast.quality.advice import HARDENED, Forecast, riskiest_first
from curecast.quality.requirements import NO_SPECIMEN, NO_STRENGTH
from curecast.quality.tolerance import FINE
from curecast.register.pending import GRACE_DAYS, dated
from curecast.register.plans import testing_plans
from curecast.register.register import Register
from curecast.web.jobs import JUDGING, Fitted
from curecast.web.recipes import MIX
from curecast.web.schemas import ForecastRow, Settings
from curecast.web.store import batches, catalogue, tables
from curecast.web.store.batches import LIVE, Ids, named
from curecast.web.store.records import Batch, Inputs, to_register

LEVEL = 0.9
MAX_CHANGED = 0.01
"""When this share of the batches has changed, the whole register is read again."""
_FIGURES = (*ForecastRow.model_fields, "status")
_BLANK = {"advice": "", "reason": NO_STRENGTH}

Ask = Callable[[Register], pd.DataFrame]
Figures = dict[str, Any]
"""One row of a forecast's table, with None for a blank, and the id of the `model`."""


def _chosen(connection: Connection, names: list[str], among: Ids) -> set[str]:
    """Those of `names` that are `among` these batches. One renamed or removed is not."""
    return set(connection.scalars(named(names, among).with_only_columns(tables.batches.c.name)))


@dataclass(frozen=True)
class Adviser:
    """All that a forecast depends on, besides its batch."""

    fitted: Fitted
    inputs: Inputs
    settings: Settings

    def ask(self, register: Register, *, open_only: bool = False, **options: Any) -> Forecast:
        """The library's forecast of every batch in `register`, or of its open ones."""
        given = self.settings
        judged = given.strength_class or register.labels("strength_class").any()
        options |= {"model": self.fitted.strength, "risk": given.risk if judged else None}
        options |= given.model_dump(include=JUDGING, exclude_defaults=True)
        try:
            return forecast(*((register,) if open_only else (None, register)), **options)
        except InputError as error:
            if NO_SPECIMEN not in error.problems or not given.strength_class:
                raise
        unclassed = replace(self, settings=given.model_copy(update={"strength_class": ""}))
        return unclassed.ask(register, open_only=open_only, **options)

    def figures(self, table: pd.DataFrame) -> list[Figures]:
        columns = [table[n].tolist() if n in table else [nan] * len(table) for n in _FIGURES]
        return [
            {name: x if x == x else _BLANK.get(name) for name, x in zip(_FIGURES, row, strict=True)}
            | {"model": self.fitted.id}
            for row in zip(*columns, strict=True)
        ]

    def forecast(self, chosen: Sequence[Batch], **options: Any) -> list[Figures]:
        """A row for each batch and age, in their order; by default, for its specified age."""
        if not chosen:
            return []
        found = self.ask(to_register(chosen, self.inputs), **options)
        rows = self.figures(found.table)
        return [rows[place] for place in found.rows.argsort(kind="stable")]


class Board:
    """The lists of open pours and of due tests.

    The library works each out for the whole register once for each model. After that it is asked
    only about the batches that have changed, so a page does not slow down as the register grows.
    """

    def __init__(self) -> None:
        self._whole, self._changed = to_register([], {}), list[Batch]()
        self._read_at, self._revision, self._inputs = 0, 0, dict[str, str]()
        self._today: pd.Timestamp | None = None
        self._habits: dict[str, Any] = {}
        self._tables: dict[str, tuple[Any, int, Any]] = {}
        self._pours: tuple[Any, list[Figures]] = (None, [])
        self._lock = threading.RLock()

    def pours(self, connection: Connection, adviser: Adviser, among: Ids = LIVE) -> list[Figures]:
        """Every open batch, or those `among` some, riskiest first."""

        def ask(register: Register) -> pd.DataFrame:
            return adviser.ask(register, open_only=True, today=self._today).table

        with self._lock:
            # Drift is judged from the whole register, which must not be older than the model.
            learned, revision = adviser.fitted.strength.register, adviser.fitted.about["revision"]
            if learned and learned is not self._whole and revision >= self._read_at:
                self._start(learned, revision)
            self._catch_up(connection)
            state, aged = (adviser, self._today), self._aged(connection, adviser)
            if (table := self._table("pours", state, ask, aged)) is not self._pours[0]:
                self._pours = table, adviser.figures(table.iloc[riskiest_first(table)])
            pours = self._pours[1]
        chosen = _chosen(connection, [pour["batch"] for pour in pours], among)
        return [pour for pour in pours if pour["batch"] in chosen]

    def due(self, connection: Connection, among: Ids = LIVE) -> pd.DataFrame:
        """Today's tests and then the late ones, by each mix's typed plan or else its habit."""

        def ask(register: Register) -> pd.DataFrame:
            return due(register.select(pd.notna(register.cast_dates())), today, plans=plans).table

        with self._lock:
            today, plans = datetime.date.today(), self.plans(connection)
            table = self._table("due", (plans, today), ask, None)
        chosen = table["batch"].isin(_chosen(connection, table["batch"].tolist(), among))
        return table[chosen].sort_values(["days_late", "age_days"], kind="stable")

    def plans(self, connection: Connection) -> dict[str, Any]:
        """The number of specimens at each age, by mix code."""
        mixes = catalogue.load(connection, MIX)
        typed = {code: Counter(mix["plan"]) for code, mix in mixes.items() if mix.get("plan")}
        with self._lock:
            self._catch_up(connection)
            return self._habits | typed

    def _start(self, whole: Register, revision: int) -> None:
        """Begin again from the whole register, as it was at that revision."""
        self._whole, self._changed, self._tables = whole, [], {}
        self._habits, self._read_at, self._revision = testing_plans(whole), revision, 0

    def _catch_up(self, connection: Connection) -> None:
        """Read the batches that have changed or, if those are many, the whole register."""
        if (revision := batches.revision(connection)) <= self._revision:
            return
        ids = select(tables.batches.c.id).where(tables.batches.c.revision > self._read_at)
        inputs = batches.inputs(connection)
        gone = len(self._whole) - batches.count(connection, LIVE)
        moved = batches.count(connection, ids) + max(gone, 0)
        if moved > len(self._whole) * MAX_CHANGED or inputs != self._inputs:
            self._start(batches.register(connection), revision)
        else:
            self._changed = batches.load(connection, ids)
        self._today = dated(self._whole, to_register(self._changed, inputs))[0]
        self._revision, self._inputs = revision, inputs

    def _aged(self, connection: Connection, adviser: Adviser) -> list[Batch] | None:
        """The pours to ask about again if only the day moved on. One on track waits till late."""
        (made_by, day), _, table = self._tables.get("pours", ((None, None), 0, None))
        if not (made_by == adviser and day and self._today and day < self._today):
            return None
        late = (self._today - table["cast_date"]).dt.days > table["age_days"] + GRACE_DAYS
        calm = table.reindex(columns=["advice"])["advice"].fillna("").isin([HARDENED[FINE], ""])
        kept = calm & (table["status"] == late.map({True: "overdue", False: "pending"}))
        return batches.load(connection, named(table["batch"][~kept]))

    def _table(self, name: str, state: Any, ask: Ask, aged: list[Batch] | None) -> pd.DataFrame:
        """`ask`'s table as of now. A new `state` asks about all batches, or only those `aged`."""
        known, revision, table = self._tables.get(name, (None, 0, None))
        if known != state and aged is None:
            revision, table = 0, ask(self._whole)
        changed = (batch for batch in self._changed if batch.revision > revision)
        if new := {batch.name: batch for batch in (*(aged or ()), *changed)}:
            others = table[~table["batch"].isin(new)]
            table = pd.concat([others, ask(to_register([*new.values()], self._inputs))])
        self._tables[name] = state, self._revision, table
        return table
