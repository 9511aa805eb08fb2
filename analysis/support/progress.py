"""Progress bars for long work."""

import os
from typing import Any


def progress_bar(description: str, total: int) -> Any:
    """A bar on standard error that appears after a second and clears itself when done."""
    from tqdm import tqdm

    hidden = os.environ.get("H0_PROGRESS") == "0"
    return tqdm(
        desc=description, total=total, delay=1, mininterval=0.5, leave=False, disable=hidden
    )
