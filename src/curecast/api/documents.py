"""Documents to hand over. Each function gives the HTML of one printable file.

`producer` heads the page, and `units` are by default the register's. `specified` is any of
`conformity`'s strength_class, required_mpa, specimen, standard, age and rules.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from curecast.arrays import Flags
from curecast.design.materials import MaterialsLike, catalogue
from curecast.errors import InputError
from curecast.files import write_file
from curecast.notes import Note, Option
from curecast.present.display import document
from curecast.present.handover import by_month, for_client, submittal_pages
from curecast.quality.conformity import Day, assess
from curecast.quality.requirements import Requirements, day_of
from curecast.quality.specification import Specification
from curecast.reader.reading import RegisterLike, read
from curecast.register.register import Register


def submittal(
    source: RegisterLike,
    mix: str,
    *,
    plant: str | None = None,
    materials: MaterialsLike = None,
    producer: str = "",
    units: str | None = None,
    **specified: Any,
) -> str:
    """A mix's proportions, last 30 results, required mean and carbon, for each plant that makes it.

    `materials` is a table of the producer's own carbon figures, as in `design_mixes`.
    """
    asked, register = Specification.of(**specified), read(source)
    own = _named(register, "mix_code", mix) & _named(register, "source", plant) & ~register.trials()
    if not own.any():
        raise InputError(f"The register has no production of '{mix}' there. Trials do not count.")
    order = np.argsort(np.nan_to_num(register.cast_days()), kind="stable")
    made, known = register.select(order[own[order]]), catalogue(register.materials, materials)
    pages = submittal_pages(made, assess(register.select(own), asked, by="mix"), asked, known)
    frame: dict[str, Any] = {"producer": producer, "subtitle": f"Mix {made.labels('mix_code')[0]}"}
    frame["signatures"] = ("Submitted by", "Signature", "Date", "Reviewed by")
    return document("Concrete mix submittal", pages, units or register.units, **frame)


def client_report(
    source: RegisterLike,
    *,
    client: str | None = None,
    site: str | None = None,
    since: Day = None,
    until: Day = None,
    producer: str = "",
    units: str | None = None,
    **specified: Any,
) -> str:
    """Every result and verdict of one client, site or period, with no margins or advice.

    Groups are of these results alone: under EN 206, the identity tests of each mix.
    """
    asked, register = Specification.of(**specified), read(source)
    places = "site" if register.has("site") else "location"
    own = _named(register, "client", client) & _named(register, places, site) & ~register.trials()
    days, within = pd.Series(register.cast_days()).ffill().bfill().to_numpy(), own.copy()
    within &= True if since is None else days >= day_of(since)
    within &= True if until is None else days <= day_of(until)
    if not within.any():
        raise InputError("No batch is of that client, site and period.")
    if len(clients := sorted(set(register.labels("client")[within]))) > 1:
        text = "That would show one client the results of another. Name one, as in {option}."
        raise InputError(Note(text, option=Option("client", clients[-1])))
    theirs = register.select(own & (register.labels("client") == clients[0]))
    part = len(theirs) < (~register.trials()).sum()
    criteria = "identity" if part and "en206" in Requirements.of(theirs, asked).standard else "auto"
    if asked.aged(batches := register.select(within)).pending().all():
        section = for_client(batches)
    else:
        alone = assess(theirs, asked, criteria=criteria, by="mix", since=since, until=until)
        section = for_client(batches, alone, assess(register, asked))
    period = " ".join(f"{word} {day}" for word, day in (("from", since), ("to", until)) if day)
    subject = " · ".join(filter(None, (clients[0], site, period and f"cast {period}")))
    frame = {"producer": producer, "subtitle": subject, "wide": True}
    frame["signatures"] = ("Name and position", "Signature", "Date")
    return document("Concrete test report", {"": section}, units or register.units, **frame)


def conformity_grid(
    source: RegisterLike,
    *,
    by: str = "family",
    since: Day = None,
    until: Day = None,
    producer: str = "",
    units: str | None = None,
    **specified: Any,
) -> str:
    """Conformity by concrete and month, with every failed check."""
    register = read(source)
    found = assess(register, Specification.of(**specified), by=by, since=since, until=until)
    title = "Conformity by concrete and month"
    return document(title, by_month(found), units or register.units, producer=producer, wide=True)


def write_document(html: str, path: str | os.PathLike[str]) -> Path:
    """Save a document, whole or not at all."""
    check_html_name(path)
    write_file(path, html.encode(errors="replace"))
    return Path(path)


def check_html_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write a document to {path}. End the name in .html.")


def _named(register: Register, column: str, name: str | None) -> Flags:
    """Which batches have this name in that column; all of them if none is given."""
    labels = register.labels(column)
    if name is None:
        return np.ones(len(labels), dtype=bool)
    known, word = sorted(set(labels) - {""}), column.replace("_", " ")
    if not (alike := [k for k in known if k.lower() == str(name).strip().lower()]):
        held = f"It has {', '.join(known[:12])}." if known else f"Add a {word} column."
        raise InputError(f"The register has no {word} '{name}'. {held}")
    return np.isin(labels, [name] if name in known else alike)
