"""The units in which each quantity may be typed, and the values that are possible."""

from typing import NamedTuple

from curecast import units
from curecast.units import Unit

ADMIXTURE_KG_PER_LITRE = 1.07
US_UNITS = {"psi", "ksi", "lb", "gal", "yd3", "in", "F", "kip"}
US_UNITS |= {"lb/yd3", "gal/yd3", "oz/yd3", "lb/ft3"}


class Measurable(NamedTuple):
    """Units by name, SI first, with the possible range and a typical value in SI."""

    units: dict[str, Unit]
    low: float = 0.0
    high: float = float("inf")
    typical: float = 0.0

    @property
    def si(self) -> str:
        return next(iter(self.units))


def _sized(sizes: dict[str, float]) -> dict[str, Unit]:
    return {name: Unit(name, size) for name, size in sizes.items()}


_PSI, _INCH, _GRAVITY = units.PSI.size, units.INCH_MM, units.GRAVITY
_OUNCE_L, _PCF = units.GALLON_L / 128, units.POUNDS_PER_FOOT.size
_VOLUMES = {"m3": 1, "yd3": units.CUBIC_YARD_M3}
_DENSITIES = {"kg/m3": 1, "t/m3": 1000, "kN/m3": 1000 / _GRAVITY, "lb/ft3": _PCF}
_STRESSES = {"MPa": 1, "psi": _PSI, "ksi": 1000 * _PSI, "kgf/cm2": _GRAVITY / 100, "kPa": 1e-3}
_FORCES = {"kN": 1, "N": 1e-3, "t": _GRAVITY, "kg": _GRAVITY / 1000}
_POUND_FORCE_KN = units.unit_of("kn", "us").size

STRESS = Measurable(_sized(_STRESSES), high=1500, typical=35)
AGE = Measurable(_sized({"days": 1, "hours": 1 / 24, "weeks": 7}), high=40_000)
TEMPERATURE = Measurable({"C": Unit("C"), "F": units.FAHRENHEIT}, low=-80, high=1300)
LENGTH = Measurable(_sized({"mm": 1, "cm": 10, "in": _INCH}), high=1500, typical=90)
_DENSITY = Measurable(_sized(_DENSITIES), high=7000, typical=2350)
_PASCALS = Measurable(_sized({"Pa": 1, "kPa": 1000}), low=-float("inf"))

RATIOS = ("water_binder_ratio", "water_cement_ratio", "sand_ratio", "aggregate_binder_ratio")
WETNESS = ("fine_moisture", "coarse_moisture", "fine_absorption", "coarse_absorption")

QUANTITIES: dict[str, Measurable] = {
    "strength_mpa": STRESS,
    "load": Measurable(_sized({**_FORCES, "lb": _POUND_FORCE_KN, "kip": 1000 * _POUND_FORCE_KN})),
    "curing_temp_c": TEMPERATURE,
    "viscosity_pa_s": Measurable(_sized({"Pa s": 1})),
    "area": Measurable(_sized({"mm2": 1, "cm2": 100, "in2": _INCH**2})),
    "volume": Measurable(_sized(_VOLUMES | {"L": 1e-3, "ft3": _VOLUMES["yd3"] / 27}), typical=5),
    "delivered_m3": Measurable(_sized(_VOLUMES), typical=5),
    **dict.fromkeys(("age_days", "specified_age_days"), AGE),
    **dict.fromkeys(("slump_mm", "flow_mm", "diameter", "length", "width", "height"), LENGTH),
    **dict.fromkeys(("fresh_density", "hardened_density"), _DENSITY),
    **dict.fromkeys(("static_yield_stress_pa", "dynamic_yield_stress_pa"), _PASCALS),
    **dict.fromkeys(("air_pct", *WETNESS), Measurable(_sized({"%": 1}), high=100, typical=3)),
    **dict.fromkeys(RATIOS, Measurable(_sized({"": 1, "%": 0.01}), typical=1)),
}

# An amount of material, as kilograms or litres in a cubic metre, in a load, or in 1 kg of binder.
PER_CUBIC_METRE = _sized(
    {"kg/m3": 1, "lb/yd3": units.POUNDS_PER_YARD.size, "g/m3": 1e-3, "L/m3": 1, "mL/m3": 1e-3}
    | {"gal/yd3": units.GALLONS_PER_YARD.size, "oz/yd3": _OUNCE_L / units.CUBIC_YARD_M3}
)
PER_LOAD = _sized(
    {"kg": 1, "lb": units.POUND_KG, "t": 1000, "g": 1e-3}
    | {"L": 1, "mL": 1e-3, "gal": units.GALLON_L, "oz": _OUNCE_L}
)
OF_BINDER = _sized(
    {"%": 0.01, "oz/cwt": _OUNCE_L / (100 * units.POUND_KG)}
    | {"mL/100kg": 1e-5, "L/100kg": 0.01, "mL/kg": 1e-3}
)
DOSES = PER_CUBIC_METRE | PER_LOAD | OF_BINDER
BY_VOLUME = frozenset(name for name in DOSES if name.startswith(("L", "mL", "gal", "oz")))
