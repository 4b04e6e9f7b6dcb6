"""What the API answers. The reply for a stored record is derived from that record or its table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar, get_type_hints

from fastapi import Depends, Query
from pydantic import BaseModel, create_model
from sqlalchemy import Select

from curecast.web.importing.merging import Difference
from curecast.web.schemas import MAX_AT_ONCE, Day, ForecastRow, Text, Worded
from curecast.web.store import batches, tables
from curecast.web.store.database import Database
from curecast.web.store.records import Specimen

T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    total: int
    limit: int
    offset: int


@dataclass
class Window:
    """The part of a list that was asked for."""

    limit: Annotated[int, Query(ge=1, le=MAX_AT_ONCE)] = 100
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0

    def page(self, items: Sequence[Any], total: int) -> dict[str, Any]:
        return {"items": items, "total": total, **vars(self)}

    def rows(self, database: Database, query: Select[Any]) -> dict[str, Any]:
        with database.reading() as connection:
            rows = connection.execute(query.limit(self.limit).offset(self.offset))
            return self.page([row._asdict() for row in rows], batches.count(connection, query))


async def _chosen(
    q: Annotated[Text, Query(description="Words in the name, mix, place, class or date.")] = "",
    source: Text = "",
    mix_code: Text = "",
    client: Text = "",
    start: Annotated[Day | None, Query(description="The first cast date.")] = None,
    end: Day | None = None,
) -> Select[Any]:
    return batches.matching(q, start, end, source=source, mix_code=mix_code, client=client)


Paged = Annotated[Window, Depends()]
Chosen = Annotated[Select[Any], Depends(_chosen)]


def _reply(name: str, table: Any = None, *omitted: str, base: Any = None, **kinds: Any) -> Any:
    """A reply with these fields, and the columns of one of the store's tables."""
    for column in table.c if table is not None else ():
        kind = column.type.python_type
        kinds[column.name] = kind | None if column.nullable else kind
    fields: Any = {field: (kind, ...) for field, kind in kinds.items() if field not in omitted}
    return create_model(name, __base__=base, **fields)


FieldError: Any = _reply("FieldError", field=str, reason=str)
Refused: Any = _reply("Refused", errors=list[FieldError])
StoredSpecimen: Any = _reply("Specimen", **get_type_hints(Specimen), batch=str)
_ALTERED: Any = {"specimen_id": int | None, "field": str, "old": Any, "new": Any, "reason": str}
_SIGNED: Any = {"change": int, "who": str, "made_at": str, "import_id": int | None}
Correction: Any = _reply("Correction", **_ALTERED, **_SIGNED)
Change: Any = _reply("Change", tables.changes, "touched")
Import: Any = _reply("Import", tables.imports, "digest", "headers", "fields", undone=bool | None)
ModelInfo: Any = _reply("ModelInfo", tables.models, notes=list[Worded])
_STATE: Any = {"version": str, "revision": int, "refitting": bool, "problem": Worded}
Status: Any = _reply("Status", model=ModelInfo | None, **_STATE)
Mixes: Any = _reply("Mixes", mixes=list[dict[str, Any]], materials=list[str], notes=list[Worded])


class StoredBatch(BaseModel, extra="allow", use_attribute_docstrings=True):
    """Also holds whichever fields of `NewBatch` are known."""

    batch: str
    recipe: dict[str, float | None]
    covariates: dict[str, float | None]
    specimens: list[StoredSpecimen]
    flag: str
    """What an import left for someone to check."""


_LEARNED: Any = {"model_results": int, "model_fitted_at": str}
PastForecast: Any = _reply("PastForecast", base=ForecastRow, made_at=str, **_LEARNED)
_PAST: Any = {"forecasts": list[PastForecast], "corrections": list[Correction]}
BatchRecord: Any = _reply("BatchRecord", base=StoredBatch, **_PAST)
Written: Any = _reply("Written", batch=str, changed=bool, forecast=ForecastRow | None)


class ImportPreview(Import, use_attribute_docstrings=True):  # type: ignore[call-arg]
    """A draft has no `confirmed_at`, and has changed nothing yet."""

    problems: Sequence[Worded] = ()
    """What must be settled before it can be confirmed."""
    notes: Sequence[Worded] = ()
    columns: Sequence[dict[str, Any]] = ()
    """Each one's `header`, the `name` and `unit` that it is read as, and how it is `treated_as`."""
    version_of: str = ""
    """The file that this is a new version of, and so may correct. Otherwise it only adds."""
    questions: Sequence[dict[str, Any]] = ()
    """The first 1,000: is `stored` the same as `in_file`? With no `answer`, both are kept."""
    changes: Sequence[Difference] = ()
    """The first 1,000, corrections first. `counts` covers them all."""
