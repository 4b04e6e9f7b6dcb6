"""Declaring an option, and the options that several commands share."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import typer

from curecast.errors import InputError

DATE = "YYYY-MM-DD"
SPECIFIED = "What is specified"
HTML = ("html", "htm")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".csv", ".tsv")


def option(text: str, *flags: str, default: Any = None, panel: str = "", **more: Any) -> Any:
    """An option with this help. A `default` of `...` makes it required."""
    return typer.Option(default, *flags, help=text, rich_help_panel=panel or None, **more)


def flag(text: str, name: str, **more: Any) -> Any:
    """An option that takes no value, and is off unless given."""
    return option(text, name, default=False, **more)


def destination(text: str, *flags: str, suffixes: Collection[str] = (), **more: Any) -> Any:
    """A file to write. One that cannot be written is refused now, and not after the work."""

    def check(path: Path | None) -> Path | None:
        if path and suffixes and path.suffix.lower().removeprefix(".") not in suffixes:
            raise InputError(f"Cannot write {path}. End the name in .{', .'.join(suffixes)}.")
        if path and not suffixes and path.suffix.lower() in _SPREADSHEETS:
            raise InputError(f"Cannot write {path}: that is a spreadsheet's name. Choose another.")
        if path and not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
        return path

    return option(text, *flags, callback=check, **more)


def chart(subject: str, default: Path | None = None) -> Any:
    """Where to draw a chart of `subject`."""
    text = f"Draw {subject}: png, svg, pdf or html."
    return destination(text, suffixes=("png", "svg", "pdf", "html"), default=default)


def register_path(
    text: str = "Your batches: xlsx, xls, ods, CSV or TSV.", default: Any = ...
) -> Any:
    """The register that a command is about."""
    return typer.Argument(default, metavar="REGISTER", help=text)


REGISTER = register_path()
MODEL = option("Use this model, from `curecast fit`.", "--model")
MATERIALS = option("Your densities, carbon factors and prices: xlsx or CSV.")
RULES = option("A TOML file that changes some limits or constants.", panel=SPECIFIED)
AGE = option("The specified age, where a batch has none. Default: 28.", metavar="DAYS")
SINCE = option("Report what was cast from this date on.", metavar=DATE)
UNTIL = option("Report what was cast up to this date.", metavar=DATE)
PRODUCER = option("The name at the head of the page.", default="", envvar="CURECAST_PRODUCER")
PRIOR_EXCLUDES = option("Leave this public data set out of the built-in prior.", metavar="LAB")
SEED = option("For splits and searches that draw random numbers.", default=0, min=0)
SCHEDULER = option("Send folds and searches to this Dask scheduler.", metavar="ADDRESS")
