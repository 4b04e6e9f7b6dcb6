"""Time `curecast.read` against pandas on simulated registers."""

import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd

import curecast
from curecast.register import simulated, writing

AS_TYPED = {
    "batch": "Probe-Nr.",
    "mix_code": "Sorte",
    "cast_date": "Herstelldatum",
    "cement": "Zement [kg/m³]",
    "water": "Wasser [l/m³]",
    "age_days": "Alter",
    "strength_mpa": "Druckfestigkeit [N/mm²]",
}


def best(function, runs):
    def once():
        start = time.process_time()
        function()
        return time.process_time() - start

    return min(once() for _ in range(runs))


def files(table, folder):
    """Each file's description and path, and how pandas reads it."""
    table.to_csv(path := folder / "tidy.csv", index=False)
    yield "tidy CSV", path, pd.read_csv

    german = table.rename(columns=AS_TYPED)
    german.to_csv(path, index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    yield "German CSV", path, lambda path: pd.read_csv(path, sep=";", decimal=",")

    names = [f"P-{n}" for n in range(len(table))]
    remarks = [f"Sampled from load {n}" for n in range(len(table))]
    table.assign(batch=names, remarks=remarks).to_csv(path, index=False)
    yield "CSV with remarks", path, pd.read_csv

    writing.write(table, path := folder / "tidy.xlsx")
    yield "xlsx", path, lambda path: pd.read_excel(path, engine="calamine")

    cast = pd.to_datetime(table["cast_date"])
    tested = cast + pd.to_timedelta(table["age_days"], "D")
    site = pd.DataFrame({"Cast on": cast, "Grade": table["strength_class"], "Tested on": tested})
    site = site.assign(Age=table["age_days"], Strength=table["strength_mpa"].astype(object))
    site.loc[::500, "Strength"] = "broken in transit"
    site.to_csv(path := folder / "site.csv", index=False, date_format="%d/%m/%Y")
    yield "site CSV with bad cells", path, pd.read_csv


def main():
    print("### Reading a register\n")
    print("CPU seconds for simulated registers of up to 16 columns, the best of three runs.\n")
    print("| File | 10,000 rows | 100,000 rows | pandas alone |\n|---|--:|--:|--:|")
    table, times = simulated.producer(100_000)[:100_000], {}
    with tempfile.TemporaryDirectory() as folder:
        for rows in (10_000, 100_000):
            for name, path, bare in files(table[:rows], Path(folder)):
                times.setdefault(name, []).append(best(partial(curecast.read, path), 3))
                if rows == 100_000:
                    figures = (*times[name], best(partial(bare, path), 3))
                    print(f"| {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
