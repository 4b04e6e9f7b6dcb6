"""An upload's life: stored as a draft, read as the last one like it was, previewed, and applied."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from hashlib import sha256
from itertools import product

from sqlalchemy import Connection, func, select

from curecast.notes import Note, Option
from curecast.reader.mapping import as_mapping
from curecast.reader.reading import ReadReport, Upload, examine
from curecast.web.importing import workbook
from curecast.web.importing.merging import Merge
from curecast.web.refusals import Conflict, NotFound, Refusal, blaming
from curecast.web.schemas import DraftChoices
from curecast.web.store import batches, catalogue, changes, tables
from curecast.web.store.changes import Row
from curecast.web.store.database import Database, now
from curecast.web.store.records import MAX_SPECIMENS, from_register, inputs_of
from curecast.web.store.tables import imports, specimens, uploads

MAX_DRAFTS = 5
MIN_SHARED_HEADERS = 2 / 3
"""Two files are read alike if they share this much of their headers."""
MAX_STRENGTH_RATIO = 4.0
"""Between the stored strengths and a file's, before a remembered unit is doubted."""
_CHANGE = (tables.changes.c.id.label("change"), *tables.changes.c["undone", "fixed", "who"])
LISTED = select(imports, *_CHANGE).outerjoin(tables.changes).order_by(imports.c.id.desc())
"""Imports and drafts, latest first."""
_COUNTED = {
    "new_batches": ("new batch", "new batches"),
    "new_specimens": ("new specimen", "new specimens"),
    "new_values": ("value filled in", "values filled in"),
    "corrected": ("correction", "corrections"),
    "withdrawn": ("specimen made void", "specimens made void"),
    "flagged": ("possible duplicate to check", "possible duplicates to check"),
}
# Reading takes many times a file's size in memory, so files are read one at a time.
_READING = threading.Lock()
_last_read: dict[object, ReadReport] = {}
_latest: dict[str, "Preview"] = {}
"""The last preview, since its page is asked for straight after it is made."""

Files = Mapping[str, Upload]
"""The "register", and any "mixes"."""


class Preview:
    """An import's row in the store and, unless it was confirmed earlier, what its file would do.

    Attributes:
        merge: None for a file that cannot be read.
        like: The name of the last file with much the same headers.
        seen: Changes with how the file is read, and with what it would correct.
    """

    report: ReadReport | None = None
    merge: Merge | None = None
    like = seen = ""

    def __init__(self, connection: Connection, row: Row, attended: bool = True) -> None:
        self.about, options = row, row["options"]
        if row["confirmed_at"]:
            return
        stored_files = connection.execute(select(uploads).filter_by(import_id=row["id"]))
        self._files = {one.part: Upload(one.file_name, one.content) for one in stored_files}
        self.report = report = _checked(connection, _read(self._files, options), options)
        if (register := report.register) is None:
            return
        rows = dict(zip(from_register(register), report.typed_names, strict=True))
        for batch, name in rows.items():
            batch.named = bool(name)
        alike = _alike(_standing(connection), report)
        for one, table in product(alike, (tables.batches, specimens)):
            one[table.name] = changes.vouched(connection, table, one["change"])
        # The earlier fields that no column stands for now. One that is merely empty still does.
        fields = [one["fields"] for one in alike if one["headers"] == _headers(report)]
        misread = set[str](*fields[-1:]) - {*register.batches, *report.columns["name"], "specimen"}
        batches.recall(connection, stored := batches.load(connection, removed_too=True))
        inputs = batches.inputs(connection) | inputs_of(register)
        draft = row | {"attended": attended, "misread": misread}
        self.merge = Merge(draft, rows, stored, inputs, alike)
        risks = [one for one in self.merge.differences if one.kind in ("corrected", "withdrawn")]
        self.seen = sha256(repr((options, risks, self.merge.questions)).encode()).hexdigest()
        self.like = alike[-1]["file_name"] if alike else ""

    def apply(self, connection: Connection) -> "Preview":
        report, merge, id = self.report, self.merge, self.about["id"]
        if report is None:  # Confirming twice does no more than once.
            return self
        if merge is None or report.register is None:
            raise Refusal("file", *report.problems)
        changes.describe(connection, what=f"Imported {self.about['file_name']}", import_id=id)
        if batches.is_empty(connection) and report.register.units == "us":
            catalogue.choose(connection, units="us")
        batches.declare(connection, inputs_of(report.register))
        batches.save(connection, merge.batches, merge.withdrawn)
        for table, ids in zip((tables.batches, specimens), merge.repeated, strict=True):
            changes.vouch(connection, table, ids)
        changes.inherit(connection, [one["change"] for one in merge.replaces])
        if workbook.CORRECTIONS in report.sheets:
            added = {batch.name for batch in merge.batches if not batch.id}
            workbook.carry_over(connection, self._files["register"], added)
        options = self.about["options"]
        known = [name for name in report.sheets if name not in new_sheets(report, options)]
        settled = {"like": {**options["like"], **report.mapping}, "sheets": known}
        done = {"counts": merge.counts, "confirmed_at": now(), "options": options | settled}
        done |= {"headers": _headers(report), "fields": list(report.register.batches)}
        connection.execute(imports.update().filter_by(id=id), done)
        _release(connection, id)
        self.about = about(connection, id)
        return self


def begin(
    database: Database, files: Files, columns: Row | None, sheet: str | None, confirmed: bool
) -> Preview:
    """Read with the sheet that was last chosen, and with what the last such file settled."""
    with blaming("columns"):
        options: Row = {"columns": as_mapping(columns), "sheet": sheet, "like": {}}
    earlier = database.read(_standing)
    report, asked = _read(files, options), (row["options"] for row in earlier[::-1])
    sheets = set(report.sheets)
    last: Row = next((one for one in asked if sheets & {one["sheet"], *one.get("sheets", ())}), {})
    if not sheet and last.get("sheet") in sheets:
        options |= {"sheet": last["sheet"], "sheets": last.get("sheets", [])}
        report = _read(files, options)
    for row in _alike(earlier, report)[-1:]:
        if not row["options"]["like"].items() <= report.mapping.items():
            report = _read(files, options := options | {"like": row["options"]["like"]})
    row = {"file_name": files["register"].name, "options": options, "created_at": now()}
    row |= {"headers": _headers(report), "fields": [], "counts": {}, "digest": _digest(files)}
    with database.writing() as connection:
        id = connection.execute(imports.insert(), row).lastrowid
        parts = [(id, part, file.name, file.content) for part, file in files.items()]
        connection.execute(uploads.insert().values(parts))
        if confirmed:
            return Preview(connection, about(connection, id), attended=False).apply(connection)
        drafts = select(imports.c.id).filter_by(confirmed_at=None).order_by(imports.c.id.desc())
        _release(connection, *connection.scalars(drafts.offset(MAX_DRAFTS)))
    return database.read(preview, id)


def was_imported(database: Database, files: Files, columns: Row, sheet: str | None) -> bool:
    """Whether these very files have been imported, under any name, and read as is now asked."""
    query = LISTED.where(imports.c.digest == _digest(files))
    with database.reading() as connection:
        read = [row.options for row in connection.execute(query) if row.confirmed_at]
    alike = (one for one in read if columns.items() <= one["columns"].items())
    return any(sheet in (None, one["sheet"]) for one in alike)


def revise(database: Database, id: int, sent: DraftChoices) -> None:
    """Read these columns or this sheet otherwise, or answer questions. A blank undoes a choice."""
    with database.writing() as connection, blaming("columns"):
        options = _draft(connection, id)["options"]
        chosen = options["columns"] | sent.columns
        options["columns"] = as_mapping({header: x for header, x in chosen.items() if x})
        options["like"] = {k: x for k, x in options["like"].items() if k not in sent.columns}
        options["answers"] = options.get("answers", {}) | sent.answers
        options["sheet"] = options["sheet"] if sent.sheet is None else sent.sheet or None
        connection.execute(imports.update().filter_by(id=id), {"options": options})


def confirm(database: Database, id: int, seen: str | None = None) -> Preview:
    """Apply a draft to the store as it is now."""
    database.read(preview, id)  # The long work, done before other writers have to wait.
    with database.writing() as connection:
        shown = preview(connection, id)
        if shown.merge and seen not in (None, shown.seen):
            raise Conflict("seen", "This draft has changed since it was shown. Reload the page.")
        return shown.apply(connection)


def discard(database: Database, id: int) -> None:
    with database.writing() as connection:
        _release(connection, _draft(connection, id)["id"])


def about(connection: Connection, id: int) -> Row:
    if row := connection.execute(LISTED.where(imports.c.id == id)).first():
        return row._asdict()
    raise NotFound("id", f"There is no import {id}. Only the last {MAX_DRAFTS} drafts are kept.")


def summary(counts: Mapping[str, int]) -> str:
    """What an import did, in a few words."""
    done = [(counts[key], words) for key, words in _COUNTED.items() if counts.get(key)]
    return ", ".join(f"{n:,} {words[n > 1]}" for n, words in done) or "nothing new"


def new_sheets(report: ReadReport, options: Row) -> list[str]:
    """The sheets that a workbook has gained since one of its sheets was chosen."""
    known = (options["sheet"], *options.get("sheets", report.sheets))
    return [name for name in report.sheets if options["sheet"] and name not in known]


def preview(connection: Connection, id: int) -> Preview:
    row = about(connection, id)
    state = repr((connection.engine.url, connection.scalar(changes.LISTED.limit(1)), row))
    if not (found := _latest.get(state)):
        _latest.clear()
        found = _latest[state] = Preview(connection, row)
    return found


def _read(files: Files, options: Row) -> ReadReport:
    """An answer, or a change in the store, is no reason to read the file again."""
    reading = {name: options[name] for name in ("columns", "sheet", "like")}
    with _READING:
        if (report := _last_read.get(key := (*files.values(), repr(reading)))) is None:
            _last_read.clear()
            report = examine(files["register"], mixes=files.get("mixes"), **reading)
        return _last_read.setdefault(key, report)


def _checked(connection: Connection, report: ReadReport, options: Row) -> ReadReport:
    """The reader's report, with the store's own objections."""
    if unread := new_sheets(report, options):
        text = "Only the sheet '{sheet}' is read. These are new, and are left out: {unread}."
        remedy = "To import one, choose it with {option}."
        values = {"sheet": options["sheet"], "unread": unread, "option": Option("sheet")}
        report = replace(report, notes=(Note(text, remedy=remedy, **values), *report.notes))
    problems = tuple(_objections(connection, report, options))
    return replace(report, register=None, problems=problems) if problems else report


def _objections(connection: Connection, report: ReadReport, options: Row) -> Iterator[str]:
    if (register := report.register) is None or not len(crushed := register.specimens):
        return
    if (counts := crushed["row"].value_counts()).max() > MAX_SPECIMENS:
        yield (
            f"Batch '{register.labels('batch')[counts.idxmax()]}' has {counts.max():,} "
            f"specimens, and the limit is {MAX_SPECIMENS}. Check which column names the batch."
        )
    remembered = options["like"].keys() - options["columns"].keys()
    for column in report.columns.to_dict("records"):
        if column["key"] in remembered and column["name"].startswith("strength_"):
            age = column["name"].removeprefix("strength_").removesuffix("d")
            own = crushed[crushed["age_days"] == float(age)] if age.isdecimal() else crushed
            typical, days = own["strength_mpa"].median(), own["age_days"].median()
            mean = select(func.avg(specimens.c.strength_mpa))
            usual = connection.scalar(mean.where(specimens.c.age_days.between(days / 2, days * 2)))
            usual = usual or connection.scalar(mean)
            if usual and max(typical / usual, usual / max(typical, 1e-9)) > MAX_STRENGTH_RATIO:
                yield Note(
                    "Read in {of[unit]}, as it was last time, the column ('{of[header]}') gives "
                    "about {typical:mpa}, where stored results are about {usual:mpa}.",
                    remedy="Choose its unit, such as {option}.",
                    option=Option("columns", {column["key"]: f"{column['name']}[MPa]"}),
                    typical=typical,
                    usual=usual,
                    of=column,
                )


def _standing(connection: Connection) -> list[Row]:
    """The imports that were confirmed and not undone, earliest first."""
    rows = connection.execute(LISTED.where(~tables.changes.c.undone))
    return [row._asdict() for row in rows][::-1]


def _alike(earlier: list[Row], report: ReadReport) -> list[Row]:
    """Those of the earlier imports whose files had much the same headers."""
    ours = set(_headers(report))
    theirs = ((row, set(row["headers"])) for row in earlier)
    return [row for row, its in theirs if len(ours & its) >= MIN_SHARED_HEADERS * len(ours | its)]


def _headers(report: ReadReport) -> list[str]:
    return [str(header) for header in report.columns["header"]]


def _digest(files: Files) -> str:
    return "+".join(sha256(file.content).hexdigest() for file in files.values())


def _draft(connection: Connection, id: int) -> Row:
    if (row := about(connection, id))["confirmed_at"]:
        raise Refusal("id", "That import is confirmed. Undo it, or upload the file again.")
    return row


def _release(connection: Connection, *ids: int) -> None:
    """Let go of these imports' files, and of all that was made of them. A draft goes whole."""
    connection.execute(uploads.delete().where(uploads.c.import_id.in_(ids)))
    connection.execute(imports.delete().filter_by(confirmed_at=None).where(imports.c.id.in_(ids)))
    if ids:
        _last_read.clear()
        _latest.clear()
