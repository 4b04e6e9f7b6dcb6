"""The standards' strength criteria, a file each. Their limits are in `data/rules.toml`."""

from curecast.quality.rules import Rules, RulesLike
from curecast.quality.standards.aci318 import Aci318, specified_in_psi
from curecast.quality.standards.as1379 import As1379
from curecast.quality.standards.base import Standard
from curecast.quality.standards.csa import Csa
from curecast.quality.standards.en206 import En206
from curecast.quality.standards.gb50107 import Gb50107
from curecast.quality.standards.is456 import Is456
from curecast.quality.standards.nbr12655 import Nbr12655

__all__ = ["STANDARDS", "Standard", "standard_for"]

STANDARDS = {kind.key: kind for kind in (En206, Aci318, Is456, Gb50107, Csa, As1379, Nbr12655)}


def standard_for(key: str | None, specified: float = 1.0, rules: RulesLike = None) -> Standard:
    """The standard with this key. With none, ACI 318 for a round number of psi, or else EN 206."""
    key = key or ("aci318" if specified_in_psi(specified) else "en206")
    return STANDARDS[key](Rules.load(rules))
