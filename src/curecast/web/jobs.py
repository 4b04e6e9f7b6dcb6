"""The long work. Each job runs in a worker, reads the database at `path`, and writes nothing."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from sqlalchemy import Connection

from curecast.api import model as modelling
from curecast.api.design import design_mixes, suggest_trials
from curecast.api.model import STRENGTH, Model
from curecast.design.proposals import Proposals
from curecast.design.requirements import MixRequirements
from curecast.errors import InputError
from curecast.register.register import Register
from curecast.web import recipes
from curecast.web.store import batches, catalogue, changes, models
from curecast.web.store.database import Database

SLUMP = "slump_mm"
JUDGING = {"strength_class", "specimen", "standard"}
"""The settings that are keywords of the library."""
_latest: dict[tuple[Path, int], Register] = {}


@dataclass(frozen=True, eq=False)
class Fitted:
    """`about` is the model's row in the store. Few slumps give no slump model."""

    id: int
    about: Mapping[str, Any]
    strength: Model
    slump: Model | None

    @classmethod
    def stored(cls, connection: Connection) -> Self | None:
        """The store's latest, unless it has none that can be opened."""
        if about := models.latest(connection):
            with TemporaryDirectory() as folder, suppress(InputError, KeyError):
                opened, path = {}, Path(folder, "model")
                for target, content in models.files(connection, about["id"]).items():
                    path.write_bytes(content)
                    opened[target] = modelling.load(path)
                return cls(about["id"], about, opened[STRENGTH], opened.get(SLUMP))
        return None


class Snapshot:
    """The database at one moment. A worker keeps the last register, which is slow to read."""

    def __init__(self, path: Path, with_model: bool = False) -> None:
        with closing(Database(path)) as database, database.reading() as connection:
            if (key := (path, changes.latest(connection))) not in _latest:
                _latest.clear()
                _latest[key] = batches.register(connection)
            self.register, self.revision = _latest[key], batches.revision(connection)
            self.settings = catalogue.settings(connection)
            self.judging = self.settings.model_dump(include=JUDGING, exclude_defaults=True)
            self.materials = catalogue.load(connection, recipes.MATERIAL)
            self.mixes = catalogue.load(connection, recipes.MIX)
            fitted = Fitted.stored(connection) if with_model else None
            self.model = fitted.strength if fitted else None


def fit(path: Path, prior_excludes: str | None) -> tuple[dict[str, int], dict[str, bytes]]:
    """What the models learned from, and their files by target."""
    register = (now := Snapshot(path)).register
    fitted, files = [modelling.fit(register, prior_excludes=prior_excludes)], {}
    with suppress(InputError):
        fitted.append(modelling.fit(register, target=SLUMP))
    with TemporaryDirectory() as folder:
        for model in fitted:
            model.save(file := Path(folder, "model"))
            files[model.target] = file.read_bytes()
    tested = int(register.tested().sum())
    return {"revision": now.revision, "batches": tested, "results": len(register.results)}, files


def proposals(path: Path, trials: bool, wanted: MixRequirements, options: Any) -> Proposals:
    """Designs or trials, in SI. `options` give `n`, a `baseline` and `new` materials."""
    now = Snapshot(path, with_model=True)
    if not wanted.specimen and not now.register.labels("specimen").any():
        wanted = wanted.model_copy(update={"specimen": now.settings.specimen or None})
    given = {"materials": now.materials, "model": now.model, "n": options["n"]}
    if trials:
        return suggest_trials(now.register or None, wanted, new=options["new"], **given)
    return design_mixes(now.register, wanted, baseline=options["baseline"], **given)


def analysis(path: Path, name: str, query: Mapping[str, str], units: str, *arguments: Any) -> Any:
    """A method of `analyses.View`, whose charting library the server can start without."""
    from curecast.web.pages import analyses

    now = analyses.View(path, name in ("report", "striking"), query, units)
    return getattr(now, name)(*arguments)
