"""The lab's own materials and mixes: as they were typed, or else as its batches show them."""

from statistics import median_low
from typing import Any

from sqlalchemy import Connection

from curecast.register.columns import MATERIALS
from curecast.web.store import batches, catalogue, tables
from curecast.web.store.records import COVARIATE

MATERIAL, MIX = "material", "mix"
INHERITED = ("strength_class", "specimen", "specified_age_days", "cement_type", "exposure_class")
"""What a new pour takes from its mix, besides the recipe."""
RECENT_BATCHES = 5


def inputs(connection: Connection) -> dict[str, Any]:
    """The role of each input that a batch may have: the standard ones, then the lab's own."""
    typed = {name: its["role"] for name, its in catalogue.load(connection, MATERIAL).items()}
    return MATERIALS | batches.inputs(connection) | typed


def materials(connection: Connection) -> dict[str, Any]:
    return {name: role for name, role in inputs(connection).items() if role != COVARIATE}


def known(connection: Connection, fact: str = "mix_code") -> list[str]:
    """Every `source`, `mix_code` or `client` that a batch or a typed mix has."""
    typed = catalogue.load(connection, MIX) if fact == "mix_code" else ()
    column = tables.batches.c[fact].name  # Stepping through its index is quicker than DISTINCT.
    following = f"SELECT min({column}) FROM batches WHERE removed = 0 AND {column} > seen"
    steps = f"SELECT '' UNION ALL SELECT ({following}) FROM known WHERE seen IS NOT NULL"
    query = f"WITH RECURSIVE known(seen) AS ({steps}) SELECT seen FROM known WHERE seen > ''"
    return sorted({*connection.exec_driver_sql(query).scalars(), *typed} - {""})


def as_known(connection: Connection, fact: str, typed: str) -> str:
    """The spelling in use, if only capitals differ. A phone's keyboard chooses its own."""
    alike = [name for name in known(connection, fact) if name.casefold() == typed.casefold()]
    return alike[0] if alike and typed not in alike else typed


def mix_of(connection: Connection, code: str, source: str = "") -> dict[str, Any]:
    """A mix's `recipe`, and whichever of `INHERITED` are known.

    One that was not typed has the median recipe of its latest batches, at this plant if there are
    any, and whatever else they agree on.
    """
    if (typed := catalogue.get(connection, MIX, code)) or not code:
        return {"recipe": {}} | (typed or {})
    columns = tables.batches.c
    latest = (columns.source == source).desc(), columns.cast_date.desc(), columns.id.desc()
    ids = batches.matching(mix_code=code).order_by(*latest).limit(RECENT_BATCHES)
    recent, held = batches.load(connection, ids), batches.inputs(connection)
    recent = [batch for batch in recent if batch.facts.get("source") == source] or recent
    whole = [r for batch in recent if (r := batch.recipe(held)) and None not in r.values()]
    recipe = {name: median_low(r[name] or 0.0 for r in whole) for name in (whole or [{}])[0]}
    told = {name: {batch.facts.get(name) for batch in recent} - {None} for name in INHERITED}
    agreed = {name: values.pop() for name, values in told.items() if len(values) == 1}
    return agreed | {"recipe": {name: kg for name, kg in recipe.items() if kg}}
