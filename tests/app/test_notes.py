import pickle
import re
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import pytest
import typer
from pydantic import BaseModel, ConfigDict, Field
from typer.testing import CliRunner

import curecast
from curecast import InputError
from curecast.cli.bundles import Options, unbundled
from curecast.cli.main import application
from curecast.cli.output import UnitsOption
from curecast.notes import Note, Option, in_shell, joined, worded
from curecast.register.schema import Column, table_in
from curecast.validation import validated

LOW = Note(
    "{name} gave {got:mpa} on a {mould:specimen}, {change:+mpa}.",
    name="{got} 20 MPa",
    got=20.684,
    change=-3.447,
    mould="cylinder 100x200",
    place="row 4",
    remedy="Give {how}.",
    how=Option("strength_class", "4000 psi"),
)


def test_a_note_is_worded_for_each_reader_and_users_text_stays_text():
    assert LOW == (
        "row 4: {got} 20 MPa gave 20.7 MPa on a cylinder 100x200, -3.4 MPa. "
        "Give strength_class='4000 psi' (--class)."
    )
    assert worded(LOW, "us", in_shell) == (
        'row 4: {got} 20 MPa gave 3,000 psi on a cylinder 4x8, -500 psi. Give --class "4000 psi".'
    )


def test_a_note_keeps_its_quantities_when_joined_pickled_or_put_in_a_table():
    both = pickle.loads(pickle.dumps(joined(["{plain}", LOW])))
    table = table_in("us", pd.DataFrame({"reason": pd.Series([both], dtype=object)}))
    assert table["reason"][0] == "{plain} " + worded(LOW, "us")


@pytest.mark.parametrize(
    ("name", "us_name", "heading", "us_heading"),
    [
        ("mean_mpa", "mean_psi", "Mean (MPa)", "Mean (psi)"),
        ("fly_ash", "fly_ash_lb_yd3", "Fly ash (kg/m³)", "Fly ash (lb/yd³)"),
        (
            "fresh_density",
            "fresh_density_lb_ft3",
            "Fresh density (kg/m³)",
            "Fresh density (lb/ft³)",
        ),
        ("delivered_m3", "delivered_yd3", "Delivered (m³)", "Delivered (yd³)"),
        ("blaine_m2_kg", "blaine_m2_kg", "Blaine m2 kg", "Blaine m2 kg"),
        ("age_days", "age_days", "Age (days)", "Age (days)"),
        ("water_binder_ratio", "water_binder_ratio", "w/b", "w/b"),
    ],
)
def test_a_columns_name_gives_its_label_and_unit(name, us_name, heading, us_heading):
    us = Column.of(name, "us")
    assert (us.name, Column.of(name).heading, us.heading) == (us_name, heading, us_heading)


class Wanted(BaseModel):
    model_config = ConfigDict(extra="forbid")

    required_mpa: float | None = Field(None, gt=0, description="The strength.")
    bounds: dict[str, str] | None = Field(None, json_schema_extra={"flag": "--bound"})
    strict: bool = False


def test_a_model_gives_a_command_its_options():
    def command(wanted: Annotated[dict[str, Any], Options(f"{__name__}:Wanted")], out: UnitsOption):
        got.update(wanted)

    got, app = {}, typer.Typer(add_completion=False)
    app.command()(unbundled(command))
    CliRunner().invoke(app, ["--required", "4000", "--units", "us", "--bound", "a", "--bound", "b"])
    assert got == {"required_mpa": pytest.approx(27.579, abs=1e-3), "bounds": ["a", "b"]}
    assert "The strength." in CliRunner().invoke(app, ["--help"]).output


@pytest.mark.parametrize("command", [(), ("explain",)])
def test_help_shows_no_value_after_a_flag(run, command):
    shown = run(*command, "--help").out
    assert "--help" in shown and "bool" not in shown.lower()


def test_each_option_at_fault_is_named():
    with pytest.raises(InputError) as refusal:
        validated(Wanted, {"required_mpa": -1, "colour": "red", "strict": None})
    first, second = (worded(problem, option=in_shell) for problem in refusal.value.problems)
    assert first == "--required: should be greater than 0, not -1."
    assert second.startswith("There is no option 'colour'")


def test_every_option_that_a_remedy_names_is_a_flag():
    commands = typer.main.get_command(application()).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    sources = [f for f in Path(curecast.__file__).parent.rglob("*.py") if "web" not in f.parts[-3:]]
    named = {n for f in sources for n in re.findall(r'\bOption\("(\w+)"', f.read_text("utf-8"))}
    assert named and not {name for name in named if Option(name).flag not in flags}
