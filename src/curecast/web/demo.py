"""The bundled Cambridge mixes as a board. Nothing is invented: some tests are held back."""

from curecast.register import bundled
from curecast.register.columns import MEASUREMENTS
from curecast.web.service import Service
from curecast.web.store import batches, catalogue
from curecast.web.store.database import Database
from curecast.web.store.records import from_register, inputs_of

TITLE = "Demo: Cambridge mixes"
NOTICE = (
    "This is a demo, and nothing is saved. The mixes are real, from "
    f"{bundled.CAMBRIDGE_CREDIT}. They have no dates or classes: the 30 MPa that they are judged "
    "against is an example. Six have their tests held back for you to type. Mix A had a slump of "
    "180 mm (7.1 in) and reached 28.0 MPa (4,067 psi) at 28 days."
)
# The mixes that the paper does not learn from, and whether each shows its slump.
_PENDING = {"A": False, "B": False, "30": True, "31": True, "32": False, "33": True}


def service(database: Database, units: str = "") -> Service:
    """Fill an empty database. The model's prior leaves out the lab that it is shown."""
    register = bundled.cambridge((*bundled.CAMBRIDGE_TRAINING, *_PENDING))
    mixes = from_register(register)
    for batch in (mix for mix in mixes if mix.name in _PENDING):
        hidden = set(MEASUREMENTS) - ({"slump_mm"} if _PENDING[batch.name] else set())
        batch.facts = {name: value for name, value in batch.facts.items() if name not in hidden}
        batch.specimens = []
    with database.writing("Loaded the demo") as connection:
        batches.declare(connection, inputs_of(register))
        batches.save(connection, mixes)
        catalogue.choose(connection, strength_class="30 MPa")
    return Service(database, title=TITLE, notice=NOTICE, units=units, prior_excludes="cambridge")
