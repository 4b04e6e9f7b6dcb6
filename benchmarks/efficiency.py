"""How often the range of an addition's efficiency k holds the true k.

python benchmarks/efficiency.py [--labs 300] [--seed N]
"""

import argparse

import numpy as np
import pandas as pd

import curecast
from curecast.evaluation.efficiency import material_cards

AGES = (1, 7, 28)
LAWS = {
    "Abrams": lambda ratio, age: 120 / (7 * (28 / age) ** 0.5) ** ratio,
    "Bolomey": lambda ratio, age: 27 * (age / 28) ** 0.2 * (1 / ratio - 0.5 - 0.3 / age),
    "Féret": lambda ratio, age: 290 * (age / 28) ** 0.3 / (1 + 3.15 * ratio) ** 2,
    "Powers": lambda ratio, age: (
        220 * (0.68 * (hydrated := 0.8 * (age / 28) ** 0.17) / (0.32 * hydrated + ratio)) ** 3
    ),
}


def lab(law, random, mixes=12):
    """A register with two control mixes and one addition, and the addition's true k by age."""
    late = random.uniform(0.1, 1.4)
    true = dict(zip(AGES, late * np.sort([*random.uniform(0, 1, 2), 1]), strict=True))
    share = np.append([0, 0], random.uniform(0.1, 0.45, mixes - 2))
    water = random.uniform(160, 185, mixes)
    binder = water / (0.48 + random.uniform(0.02, 0.1) * random.uniform(-1, 1, mixes))
    table = pd.DataFrame(
        {"cement": binder * (1 - share), "calcined_clay": binder * share, "water": water}
    )
    scatter = random.uniform(0.015, 0.045)
    batch = random.normal(0, scatter, mixes)
    for age, k in true.items():
        strength = law(water / (binder * (1 - share + k * share)), age)
        table[f"{age} day (MPa)"] = strength * np.exp(batch + random.normal(0, scatter, mixes))
    return curecast.read(table), true


def trial(law, random):
    register, true = lab(law, random)
    found = material_cards(register, {"cement": 0.84, "calcined_clay": 0.27})[0]["Efficiency"]
    return found.assign(true=found["age_days"].map(true))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=90_417)
    options = parser.parse_args()
    random, each = np.random.default_rng(options.seed), options.labs // len(LAWS)
    print(f"""### The material's card

{each} simulated labs of 12 mixes for each law, tested at 1, 7 and 28 days. The card assumes none of
these laws.

| Law | 90% ranges that hold the true k | Median error in k | Median width |
|---|--:|--:|--:|""")
    for name, law in LAWS.items():
        found = pd.concat(trial(law, random) for _ in range(each))
        held = found["true"].between(found["k_lower"], found["k_upper"]).mean()
        error, width = (found["k"] - found["true"]).abs(), found["k_upper"] - found["k_lower"]
        print(f"| {name} | {held:.0%} | {error.median():.2f} | {width.median():.2f} |")


if __name__ == "__main__":
    main()
