"""A table that stays plain arrays until someone asks for its DataFrame.

Building a DataFrame and taking its columns out again costs more than forecasting one batch.
"""

from typing import TypeAlias

import numpy as np
import pandas as pd

Table: TypeAlias = pd.DataFrame | dict[str, np.ndarray]


class LazyFrame:
    """A dataclass field that takes a `Table` and gives a DataFrame.

    The DataFrame, once built, replaces the arrays in `vars(owner)`, so the two never disagree.
    """

    def __set_name__(self, kind: type, name: str) -> None:
        self.name = name

    def __set__(self, owner: object, table: Table) -> None:
        vars(owner)[self.name] = table

    def __get__(self, owner: object, kind: type | None = None) -> pd.DataFrame:
        if owner is None:
            raise AttributeError(self.name)  # How a dataclass learns that there is no default.
        if isinstance(table := vars(owner)[self.name], dict):
            vars(owner)[self.name] = table = pd.DataFrame(table, copy=False)
        return table


def column_of(table: Table, name: str, dtype: type | str | None = None) -> np.ndarray:
    """One column, read-only, as it may be the table's own memory."""
    held = table[name]
    values = np.asarray(held, dtype) if isinstance(held, np.ndarray) else held.to_numpy(dtype)
    values = values.view()
    values.flags.writeable = False
    return values


def rows_of(table: Table, rows: np.ndarray, **changed: np.ndarray | None) -> Table:
    """The rows at these positions, with some columns replaced whole, or dropped if None."""
    given = {name: values for name, values in changed.items() if values is not None}
    dropped = changed.keys() - given.keys()
    if isinstance(table, dict):
        return {name: held[rows] for name, held in (table | given).items() if name not in dropped}
    kept = (table.assign(**given) if given else table).take(rows).reset_index(drop=True)
    return kept.drop(columns=list(dropped), errors="ignore") if dropped else kept
