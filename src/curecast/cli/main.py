"""The `curecast` command."""

import io
import os
import sys
from collections.abc import Callable, Collection
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from curecast import __version__
from curecast.cli import design, documents, forecasting, quality, registers, research, serving
from curecast.cli.bundles import unbundled
from curecast.cli.console import note, showing_progress, shown_units
from curecast.cli.options import flag
from curecast.errors import InputError
from curecast.notes import Note, joined

PANELS: dict[str, list[Callable[..., None]]] = {
    "Forecast": [forecasting.forecast, forecasting.demo, forecasting.fit],
    "Web app": [serving.serve, serving.shortcut],
    "Your register": [registers.check, registers.template, registers.due],
    "Quality control": [quality.conformity, quality.drift, quality.testing, quality.diagnose],
    "Striking and documents": [documents.strike, documents.report, documents.submittal],
    "Mix design": [design.review, design.design, design.suggest],
    "Research": [research.evaluate, research.explain, research.reproduce],
}


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        """Typer's help would show each flag as if it took a value."""
        parameters: list[Any] = TyperCommand.get_params(self, ctx)
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of an option that is given twice, Typer would silently keep the last."""
        typed = [word.partition("=")[0] for word in args]
        for parameter in self.params:
            if not parameter.multiple and sum(map(typed.count, parameter.opts)) > 1:
                raise InputError(f"{parameter.opts[0]} takes one value here. Give it once.")
        return super().parse_args(ctx, args)


class _Group(TyperGroup):
    get_params = _Command.get_params


def application(named: Collection[str] | None = None) -> typer.Typer:
    """The command line. Options take time to declare, so only `named` commands get theirs."""
    app = typer.Typer(
        cls=_Group,
        help="Forecast concrete's strength with an honest range, updated by every test.",
        epilog="Start with: curecast demo",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    for panel, commands in PANELS.items():
        for command in commands:
            name = command.__name__
            call = unbundled(command) if named is None or name in named else lambda: None
            app.command(name, cls=_Command, help=command.__doc__, rich_help_panel=panel)(call)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"curecast {__version__}")
        raise typer.Exit


def _options(_: bool = flag("Show the version.", "--version", callback=_show_version)) -> None:
    pass


def main() -> None:
    """Run a command. Bad input ends with one message and exit status 2."""
    # Work is spread over the cores job by job; see `gp.threads` for why BLAS should not be.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    shown_units.clear()
    try:
        with showing_progress():
            application(sys.argv[1:3])(prog_name="curecast")
    except InputError as error:
        note(Note("Error: {problems}", problems=joined(error.problems, "\n")))
        sys.exit(2)
