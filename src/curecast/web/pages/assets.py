"""The library's charts on their way to the browser, which draws them."""

from __future__ import annotations

from functools import cache, partial
from importlib.metadata import version
from typing import Any

import pandas as pd
from fastapi import APIRouter, Request, Response

from curecast.register.writing import to_records
from curecast.web.service import Served

router = APIRouter()


@router.get("/vega.js")
def vega(request: Request, service: Served) -> Response:
    """Vega and Vega-Lite, as vl-convert ships them. Nothing is fetched."""
    curve_specification("si")  # Pages ask for this early, so the first chart need not wait.
    headers = {"ETag": f'"{version("vl-convert-python")}"', "Cache-Control": "no-cache"}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    script = service.remembered("vega", None, partial(service.workers.run, _bundle))
    return Response(script, headers=headers, media_type="text/javascript")


def _bundle() -> str:
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def curve(forecaster: Any, batch: Any, units: str, **options: Any) -> dict[str, Any]:
    """One batch's strength curve, as a specification that never changes and its rows."""
    from curecast.present import curves, rendering

    rows = to_records(rendering.converted(curves.batch_marks(forecaster, batch, **options), units))
    return {"spec": curve_specification(units), "rows": rows}


@cache
def curve_specification(units: str) -> dict[str, Any]:
    from curecast.present import curves, rendering

    spec = rendering.specification(
        curves.batch_chart(pd.DataFrame(columns=curves.FIGURES, dtype=float), units)
    )
    spec.pop("datasets", None)
    return spec | {"data": {"name": "rows"}}
