"""Time every page and route of `curecast serve`, on a simulated producer's register.

python benchmarks/serving.py [--results 100000]
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np

from curecast.register import simulated

ROUNDS, CLIENTS, CALLS = 20, 8, 240
# By whether a request is of the REST API, and whether it only reads.
GROUPS = {(0, 1): "Pages", (0, 0): "Forms", (1, 1): "REST reads", (1, 0): "REST writes"}
METHOD = """### The web app

A real server holds {results:,} simulated results, and {rounds} rounds make every kind of small
write and ask for every page while the model refits. Long tasks are timed once.
"""
SLIDER = "A slider's move"
QUALITY_PARTS = ("conformity", "drift", "testing", "review", "cards", "track-record")
DOCUMENTS = ("report.html", "submittal.html", "conformity-grid.html", "review.xlsx")


class Timer:
    """Makes requests, and keeps their times by label."""

    def __init__(self, client: httpx.Client) -> None:
        self.client, self.seconds = client, defaultdict(list)

    def __call__(self, request: str, label: str = "", names: Any = None, **body: Any) -> Any:
        """`request` is like "GET /pour?batch={batch}", and `names` fills it in."""
        method, path = request.format_map(names or {}).split(" ", 1)
        began = time.perf_counter()
        response = self.client.request(method, path, **body)
        self.seconds[label or f"`{request}`"].append(time.perf_counter() - began)
        if response.is_error:
            raise RuntimeError(f"{request}: {response.text[:500]}")
        is_json = response.content and "json" in response.headers.get("content-type", "")
        return response.json() if is_json else response.content


@contextmanager
def serving() -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "curecast", "serve", "--no-browser", "--port", "0"]
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server,
    ):
        try:
            found = (re.search(r"Serving on (\S+)", line) for line in server.stderr)
            url = next(filter(None, found))[1]
            with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def one_round(call: Timer, names: dict[str, Any]) -> None:
    batch, result = names["batch"], {"age_days": 7, "strength_mpa": 15}
    call("POST /api/batches", json={"batch": names["new"], "mix_code": names["mix"]})
    call("PATCH /api/batches/{new}", "", names, json={"location": "Wall"})
    call("POST /api/measurements", json={"batch": names["new"], **result})
    names["id"] = call("GET /api/measurements?batch={new}", "", names)["items"][0]["id"]
    call("PATCH /api/measurements/{id}", "", names, json={"void": True})
    call("POST /pour/specimens/{id}", "", names, data={"void": "", "was.void": "on"})
    call("POST /pour/tests?batch={batch}", "", names, data={"slump_mm": "105"})
    call(
        "POST /pour/details?batch={batch}", "", names, data={"location": "Slab", "was.location": ""}
    )
    call("POST /pours", data={"batch": f"{names['new']}b", "mix_code": names["mix"]})
    call("POST /batch/remove?batch={new}b", "", names)
    call("POST /materials", data={"name": "cement", "relative_density": "3.1"})
    call("POST /settings", data={"risk": "10"})
    call("POST /api/batches/{new}/rename", "", names, json={"name": f"{batch}+"})
    call("DELETE /api/batches/{batch}+", "", names)
    call("POST /api/batches/{batch}+/restore", "", names)
    call("POST /api/batches/{batch}+/merge", "", names, json={"name": batch})
    names["id"] = call("GET /api/changes")["items"][0]["id"]
    call("POST /api/changes/{id}/undo", "", names)
    call("PUT /api/settings", json={})
    call("POST /api/forecasts", json={"batches": [{"recipe": names["recipe"]}]})
    for path in (
        *("/", "/pours", "/pours?view=all", "/pours?source={plant}", "/pours?view=all&q={mix}"),
        *("/pour?batch={batch}", "/mixes", "/mix?code={mix}", "/materials", "/designs"),
        *("/quality", "/import", "/history", "/stamp", "/api/status", "/api/settings"),
        *("/api/batches", "/api/batches/{batch}", "/api/measurements", "/api/imports"),
        *("/api/forecasts", "/api/forecasts/{batch}", "/api/due"),
    ):
        call(f"GET {path}", "", names)
    moved = {f"recipe.{name}": kg for name, kg in names["recipe"].items()} | {"units": "si"}
    moved["code"] = names["mix"]
    call("GET /mix", SLIDER, params=moved, headers={"Curecast-Part": "1"})


def rate(client: httpx.Client, candidates: list[Any], clients: int) -> float:
    """Forecasts a second, one new recipe a request."""

    def ask(candidate: Any) -> None:
        client.post("/api/forecasts", json={"batches": [candidate]}).raise_for_status()

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(ask, candidates[:CALLS]))
    return CALLS / (time.perf_counter() - began)


def measure(client: httpx.Client, register: str) -> tuple[Timer, Timer, dict[int, float]]:
    call, task, file = Timer(client), Timer(client), {"file": ("register.csv", register)}
    task("POST /api/imports", "First import", files=file, data={"confirm": "true"})
    began = time.perf_counter()
    while client.get("/api/status").json()["refitting"]:
        time.sleep(0.2)
    task.seconds["First model, in the background"] = [time.perf_counter() - began]

    export = task("GET /api/export.xlsx", "Export to xlsx")
    assert export.startswith(b"PK")
    stored = client.get("/api/batches?limit=1000").json()["items"]
    candidates = [{"recipe": batch["recipe"]} for batch in stored]
    task("POST /api/forecasts", "Forecast 1,000 new recipes", json={"batches": candidates})
    rates = {clients: rate(client, candidates, clients) for clients in (1, CLIENTS)}
    task("POST /api/designs", "Three designs", json={"required_mpa": 40})
    for part in QUALITY_PARTS:
        task(f"GET /quality/{part}", f"Quality: {part.replace('-', ' ')}")
    for name in DOCUMENTS:
        chosen = {"mix_code": stored[0]["mix_code"], "source": stored[0]["source"]}
        task(f"GET /{name}", f"`{name}`", params=chosen if "submittal" in name else {})

    pours = client.get("/api/forecasts").json()["items"]
    for number, pour in enumerate(pours[:ROUNDS]):
        like = stored[number]
        names = {"batch": pour["batch"], "new": f"New{number}", "recipe": like["recipe"]}
        one_round(call, names | {"mix": like["mix_code"], "plant": like["source"]})

    task("POST /mix", "Save a mix with a new testing plan", data={"code": "M", "plan": "7, 28, 28"})
    task("GET /", "Today, after that")
    draft = task("POST /api/imports", "Preview the same file again", files=file)
    for _ in range(ROUNDS):
        call("GET /import/{id}", "", draft)
    task("POST /api/imports/{id}/confirm", "Confirm it", draft)
    task("POST /api/imports/{id}/undo", "Undo it", draft)
    backup = task("GET /api/backup", "Back up")
    task("POST /api/restore", "Restore", files={"file": backup})
    return call, task, rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=100_000)
    results = parser.parse_args().results
    register = simulated.producer(results, seed=71, last_date=date.today()).to_csv(index=False)
    with serving() as client:
        call, task, rates = measure(client, register)
    print(METHOD.format(results=results, rounds=ROUNDS))
    print("| Requests | Kinds | Median (ms) | Worst 95th percentile (ms) |\n|---|--:|--:|--:|")
    groups = defaultdict(list)
    for label, seconds in call.seconds.items():
        print(label, *(1000 * np.quantile(seconds, [0.5, 0.95])).round(), file=sys.stderr)
        group = label if label == SLIDER else GROUPS["/api/" in label, "GET" in label]
        groups[group].append(1000 * np.array(seconds))
    for group, kinds in groups.items():
        median, worst = np.median(np.concatenate(kinds)), max(np.quantile(k, 0.95) for k in kinds)
        print(f"| {group} | {len(kinds)} | {median:.0f} | {worst:.0f} |")
    print("\n| Tasks that take a second or more | Seconds |\n|---|--:|")
    for label, (seconds,) in task.seconds.items():
        print(f"| {label} | {seconds:.1f} |", file=sys.stdout if seconds >= 1 else sys.stderr)
    print("\n| Clients, each asking for one new recipe at a time | Forecasts a second |\n|--:|--:|")
    for clients, each_second in rates.items():
        print(f"| {clients} | {each_second:.0f} |")


if __name__ == "__main__":
    main()
