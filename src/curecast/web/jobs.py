"""The long work. Each job runs in a worker, reads the database at `path`, and writes nothing."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from curecast.api.design import design_mixes, suggest_trials
from curecast.api.model import STRENGTH, Model
from curecast.api.model import fit as fit_model
from curecast.design.proposals import Proposals
from curecast.design.requirements import MixRequirements
from curecast.errors import InputError
from curecast.register.register import Register
from curecast.web import recipes
from curecast.web.board import JUDGING
from curecast.web.fitted import SLUMP, Fitted, packed
from curecast.web.store import batches, catalogue, changes, models, settings
from curecast.web.store.database import Database
from curecast.web.store.settings import Settings

_latest: dict[tuple[Path, int], Register] = {}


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
            model, revision, judging = None, batches.revision(connection), settings.load(connection)
            materials, mixes = (
                catalogue.load(connection, k) for k in (recipes.MATERIAL, recipes.MIX)
            )
            if with_model and (about := models.latest(connection)):
                with suppress(InputError):
                    model = Fitted.stored(connection, about).strength
        return cls(revision, _latest[key], judging, materials, mixes, model, **more)

    @property
    def judging(self) -> dict[str, Any]:
        """The requirements, as the library's keywords."""
        return {name: getattr(self.settings, name) or None for name in JUDGING}


def fit(path: Path, prior_excludes: str | None) -> tuple[dict[str, int], dict[str, bytes]]:
    """What the models learned from, and their files by target."""
    register = (now := Snapshot.of(path)).register
    files = {STRENGTH: packed(fit_model(register, prior_excludes=prior_excludes))}
    with suppress(InputError):
        files[SLUMP] = packed(fit_model(register, target=SLUMP))
    tested = int((register.latest_ages() > 0).sum())
    return {"revision": now.revision, "batches": tested, "results": len(register.results)}, files


def proposals(
    path: Path, trials: bool, wanted: MixRequirements, options: Mapping[str, Any]
) -> Proposals:
    """Designs or trials, in SI. `options` give `n`, a `baseline` and `new` materials."""
    now = Snapshot.of(path, with_model=True)
    if not wanted.specimen and not now.register.labels("specimen").any():
        wanted = wanted.model_copy(update={"specimen": now.settings.specimen or None})
    given = {"materials": now.materials, "model": now.model and now.model.forecaster, **options}
    baseline, new = given.pop("baseline"), given.pop("new")
    if trials:
        return suggest_trials(now.register or None, wanted, new=new, **given)
    return design_mixes(now.register, wanted, baseline=baseline, **given)


def analysis(path: Path, name: str, query: Mapping[str, str], units: str, *arguments: Any) -> Any:
    """One of `analyses`, whose charting library the server can start without."""
    from curecast.web.pages import analyses

    now = analyses.View.of(path, name in ("report", "striking"), query=query, units=units)
    return getattr(analyses, name.replace("-", "_"))(now, *arguments)
