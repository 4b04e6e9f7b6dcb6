"""What a review may change, and what it must keep."""

from pydantic import Field

from curecast.design.requirements import Additions, Text
from curecast.quality.specification import Specification


class ReviewOptions(Specification):
    """The options of `review` in Python and on the command line."""

    free_binder: bool = Field(False, description="Let the shares of a mix's additions change too.")
    keep_early: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The share of its early strength that each mix keeps. Default: all of it where "
        "the mix is tested at one day or on site-cured specimens, and otherwise 0.8.",
    )
    exposure: Text = Field("", description="For mixes that have none. Such as 'XC3, XF1'.")
    additions: Additions = Field("k-value", description="How they count: k-value, or full.")
