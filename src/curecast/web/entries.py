"""What is done by hand: pours, tests, corrections and merges. Forms and the API share it."""

import datetime
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, select

from curecast.api.forecast import judge_of
from curecast.errors import InputError
from curecast.notes import Note
from curecast.quality.outliers import too_strong
from curecast.register.columns import MEASUREMENTS, RESULT
from curecast.register.grades import find_grade
from curecast.web import recipes, schemas
from curecast.web.board import Figures
from curecast.web.refusals import Conflict, NotFound, Refusal
from curecast.web.service import Service
from curecast.web.store import batches, catalogue, changes, models, tables
from curecast.web.store.changes import Row
from curecast.web.store.database import Database
from curecast.web.store.records import MAX_SPECIMENS, Batch, Specimen, comparable, to_register

MAX_DAYS_AHEAD = 21
"""A pour may be entered this long before it is cast. A slip of the month or year is further."""
Action = Literal["remove", "restore", "rename", "merge", "dismiss_flag"]
_DONE = {
    "remove": "Removed {}",
    "restore": "Restored {}",
    "rename": "Renamed {} to {}",
    "merge": "Merged {} into {}",
    "dismiss_flag": "Checked {} for duplicates",
}


@dataclass
class Entry:
    """One write to a batch. It ends with its `change`, if any, and `forecast`, given a model."""

    connection: Connection
    batch: Batch
    change: int | None = None
    forecast: Figures | None = None


def add_batch(service: Service, sent: schemas.NewBatch) -> Entry:
    with _entering(service, "Added", sent.batch, find=batches.find) as entry:
        add(entry.connection, entry.batch, sent)
    return entry


def add(connection: Connection, batch: Batch, sent: schemas.Details) -> None:
    """Store a batch with what its mix gives it. One that is stored may only be told the same."""
    facts, roles = sent.facts, recipes.inputs(connection)
    own, given = sent.inputs(roles), {name: x for name, x in facts.items() if x is not None}
    if batch.id:
        if _news(given, batch.facts | batch.recipe(batches.inputs(connection) | own)):
            raise name_in_use(batch.name)
        return
    mix = recipes.mix_of(connection, given.get("mix_code", ""), given.get("source", ""))
    usual = {name: mix.get(name) for name in recipes.INHERITED}
    usual["specimen"] = usual["specimen"] or batches.usual_specimen(connection)
    recipe = sent.recipe or mix["recipe"]
    batches.declare(connection, own | {name: roles[name] for name in recipe})
    batch.facts = {name: value for name, value in usual.items() if value} | recipe | given
    _check_dates(batch, "cast_date", fresh=not given.keys().isdisjoint(MEASUREMENTS))
    batches.save(connection, [batch])


def name_in_use(name: str, field: str = "batch", remedy: str = "Choose another name.") -> Conflict:
    return Conflict(field, f"There is already a batch '{name}'. {remedy}")


def correct_batch(service: Service, name: str, sent: schemas.BatchCorrection) -> Entry:
    """Change these values and no others, except that a new mix code brings its own."""
    with _entering(service, "Corrected", name, sent.reason) as entry:
        connection, batch = entry.connection, entry.batch
        batches.declare(connection, sent.inputs(recipes.inputs(connection)))
        held = batch.recipe(batches.inputs(connection))
        new = _news(sent.facts, batch.facts | held)
        first_amounts = not any(held.values()) and not held.keys().isdisjoint(new)
        if first_amounts or new.get("mix_code"):
            _follow_mix(connection, batch, new, held, sent.recipe)
            new |= sent.recipe
        _take(connection, batch, new)
    return entry


def measure(service: Service, sent: schemas.Measurement) -> Entry:
    """Specimens that the batch has already are a repeat, unless they come under a new `key`."""
    tests, crushed = sent.model_dump(include=set(MEASUREMENTS), exclude_none=True), sent.crushed
    if not (tests or crushed):
        raise Refusal("body", "Give a result (age_days and strength_mpa) or a test, like slump_mm.")
    with _entering(service, "Entered tests of", sent.batch) as entry:
        batch, content = entry.batch, [tests, [(*s[:5], None, None) for s in crushed]]
        if sent.key and _seen_before(entry, sent.key, content):
            return entry
        usual = batch.facts.get("specimen") or sent.specimen
        crushed = [s._replace(specimen=s.specimen or usual) for s in crushed]
        if crushed and (sent.key or not _is_repeat(entry, crushed)):
            batch.specimens += crushed
            batch.facts |= {"specimen": usual} if usual else {}
            if len(batch.specimens) > MAX_SPECIMENS:
                raise Refusal("strength_mpa", f"A batch has {MAX_SPECIMENS} specimens at most.")
            _check_dates(batch, "age_days", crushed)
            if not sent.confirm:
                _question(service, entry, 0)
        _take(entry.connection, batch, _news(tests, batch.facts))
    return entry


def correct_specimen(service: Service, id: int, sent: schemas.SpecimenCorrection) -> Entry:
    with _entering(service, "Corrected a specimen of", id, sent.reason, _owner_of) as entry:
        batch, values = entry.batch, sent.model_dump(include=set(RESULT), exclude_none=True)
        place = [specimen.id for specimen in batch.specimens].index(id)
        new = _news(values, batch.specimens[place]._asdict())
        batch.specimens[place] = batch.specimens[place]._replace(**new)
        if new.keys() & {"age_days", "void"}:
            _check_dates(batch, "age_days", [batch.specimens[place]])
        if new and sent.strength_mpa and not sent.confirm:
            _question(service, entry, id)
        batches.save(entry.connection, [batch])
    return entry


def judge_by(service: Service, sent: schemas.Judging, unsent: set[str] | None = None) -> None:
    with service.database.writing("Changed the requirements") as connection:
        catalogue.choose(connection, **sent.model_dump(exclude=unsent))


def keep(database: Database, action: Action, name: str, other: str = "", reason: str = "") -> None:
    """`other` is the new name, or that of the batch to merge into."""
    if action in ("rename", "merge") and not other:
        raise Refusal("name", "Give its new name, or that of the batch to merge it into.")
    with database.writing(_DONE[action].format(name, other), reason) as connection:
        batch = (_last_removed if action == "restore" else batches.get)(connection, name)
        if action == "merge":
            _merge(connection, batch, batches.get(connection, other))
        batch.name = other if action == "rename" else name
        batch.flag = "" if action == "dismiss_flag" else batch.flag
        batch.removed = action in ("remove", "merge")
        if (namesake := batches.find(connection, batch.name)) and namesake.id != batch.id:
            raise name_in_use(batch.name, "name", "Rename it, or merge the two.")
        batches.save(connection, [batch])


@contextmanager
def _entering(
    service: Service, what: str, key: Any, why: str = "", find: Callable[..., Any] = batches.get
) -> Iterator[Entry]:
    """Change a batch, and keep its forecasts from before and after, in one transaction."""
    with service.database.writing(reason=why) as connection:
        entry = Entry(connection, batch := find(connection, key) or Batch(key, {}))
        changes.describe(connection, what=f"{what} {batch.name}")
        before = service.forecast(connection, batch) if batch.id else None
        if before and before["measured_mpa"] is None:
            models.record(connection, [(batch, before)])
        yield entry
        entry.batch = batch = batches.get(connection, batch.name)
        entry.change = changes.current(connection)
        entry.forecast = service.forecast(connection, batch)
        if entry.change and entry.forecast:
            models.record(connection, [(batch, entry.forecast)])


def _owner_of(connection: Connection, id: int) -> Batch:
    if found := batches.load(connection, select(tables.specimens.c.batch_id).filter_by(id=id)):
        return found[0]
    raise NotFound("id", f"There is no specimen {id}.")


def _last_removed(connection: Connection, name: str) -> Batch:
    last = batches.REMOVED.filter_by(name=name, merged_into=None).limit(1)
    if found := batches.load(connection, last, removed_too=True):
        return found[0]
    raise NotFound("batch", f"No batch '{name}' has been removed.")


def _merge(connection: Connection, batch: Batch, into: Batch) -> None:
    """Give `into` the specimens and details that it lacks, and the other's corrections."""
    if batch.id == into.id:
        raise Refusal("into", "Name another batch to merge this one into.")
    # Half of one recipe and half of another would be neither.
    recipe, known = into.recipe(batches.inputs(connection)), into.facts.get
    closed = {"trial", *(recipe if any(recipe.values()) else ())}
    into.facts |= {k: x for k, x in batch.facts.items() if known(k) is None and k not in closed}
    batches.recall(connection, [batch, into])
    into.former |= batch.former
    twins = into.twins(batch.specimens)
    for specimen, twin in zip(batch.specimens, twins, strict=True):
        if twin:
            corrected = {k: getattr(specimen, k) for k in batch.former.get(specimen.id, ())}
            into.specimens[into.specimens.index(twin)] = twin._replace(**corrected)
        else:
            into.specimens.append(specimen)
    into.flag, batch.merged_into, batch.specimens = "", into.id, []
    batches.save(connection, [into])
    # That the two are one, and what was counted once, must outlast the undoing of their imports.
    changes.vouch(connection, tables.specimens, {twin.id for twin in twins if twin})
    changes.vouch(connection, tables.batches, {batch.id, into.id})
    keys = "INSERT OR IGNORE INTO receipts SELECT ?, key, digest FROM receipts WHERE batch_id = ?"
    connection.exec_driver_sql(keys, (into.id, batch.id))


def _news(given: Row, held: Row) -> Row:
    return {name: x for name, x in given.items() if comparable(x) != comparable(held.get(name))}


def _take(connection: Connection, batch: Batch, new: Row) -> None:
    """Store the batch with these values. None clears one, or makes an amount unknown."""
    known = batches.inputs(connection)
    batch.facts = {k: x for k, x in (batch.facts | new).items() if x is not None or k in known}
    if "cast_date" in new:
        _check_dates(batch, "cast_date", batch.specimens)
    elif measured := [name for name in MEASUREMENTS if new.get(name) is not None]:
        _check_dates(batch, measured[0], fresh=True)
    batches.save(connection, [batch])


def _follow_mix(connection: Connection, batch: Batch, new: Row, held: Row, sent: Row) -> None:
    """Give a batch, in place of the amounts that it `held`, those of its mix after a correction."""
    old, roles = dict(batch.facts), recipes.inputs(connection)
    mix = recipes.mix_of(connection, *({**old, **new}.get(n) or "" for n in ("mix_code", "source")))
    batches.declare(connection, {name: roles[name] for name in mix["recipe"]})
    if mix["recipe"]:
        batch.facts |= dict.fromkeys(held, 0.0) | mix["recipe"]
    elif old.get("mix_code") and not (sent.get("cement") and sent.get("water")):
        # Another mix's amounts, or zeros, would be forecast as if they had been batched.
        batch.facts |= dict.fromkeys(held)
    if new.get("mix_code"):
        batch.facts |= {name: mix[name] for name in mix.keys() - old & {*recipes.INHERITED}}
        # Either the code or the concrete was wrong, so the higher class is the one to meet.
        was, becomes = (find_grade(one.get("strength_class", "")) for one in (old, mix))
        if was and becomes and becomes.cube_mpa > was.cube_mpa:
            batch.facts["strength_class"] = becomes.name


def _check_dates(
    batch: Batch, field: str, crushed: Sequence[Specimen] = (), fresh: bool = False
) -> None:
    """Refuse a test that cannot have been made yet. A day is allowed for time zones."""
    if not (cast := batch.facts.get("cast_date")):
        return
    days_old = (datetime.date.today() - datetime.date.fromisoformat(cast)).days
    oldest = max((specimen.age_days for specimen in crushed if not specimen.void), default=0)
    if days_old < -(1 if fresh or oldest else MAX_DAYS_AHEAD):
        raise Refusal(field, f"The cast date, {cast}, is still to come. Check its year and month.")
    if oldest > max(days_old + 1, 0):
        text = "Cast on {cast}, {name} is {old:days} old: it has no result at {age:days} yet."
        values = {"cast": cast, "name": batch.name, "old": max(days_old, 0), "age": oldest}
        raise Refusal(field, Note(text, remedy="Check the age and the cast date.", **values))


def _question(service: Service, entry: Entry, id: int) -> None:
    """Ask about a specimen with this id, or with 0 a new one, that is too strong to be true.

    A low one is never questioned: a failure must be stored, and the advice then flags it.
    """
    one = to_register([entry.batch], batches.inputs(entry.connection))
    fitted = service.refits.current
    try:
        high = judge_of(fitted.strength).too_strong(one) if fitted else too_strong(one)
    except InputError:
        high = too_strong(one)
    for place, usual in high.items():
        if (specimen := entry.batch.specimens[place]).id == id:
            text = "{got:mpa} is far above the {usual:mpa} expected. Is it typed rightly?"
            raise Conflict("confirm", Note(text, got=specimen.strength_mpa, usual=usual))


def _seen_before(entry: Entry, key: str, content: Any) -> bool:
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    receipt, run = (entry.batch.id, key), entry.connection.exec_driver_sql
    earlier = run("SELECT digest FROM receipts WHERE batch_id = ? AND key = ?", receipt).scalar()
    if earlier not in (None, digest):
        raise Conflict("key", f"The key '{key}' was used for other values. Give each its own.")
    return not run("INSERT OR IGNORE INTO receipts VALUES (?, ?, ?)", (*receipt, digest)).rowcount


def _is_repeat(entry: Entry, crushed: Sequence[Specimen]) -> bool:
    """Whether all are stored, as they are or as they once were. If only some are, ask."""
    batches.recall(entry.connection, [entry.batch])
    twins = [twin for twin in entry.batch.twins(crushed) if twin]
    if imported := {twin.id for twin in twins if twin.import_id}:
        changes.vouch(entry.connection, tables.specimens, imported)  # It is typed now, too.
    if 0 < len(repeated := [twin.strength_mpa for twin in twins]) < len(crushed):
        text = "{name} has {same:mpa} at that age already. Are all of these further specimens?"
        raise Conflict("key", Note(text, name=entry.batch.name, same=repeated))
    return bool(repeated)
