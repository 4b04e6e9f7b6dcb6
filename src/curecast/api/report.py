"""The quality report."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from curecast import progress
from curecast.api.documents import check_html_name, write_document
from curecast.api.forecast import default_model, forecast
from curecast.api.model import Model, fit
from curecast.errors import InputError
from curecast.notes import joined
from curecast.present import sections
from curecast.present.display import Section
from curecast.quality.conformity import assess
from curecast.quality.drift import detect
from curecast.quality.specification import Specification
from curecast.quality.tolerance import RiskPolicy
from curecast.quality.track_record import track_record
from curecast.reader.reading import ReadReport, RegisterLike, examine


def quality_report(
    source: RegisterLike | ReadReport,
    *,
    model: Model | None = None,
    title: str = "",
    producer: str = "",
    risk: float | None = None,
    cost_wrong_accept: float | None = None,
    cost_wrong_reject: float | None = None,
    units: str | None = None,
    **specified: Any,
) -> str:
    """The HTML of the producer's own report. `units` are by default the register's.

    `specified` is any of `conformity`'s strength_class, required_mpa, specimen, standard, age and
    rules. The risk and the costs are as in `forecast`.
    """
    asked = Specification.of(**specified)
    judging: dict[str, Any] = dict(asked)
    judging["specified_age"] = judging.pop("age")
    judging["risk"] = RiskPolicy.of(risk, cost_wrong_accept, cost_wrong_reject).risk
    like = model.mapping if model else None
    account = source if isinstance(source, ReadReport) else examine(source, like=like)
    if (register := account.register) is None:
        raise InputError(*account.problems)
    shown, fitted = units or register.units, cache(lambda: model or fit(register))
    advise = partial(forecast, register, **judging)
    judge = cache(lambda: default_model(fitted()).forecaster)

    parts: dict[str, Callable[[], Section]] = {
        "Pending batches": lambda: sections.pending(advise(model=fitted()), shown),
        "Conformity": lambda: sections.conformity(assess(register, asked), shown),
        "Drift": lambda: sections.drift(detect(register, specification=asked), shown),
        "Bad concrete or a bad cube?": lambda: sections.diagnosis(judge(), register, asked.rules),
        "How well the model did": lambda: sections.track_record(track_record(register), shown),
        "How the file was read": lambda: sections.reading(account, register),
    }
    written = {}
    for heading, part in progress.track(parts.items(), "Writing the report", len(parts)):
        try:
            written[heading] = part()
        except InputError as error:
            written[heading] = Section(joined(["Left out.", *error.problems]))
    return sections.report(register, written, title, producer=producer, units=shown)


def write_report(
    source: RegisterLike | ReadReport, path: str | os.PathLike[str], **options: Any
) -> Path:
    """Write `quality_report` to a file, with the source's name as its default title."""
    check_html_name(path)
    if options.get("title") is None:
        options["title"] = Path(source).name if isinstance(source, str | os.PathLike) else ""
    return write_document(quality_report(source, **options), path)
