"""The register's columns. Every amount is SI: kg/m³, MPa, mm, days, °C."""

from curecast.register.materials import Role, defaults

MATERIALS: dict[str, Role] = {name: material.role for name, material in defaults().items()}
IDENTITY = (
    "batch",
    "mix_code",
    "source",
    "cast_date",
    "location",
    "family",
    "strength_class",
    "specified_age_days",
)
PAPERWORK = ("exposure_class", "delivered_m3", "trial", "unreadable")
FACTORS = ("test_lab", "technician", "supplier", "client", "site")
"""Text columns with few values that have a standard name. A register may have others too."""
TESTING_FACTORS = ("test_lab", "technician")
"""Those that describe the test, and not the concrete."""
MILL_STRENGTH = "cement_strength_mpa"
"""The covariate that holds the 28-day strength on the cement's mill certificate."""
CONDITIONS = ("cement_type", "curing_temp_c")
FRESH_TESTS = (
    "slump_mm",
    "flow_mm",
    "air_pct",
    "fresh_density",
    "static_yield_stress_pa",
    "dynamic_yield_stress_pa",
    "viscosity_pa_s",
)
MEASUREMENTS = (*FRESH_TESTS, "hardened_density")
STANDARD = (*IDENTITY, *PAPERWORK, *MATERIALS, *CONDITIONS, *MEASUREMENTS, "specimen")
"""The columns of a batch whose names say what they are."""
RESULT = ("age_days", "strength_mpa", "specimen", "curing", "void")

SPECIFIED_AGE_DAYS = 28.0
SAME_AGE = 1.075
"""Ages within this ratio are one: cubes due at 28 days are crushed from day 27 to day 30."""
