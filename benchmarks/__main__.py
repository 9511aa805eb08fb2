"""Runs the chosen benchmarks and records each for the manual's performance page."""

import json
import os
import platform
import sys
from argparse import ArgumentParser
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

from threadpoolctl import threadpool_limits

from analysis import __version__
from analysis.support.text import TextTable
from benchmarks.timing import duration

RESULTS = Path(__file__).with_name("results.json")
# Each is imported when it runs, so that it needs only its own peer.
RACES = {
    "exact": "comparisons:exact",
    "emcee": "comparisons:sampler",
    "gp": "comparisons:gp",
    "maf": "comparisons:maf",
    "plain-emcee": "tuning:emcee",
    "plain-gp": "tuning:gp",
    "plain-maf": "tuning:maf",
    "joint": "joint:races",
    "cmb": "joint:with_cmb",
    "run": "paper:races",
    "latest": "joint:latest",
    "evidence": "samplers:evidence",
    "slow-model": "samplers:slow_model",
    "users-models": "models:races",
    "model-free": "samplers:model_free",
    "subsets": "samplers:subsets",
    "commands": "previous:commands",
    "first-fit": "previous:first_fit",
    "reading": "previous:reading",
    "book": "previous:book",
}
TABLES = {
    "start-up": "commands:start_up",
    "sizes": "commands:sizes",
    "supernovae": "commands:supernovae",
    "python": "calls:python",
    "growth": "growth:features",
}


def machine() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.processor()
    return (
        f"{processor}, {os.cpu_count()} cores, {platform.system()}, "
        f"Python {platform.python_version()}, NumPy {version('numpy')}"
    )


def run(part: str) -> dict[str, object]:
    work = resolve_name(f"benchmarks.{(RACES | TABLES)[part]}")
    if part in TABLES:
        with threadpool_limits(1):
            print(table := work())
        return {"header": table.header, "rows": table.rows}
    with threadpool_limits(1):
        races = list(work())
    rows = [
        [
            r.work,
            r.peer,
            duration(r.theirs),
            duration(r.ours),
            r.theirs / r.ours,
            r.goal,
            r.agreement,
        ]
        for r in races
    ]
    print(TextTable(["Work", "Peer", "Theirs", "Ours", "Speed-up", "Goal", "Agreement"], rows))
    return {"races": [race._asdict() for race in races]}


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--part", action="append", choices=RACES | TABLES, help="default: every race, and start-up"
    )
    parser.add_argument("--results", type=Path, default=RESULTS, help="where to record them")
    arguments = parser.parse_args()
    file = arguments.results.resolve()
    os.environ |= {"H0_PROGRESS": "0", "H0_KEEP_RESULTS": "0"}
    for part in arguments.part or [*RACES, "start-up"]:
        print(f"\nRunning {part}.", file=sys.stderr)
        found = {part: {"machine": machine(), "release": __version__, **run(part)}}
        results = (json.loads(file.read_bytes()) if file.exists() else {}) | found
        ordered = {name: results[name] for name in RACES | TABLES if name in results}
        file.write_text(json.dumps(ordered, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main()
