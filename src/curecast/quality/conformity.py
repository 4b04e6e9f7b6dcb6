"""Do we conform? The standards' criteria on measured results. No forecast enters here."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from curecast.analysis import Analysis
from curecast.arrays import Flags, Ints
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.quality.concretes import Columns, concretes, distinct, listed
from curecast.quality.measured import measured
from curecast.quality.requirements import day_of
from curecast.quality.rules import Rules
from curecast.quality.specification import Specification
from curecast.quality.standards import STANDARDS, Standard, en206
from curecast.quality.standards.checks import ONE_RESULT, ROUNDING_MPA, Record
from curecast.quality.tolerance import ACT, DOUBT, FINE
from curecast.register.register import Register

CRITERIA = ("auto", "initial", "continuous", "identity")
VERDICTS = ("does not conform", "incomplete", "conforms", "too few results")
FAILS, INCOMPLETE, CONFORMS, TOO_FEW = VERDICTS
CONCERNS = {FAILS: ACT, INCOMPLETE: DOUBT, CONFORMS: FINE, TOO_FEW: DOUBT}
MIN_FOR_SD = 3
Day = datetime.date | str | None


@dataclass(frozen=True, eq=False, repr=False)
class Conformity(Analysis):
    """A register's standing. `table` has a row for each concrete, worst first.

    Attributes:
        checks: Every check of a group, and every result below the limit for one result.
        results: The results that were assessed, with their limits, and whether each is in doubt.
        left_out: Batches whose test is due and that were not assessed, and why.
    """

    checks: pd.DataFrame
    results: pd.DataFrame
    left_out: pd.DataFrame

    @property
    def failures(self) -> pd.DataFrame:
        """The checks that were not passed, latest first."""
        failed = self.checks[~self.checks["passed"]].drop(columns="passed")[::-1]
        return failed.sort_values("cast_date", ascending=False, kind="stable", ignore_index=True)

    @property
    def by_month(self) -> pd.DataFrame:
        """For each concrete and month of casting: its results, failed checks and verdict."""
        left, doubted = self.left_out, self.results[self.results["unresolved"]]
        unsettled = pd.concat([left[left["concrete"] != ""], doubted])
        tables = (self.results, self.failures, unsettled, self.checks[self.checks["passed"]])
        months = (t.groupby(["concrete", t["cast_date"].dt.to_period("M")]).size() for t in tables)
        counts = pd.concat(months, axis=1).fillna(0).astype(int).sort_index()
        counts = counts[counts[[0, 1, 2]].any(axis=1)]
        verdicts = np.select(list(counts.to_numpy().T[1:] > 0), VERDICTS[:3], TOO_FEW)
        grid = pd.DataFrame({"results": counts[0], "failures": counts[1], "verdict": verdicts})
        return grid.reset_index(names=["concrete", "month"]).astype({"month": str})


def assess(
    register: Register,
    asked: Specification,
    *,
    criteria: str = "auto",
    by: str = "family",
    since: Day = None,
    until: Day = None,
) -> Conformity:
    """Check each concrete's results at their specified age, in order. See `curecast.conformity`."""
    if criteria not in CRITERIA:
        raise InputError(f"There are no '{criteria}' criteria. Choose from: {', '.join(CRITERIA)}.")
    results, notes = measured(register, asked)
    if criteria != "auto" and "en206" not in results["standard"]:
        raise InputError(f"The {criteria} criteria belong to EN 206. Leave them out.")
    kept = results["order"] <= (day_of(until) if until else np.inf)
    results = {name: values[kept] for name, values in results.items()}
    reported = results["reported"] = results["order"] >= (day_of(since) if since else -np.inf)
    counted = results["counted"] & reported
    if (since or until) and np.isnat(results["cast_date"][counted]).all():
        text = "No result has a cast date in that period. Check {options}."
        raise InputError(Note(text, options=[Option("since"), Option("until")]))
    # Identity testing asks about one volume of one concrete, so it knows no families.
    by = "location" if criteria == "identity" and by == "family" else by
    results |= concretes(results, by, asked.rules)
    assessed = list(_assessed(results, criteria, asked.rules))
    summary = pd.concat([_standing(results, notes, *part) for part in assessed])
    checks = pd.concat([_checks(results, part[1]) for part in assessed]).sort_index(kind="stable")
    names = np.append(distinct(summary["concrete"], results, summary.pop("first")), "")
    place, verdict = summary.index.get_indexer, summary["verdict"].to_numpy(object)
    # A member that is back in its family shares the family's verdict.
    verdict = np.where(verdict == CONFORMS, verdict[place(summary.pop("latest_in"))], verdict)
    order = np.lexsort((summary["spare_mpa"], list(map(VERDICTS.index, verdict))))
    summary = summary.assign(concrete=names[:-1], verdict=verdict).iloc[order]
    summary = summary[summary["results"] > 0].reset_index(drop=True)
    if by != "class" and len(verdict) > 3 and (verdict == TOO_FEW).mean() > 0.5:
        text = "Most mixes have too few results for a mean. Try {by}."
        notes.append(Note(text, by=Option("by", "class")))
    results["concrete"] = names[place(results["concrete"])]

    def table(rows: Flags, *figures: str) -> pd.DataFrame:
        columns = ("concrete", "batch", "cast_date", *figures)
        return pd.DataFrame({name: results[name][rows] for name in columns})

    checks = checks.assign(concrete=names[place(checks["concrete"])]).reset_index(drop=True)
    passed_over = table(reported & ~counted, "reason")
    judged = table(counted, "strength_mpa", "required_mpa", "limit_mpa", "unresolved")
    return Conformity(summary, checks, judged, passed_over, notes=tuple(notes))


def _assessed(results: Columns, criteria: str, rules: Rules) -> Iterator[tuple[Standard, Record]]:
    """Each standard's concretes. A result that leaves its family becomes its member's own."""
    counted, member = np.flatnonzero(results["counted"]), results["member"]
    for key in pd.unique(keys := results["standard"][counted]):
        standard, rows = STANDARDS[key](rules, criteria), counted[keys == key]
        if len(joined := rows[member[rows] >= 0]):
            members = en206.confirmed(results, joined, standard.limits)
            left = members.rows[members.failed]
            results["concrete"][left], rows = member[left], np.setdiff1d(rows, left)
            if len(lean := joined[np.isin(member[joined], member[left])]):
                yield standard, en206.confirmed(results, lean, standard.limits)
        record = Record(results, rows, results["concrete"][rows])
        if len(joined):
            en206.transpose(record, results, standard.limits)
        standard.assess(record)
        yield standard, record


def _standing(results: Columns, notes: list[str], standard: Standard, own: Record) -> pd.DataFrame:
    """A row for each concrete, by its number: its current period, and earlier failures.

    A failure that a later check has overtaken leaves the verdict, and stays on the record.
    """
    rule, each, rows = standard.rules.results, own.each, own.rows
    first, end, cast = np.unique(own.start), np.unique(own.end), results["cast_date"][rows]
    low, low_now = (own.margins < least - ROUNDING_MPA for least in (own.least, own.least_now))
    failed, grouped, reported = own.failed, ~np.isnan(own.limit), results["reported"][rows]

    def count(flags: Flags) -> Ints:
        return np.add.reduceat(flags.astype(int), first)

    since = own.latest(rule["period_results"]).clip(max=own.latest(days=rule["period_days"]))
    since = since.clip(min=own.latest(days=rule["longest_period_days"]))
    # A slip in one date must not close the period on everything before it.
    today = np.maximum.accumulate(np.where(results["misdated"][rows], own.start, each))[own.end]
    opens, days = since[today], results["order"][rows]
    speaks = (current := each >= opens) & grouped & ((own.closes == each) | ~grouped[own.closes])
    failures = count(speaks & failed) + count(current & low & low_now)
    if standard.key == "nbr12655" and (under := current & ~low & (own.margins < 0)).any():
        text = "Below fck, and so a failure if every load is sampled: {batches}."
        notes.append(Note(text, batches=listed(results["batch"][rows[under]])))
    unresolved = (results[name][results["unresolved"]] for name in ("concrete", "order"))
    last_doubt = dict(zip(*unresolved, strict=True))
    began = np.minimum(days[opens], days[today] - rule["period_days"])[end]
    doubted = np.array([last_doubt.get(number, -np.inf) for number in own.concrete[end]]) >= began
    criteria, reference = own.criteria[end], own.reference[end]
    passes = (count(speaks) > 0) | np.isin(criteria, ("identity", "total sampling"))

    sd = np.where(count(current) >= MIN_FOR_SD, own.sds(opens.clip(max=each))[end], np.nan)
    sd = np.where(np.isnan(own.sigma[end]), sd, own.sigma[end])
    mean = (required := results["required_mpa"][reference]) + own.means(opens.clip(max=each))[end]
    behind = np.where(criteria == "continuous", end + 1 - first, count(current))
    known = np.nan_to_num(sd, nan=-1).tolist()  # Thousands of concretes may share one target.
    target = list(map(cache(standard.target_mean), required.tolist(), known, behind.tolist()))
    summary = {
        "concrete": results["member_name" if "family member" in criteria else "name"][rows[first]],
        "strength_class": results["grade"][reference],
        "specimen": results["shape"][rows[end]],
        "age_days": results["age_days"][rows[end]],
        "criteria": f"{standard.name} " + criteria,
        "results": count(reported),
        "verdict": np.select([failures > 0, doubted, passes], VERDICTS[:3], TOO_FEW),
        "period_from": cast[opens[end]],
        "period_to": cast[end],
        "low_results": count(low & reported),
        "low_means": count(failed & reported),
        "earlier_failures": count(low) + count(failed) - failures,
        "last_failure": np.fmax.reduceat(np.where(low | failed, cast, np.datetime64("NaT")), first),
        "required_mpa": required,
        "mean_mpa": mean,
        "sd_mpa": sd,
        "target_mean_mpa": target,
        "spare_mpa": mean - target,
    }
    working = {"first": rows[first], "latest_in": results["concrete"][rows[end]]}
    return pd.DataFrame(summary | working, own.concrete[end])


def _checks(results: Columns, record: Record) -> pd.DataFrame:
    """Each reported group and low result, by the row of its last result."""
    rows, reported = record.rows, results["reported"][record.rows]
    groups, low = ~np.isnan(record.limit), record.margins < record.least - ROUNDING_MPA

    def both(of_groups: np.ndarray, of_results: np.ndarray) -> np.ndarray:
        return np.concatenate([of_groups[groups & reported], of_results[low & reported]])

    first, last = both(record.first, record.each), both(record.each, record.each)
    required = results["required_mpa"][both(record.reference, rows)]
    kinds = np.array([ONE_RESULT, "mean" if np.isnan(record.estimate[0]) else "fck,est"], object)
    checks = {
        "concrete": record.concrete[last],
        "criterion": kinds[both(groups, ~low).astype(int)],
        "first_batch": results["batch"][rows[first]],
        "last_batch": results["batch"][rows[last]],
        "first_date": results["cast_date"][rows[first]],
        "cast_date": results["cast_date"][rows[last]],
        "results": last + 1 - first,
        "required_mpa": required,
        "value_mpa": (required + both(record.values, record.margins)).round(6),
        "limit_mpa": (required + both(record.limit, record.least)).round(6),
        "passed": ~both(record.failed, low),
    }
    return pd.DataFrame(checks, rows[last])
