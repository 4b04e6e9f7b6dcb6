"""What is chosen once for the whole database."""

from __future__ import annotations

from dataclasses import dataclass, fields

from sqlalchemy import Connection

from curecast.quality.tolerance import USUAL_RISK
from curecast.web.store import catalogue


@dataclass(frozen=True)
class Settings:
    """How batches are judged.

    Attributes:
        strength_class: The class of any batch that has none of its own.
        specimen: "cube" or "cylinder", for any batch that does not say.
        risk: The highest chance of falling short that passes unremarked.
        units: "us" once a register in psi has been imported.
    """

    strength_class: str = ""
    specimen: str = ""
    risk: float = USUAL_RISK
    standard: str = ""
    producer: str = ""
    units: str = ""


def load(connection: Connection) -> Settings:
    known = {field.name for field in fields(Settings)}
    stored = catalogue.get(connection, catalogue.SETTINGS, "") or {}
    return Settings(**{name: value for name, value in stored.items() if name in known})
