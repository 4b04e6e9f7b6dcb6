"""What to do about one mix: cut, keep or strengthen, by how much, and in which steps."""

from typing import Any

import numpy as np

from curecast.arrays import Flags, Ints
from curecast.design.limits import Limit
from curecast.design.review.margins import Mix
from curecast.design.review.proposals import Candidates
from curecast.notes import Note, joined
from curecast.quality.causes import RANGE_SDS

STRENGTHEN, CUT, KEEP, UNKNOWN = ACTIONS = ("strengthen", "cut", "keep", "not reviewed")
MIN_CHANGE_KG, LARGE_CUT_KG = 4, 15
MIN_RESULTS = 5
"""No mix is cut on fewer results of its own at the specified age."""
SUSPECT = "Recent results are too low for chance, or unreadable: find out why."
HOPELESS = "More binder will not mend it: design it anew."
YEARLY = [f"{of}_{end}" for of in ("co2_tonnes", "money") for end in ("a_year", "lower", "upper")]
Row = dict[str, Any]


def reviewed(
    mix: Mix, options: Candidates, limits: list[Limit], unstated: list[list[Limit]]
) -> Row:
    """A mix's row of the review: the best candidate for each month ahead, and tomorrow's step.

    `unstated` are the limits of each exposure class that a mix with none may be sold for.
    """
    now, strong = options.present, mix.suffices(options.change, options.error)
    read = mix.mean * np.exp(mix.lab_bias + options.change)
    bearable = read >= mix.fractile(read)
    exposure = {limit.text: options.keep(limit) for limit in limits if options.known}
    of_a_cut = {
        SUSPECT: not mix.suspect,
        "It has too few results to show what can come out.": mix.results >= MIN_RESULTS,
        "A lab reads so low that its results leave no margin: settle that first.": bearable[now],
        "It is held by its early strength.": options.early >= np.log(mix.keep_early),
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
        action, said = KEEP, [SUSPECT] if mix.suspect else held or ["It is close to its target."]
    else:
        steps = _durable(options, pick, limits, unstated)
        steps["A lab reads low: settle that before the full cut."] = bearable
        half = options.kg >= options.kg[pick] / (2 if options.kg[pick] < -LARGE_CUT_KG else 1)
        first = options.best(np.all([allowed[0], half, *steps.values()], axis=0))[()]
        unsure = [reason for reason, met in steps.items() if not met[pick]]
        action, said = CUT, ["It has strength to spare.", *unsure, *held]
    row = {"action": action, "reason": joined(said), "urgent": mix.suspect or pick < 0}
    return row | _figures(mix, options, first, monthly)


def _durable(
    options: Candidates, pick: int, limits: list[Limit], unstated: list[list[Limit]]
) -> dict[str, Flags]:
    """Which candidates keep each exposure class that today's recipe may be sold for, and why."""
    if not options.known:
        text = "Add its cement and water before any cut, to check its exposure limits."
        return {text: options.kg >= 0} if limits else {}
    kept = {its[0].origin: met for its in unstated if (met := options.keep(*its))[options.present]}
    text = "The full cut would not meet {lost}: give its exposure class before you make it."
    lost = [name for name, met in kept.items() if not met[pick]]
    return {Note(text, lost=lost): np.all(list(kept.values()), axis=0)} if lost else {}


def _figures(mix: Mix, options: Candidates, first: int, monthly: Ints) -> Row:
    """`lines` are for the batching clerk. `YEARLY` are the months' mean, for a cubic metre."""
    # Tomorrow's step, the proposal, the recipe for the weakest season, and each month's.
    picks = np.array(
        [first, monthly[0], monthly[mix.season.argmin()] if len(monthly) > 1 else -1, *monthly]
    )
    possible, old = np.where(picks < 0, np.nan, 1), options.old
    moves, change = options.moves[picks] * possible[:, None], options.change[picks] * possible
    cement = moves[:, list(options.materials).index("cement")]
    per_kg = [(its.co2_kg_kg, its.price_per_tonne / 1000) for its in options.materials.values()]
    saved = np.where(moves[..., None] == 0, 0, -moves[..., None] * per_kg).sum(axis=1)
    saved[:, 1] += 0 * options.materials["cement"].price_per_tonne
    yearly = saved[3:].mean(axis=0) / (1000, 1)
    doubt = np.abs(yearly) * min(RANGE_SDS * mix.error / (np.abs(change[3:]).mean() + 1e-9), 1)
    lines = zip(options.materials, moves[0], old, *(old + moves[:3]), strict=True)
    # So many results show the rest to be there, at 95% confidence, four times in five.
    to_confirm = np.ceil((2.5 * mix.cv / (change[1] - change[0] + 1e-9)) ** 2)
    return {
        "mean_mpa": mix.mean,
        "mean_se_mpa": mix.mean * mix.error,
        "sd_mpa": mix.sd(mix.mean),
        "target_mean_mpa": mix.target,
        "margin_mpa": mix.mean - mix.target,
        "p_conforms": mix.chance(0),
        "cement_change_kg_m3": cement[1],
        "first_step_kg_m3": cement[0] if first != picks[1] else np.nan,
        "results_to_confirm": to_confirm.clip(MIN_RESULTS, 35) if first != picks[1] else np.nan,
        "all_year_change_kg_m3": cement[2],
        "proposed_mean_mpa": mix.mean * np.exp(change[1]),
        "proposed_p_conforms": mix.chance(change[1]),
        "early_mpa": mix.mean * np.exp(-mix.gain),
        "proposed_early_mpa": mix.mean * np.exp(options.early[picks[1]] * possible[1] - mix.gain),
        "saving_kgco2e_m3": saved[1, 0],
        "saving_cost": saved[1, 1],
        "basis": "model" if options.known else "rule of thumb",
        **dict(zip(options.materials, old + moves[1], strict=True)),
        **dict(zip(YEARLY, (yearly[:, None] + np.outer(doubt, (0, -1, 1))).flat, strict=True)),
        "lines": [line for line in lines if line[2] != 0 and (abs(cement[1]) > 0 or cement[2] > 0)],
    }
