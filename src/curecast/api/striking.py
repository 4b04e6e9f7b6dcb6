"""When concrete in place is strong enough."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from curecast.api.model import Model, fit
from curecast.errors import InputError
from curecast.quality.concretes import batches_named
from curecast.quality.maturity import ARRHENIUS, NURSE_SAUL
from curecast.quality.rules import Rules, RulesLike
from curecast.quality.specification import check_strength
from curecast.quality.striking import Question, Striking, striking_ages, tank_cured
from curecast.quality.temperatures import read_log
from curecast.reader.reading import RegisterLike, read
from curecast.reader.sheets import Source
from curecast.register.pending import pending_batches
from curecast.register.register import Register
from curecast.register.results import with_results_from
from curecast.register.schema import to_si
from curecast.units import check_units


def striking_time(
    source: RegisterLike,
    strength: float,
    *,
    confidence: float = 0.95,
    batches: str | Sequence[str] | Register | pd.DataFrame | None = None,
    temperatures: Source | None = None,
    log_units: str | None = None,
    maturity: str = ARRHENIUS,
    model: Model | None = None,
    rules: RulesLike = None,
    units: str = "si",
) -> Striking:
    """The age at which batches reach `strength` (MPa, or psi in US units); see `.table`.

    Args:
        batches: Names from the register, or other batches. By default those that the log names,
            or else the pending ones.
        temperatures: A log of the concrete's temperature: a time column, a temperature column and
            perhaps a batch column. Without it the answer is for lab-cured specimens.
        log_units: "si" or "us", for a log that names no unit. By default it is in °F if `units` or
            the register is American, and otherwise it is refused if it could be in either.
        maturity: "arrhenius" or "nurse-saul".
        model: Saves fitting one to `source`.
    """
    check_units(units)
    check_strength(strength_mpa := to_si(strength, "strength_mpa", units))
    if not 0.5 <= confidence < 1:
        raise InputError(f"The confidence must be from 0.5 to below 1, not {confidence:g}.")
    if maturity not in (ARRHENIUS, NURSE_SAUL):
        raise InputError(f"There is no maturity '{maturity}'. Choose arrhenius or nurse-saul.")
    question = Question(strength_mpa, confidence, maturity, Rules.load(rules))
    register = read(source, like=model.mapping if model else None)
    log_units = log_units or ("us" if "us" in (units, register.units) else None)
    logs, notes = ({}, []) if temperatures is None else read_log(temperatures, log_units)
    named = [name for name in logs if name]
    if isinstance(batches, Register | pd.DataFrame):
        asked = with_results_from(register, read(batches, like=register))
    elif batches is not None or named:
        asked = register.select(batches_named(register, named if batches is None else batches))
    elif not len(asked := pending_batches(register)):
        asked, notes = register, [*notes, "No batch is pending, so all are shown."]
    if not len(asked):
        raise InputError("There is no batch to answer for.")
    if named and logs.keys().isdisjoint(asked.labels("batch")):
        raise InputError(f"The temperature log is of other batches, such as '{named[0]}'.")
    if "" in logs and len(asked) > 1:
        notes.append(f"The one temperature log is applied to all {len(asked):,} batches.")
    method = (model or fit(tank_cured(register))).strength_forecaster
    asked = replace(asked, units="us" if "us" in (register.units, asked.units) else "si")
    found = striking_ages(method, asked, register, question, logs)
    return replace(found, notes=(*notes, *found.notes)).in_units(units)


def striking_record(found: Striking, *, producer: str = "", units: str = "si") -> str:
    """The HTML of a page to sign for each batch. `found` is a `striking_time` in SI units."""
    from curecast.present.sections import striking_record as record_html

    if "strength_mpa" not in found.table:
        raise InputError("Give the striking times in SI units, and the record its own units.")
    return record_html(found, units, producer)
