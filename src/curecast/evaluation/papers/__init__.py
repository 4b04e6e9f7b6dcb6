"""The papers' figures beside ours, the same methods' on unseen mixes, and the default model's.

A paper's protocol takes `full` and `seed`, and yields titled findings: figures by name for each of
`COLUMNS`, and supporting tables. "published" and "default_model" come first.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import pandas as pd

from curecast.errors import InputError
from curecast.evaluation.papers import cambridge, yeh
from curecast.notes import joined
from curecast.published.method import budget_notes

PAPERS = {
    "just-in-time": (cambridge.just_in_time, ["two-layer-forest"]),
    "gp-ensemble": (yeh.gp_ensemble, ["gp-ensemble"]),
    "firefly": (yeh.firefly, ["firefly-forest"]),
    "mcmc-gp": (yeh.mcmc_gp, ["power-law", "matern-gp"]),
}
"""Each paper's protocol, and its methods."""
COLUMNS = ("published", "ours", "unseen_mixes", "default_model")


def run_papers(
    papers: str | Sequence[str], full: bool, default_only: bool, seed: int
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame], list[str]]:
    """The figures, supporting tables and notes of papers named by themselves or by a method."""
    of_method = {method: name for name, (_, methods) in PAPERS.items() for method in methods}
    asked = [papers] if isinstance(papers, str) else papers or PAPERS
    figures: dict[str, dict[str, Any]] = {of_method.get(name, name): {} for name in asked}
    if unknown := [name for name in figures if name not in PAPERS]:
        raise InputError(f"There is no paper '{unknown[0]}'. Choose from: {', '.join(PAPERS)}.")
    tables, notes, used = {}, list[str](), list[str]()
    for name, columns in figures.items():
        protocol, methods = PAPERS[name]
        try:
            for title, found in islice(protocol(full, seed), 2 if default_only else None):
                if title in COLUMNS:
                    columns.setdefault(title, {}).update(found)
                else:
                    tables[title] = found
        except InputError as error:
            if len(figures) == 1 and "ours" not in columns:
                raise
            notes.append(joined([f"Some figures of {name} were skipped.", *error.problems]))
        used += methods if "ours" in columns else []
    notes.append(
        "'ours' follows the paper's protocol, where a tested mix may also be learned from. The "
        "next two columns never test on a mix that they learned from. Strengths are in MPa."
    )
    each = {name: pd.DataFrame(c, list(c["published"]), COLUMNS) for name, c in figures.items()}
    table = pd.concat(each, names=["paper", "figure"]).astype(float).reset_index()
    return table, tables, notes + budget_notes(used, full)
