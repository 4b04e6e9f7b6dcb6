"""The review of a producer's mixes."""

from typing import Any

from curecast.design.materials import MaterialsLike
from curecast.design.review.options import ReviewOptions
from curecast.design.review.review import Review, review_mixes
from curecast.design.review.volumes import ProductionLike
from curecast.reader.reading import RegisterLike, read


def review(
    source: RegisterLike,
    *,
    materials: MaterialsLike = None,
    production: ProductionLike = None,
    units: str = "si",
    **options: Any,
) -> Review:
    """For each plant and mix in use: today's margin, the recipe to batch, and what it saves.

    Args:
        materials: Prices, carbon factors and densities, as for `design_mixes`.
        production: A table of `mix code`, a year's `volume (m3)` and perhaps `plant`.
        options: free_binder, keep_early, exposure and additions; and, as in `conformity`,
            strength_class, required_mpa, specimen, standard, age and rules.
    """
    asked = ReviewOptions.of(**options)
    return review_mixes(read(source), asked, materials, production).in_units(units)
