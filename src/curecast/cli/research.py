"""`curecast evaluate`, `explain` and `reproduce`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

import curecast
from curecast import parallel
from curecast.cli import options
from curecast.cli.console import note, units_on_screen
from curecast.cli.options import chart, flag, option
from curecast.cli.output import Output
from curecast.cli.reading import Reading
from curecast.errors import InputError

_ON_SCREEN = ["method", "stage", "results", "rmse_mpa", "mae_mpa", "r2", "mean_error_pct"]
_ON_SCREEN += ["coverage", "crps_mpa", "gamma", "alpha"]


@dataclass(frozen=True)
class Research:
    """Shared by these commands."""

    full: bool = flag("The papers' search budgets, and no sample in evaluate.", "--full")
    plot: Path | None = chart("the charts")
    seed: int = options.SEED
    scheduler: str | None = options.SCHEDULER

    def run(self, study: Callable[..., curecast.Study], *of: Any, **more: Any) -> curecast.Study:
        with parallel.cluster(self.scheduler):
            return study(*of, full=self.full, seed=self.seed, **more)

    def show(self, study: curecast.Study, out: Output, screen: Mapping[Any, Any]) -> None:
        """A workbook gets every table, and CSV or JSON the answer. `screen` stands in for that."""
        found = study.si
        out.show(found.all_tables if out.to_workbook else found.tables, {**screen, **found.asides})
        note(*found.notes)
        if self.plot is not None:
            study.plot(self.plot, units_on_screen())
            note(f"Wrote {self.plot}")


def evaluate(
    register: Path = options.REGISTER,
    *,
    method: list[str] | None = option(
        "default, two-layer-forest, gp-ensemble, firefly-forest, power-law, matern-gp, or all. "
        "Repeat it, or use commas, for several.",
        metavar="NAME",
    ),
    split: str = option("Hold out by mix, leave-one-out, date or row (optimistic).", default="mix"),
    folds: int = option("How many folds, or periods by date.", default=5),
    age: list[float] | None = option("Score only results at this age.", metavar="DAYS"),
    early_age: float | None = option("Known at the early stage. Usually 7.", metavar="DAYS"),
    level: float = option("The share of results that a range should hold.", default=0.9),
    learning_curve: bool | None = option("Also refit on fewer mixes. Done by default for --plot."),
    prior_excludes: str | None = options.PRIOR_EXCLUDES,
    research: Research,
    reading: Reading,
    out: Output,
) -> None:
    """Test methods on results they have not seen, beside the plant's early-to-late line.

    Examples:

      curecast evaluate register.xlsx
      curecast evaluate register.xlsx --split date --age 28 --plot accuracy.png
      curecast evaluate trials.xlsx --method all -o comparison.xlsx
    """
    from curecast.evaluation.splits import SPLITS

    study = research.run(
        curecast.evaluate,
        reading.read(register),
        method or "default",
        split=split,
        folds=folds,
        ages=age or None,
        level=level,
        early_days=early_age,
        learning_curve=research.plot is not None if learning_curve is None else learning_curve,
        prior_excludes=prior_excludes,
    )
    others = {title: table for title, table in study.tables.items() if table is not study.table}
    research.show(study, out, {f"Scores on {SPLITS[split]}": study.table[_ON_SCREEN], **others})


def explain(
    register: Path = options.REGISTER,
    *,
    method: str = option("A published method also shows its own search.", default="default"),
    age: float | None = option("Of the strength to explain. Usually 28.", metavar="DAYS"),
    materials: Path | None = options.MATERIALS,
    drop_one: bool = option("Refit without each input. This takes most of the time.", default=True),
    prior_excludes: str | None = options.PRIOR_EXCLUDES,
    research: Research,
    reading: Reading,
    out: Output,
) -> None:
    """How good is each addition? And what else drives strength: correlations and effects.

    Examples:

      curecast explain register.xlsx --plot explained.png
      curecast explain trials.xlsx --method power-law -o explained.xlsx
    """
    study = research.run(
        curecast.explain,
        reading.read(register),
        method,
        age=age,
        drop_one=drop_one,
        units=units_on_screen() if out.on_screen else out.units,
        materials=materials,
        prior_excludes=prior_excludes,
    )
    research.show(study, out, study.si.tables)


def reproduce(
    papers: list[str] | None = typer.Argument(
        None, metavar="[PAPER]...", help="just-in-time, gp-ensemble, firefly or mcmc-gp; else all."
    ),
    *,
    default_only: bool = flag("Compute only the default model's column.", "--default-only"),
    research: Research,
    out: Output,
) -> None:
    """Run the four papers' protocols on the bundled data, and compare with what they published.

    Examples:

      curecast reproduce
      curecast reproduce firefly --full --plot firefly.png
    """
    if out.units != "si":
        raise InputError("The papers' figures are in MPa. Leave out --units.")
    study = research.run(curecast.reproduce, papers or (), default_only=default_only)
    by_paper = study.table.round(3).groupby("paper", sort=False)
    research.show(study, out, {paper: rows.drop(columns="paper") for paper, rows in by_paper})
