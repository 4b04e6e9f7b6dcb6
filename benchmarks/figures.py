"""Write docs/figures.md, the one page of measured figures, by running the benchmarks.

python benchmarks/figures.py DATA_FOLDER [--only NAME ...]

Run it on an idle machine. With --only, the other benchmarks keep the figures that they have.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "figures.md"
# Each part's benchmarks, in order. Those marked True take the folder of public data.
PARTS = {
    "Forecasts": {"accuracy": True, "advice_calibration": True, "papers": False},
    "Production": {"drift_simulation": False, "production_review": False},
    "Mix design": {"design": True, "efficiency": False},
    "Speed": {
        "scale": False,
        "reading": False,
        "everything": False,
        "quality_speed": False,
        "serving": False,
        "published_methods": False,
    },
}


def measured(name, data):
    command = [sys.executable, HERE / f"{name}.py", *(["--data", data] if data else [])]
    print(f"Running {name}", file=sys.stderr, flush=True)
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, encoding="utf-8").stdout


def write(sections):
    lines = [
        "# Measured figures",
        f"Written by `benchmarks/figures.py` on {os.cpu_count()} cores of an idle "
        f"{platform.machine()} {platform.system()} machine, with Python "
        f"{platform.python_version()}. Each table names its script in `benchmarks/`.",
    ]
    for part, names in PARTS.items():
        lines.append(f"## {part}")
        lines += [f"{sections[name]}\n\n<sub>{name}.py</sub>" for name in names if name in sections]
    PAGE.write_text("\n\n".join(lines) + "\n", encoding="utf-8")


def main():
    takes_data = {name: wanted for names in PARTS.values() for name, wanted in names.items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public data: labs.csv and clean/")
    parser.add_argument("--only", nargs="+", choices=takes_data, default=list(takes_data))
    options = parser.parse_args()
    page = PAGE.read_text(encoding="utf-8") if PAGE.exists() else ""
    found = re.findall(r"^(### .*?)\n\n<sub>(\w+)\.py</sub>", page, re.DOTALL | re.MULTILINE)
    sections = {name: text for text, name in found}
    for name in options.only:
        sections[name] = measured(name, takes_data[name] and options.data).strip()
        write(sections)


if __name__ == "__main__":
    main()
