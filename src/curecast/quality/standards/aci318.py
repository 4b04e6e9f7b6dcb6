"""ACI 318-19, 26.12.3.1, with the required average strength of ACI 318-11, 5.3."""

import numpy as np

from curecast.notes import Note
from curecast.quality.rules import Section
from curecast.quality.standards.base import Standard
from curecast.quality.standards.checks import ROUNDING_MPA
from curecast.units import PSI


def specified_in_psi(mpa: float) -> bool:
    """Whether a strength is a round number of psi."""
    psi = PSI.from_si(mpa)
    return abs(psi - round(psi, -1)) < 0.001


class Aci318(Standard):
    key, name = "aci318", "ACI 318"

    def individual_limit(self, specified: float, lot: int = 1) -> float:
        edition, unit, high = self._edition(specified)
        if high:
            return self.limits["high_share"] * specified
        return specified - edition["individual_margin"] * unit

    def own_targets(self, specified: float, sd: float, results: int) -> dict[str, float]:
        aci = self.limits
        counts, factors = np.transpose(aci["few_tests_factors"])
        if results >= counts[0]:
            k, limit = float(np.interp(results, counts, factors)), self.individual_limit(specified)
            text = "{base:mpa} + {factor}ks, with k = {k:.2f}"
            terms = ((specified, aci["mean_factor"]), (limit, aci["individual_factor"]))
            return {Note(text, base=b, factor=f, k=k): b + f * k * sd for b, f in terms}
        edition, unit, high = self._edition(specified)
        band = 2 if high else int(specified >= edition["low_below"] * unit - ROUNDING_MPA)
        share, margin = aci["high_factor"] if high else 1, edition["no_record_margins"][band] * unit
        text = Note("{k:.2f} f'c + {add:mpa}, with too few tests", k=share, add=margin)
        return {text: share * specified + margin}

    def _edition(self, fc: float) -> tuple[Section, float, bool]:
        """The limits for this f'c, their unit in MPa, and whether it counts as a high strength."""
        name, unit = ("psi", PSI.size) if specified_in_psi(fc) else ("mpa", 1.0)
        return self.limits[name], unit, fc > self.limits[name]["high_above"] * unit + ROUNDING_MPA
