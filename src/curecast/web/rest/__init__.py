"""The REST API, under /api. Every amount is SI."""
