"""The papers' figures beside ours.

python benchmarks/papers.py [--quick]
"""

import argparse

import pandas as pd

import curecast

# Those that are compared on unseen mixes. `curecast reproduce` prints them all.
COMPARED = r"R², .*(?:recipe|28 d)$|Validation RMSE|RMSE, 26 strongest|Test RMSE|binder σ|test R²"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use the small search budgets")
    table = curecast.reproduce(full=not parser.parse_args().quick).table
    print("""### The papers

From `curecast reproduce --full`, in MPa. "Ours" follows the paper, and may learn from a tested mix.
The last two columns never do, and the default model's prior leaves out that lab.

| Paper | Figure | Published | Ours | Unseen mixes | Default model |
|---|---|--:|--:|--:|--:|""")
    for row in table[table["figure"].str.contains(COMPARED)].itertuples(index=False):
        cells = ["" if pd.isna(value) else f"{value:.3g}" for value in row[2:]]
        print(f"| {' | '.join([*row[:2], *cells])} |")


if __name__ == "__main__":
    main()
