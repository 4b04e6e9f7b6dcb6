"""Mix design: whether its 90% means 90%, how many trials it needs, and its speed.

python benchmarks/design.py [--data FOLDER] [--only chances trials speed]
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution
from scipy.special import log_ndtr, ndtr
from scipy.stats import nhypergeom
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import curecast
from curecast import parallel
from curecast.design import trials
from curecast.design.brief import fitted, plant_for, pose, tested_limits
from curecast.design.mixes import optimum
from curecast.design.problem import Problem
from curecast.design.requirements import MixRequirements
from curecast.design.search import FULL_EFFORT
from curecast.register import bundled
from curecast.register.columns import MATERIALS
from curecast.register.materials import defaults

SETS = ("yeh", "boxcrete", "luqiu")
PAIRS = (("calcined_clay", "limestone_filler"), ("slag", "fly_ash"), ("slag", "calcined_clay"))
# The most of the binder, the range of its efficiency at 28 days, of what it does to chloride
# ingress, and of its water demand.
ADDITIONS = {
    "calcined_clay": (0.35, (0.6, 1.5), (3.0, 6.0), (0.05, 0.3)),
    "limestone_filler": (0.2, (0.1, 0.6), (-0.5, 0.5), (-0.05, 0.05)),
    "slag": (0.6, (0.5, 1.1), (1.5, 3.0), (-0.05, 0.05)),
    "fly_ash": (0.3, (0.2, 0.8), (1.0, 3.0), (-0.15, 0.0)),
}
RANGES = {"water": (150, 200), "w/b": (0.36, 0.62), "sand_ratio": (0.38, 0.48)}
DOSE = (0.001, 0.02)
# Each measurement's scatter, as a share of it.
SCATTER = {"strength_mpa": 0.04, "rcpt": 0.1, "shrinkage": 0.04, "modulus_gpa": 0.025}
NOISE_MPA, TRAINING_MIXES = 2.5, 60
TRUTHS = {
    "boosted trees": GradientBoostingRegressor(n_estimators=300, max_depth=4, random_state=0),
    "extra trees": ExtraTreesRegressor(50, min_samples_leaf=2, random_state=0),
}
START, WITHIN, CAP, SLUMP = 5, 0.05, 40, (80, 180)
GENERATIONS = 500
SPECIFICATIONS = {
    "30 MPa": {"required": 30},
    "40 MPa": {"required": 40},
    "50 MPa": {"required": 50},
    "40 MPa, no slag": {"required": 40, "unavailable": "slag"},
    "25 MPa at 7 days, XC3": {"required": {7: 25}, "exposure": "XC3"},
}
COMMANDS = (
    "design lab.csv --required 40 --bound rcpt=:2000 --bound shrinkage=:520 --bound modulus=31:",
    "design yeh.csv --required 40",
    "design yeh.csv --pareto",
    "suggest yeh.csv --required 40",
    "suggest --new calcined_clay --required 40",
)


class Lab:
    """A simulated lab with laws of its own. `many` mixes stand for all that its bounds allow."""

    def __init__(self, seed: int) -> None:
        self.seed, self.additions = seed, PAIRS[seed % 3]
        shares = {f"{name}_share": (0, ADDITIONS[name][0]) for name in self.additions}
        self.bounds = RANGES | shares | {"superplasticiser_share": DOSE}
        self.many = self.mixes(40_000, np.random.default_rng(seed))

    def mixes(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        """Random mixes inside the bounds, each of which fills a cubic metre."""
        water, ratio, sand = (rng.uniform(*ends, count) for ends in RANGES.values())
        binder = water / ratio
        added = {m: binder * rng.uniform(0, ADDITIONS[m][0], count) for m in self.additions}
        mixes = pd.DataFrame({"cement": binder - sum(added.values()), **added, "water": water})
        mixes["superplasticiser"] = binder * rng.uniform(*DOSE, count)
        stone = (985 - _litres(mixes)) / (sand / 2.65 + (1 - sand) / 2.7)
        return mixes.assign(fine_aggregate=stone * sand, coarse_aggregate=stone * (1 - sand))

    def truth(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Each mix's median strength, chloride permeability, shrinkage, modulus and slump."""
        draw = np.random.default_rng(self.seed).uniform
        mixes = mixes.reindex(columns=self.many.columns, fill_value=0)
        binder, water = mixes[["cement", *self.additions]].sum(axis=1), mixes["water"]
        active, tight, thirst = mixes["cement"].copy(), 0, 0
        for name in self.additions:
            most, efficiency, blocking, demand = ADDITIONS[name]
            share = mixes[name] / binder
            # An addition does less, the more of it there is.
            active += draw(*efficiency) * mixes[name] * (1 - draw(0, 0.45) * (share / most) ** 2)
            tight += draw(*blocking) * share / (1 + draw(0, 1) * share)
            thirst += draw(*demand) * mixes[name]
        ratio, paste = water / active, _litres(mixes.iloc[:, :-2]) / 300
        law = (
            draw(115, 145) / draw(7, 10) ** ratio,
            draw(21, 28) * (1 / ratio - draw(0.35, 0.6)),
            draw(260, 340) / (1 + 3.15 * ratio + 0.15) ** 2,
        )[self.seed // 3 % 3]
        sand = mixes["fine_aggregate"] / (mixes["fine_aggregate"] + mixes["coarse_aggregate"])
        strength = law * paste ** draw(-0.3, 0) * (1 - draw(0, 15) * (sand - draw(0.4, 0.46)) ** 2)
        dose = 100 * mixes["superplasticiser"] / binder
        fluid = (water - thirst) * (1 + draw(0.25, 0.4) * np.tanh(dose / draw(1.2, 2)))
        return pd.DataFrame(
            {
                "strength_mpa": strength,
                "rcpt": draw(3000, 5500) * (water / binder / 0.47) ** draw(1.5, 3) * np.exp(-tight),
                "shrinkage": draw(420, 560) * paste ** draw(0.7, 1.4) * (water / 175) ** draw(0, 1),
                "modulus_gpa": draw(9, 10.5) * strength ** (1 / 3) * paste ** draw(-0.4, -0.1),
                "slump_mm": 260 * ndtr((fluid - draw(190, 215)) / draw(25, 35)),
            }
        )

    def tested(self, mixes: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """The mixes with their measurements, as a register's rows."""
        truth = self.truth(mixes)
        measured = {c: truth[c] * rng.lognormal(0, sd, len(mixes)) for c, sd in SCATTER.items()}
        slump = (truth["slump_mm"] + rng.normal(0, 12, len(mixes))).clip(5)
        return mixes[self.many.columns].assign(age_days=28, **measured, slump_mm=slump)


def carbon(mixes: pd.DataFrame) -> pd.Series:
    return sum(mixes[name] * its.co2_kg_kg for name, its in defaults().items() if name in mixes)


def markdown(table: pd.DataFrame) -> str:
    cells = [[f"{c:g}" if isinstance(c, float) else str(c) for c in row] for row in table.values]
    lines = [table.columns, ["---"] * table.shape[1], *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _litres(mixes: pd.DataFrame) -> pd.Series:
    return sum(mixes[name] / defaults()[name].relative_density for name in mixes)


def posed(register, model, **asked) -> Problem:
    plant = plant_for(wanted := MixRequirements(**asked), register, {})
    return fitted(pose(wanted, plant, tested_limits(plant, 0)), model)


def problems(register, model, **asked) -> dict[str, Problem]:
    problem = posed(register, model, **asked)
    return {"With the margin": problem, "Without": replace(problem, caution=0.0)}


def designed(problem: Problem) -> pd.DataFrame | None:
    recipe = optimum(problem, problem.region, FULL_EFFORT, problem.loss)
    return None if recipe is None else pd.DataFrame([recipe], columns=problem.plant.names)


def results_of(data: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(data / "clean" / f"{name}.csv").query("age_days == 28")


def three_properties(seed: int) -> list[dict]:
    lab, rng = Lab(seed), np.random.default_rng(seed + 1)
    made, truth = lab.tested(lab.mixes((20, 50)[seed % 2], rng), rng), lab.truth(lab.many)
    own = {name: f"property:{name}" for name in SCATTER if name != "strength_mpa"}
    ends = {name: truth[name].quantile(rng.uniform(0.25, 0.55)) for name in SCATTER}
    sides = {"strength_mpa": 1, "rcpt": -1, "shrinkage": -1, "modulus_gpa": 1}
    bounds = {name: (ends[name], None)[:: sides[name]] for name in own}
    asked, row = {"required": ends["strength_mpa"], "bounds": bounds}, {}
    for name, problem in problems(curecast.read(made, columns=own), None, **asked).items():
        if (mix := designed(problem)) is not None:
            true = lab.truth(mix).iloc[0]
            spare = [sides[c] * np.log(true[c] / ends[c]) / sd for c, sd in SCATTER.items()]
            row[name] = ndtr(spare).prod()
    return [row]


def inputs(table: pd.DataFrame) -> pd.DataFrame:
    return table[[name for name in MATERIALS if name in table]]


def drawn(table: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    return table["mix"].isin(rng.choice(table["mix"].unique(), TRAINING_MIXES, replace=False))


def by_trees(table: pd.DataFrame, lab: str, truth, seed: int) -> list[dict]:
    rng = np.random.default_rng(seed)
    made = inputs(table[drawn(table, rng)])
    strength = truth.predict(made) + rng.normal(0, NOISE_MPA, len(made))
    register = curecast.read(made.assign(age_days=28, strength_mpa=strength.clip(0.5)))
    required, row = np.quantile(strength, rng.uniform(0.2, 0.7)), {}
    model = curecast.fit(register, prior_excludes=lab)
    for name, problem in problems(register, model, required=required).items():
        if (mix := designed(problem)) is not None:
            mean = truth.predict(mix.reindex(columns=made.columns, fill_value=0))[0]
            row[name] = ndtr((mean - required) / NOISE_MPA)
    return [row]


def real(table: pd.DataFrame, lab: str, seed: int) -> list[dict]:
    seen, rows = drawn(table, np.random.default_rng(seed)), []
    register = curecast.read(table[seen].drop(columns=["mix", "slump_mm"], errors="ignore"))
    model = curecast.fit(register, prior_excludes=lab)
    for required in (30, 40, 50):
        rows.append({})
        for name, problem in problems(register, model, required=required).items():
            plant, held = problem.plant, table[~seen]
            for column in plant.conditions.keys() & set(held):
                held = held[held[column] == plant.conditions[column]]
            amounts = held[plant.names].to_numpy(dtype=float)
            passing = problem.region.contains(amounts, off_plane=np.inf)
            if (passing := passing & (problem.margins(amounts)[:, 0] >= 0)).any():
                carbon = np.where(passing, plant.carbon(amounts), np.inf)
                results = held["strength_mpa"].to_numpy()[carbon == carbon.min()]
                rows[-1][name] = (results >= required).mean()
    return rows


def standard_gp(inputs: np.ndarray, values: np.ndarray, pool: np.ndarray):
    """The mean and deviation over `pool` of a Matérn 5/2 GP with a length scale per input."""
    span = np.maximum(np.ptp(pool, axis=0), 1e-9)
    kernel = ConstantKernel() * Matern(np.ones(pool.shape[1]), (0.05, 100), nu=2.5)
    gp = GaussianProcessRegressor(kernel + WhiteKernel(0.1, (1e-3, 1)), normalize_y=True)
    with warnings.catch_warnings(action="ignore"):
        return gp.fit(inputs / span, values).predict(pool / span, return_std=True)


def log_saving(co2: np.ndarray, passed: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(passed.min(initial=1.1 * co2.max()) - co2, 1e-300))


def from_nothing(seed: int) -> dict:
    lab, rng = Lab(seed), np.random.default_rng(seed)
    required = float(lab.truth(lab.many)["strength_mpa"].quantile(rng.uniform(0.25, 0.6)))

    def passes(table: pd.DataFrame) -> pd.Series:
        return (table["strength_mpa"] >= required) & table["slump_mm"].between(*SLUMP)

    goal = (1 + WITHIN) * carbon(lab.many)[passes(lab.truth(lab.many))].min()

    def reached(mixes: pd.DataFrame) -> np.ndarray:
        return (passes(lab.truth(mixes)) & (carbon(mixes) <= goal)).to_numpy()

    def by_curecast(made: pd.DataFrame | None) -> pd.DataFrame:
        asked = {"required": required, "slump": SLUMP, "probability": 0.5, "bounds": lab.bounds}
        n = 3 if made is None else 1
        return curecast.suggest_trials(made, n=n, new=lab.additions, seed=seed, **asked).table

    def by_gp(made: pd.DataFrame | None) -> pd.DataFrame:
        if made is None:
            return lab.mixes(3, rng)
        co2, known = carbon(lab.many).to_numpy(), made[lab.many.columns].to_numpy()
        merit = log_saving(co2, carbon(made)[passes(made)].to_numpy())
        # Only mixes that would save anything are worth a forecast.
        hopeful = np.flatnonzero(merit > -600)[:8000] if merit.max() > -600 else np.arange(8000)
        pool = np.vstack([lab.many.to_numpy()[hopeful], lab.many.agg(["min", "max"])])
        mean, sd = standard_gp(known, made["strength_mpa"], pool)
        chance = log_ndtr((mean - required) / sd)
        mean, sd = standard_gp(known, made["slump_mm"], pool)
        chance += np.log(ndtr((SLUMP[1] - mean) / sd) - ndtr((SLUMP[0] - mean) / sd) + 1e-300)
        return lab.many.iloc[[hopeful[(merit[hopeful] + chance[:-2]).argmax()]]]

    def count(strategy) -> int:
        made = None
        while made is None or len(made) < CAP:
            mixes, done = strategy(made), 0 if made is None else len(made)
            if reached(mixes).any():
                return done + len(mixes)
            made = pd.concat([made, lab.tested(mixes, rng)], ignore_index=True)
        return CAP + 1

    random = np.log(0.5) / np.log1p(-reached(lab.many).mean())
    return {"Random": random, "Standard GP": count(by_gp), "suggest": count(by_curecast)}


def replay(table: pd.DataFrame, name: str, required: float, seed: int) -> dict:
    register = curecast.read(table)
    # One result at the strength is a success, which is a chance of 50%.
    wanted = MixRequirements(required=required, probability=0.5)
    plant, strength = plant_for(wanted, register, {}), register.results["strength_mpa"].to_numpy()
    co2, meets = plant.carbon(plant.recipes_in(register)), strength >= required
    goal = meets & (co2 <= (1 + WITHIN) * co2[meets].min())
    inputs = register.batches.filter([*register.materials, "source", "curing_temp_c"])
    inputs = pd.get_dummies(inputs).to_numpy(dtype=float)

    def by_curecast(tried: np.ndarray) -> int:
        known = register.select(tried)
        model = curecast.fit(known, prior_excludes=name)
        problem = fitted(pose(wanted, plant_for(wanted, known, {})), model)
        record = co2[tried & meets].min(initial=1.1 * co2.max())
        candidates = register.select(~tried).as_known(fresh=False)
        return trials.choose(problem, candidates, record, 1)[0][0]

    def by_gp(tried: np.ndarray) -> int:
        mean, sd = standard_gp(inputs[tried], strength[tried], inputs)
        merit = log_saving(co2, co2[tried & meets]) + log_ndtr((mean - required) / sd)
        return merit[~tried].argmax()

    def count(strategy) -> int:
        rng, tried = np.random.default_rng(seed), np.zeros(len(goal), dtype=bool)
        tried[rng.choice(np.flatnonzero(~goal), START, replace=False)] = True
        for trial in range(1, CAP + 1):
            if goal[choice := np.flatnonzero(~tried)[strategy(tried)]]:
                return trial
            tried[choice] = True
        return CAP + 1

    left = len(goal) - START
    random = 1 + nhypergeom(left, left - goal.sum(), 1).median()
    return {"Random": random, "Standard GP": count(by_gp), "suggest": count(by_curecast)}


def evolve(problem: Problem) -> tuple[float, float, float]:
    """The least carbon found, the seconds taken, and the seconds until it was within 1% of that.

    The last material fills the cubic metre. Any recipe that keeps the limits beats any that does
    not, and the model is asked only about those, a whole generation at a time.
    """
    region, started, history = problem.region, time.process_time(), []

    def penalised(genes: np.ndarray) -> np.ndarray:
        filler = (region.level - region.plane[:-1] @ genes) / region.plane[-1]
        amounts = np.vstack([genes, filler]).T
        beyond = np.maximum(amounts @ region.rows.T - region.caps, 0).sum(axis=1)
        beyond += np.abs(filler - filler.clip(min=0))
        loss = 1e6 + beyond
        if (inside := beyond == 0).any():
            carbon, margins = problem.loss(amounts[inside]), problem.margins(amounts[inside])
            short = np.maximum(-margins, 0).sum(axis=1)
            loss[inside] = np.where(short > 0, 1e4 + short, carbon)
        history.append((time.process_time() - started, loss.min()))
        return loss

    bounds = region.bounds.T[:-1]
    best = differential_evolution(
        penalised,
        bounds,
        strategy="rand1bin",
        maxiter=GENERATIONS,
        popsize=20,
        tol=0,
        atol=-1,
        polish=False,
        vectorized=True,
        updating="deferred",
        seed=0,
    ).fun
    return best, history[-1][0], next(when for when, loss in history if loss <= 1.01 * best)


def searches() -> pd.DataFrame:
    register = bundled.yeh()
    model, rows = curecast.fit(register, prior_excludes="yeh"), []
    for name, asked in SPECIFICATIONS.items():
        problem, started = posed(register, model, **asked), time.process_time()
        least = carbon(designed(problem))[0]
        rows.append((name, least, time.process_time() - started, *evolve(problem)))
    columns = ["Specification", "kgCO₂e/m³", "CPU s", "Evolution: kgCO₂e/m³", "CPU s", "To 1%, s"]
    return pd.DataFrame(rows, columns=columns).round(2)


def commands() -> pd.DataFrame:
    rows, lab, rng = [], Lab(9000), np.random.default_rng(0)
    made = lab.tested(lab.mixes(50, rng), rng).round(2)
    headers = {"rcpt": "RCPT (coulombs)", "shrinkage": "Shrinkage (microstrain)"}
    with tempfile.TemporaryDirectory() as folder:
        bundled.yeh_table().to_csv(Path(folder) / "yeh.csv", index=False)
        made.rename(columns=headers).to_csv(Path(folder) / "lab.csv", index=False)
        for command in COMMANDS:
            words, started = [sys.executable, "-m", "curecast", *command.split()], time.time()
            subprocess.run(words, check=True, capture_output=True, cwd=folder)
            rows.append({"Command": f"`{command}`", "Seconds": round(time.time() - started, 1)})
    return pd.DataFrame(rows)


def chances(data: Path | None, first: int) -> str:
    jobs = {"Simulated labs: strength and three properties": (three_properties, 64)}
    for lab in SETS if data else ():
        table = results_of(data, lab)
        jobs[f"Real mixes of {lab}"] = partial(real, table, lab), 16
        for name, truth in TRUTHS.items() if lab != "boxcrete" else ():
            trees = clone(truth).fit(inputs(table), table["strength_mpa"])
            jobs[f"{name.capitalize()} of {lab}"] = partial(by_trees, table, lab, trees), 32
    lines = []
    for title, (job, count) in jobs.items():
        runs = parallel.run(job, range(first, first + count), title)
        rows = pd.DataFrame([row for run in runs for row in run])
        shares = {name: f"{rows[name].mean():.0%} of {rows[name].count()}" for name in rows}
        lines.append({"Truth": title, "Asked": len(rows), **shares})
    return f"""### Whether a design's 90% means 90%

The share of designs that pass, with and without the margin for the optimiser's curse, which was
chosen on boosted trees of yeh. Simulated labs have smooth laws and 20 or 50 mixes; trees of a whole
set, plus {NOISE_MPA} MPa of noise, are a rough truth that {TRAINING_MIXES} mixes teach;
real mixes are held out.

{markdown(pd.DataFrame(lines))}"""


def trial_counts(data: Path | None, first: int) -> str:
    jobs = {"9 simulated labs, from nothing": (from_nothing, 9)}
    for name in SETS if data else ():
        table = results_of(data, name).drop_duplicates("mix")
        table = table.drop(columns=["mix", "slump_mm"], errors="ignore")
        jobs |= {
            f"{name}, {mpa} MPa": (partial(replay, table, name, mpa), 5) for mpa in (30, 40, 50)
        }
    rows = [
        {"Case": title, **pd.DataFrame(parallel.run(job, range(first, first + n), title)).median()}
        for title, (job, n) in jobs.items()
    ]
    return f"""### Trials to a near-best mix

Median trials, up to {CAP + 1}, until one passes within 5% of the least carbon; a real set
starts from {START} random mixes, over 5 seeds, and is left out of the prior. The standard GP is
scikit-learn's Matérn 5/2 with constrained expected improvement.

{markdown(pd.DataFrame(rows).round(1))}"""


def speed(data: Path | None, first: int) -> str:
    return f"""### The speed of design

One weighable recipe from Yeh's 1,030 rows, against {GENERATIONS} generations of SciPy's
differential evolution. Whole commands include start-up and the fit; lab.csv has 50 mixes.

{markdown(searches())}

{markdown(commands())}"""


def main() -> None:
    parts = {"chances": chances, "trials": trial_counts, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="holds clean/yeh.csv and the other sets")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--first-seed", type=int, default=9000)
    options = parser.parse_args()
    print(*(parts[name](options.data, options.first_seed) for name in options.only), sep="\n\n")


if __name__ == "__main__":
    main()
