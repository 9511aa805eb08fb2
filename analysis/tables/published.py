"""Values from the literature. They are shown for comparison and never enter a calculation
of ours, except as the two values of H0 that a forecast must tell apart."""

import tomllib
from typing import Any

from analysis.tables.catalog import DATA


def published() -> dict[str, Any]:
    return tomllib.loads((DATA / "published.toml").read_text("utf-8"))
