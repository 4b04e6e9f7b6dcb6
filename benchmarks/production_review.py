"""`curecast review` and the causes of drift, on simulated producers whose truth is known."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from curecast.api.quality import drift
from curecast.api.review import review
from curecast.quality.standards import standard_for

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from quality.producers import CAUSES, Producer

# curecast was tuned on other laws (Bolomey, Abrams, Feret) and on seeds below 10,000.
LAWS, FIRST_SEED, PRODUCERS = ("Powers", "Dewar"), 60_000, 24
METHOD = """### The producer's review

Simulated producers have 3 plants, 25 mixes, two years of results, seasons, a lab that reads low,
and laws of strength that curecast was not tuned on. One plant loses 8 to 14% by one of seven
causes; a missed shift counts as a wrong cause and a wrong correction.
"""
BINDERS = ["cement", "slag", "fly_ash"]


def producers(cause, count=PRODUCERS):
    first = FIRST_SEED + 100 * (None, *CAUSES).index(cause)
    return (Producer(first + n, LAWS[n % len(LAWS)], cause) for n in range(count))


def proposals(producer):
    """For each mix, on its proposal's weakest day: is it safe, and the cement saved and to save."""
    found = review(producer.register)
    all_year = found.batching.set_index(["source", "mix_code", "material"])["all_year_kg_m3"]
    for row in found.table.dropna(subset="cement").to_dict("records"):
        plant, code = row["source"], row["mix_code"]
        mix, days = producer.recipes.iloc[int(code[1:])], (row["holds_until"] - producer.end).days
        strength, fck = partial(producer.today, plant, code), mix["fck"]

        def spare(target, mix=mix, days=days, strength=strength):
            scale = brentq(lambda s: strength(days, **dict(mix[BINDERS] * s)) - target, 0.5, 3)
            return max(mix["cement"] * (1 - scale), 0)

        fractile = target = fck / (1 - 1.64 * producer.cv)
        for _ in range(2):
            target = standard_for("en206").target_mean(fck, producer.cv * target)
        recipe = {name: row[name] for name in [*BINDERS, "water"]}
        lasting = {name: all_year.get((plant, code, name), kg) for name, kg in recipe.items()}
        cut = max(-row["cement_change_kg_m3"], 0)
        yield {
            "safe": strength(days, **recipe) >= fractile,
            "all year": strength(365, **lasting) >= fractile,
            "cut": row["action"] == "cut",
            **{
                f"{kind} {name}": row["results"] * kg
                for name, most in {"target": spare(target), "1.64": spare(fractile)}.items()
                for kind, kg in {"found": min(cut, most), "there": most}.items()
            },
        }


def diagnosis(producer):
    """The cause that North is given, and its correction over the true one."""
    found = drift(producer.register)
    north = found.summary.set_index("source").loc["North"]
    if north["status"] != "down":
        return ("test lab" if "test lab" in north["reason"] else ""), 0.0
    mixes = found.corrections.query("source == 'North'")
    true = np.average([*map(producer.true_correction, mixes["mix_code"])], weights=mixes["batches"])
    return north["cause"], north["cement_change_kg_m3"] / true


def seconds():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "register.csv")
        Producer(FIRST_SEED, LAWS[0], batches=2540).table.to_csv(path, index=False)
        command = [sys.executable, "-m", "curecast", "review", path, "-o", f"{folder}/review.xlsx"]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start


def main():
    reviewed = (*producers("cement"), *producers("test lab", PRODUCERS // 2))
    mixes = pd.DataFrame([row for producer in reviewed for row in proposals(producer)])
    cases = pd.DataFrame(
        [(cause, *diagnosis(producer)) for cause in CAUSES for producer in producers(cause)],
        columns=["cause", "named", "ratio"],
    )
    error = (cases.query("cause != 'test lab'")["ratio"] - 1).abs()
    stable = pd.concat(drift(producer.register).summary for producer in producers(None, 60))
    blamed = ~stable["cause"].isin(["", "unexplained"]) | stable["reason"].str.contains("test lab")
    rows = {
        "Proposals that truly keep a margin of 1.64σ until their date": mixes["safe"],
        "The same, of the cuts alone": mixes.query("cut")["safe"],
        "All-year recipes that keep it in the weakest season": mixes["all year"],
        "Largest cause named rightly": cases["cause"] == cases["named"],
        "Stable plants in which a cause is named": blamed,
        "Stable plants called down or up": stable["status"] != "stable",
        "Corrections within 25% of the true one": error <= 0.25,
    }
    print(METHOD, "| Measure | Result | Cases |", "|---|--:|--:|", sep="\n")
    for name, met in rows.items():
        print(f"| {name} | {met.mean():.1%} | {len(met):,} |")
    print(f"| Median error of a correction | {error.median():.0%} | {len(error)} |")
    for name, words in {"target": "the standard's target mean", "1.64": "1.64σ"}.items():
        share = mixes[f"found {name}"].sum() / mixes[f"there {name}"].sum()
        print(f"| Cement saving found, of that above {words} | {share:.0%} | {len(mixes):,} |")
    print(f"| `review` of 75 plant mixes from 5,000 results, whole process | {seconds():.1f} s | |")


if __name__ == "__main__":
    main()
