"""`curecast forecast`, `fit` and `demo`."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import curecast
from curecast import parallel
from curecast.cli import options
from curecast.cli.bundles import SPECIFICATION, Options, Risk
from curecast.cli.console import note, units_on_screen
from curecast.cli.options import chart, destination, option
from curecast.cli.output import Output, save_chart
from curecast.cli.reading import Reading
from curecast.errors import InputError
from curecast.notes import Note

if TYPE_CHECKING:
    import pandas as pd

STRENGTH = "strength_mpa"
TYPED = "One batch, with no file"
# On the screen, a column that is the same in every row moves into the title.
_SAID_ONCE = {
    "age_days": "{title}, at {value:g} days",
    "specimen": "{title}, {value:specimen}",
    "target": "{title}, for {value}",
}
_ONLY_IN_FILES = ["reason", "specified_age_days", "next_test_days", "p_individual_fail", "status"]


@dataclass(frozen=True)
class Fitting:
    """Shared by the commands that fit a model."""

    method: str | None = option(
        "A published method in place of the default model: two-layer-forest, gp-ensemble, "
        "firefly-forest, power-law or matern-gp."
    )
    target: str | None = option("Forecast this column, such as slump_mm, and not strength.")
    prior_excludes: str | None = options.PRIOR_EXCLUDES
    seed: int = options.SEED
    scheduler: str | None = options.SCHEDULER

    def fit(self, register: curecast.Register | None) -> curecast.Model:
        """Fit a model, and pass on what it found."""
        method, target = self.method or "default", self.target or STRENGTH
        with parallel.cluster(self.scheduler):
            model = curecast.fit(
                register, method, self.prior_excludes, target=target, seed=self.seed
            )
        note(*model.notes)
        return model

    def check(self, saved: curecast.Model) -> None:
        """Refuse options that only a new fit could honour."""
        agrees = self.method in (None, saved.method) and self.target in (None, saved.target)
        if not agrees or self.prior_excludes or self.seed:
            raise InputError(
                f"The model is already fitted ({saved.method}, for {saved.target}). Give --method, "
                "--target, --prior-excludes and --seed to `curecast fit`, or leave out --model."
            )


def forecast(
    register: Path | None = options.register_path(default=None),
    *,
    wanted: Path | None = option("Forecast every batch in this file, not pending ones.", "--for"),
    saved: Path | None = options.MODEL,
    result: list[str] | None = option("Such as 27.5@7. Repeat for several.", panel=TYPED),
    mix: str | None = option("Its mix code in the register.", panel=TYPED),
    cement_type: str | None = option("Such as 'CEM II/A-LL 42.5N'.", panel=TYPED),
    age: list[float] | None = option("Show this age. Repeat for several.", metavar="DAYS"),
    specified_age: float | None = options.AGE,
    today: str | None = option("Default: the day of the latest test.", metavar=options.DATE),
    level: float = option("The share of results that the range holds.", default=0.9),
    plot: Path | None = chart("strength against age"),
    specified: Annotated[dict[str, Any], Options(SPECIFICATION, leave_out=("age",))],
    risk: Risk,
    fitting: Fitting,
    reading: Reading,
    out: Output,
) -> None:
    """Learn from a register, and forecast its pending batches with a range.

    With a class or a required strength, also the chance of passing, and advice.

    Examples:

      curecast forecast register.xlsx
      curecast forecast register.xlsx --class C30/37 --specimen cube --risk 0.05
      curecast forecast --result 27.5@7 --class C30/37 --cement-type 'CEM II/A-LL 42.5N'
      curecast forecast register.xlsx --age 28 --age 56 --plot curves.png
      curecast forecast register.xlsx --for new_mixes.csv -o forecasts.xlsx
      curecast forecast register.xlsx --for new_mixes.csv --target slump_mm
    """
    if not (register or wanted or result or mix):
        raise InputError("Name a register, as in: curecast forecast register.xlsx")
    from curecast.model.forecasts import check_level
    from curecast.quality.specification import Specification
    from curecast.quality.tolerance import RiskPolicy
    from curecast.register.results import checked_ages

    # Mistakes are refused now, and not after the fit.
    check_level(level)
    days = checked_ages(age) if age else None
    Specification.of(**specified)
    RiskPolicy.of(**asdict(risk))
    specified |= asdict(risk) | {"specified_age": specified_age, "today": today}
    specified |= {"results": _typed(result, out), "mix_code": mix, "cement_type": cement_type}
    if model := reading.model(saved):
        fitting.check(model)
    if plot and (target := model.target if model else fitting.target) not in (None, STRENGTH):
        raise InputError(f"--plot draws strength against age. Leave it out for {target}.")
    known, asked = (reading.read(path) if path else None for path in (register, wanted))
    model = model or fitting.fit(known)
    found = curecast.forecast(known, asked, model=model, ages=days, level=level, **specified)
    note(*(text for text in found.notes if text not in (model.history if saved else model.notes)))
    if found.table.empty and asked is None:
        note(
            "Nothing is pending: every batch has its result. To forecast other batches, add "
            "--for FILE; for a later age, --age DAYS."
        )
    out.show(_for_a_person(found, level) if out.on_screen else {"Forecast": found.table})
    if plot and len(found.table):
        from curecast.present import curves

        save_chart(curves.strength_chart(found, level, units_on_screen(), days), plot)


def _typed(results: list[str] | None, out: Output) -> dict[float, list[float]]:
    """Results such as 27.5@7, in MPa by age."""
    by_age: dict[float, list[float]] = {}
    for text in results or ():
        try:
            strength, age = map(float, text.split("@"))
        except ValueError:
            raise InputError(f"'{text}' is not a result. Write it like 27.5@7.") from None
        by_age.setdefault(age, []).append(out.strength_mpa(strength))
    return by_age


def _for_a_person(found: curecast.Forecast, level: float) -> dict[str, pd.DataFrame]:
    """A table for each status, and after it the reasons for any doubt."""
    from curecast.quality.advice import CONCERN

    ranged = f"mean and {100 * level:g}% range of the test result"
    titles = {"": f"Forecast: {ranged}", "pending": f"Pending batches: {ranged}"}
    titles |= {"failed": "Short at the specified age", "suspect": "Results to check"}
    if found.today is not None:
        titles["overdue"] = f"Overdue: no result by {found.today:%Y-%m-%d}"
    tables = {}
    table = found.table if "status" in found.table else found.table.assign(status="")
    for status, heading in titles.items():
        if (rows := table[table["status"] == status]).empty:
            continue
        title, brief = _brief(heading, rows)
        tables[title] = brief
        if "advice" in rows and (doubted := rows["advice"].map(CONCERN) > 0).any():
            reasons = rows.loc[doubted, ["batch", "advice", "reason"]].drop_duplicates("batch")
            tables[f"Why {status or 'these'} batches need attention"] = reasons
    return tables


def _brief(title: str, table: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """The columns that a person reads. Files hold them all."""
    from curecast.quality.advice import percent

    spare = [name for name in table if name.startswith("sd_") or name in _ONLY_IN_FILES]
    for name, wording in _SAID_ONCE.items():
        if name in table and table[name].nunique() == 1 and (value := table[name].iloc[0]):
            title = Note(wording, title=title, value=value)
            spare.append(name)
    if "p_meets" in table and (table["age_days"] < table["specified_age_days"]).all():
        spare.append("p_meets")  # Nobody asks for the specified strength that early.
    if "mix_code" in table and table["mix_code"].equals(table["batch"]):
        spare.append("mix_code")
    table = table.drop(columns=spare)
    table["outside training data"] = table.pop("outside")
    for name in table.filter(like="p_meets"):
        table[name] = table[name].map(percent, na_action="ignore")
    table.columns = table.columns.str.replace(r"p_meets_(\d+)", r"chance at day \1", regex=True)
    if "measured_mpa" in table:
        forecast = table.columns.intersection(["mean_mpa", "lower_mpa", "upper_mpa", "p_meets"])
        table.loc[table["measured_mpa"].notna(), forecast] = None
    return title, table


def fit(
    register: Path = options.REGISTER,
    *,
    output: Path = destination("The model file to write.", "--output", "-o", default=...),
    fitting: Fitting,
    reading: Reading,
) -> None:
    """Learn from a register and save the model, so that later forecasts need no fit.

    Examples:

      curecast fit register.xlsx -o plant.curecast
      curecast forecast today.xlsx --model plant.curecast
    """
    fitting.fit(reading.read(register)).save(output)
    note(f"Wrote {output}. Use it with: curecast forecast REGISTER --model {output}")


def demo(out: Output, plot: Path = chart("the forecasts", Path("curecast-demo.png"))) -> None:
    """See the main job on real data: two mixes' forecasts, as each of their tests came in.

    Examples:

      curecast demo
      curecast demo --units us --plot demo.pdf
    """
    from curecast.api.demo import AGE_DAYS, Demo
    from curecast.present import curves
    from curecast.register.bundled import CAMBRIDGE_CREDIT

    note(f"Learning from 29 real mixes ({CAMBRIDGE_CREDIT}).")
    replay = Demo.prepare()
    table = replay.table()
    title = "Two mixes it has never seen: the 56-day mean and 90% range, and what was measured"
    out.show({title: table}, {title: table.drop(columns=["age_days", "sd_mpa"])})
    stages = curves.stage_chart(replay.model.forecaster, replay.batches, out.units, AGE_DAYS)
    save_chart(stages, plot)
    note("For your own batches: curecast forecast REGISTER")
