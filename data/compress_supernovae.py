"""Remakes a bundled supernova compression from its collaboration's release."""

import hashlib
import json
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np

from analysis.likelihood.files import read_supernovae
from analysis.likelihood.supernovae import CompressedSupernovae, Supernovae

KNOTS = 32  # enough for the curves of the Gaussian process; smooth models use fewer
BINS = 32  # of the weights


def summary(file: Path, covariance: Path) -> dict[str, object]:
    read = read_supernovae(file, covariance)
    assert isinstance(read, CompressedSupernovae) and isinstance(read.source, Supernovae)
    probe = read.source.compressed(replace(read.knots, count=KNOTS))
    x, precision = np.log1p(read.source.distances.z), read.source.noise.precision
    # Turning the root into a triangle halves its numbers, and leaves χ² as it is.
    turn, root = np.linalg.qr(probe.root)
    weights = np.histogram(x, BINS, (0, x.max()), weights=np.diag(precision))[0]
    return {
        "sha256": [hashlib.sha256(path.read_bytes()).hexdigest() for path in (file, covariance)],
        "size": probe.size,
        "nuisance": probe.nuisance,
        "z_max": probe.knots.z_max,
        "log_normalisation": probe.log_normalisation,
        "floor": probe.floor,
        "weights": weights.round(1).tolist(),
        "data": (probe.data @ turn).round(7).tolist(),
        "root": [row[i:].round(8).tolist() for i, row in enumerate(root)],
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["pantheon-plus", "des-dovekie"])
    parser.add_argument("file", type=Path)
    parser.add_argument("covariance", type=Path)
    arguments = parser.parse_args()
    found = summary(arguments.file, arguments.covariance)
    lines = (f' "{key}": {json.dumps(value)}' for key, value in found.items())
    target = Path(__file__).with_name(f"{arguments.name}.json")
    target.write_text("{\n" + ",\n".join(lines).replace("], [", "],\n  [") + "\n}\n")
    print(f"Wrote {target} from files with the SHA-256 sums {found['sha256']}")


if __name__ == "__main__":
    main()
