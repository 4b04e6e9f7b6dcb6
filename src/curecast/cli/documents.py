"""`curecast report`, `submittal` and `strike`, which write pages to send or to sign."""

from dataclasses import asdict
from pathlib import Path

import curecast
from curecast.cli import options
from curecast.cli.bundles import Risk, Specified
from curecast.cli.console import note, units_on_screen
from curecast.cli.options import destination, flag, option
from curecast.cli.output import Output, UnitsOption
from curecast.cli.reading import Reading
from curecast.errors import InputError
from curecast.notes import Note


def _page(name: str) -> Path:
    return destination(
        "The HTML file to write.", "--output", "-o", suffixes=options.HTML, default=name
    )


def report(
    register: Path = options.REGISTER,
    *,
    output: Path = _page("curecast-report.html"),
    producer: str = options.PRODUCER,
    title: str | None = option("Default: the register's name."),
    client: str | None = option("Write this client's report."),
    site: str | None = option("Write a client's report on this site."),
    since: str | None = options.SINCE,
    until: str | None = options.UNTIL,
    grid: bool = flag("Conformity by concrete and month.", "--grid"),
    saved: Path | None = options.MODEL,
    display: UnitsOption,
    specified: Specified,
    risk: Risk,
    reading: Reading,
) -> None:
    """Write one HTML file that opens offline: what needs attention, forecasts, conformity, drift.

    With --client, --site, --since or --until it is a client's report: results and verdicts only.

    Examples:

      curecast report register.xlsx --title "North abutment" -o week-12.html
      curecast report register.xlsx --client "Acme" --since 2025-07-01 --producer "Dale Concrete"
      curecast report register.xlsx --grid
    """
    specified |= {"producer": producer, "units": display.asked_units}
    for_one = client is not None or site is not None
    if grid and for_one:
        raise InputError("The grid is of all production. Leave out --client and --site, or --grid.")
    if grid:
        known = reading.read(register)
        html = curecast.conformity_grid(known, since=since, until=until, **specified)
    elif for_one or since or until:
        specified |= {"client": client, "site": site, "since": since, "until": until}
        html = curecast.client_report(reading.read(register), **specified)
    else:
        specified |= asdict(risk) | {"title": title or register.name, "model": reading.model(saved)}
        html = curecast.quality_report(reading.examine(register), **specified)
    note(f"Wrote {curecast.write_document(html, output)}")


def submittal(
    register: Path = options.REGISTER,
    *,
    mix: str = option("The mix code.", default=..., metavar="CODE"),
    output: Path = _page("curecast-submittal.html"),
    plant: str | None = option("Default: each that makes the mix."),
    producer: str = options.PRODUCER,
    materials: Path | None = options.MATERIALS,
    display: UnitsOption,
    specified: Specified,
    reading: Reading,
) -> None:
    """Write a mix submittal to sign: proportions, the last 30 results, the required mean, carbon.

    Examples:

      curecast submittal register.xlsx --mix P101 --producer "Dale Concrete" -o P101.html
    """
    specified |= {"plant": plant, "materials": materials, "producer": producer}
    html = curecast.submittal(reading.read(register), mix, units=display.asked_units, **specified)
    note(f"Wrote {curecast.write_document(html, output)}")


def strike(
    register: Path = options.REGISTER,
    *,
    strength: float = option("On the batch's specimen: MPa, or psi with --units us.", default=...),
    confidence: float = option("The chance of having it by then.", default=0.95),
    batch: list[str] | None = option("Repeat for several. Default: all pending.", metavar="NAME"),
    wanted: Path | None = option("Answer for every batch in this file.", "--for"),
    temperatures: Path | None = option("The concrete's log: time, temperature, perhaps batch."),
    maturity: str = option("arrhenius or nurse-saul.", default="arrhenius"),
    saved: Path | None = options.MODEL,
    record: Path | None = destination(
        "Write a page to sign for each batch.", suffixes=options.HTML
    ),
    producer: str = options.PRODUCER,
    rules: Path | None = options.RULES,
    reading: Reading,
    out: Output,
) -> None:
    """When can we strike? The age at which a batch reaches a strength, with a given confidence.

    Examples:

      curecast strike register.xlsx --strength 15
      curecast strike register.xlsx --strength 15 --temperatures slab.csv --record slab.html
    """
    if batch and wanted:
        raise InputError("Give --batch or --for, not both.")
    model, needed = reading.model(saved), out.strength_mpa(strength)
    found = curecast.striking_time(
        reading.read(register),
        needed,
        confidence=confidence,
        batches=reading.read(wanted) if wanted else batch or None,
        temperatures=temperatures,
        log_units=out.asked_units,
        maturity=maturity,
        model=model,
        rules=rules,
    )
    note(*found.notes)
    title = Note("Age for {needed:mpa}, {sure:g}% sure", needed=needed, sure=100 * confidence)
    out.show({title: found.table}, {title: found.summary})
    if record:
        html = curecast.striking_record(found, producer=producer, units=units_on_screen())
        note(f"Wrote {curecast.write_document(html, record)}")
