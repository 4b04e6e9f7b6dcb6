"""The REST API, under /api. Every amount is SI."""

from types import SimpleNamespace

from fastapi import APIRouter

from curecast.web.rest import routes as records

changes = proposals = transfers = SimpleNamespace(router=APIRouter())
__all__ = ["changes", "proposals", "records", "transfers"]
