"""Compare methods, explain a register, and reproduce the papers."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.design.materials import MaterialsLike, catalogue, with_cement
from curecast.evaluation import explanation
from curecast.evaluation.comparison import at_ages, compare, split_notes
from curecast.evaluation.held_out import early_age
from curecast.evaluation.splits import SPLITS, split_register, thinned
from curecast.model.forecasts import check_level
from curecast.model.protocol import require_results
from curecast.notes import Note, Option
from curecast.published.method import budget, budget_notes
from curecast.reader.reading import RegisterLike, read
from curecast.register.columns import SPECIFIED_AGE_DAYS
from curecast.register.register import Register
from curecast.register.results import Ages, checked_ages

MAX_SCORED = 20_000
"""Further results hardly move a score."""
_DETAILS = {"Forecasts", "Histograms", "Correlations", "Effect curves", "Trace"}
_DETAILS |= {"Search", "Bayesian search", "Firefly search"}

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True, eq=False, repr=False)
class Study(Analysis):
    """What `evaluate`, `explain` or `reproduce` found. `study[title]` gives any of its tables.

    `tables` are the answer, and the first is also `table`. `asides` are short tables that support
    it, and `details` long ones, for charts and workbooks.
    """

    tables: Tables
    asides: Tables
    details: Tables
    units: str = "si"
    _si: Self | None = None

    @classmethod
    def of(cls, answer: Tables, support: Tables, notes: Iterable[str]) -> Self:
        tables, asides = ({k: t[k] for k in t if k not in _DETAILS} for t in (answer, support))
        details = {k: table for k, table in (answer | support).items() if k in _DETAILS}
        return cls(next(iter(tables.values())), tables, asides, details, notes=tuple(notes))

    @property
    def si(self) -> Self:
        """The study before any conversion of units."""
        return self._si or self

    @property
    def all_tables(self) -> Tables:
        return self.tables | self.asides | self.details

    def __getitem__(self, title: str) -> pd.DataFrame:
        return self.all_tables[title]

    def in_units(self, units: str) -> Self:
        return replace(Analysis.in_units(self.si, units), units=units, _si=self.si)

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
        full: Score every result of a large register, and use the papers' search budgets.
        prior_excludes: The public data set that the register is, if it is one.

    Returns:
        `.table` has a row for each method and stage, and `["Forecasts"]` each held-out forecast.
    """
    check_level(level)
    register = read(source)
    divided = split_register(register, split, folds, seed)
    early_days = early_age(register) if early_days is None else checked_ages(early_days)[0]
    divided = divided if ages is None else at_ages(divided, ages)
    how = f"Tested on {SPLITS[split]}, in {len(divided)} folds. Coverage should be near {level:g}."
    notes = [how, *split_notes(register, split)]
    if (count := sum(len(fold.targets) for fold in divided)) > MAX_SCORED and not full:
        divided = thinned(divided, split, MAX_SCORED, seed)
        text = "Of {count:,} results, those of random batches in {used} of the folds were scored."
        remedy, option = "Add {full} for all.", Option("full", True)
        notes.append(Note(text, count=count, used=len(divided), remedy=remedy, full=option))
    common = {"level": level, "seed": seed, "prior_excludes": prior_excludes}
    tables, found = compare(divided, method, learning_curve, full, early_days=early_days, **common)
    tables["Scores"]["split"] = "row (optimistic)" if split == "row" else split
    return Study.of(tables, {}, notes + found).in_units(units)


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
        age: Of the cards, and the strength to explain. By default, the tested age nearest 28 days.
        materials: Your own carbon factors, as for `design_mixes`.
        drop_one: Also refit without each input, which takes most of the time.
        full: Give a published method its full search budget.
        prior_excludes: The public data set that the register is, if it is one.

    Returns:
        "Materials" and "Efficiency" if an addition was varied; "Summary", "Histograms",
        "Correlations", "Importance", "Effects", "Effect curves"; and a published method's own.
    """
    require_results(register := read(source))
    wanted = SPECIFIED_AGE_DAYS if age is None else checked_ages(age)[0]
    tested = explanation.usual_ages(register)
    usual = min(tested, key=lambda days: abs(np.log(days / wanted)), default=wanted)
    register, tables, notes = rate_additions(register, materials, wanted, seed)
    tables |= explanation.describe(register, usual, units)
    options = {"seed": seed, "prior_excludes": prior_excludes, **budget(method, full)}
    view, own, found = explanation.method_view(register, method, age or usual, drop_one, **options)
    notes += found + budget_notes([method], full)
    return Study.of(tables | view, own, notes).in_units(units)


def rate_additions(
    register: Register, materials: MaterialsLike, age: float = SPECIFIED_AGE_DAYS, seed: int = 0
) -> tuple[Register, Tables, list[str]]:
    """The register with the roles in `materials`, and its cards against its commonest cement."""
    from curecast.evaluation.efficiency import material_cards

    cement = "".join(pd.Series(register.labels("cement_type")).mode()[:1])
    known = with_cement(catalogue(register.materials, materials), cement)
    register = replace(register, materials={name: its.role for name, its in known.items()})
    carbon = {name: its.co2_kg_kg for name, its in known.items()}
    return register, *material_cards(register, carbon, age, seed)


def reproduce(
    papers: str | Sequence[str] = (),
    *,
    full: bool = False,
    default_only: bool = False,
    seed: int = 0,
) -> Study:
    """Run the papers' protocols on the bundled data.

    `.table` has each figure as published, ours, on unseen mixes, and by the default model.

    Args:
        papers: Any of "just-in-time", "gp-ensemble", "firefly" and "mcmc-gp". By default, all.
        full: Use the papers' search budgets, which give the documented figures.
        default_only: Compute only the default model's column.
    """
    from curecast.evaluation.papers import run_papers

    figures, support, notes = run_papers(papers, full, default_only, seed)
    return Study.of({"Figures": figures}, support, notes)
