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
from curecast.web.schemas import Settings
from curecast.web.store import batches, catalogue, changes, models
from curecast.web.store.database import Database

SLUMP = "slump_mm"
_latest: dict[tuple[Path, int], Register] = {}


def keywords(settings: Settings) -> dict[str, Any]:
    """The requirements, as the library takes them."""
    return {n: getattr(settings, n) or None for n in ("strength_class", "specimen", "standard")}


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


@dataclass(frozen=True)
class Snapshot:
    """The database at one moment."""

    revision: int
    register: Register
    settings: Settings
    materials: Mapping[str, Any]
    mixes: Mapping[str, Any]
    model: Model | None

    @classmethod
    def of(cls, path: Path, with_model: bool = False, **more: Any) -> Self:
        """A worker keeps its last register, which takes longer to read than most jobs take."""
        with closing(Database(path)) as database, database.reading() as connection:
            if (key := (path, changes.latest(connection))) not in _latest:
                _latest.clear()
                _latest[key] = batches.register(connection)
            revision, judging = batches.revision(connection), catalogue.settings(connection)
            typed, mixes = (catalogue.load(connection, k) for k in (recipes.MATERIAL, recipes.MIX))
            model = (
                fitted.strength if with_model and (fitted := Fitted.stored(connection)) else None
            )
        return cls(revision, _latest[key], judging, typed, mixes, model, **more)

    @property
    def judging(self) -> dict[str, Any]:
        return keywords(self.settings)


def fit(path: Path, prior_excludes: str | None) -> tuple[dict[str, int], dict[str, bytes]]:
    """What the models learned from, and their files by target."""
    register = (now := Snapshot.of(path)).register
    fitted, files = [modelling.fit(register, prior_excludes=prior_excludes)], {}
    with suppress(InputError):
        fitted.append(modelling.fit(register, target=SLUMP))
    with TemporaryDirectory() as folder:
        for model in fitted:
            model.save(file := Path(folder, "model"))
            files[model.target] = file.read_bytes()
    tested = int((register.latest_ages() > 0).sum())
    return {"revision": now.revision, "batches": tested, "results": len(register.results)}, files


def proposals(
    path: Path, trials: bool, wanted: MixRequirements, options: Mapping[str, Any]
) -> Proposals:
    """Designs or trials, in SI. `options` give `n`, a `baseline` and `new` materials."""
    now = Snapshot.of(path, with_model=True)
    if not wanted.specimen and not now.register.labels("specimen").any():
        wanted = wanted.model_copy(update={"specimen": now.settings.specimen or None})
    given = {"materials": now.materials, "model": now.model, **options}
    baseline, new = given.pop("baseline"), given.pop("new")
    if trials:
        return suggest_trials(now.register or None, wanted, new=new, **given)
    return design_mixes(now.register, wanted, baseline=baseline, **given)


def analysis(path: Path, name: str, query: Mapping[str, str], units: str, *arguments: Any) -> Any:
    """One of `analyses`, whose charting library the server can start without."""
    from curecast.web.pages import analyses

    now = analyses.View.of(path, name in ("report", "striking"), query=query, units=units)
    return getattr(analyses, name)(now, *arguments)
