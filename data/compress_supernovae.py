"""Remakes a bundled supernova compression from its collaboration's release."""

import hashlib
import json
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from analysis.likelihood.files import read_supernovae
from analysis.likelihood.supernovae import CompressedSupernovae, Supernovae

BINS = 32  # of the weights; each is narrower than the gaps between most knots


def summary(file: Path, covariance: Path) -> dict[str, object]:
    probe = read_supernovae(file, covariance)
    assert isinstance(probe, CompressedSupernovae) and isinstance(probe.source, Supernovae)
    x, precision = np.log1p(probe.source.distances.z), probe.source.noise.precision
    weights = np.histogram(x, BINS, (0, x.max()), weights=np.diag(precision))[0]
    return {
        "sha256": [hashlib.sha256(path.read_bytes()).hexdigest() for path in (file, covariance)],
        "size": probe.size,
        "nuisance": probe.nuisance,
        "z_max": probe.knots.z_max,
        "log_normalisation": probe.log_normalisation,
        "floor": probe.floor,
        "weights": weights.round(1).tolist(),
        "data": probe.data.tolist(),
        "root": probe.root.tolist(),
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
