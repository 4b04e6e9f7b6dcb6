"""What to do about one mix: the recipes it could become, which to batch, and in which steps."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from curecast.arrays import Flags, Floats, Ints
from curecast.design.limits import AGGREGATE, BINDER, Limit, in_roles
from curecast.design.review.margins import MixToday
from curecast.design.review.options import ReviewOptions
from curecast.design.workability import equivalent_water
from curecast.notes import Note, joined
from curecast.quality.causes import RANGE_SDS
from curecast.quality.dosage import RecipeLaw
from curecast.register.materials import Material, relative_density

MAX_CUT, MAX_RISE, LEANER_THAN_TESTED, RULE_ERROR = 0.3, 0.6, 0.9, 0.2
SHARE_STEPS = np.array([-0.15, -0.1, -0.05, 0.05, 0.1, 0.15])
STRENGTHEN, CUT, KEEP, UNKNOWN = ACTIONS = ("strengthen", "cut", "keep", "not reviewed")
MIN_CHANGE_KG, LARGE_CUT_KG = 4, 15
MIN_RESULTS = 5
"""No mix is cut on fewer results of its own at the specified age."""
SUSPECT = "Recent results are too low for chance, or unreadable: find out why."
UNPROVEN = "Its strength has just moved, for no known reason: wait for more results."
HOPELESS = "More binder will not mend it: design it anew."
YEARLY = [f"{of}_{end}" for of in ("co2_tonnes", "money") for end in ("a_year", "lower", "upper")]
Row = dict[str, Any]
Limits = list[Limit]


class Candidates:
    """One for each kilogram of binder, from leanest to richest; first in the mix's present shares.

    A mix known by its code alone has NaN for its `old` recipe, and moves its cement by rule.

    Attributes:
        moves: (candidates, materials) What each adds to the recipe. The `present` one adds nothing.
        kg: The change in binder. Cement that gives way to an addition is a cut too.
        change, error: What each does to log strength at the specified age, and the standard error.
        early: The same at the early test.
        cost: What is to be least: binder, or carbon.
        tested: Whether its w/b is near enough to those tested.
    """

    def __init__(
        self, mix: MixToday, known: Mapping[str, Material], law: RecipeLaw, asked: ReviewOptions
    ) -> None:
        self.mix, made, self.tested = mix, mix.use.recipe, np.array(True)
        self.known, self.materials = made is not None, {name: known[name] for name in law.roles}
        if made is None:
            self.materials = {"cement": known["cement"]}
            self.old = self.litres = np.full(1, np.nan)
            self.kg = self.cost = _steps(whole := mix.mean * asked.rules.drift["cement_per_mpa"])
            self.change = self.early = np.log1p(self.kg / whole)
            self.moves, self.error = self.kg[:, None], RULE_ERROR * self.change
        else:
            self._proportion(made, law, asked.free_binder)
        self.present = int(self.moves.any(axis=1).argmin())

    def _proportion(self, made: Floats, law: RecipeLaw, free_binder: bool) -> None:
        """As a plant weighs, with the water that keeps the slump, and the sand the volume."""
        roles, cement = law.roles, list(law.roles).index("cement")
        binder, water = in_roles(roles, *BINDER), in_roles(roles, "water")
        fine, aggregate = in_roles(roles, "fine"), in_roles(roles, *AGGREGATE)
        self.old = old = np.where(binder + water + aggregate, made.round(), made.round(2))
        blends, each = [shares := old * binder / (total := float(old @ binder))], np.eye(len(old))
        for at in np.flatnonzero(in_roles(roles, "addition") * old * free_binder):
            tried = shares[at] + SHARE_STEPS
            steps = SHARE_STEPS[(tried > 0.05) & (tried <= law.highest[at] + 0.01)]
            blends += [shares + step * (each[at] - each[cement]) for step in steps]
        binders = np.vstack([np.outer(total + _steps(total), blend) for blend in blends])
        moves = binders.round() - old * binder
        moves -= np.outer(moves @ equivalent_water(roles), water * (old > 0)).round()
        usual = [relative_density(name, role) for name, role in roles.items()]
        own = self.figures("relative_density")
        self.litres = litres = 1 / np.where(np.isnan(own), usual, own)
        sand = old * (fine if old @ fine else aggregate)
        moves -= np.outer(moves @ litres, sand / (sand @ litres + 1e-9)).round()
        self.moves = moves = moves[(old + moves >= 0).all(axis=1)]

        terms = law.terms(np.vstack([old + moves, old]))
        terms = terms[:-1] - terms[-1]
        self.change, self.early = terms @ law.coefficients, terms @ (law.coefficients - law.gain)
        self.error = np.sqrt(((terms @ law.covariance) * terms).sum(axis=1))
        kg, cement_kg, new = moves @ binder, moves[:, cement], old + moves
        self.kg = np.where(cement_kg < 0, np.minimum(kg, cement_kg), kg)
        self.cost = moves @ np.nan_to_num(self.figures("co2_kg_kg")) if free_binder else kg
        self.tested = new @ water / (new @ binder) <= law.highest @ water / LEANER_THAN_TESTED

    def figures(self, name: str) -> Floats:
        return np.array([getattr(material, name) for material in self.materials.values()])

    def keep(self, *limits: Limit) -> Flags:
        return np.all([limit.excess(self.old + self.moves) <= 1e-9 for limit in limits], axis=0)

    def best(self, allowed: Flags) -> Ints:
        """In each row, the cheapest that is as strong early as its first; −1 if it has none."""
        as_early = allowed & (self.early >= self.early[allowed.argmax(axis=-1), None])
        cheapest = np.where(as_early, self.cost, np.inf).argmin(axis=-1)
        return np.where(allowed.any(axis=-1), cheapest, -1)


def _steps(kg: float) -> Floats:
    return np.arange(-int(MAX_CUT * kg), MAX_RISE * kg)


def reviewed(options: Candidates, keep_early: float, limits: Limits, unstated: list[Limits]) -> Row:
    """A mix's row of the review: the best candidate for each month ahead, and tomorrow's step.

    `unstated` are the limits of each exposure class that a mix with none may be sold for.
    """
    mix, now = options.mix, options.present
    strong = mix.suffices(options.change, options.error)
    read = mix.mean * np.exp(mix.plant.labs.mean() + options.change)
    bearable = read >= mix.fractile(read)
    exposure = {limit.text: options.keep(limit) for limit in limits if options.known}
    of_a_cut = {
        SUSPECT: not mix.suspect,
        "It has too few results to show what can come out.": mix.results >= MIN_RESULTS,
        "A lab reads so low that its results leave no margin: settle that first.": bearable[now],
        "It is held by its early strength.": options.early >= np.log(keep_early),
        "It is held by the leanest mix tested.": options.tested,
    }
    needs = {reason: met | (options.kg >= 0) for reason, met in of_a_cut.items()}
    needs |= {Note("It is held by {limit}.", limit=text): met for text, met in exposure.items()}
    allowed = strong & np.all(list(needs.values()), axis=0)
    worthwhile = np.abs(options.kg) >= MIN_CHANGE_KG
    worthwhile[now] = True
    first = pick = (monthly := options.best(allowed & worthwhile))[0]
    leaner = np.flatnonzero((strong[0] & worthwhile)[: allowed[0].argmax()])[-1:]
    held = [reason for reason, met in needs.items() if not met[leaner].all()][:1]
    if not allowed[0, now]:
        broken = [text for text, met in exposure.items() if not met[now]]
        why = Note("It breaks a limit: {all}.", all=broken) if broken else "Its margin is too thin."
        action, said = STRENGTHEN, [why, HOPELESS * int(pick < 0), SUSPECT * mix.suspect]
    elif pick == now:
        why = UNPROVEN if mix.unproven else "It has no strength that it can surely spare."
        action, said = KEEP, [SUSPECT] if mix.suspect else held or [why]
    else:
        steps = _durable(options, pick, limits, unstated)
        steps["A lab reads low: settle that before the full cut."] = bearable
        half = options.kg >= options.kg[pick] / (2 if options.kg[pick] < -LARGE_CUT_KG else 1)
        first = options.best(np.all([allowed[0], half, *steps.values()], axis=0))[()]
        unsure = [reason for reason, met in steps.items() if not met[pick]]
        action, said = CUT, ["It has strength to spare.", *unsure, *held]
    row = {"action": action, "reason": joined(said), "urgent": mix.suspect or pick < 0}
    return row | _figures(mix, options, first, monthly)


def _durable(options: Candidates, pick: int, limits: Limits, unstated: list[Limits]) -> Row:
    """Which candidates keep each exposure class that today's recipe may be sold for, and why."""
    if not options.known:
        text = "Add its cement and water before any cut, to check its exposure limits."
        return {text: options.kg >= 0} if limits else {}
    kept = {its[0].origin: met for its in unstated if (met := options.keep(*its))[options.present]}
    text = "The full cut would not meet {lost}: give its exposure class before you make it."
    lost = [name for name, met in kept.items() if not met[pick]]
    return {Note(text, lost=lost): np.all(list(kept.values()), axis=0)} if lost else {}


def _figures(mix: MixToday, options: Candidates, first: int, monthly: Ints) -> Row:
    """`lines` are for the batching clerk. `YEARLY` are the months' mean, for a cubic metre."""
    all_year = monthly[mix.plant.season.argmin()] if len(monthly) > 1 else -1
    picks = np.array([first, all_year, *monthly])
    # Where nothing will do, the pick is −1, and so this last row of NaN.
    effects = np.column_stack([options.change, options.early, options.moves])
    chosen = np.vstack([effects, np.nan * effects[0]])[picks]
    (step, _, change, *_), early, moves = chosen[:, 0], chosen[2, 1], chosen[:, 2:]
    step_kg, all_year_kg, kg = moves[:3, list(options.materials).index("cement")]
    per_kg = np.array([options.figures("co2_kg_kg"), options.figures("price_per_tonne") / 1000])
    saved = np.where(moves[2:, None] == 0, 0, -moves[2:, None] * per_kg).sum(axis=-1)
    saved[:, 1] += 0 * options.materials["cement"].price_per_tonne
    yearly = saved.mean(axis=0) / (1000, 1)
    doubt = np.abs(yearly) * min(RANGE_SDS * mix.error / (np.abs(chosen[2:, 0]).mean() + 1e-9), 1)
    recipes = options.old + moves[[0, 2, 1]]
    lines = zip(options.materials, moves[0], options.old, *recipes, strict=True)
    # So many results show the rest to be there, at 95% confidence, four times in five.
    to_confirm = np.ceil((2.5 * mix.cv / (change - step + 1e-9)) ** 2).clip(MIN_RESULTS, 35)
    return {
        "mean_mpa": mix.mean,
        "mean_se_mpa": mix.mean * mix.error,
        "sd_mpa": mix.sd(mix.mean),
        "target_mean_mpa": mix.target,
        "margin_mpa": mix.mean - mix.target,
        "p_conforms": mix.chance(),
        "cement_change_kg_m3": kg,
        "first_step_kg_m3": step_kg if first != monthly[0] else np.nan,
        "results_to_confirm": to_confirm if first != monthly[0] else np.nan,
        "all_year_change_kg_m3": all_year_kg,
        "proposed_mean_mpa": mix.mean * np.exp(change),
        "proposed_early_pct": 100 * np.exp(early),
        "volume_m3": (options.old + moves[2]) @ options.litres / 1000,
        "saving_kgco2e_m3": saved[0, 0],
        "saving_cost": saved[0, 1],
        "basis": "model" if options.known else "rule of thumb",
        **dict(zip(options.materials, options.old + moves[2], strict=True)),
        **dict(zip(YEARLY, (yearly[:, None] + np.outer(doubt, (0, -1, 1))).flat, strict=True)),
        "lines": [line for line in lines if line[2] != 0 and (abs(kg) > 0 or all_year_kg > 0)],
    }
