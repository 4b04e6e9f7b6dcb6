"""Compare methods, explain a register, and reproduce the papers."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from curecast.evaluation import comparison, explanation
from curecast.evaluation.budgets import budget, budget_notes
from curecast.evaluation.held_out import early_age
from curecast.evaluation.splits import SPLITS, sampled, split_register
from curecast.evaluation.study import StudyTables
from curecast.model.forecasts import check_level
from curecast.notes import Note, Option
from curecast.reader.reading import RegisterLike, read
from curecast.register.results import Ages, checked_ages

if TYPE_CHECKING:
    from curecast.design.materials import MaterialsLike

MAX_EVALUATED = 20_000
"""Further results hardly move a score, and each is fitted once for every fold."""


@dataclass(frozen=True, eq=False, repr=False)
class Study(StudyTables):
    """The tables of `evaluate`, `explain` or `reproduce`. `si` has them before any conversion."""

    si: StudyTables = field(kw_only=True)
    units: str = field(kw_only=True)

    @classmethod
    def of(cls, found: StudyTables, units: str = "si") -> Study:
        tables = found.tables, found.asides, found.details
        return cls(*tables, notes=found.notes, si=found, units=units).in_units(units)

    def plot(self, path: str | os.PathLike[str], units: str | None = None) -> None:
        """Write all the charts as one png, svg, pdf or html file, by default in its own units."""
        from curecast.present import rendering
        from curecast.present.research import study_chart

        rendering.save(study_chart(self.si.all_tables, units or self.units), path)


def evaluate(
    source: RegisterLike,
    method: str | Sequence[str] = "default",
    *,
    split: str = "mix",
    folds: int = 5,
    ages: Ages = None,
    level: float = 0.9,
    early_days: float | None = None,
    learning_curve: bool = False,
    full: bool = False,
    seed: int = 0,
    prior_excludes: str | None = None,
    units: str = "si",
) -> Study:
    """Cross-validate methods on a register, stage by stage, beside the plant's straight line.

    Args:
        source: A register, a path or a DataFrame.
        method: One name, several, or "all" for each that can be fitted to this register.
        split: "mix", "leave-one-out", "date" or "row" (which is optimistic).
        ages: Score only the results at these ages. By default, all.
        level: The share of results that a range should hold.
        early_days: Results up to this age are known at the early stage. By default 7, or the
            register's usual first age if that is later.
        learning_curve: Also refit on an eighth, a quarter and half of each fold's mixes.
        full: Use every result of a large register, and the published methods' full budgets.
        prior_excludes: The public data set that the register is, if it is one.

    Returns:
        `.table` has a row for each method and stage, and `["Forecasts"]` each held-out forecast.
    """
    check_level(level)
    if early_days is not None:
        checked_ages(early_days)
    register = whole = read(source)
    notes: list[str] = []
    if len(whole.results) > MAX_EVALUATED and not full:
        register = sampled(whole, MAX_EVALUATED, seed)
        text = "Learned from and scored on {used:,} of {results:,} results, of random batches."
        used, results, option = len(register.results), len(whole.results), Option("full", True)
        remedy = "Add {full} for all."
        notes.append(Note(text, remedy=remedy, full=option, used=used, results=results))
    divided = comparison.at_ages(split_register(register, split, folds, seed), ages)
    found = comparison.compare(
        divided,
        method,
        early_days or early_age(register),
        level,
        learning_curve=learning_curve,
        full=full,
        seed=seed,
        prior_excludes=prior_excludes,
    )
    found.table["split"] = "row (optimistic)" if split == "row" else split
    how = f"Tested on {SPLITS[split]}, in {len(divided)} folds. Coverage should be near {level:g}."
    notes = [how, *notes, *comparison.split_notes(whole, split), *found.notes]
    return Study.of(replace(found, notes=tuple(notes)), units)


def explain(
    source: RegisterLike,
    method: str = "default",
    *,
    age: float | None = None,
    materials: MaterialsLike = None,
    drop_one: bool = True,
    full: bool = False,
    units: str = "si",
    seed: int = 0,
    prior_excludes: str | None = None,
) -> Study:
    """Rate a register's additions, summarise it, and show what drives a method's forecasts.

    Args:
        source: A register, a path or a DataFrame.
        age: Of the strength to explain. By default, the tested age nearest 28 days.
        materials: Your own carbon factors, as for `design_mixes`.
        drop_one: Also refit without each input, which takes most of the time.
        full: Give a published method its full search budget.
        prior_excludes: The public data set that the register is, if it is one.

    Returns:
        "Materials" and "Efficiency" if an addition was varied; "Summary", "Histograms",
        "Correlations", "Importance", "Effects" and "Effect curves"; and a published method's
        account of its own fit.
    """
    from curecast.design.materials import catalogue
    from curecast.evaluation.efficiency import material_cards

    register = read(source)
    known = catalogue(register.materials, materials)
    register = replace(register, materials={name: its.role for name, its in known.items()})
    statistics, nearest = explanation.describe(register, age, units)
    cards, notes = material_cards(register, {n: its.co2_kg_kg for n, its in known.items()}, seed)
    options = {"seed": seed, "prior_excludes": prior_excludes, **budget(method, full)}
    view = explanation.method_view(register, method, age or nearest, drop_one, **options)
    found = StudyTables(
        cards | statistics.tables | view.tables,
        view.asides,
        statistics.details | view.details,
        notes=(*notes, *view.notes, *budget_notes([method], full)),
    )
    return Study.of(found, units)


def reproduce(
    papers: str | Sequence[str] = (),
    *,
    full: bool = False,
    default_only: bool = False,
    seed: int = 0,
) -> Study:
    """Run the papers' protocols on the bundled data.

    Args:
        papers: Any of "just-in-time", "gp-ensemble", "firefly" and "mcmc-gp". By default, all.
        full: Use the papers' search budgets, which give the documented figures.
        default_only: Compute only the default model's column.

    Returns:
        `.table` has each figure as published, ours, on unseen mixes, and by the default model.
    """
    from curecast.evaluation.papers.reproduction import reproduce_papers

    return Study.of(reproduce_papers(papers, full=full, default_only=default_only, seed=seed))
