"""How much of each mix a plant makes in a year: from a production table, or from its loads."""

import os
import re
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.quality.inputs import YEAR_DAYS
from curecast.quality.series import believed_days
from curecast.reader.layout import read_table
from curecast.reader.vocabulary import snake_case
from curecast.register.register import Register
from curecast.units import CUBIC_YARD_M3

ProductionLike: TypeAlias = pd.DataFrame | str | os.PathLike[str] | None
MIN_DAYS = 28
_ONLY_LOADS = "Yearly figures count only the register's loads. For all production, give {table}."
_NO_LOADS = "For savings a year, give each mix's yearly volume in {table}."
_HEADERS = {
    "volume": r"volume|m3|yd3|yards|quantity|delivered|production",
    "mix_code": r"mix|recipe|product",
    "plant": r"plant|source|works",
}


def yearly_volumes(
    register: Register, mixes: pd.DataFrame, production: ProductionLike
) -> tuple[pd.Series, list[Note]]:
    """The m³ a year of each `source` and `mix_code` in `mixes`, NaN where unknown, and notes.

    A volume that names no plant is shared among the plants that make the mix, by their results.
    """
    made = (_loads(register) if production is None else _read(production)).reset_index(names="line")
    wanted = mixes[["source", "mix_code"]].map(_key).assign(tests=mixes["results"] + 1)
    pairs = made.map(_key).merge(wanted.reset_index(), on="mix_code")
    pairs = pairs.query("plant == source or plant == ''") if wanted["source"].any() else pairs
    shared = pairs["volume"] * pairs["tests"] / pairs.groupby("line")["tests"].transform("sum")
    volumes = shared.groupby(pairs["index"]).sum().reindex(mixes.index).astype(float)
    if production is None:
        text = _ONLY_LOADS if len(made) else _NO_LOADS
        return volumes, [Note(text, table=Option("production", "production.xlsx"))]
    notes = []
    if unknown := made["mix_code"][~made["line"].isin(pairs["line"])].tolist():
        text = "{count} rows of the production table match no mix in use, such as {first}."
        notes.append(Note(text, count=len(unknown), first=unknown[0]))
    if missing := volumes.isna().sum():
        notes.append(Note("{n} mixes have no volume, and are not in the totals.", n=missing))
    return volumes, notes


def _loads(register: Register) -> pd.DataFrame:
    """The register's last year of loads, scaled to a whole one; none if they span too few days."""
    days, loads = believed_days(register), register.numbers("delivered_m3")
    known = (loads > 0) & ~np.isnan(days) & ~register.trials()
    last = days[known].max(initial=0)
    span = np.clip(last + 1 - days[known].min(initial=last), 1, YEAR_DAYS)
    known &= (days > last - YEAR_DAYS) & (span >= MIN_DAYS)
    names = {"plant": register.labels("source"), "mix_code": register.labels("mix_code")}
    made = pd.DataFrame(names).assign(volume=loads * YEAR_DAYS / span)[known]
    return made.groupby(list(names), as_index=False).sum()


def _read(source: pd.DataFrame | str | os.PathLike[str]) -> pd.DataFrame:
    def kind(header: str) -> str:
        return next((of for of in _HEADERS if re.search(_HEADERS[of], snake_case(header))), "")

    table = read_table(source, lambda row: {"mix_code", "volume"} <= set(map(kind, row)))
    if table is None:
        text = "The production table needs the columns 'mix code' and 'volume (m3)', for one year."
        raise InputError(f"{text} It may have 'plant'.")
    columns = {kind(column.header): column for column in reversed(table.columns)}
    if len(several := [c.header for c in table.columns if kind(c.header) == "volume"]) > 1:
        raise InputError(Note("Which is the year's volume: {headers}? Keep one.", headers=several))
    volume = (typed := columns["volume"]).numbers()[0]
    # Volumes span thousands, so the other cells cannot show that 1,800 is not 1.8.
    grouped = re.compile(rf"[1-9]\d*[{'.' if typed.comma else ','}]\d{{3}}(?!\d)").match
    volume[(volume < 1000) & [isinstance(c, str) and bool(grouped(c)) for c in typed.raw]] *= 1000
    for row in np.flatnonzero(typed.filled & ~(volume >= 0))[:1]:
        cell = typed.shown(row)
        raise InputError(Note("'{cell}' is not a volume.", cell=cell, place=table.where(row)))
    yards = re.search(r"yd|yard|\bcy\b", typed.header.lower())
    found = {"plant": "", **{name: columns[name].text() for name in columns if name in _HEADERS}}
    return pd.DataFrame(found).assign(volume=volume * (CUBIC_YARD_M3 if yards else 1)).dropna()


def _key(cell: Any) -> Any:
    """Names match whatever their case and spacing."""
    return "".join(cell.split()).casefold() if isinstance(cell, str) else cell
