"""The Hubble constant from cosmic chronometers."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that nobody waits for a library they do not need.
_HOMES = {
    "models.model": ["CPL", "FLAT_LCDM", "LCDM", "WCDM", "Model"],
    "errors": ["InputError"],
    "estimators.exact": ["Exact"],
    "estimators.gp": ["GP"],
    "estimators.lineup": ["methods", "paper_methods"],
    "estimators.maf": ["MAF"],
    "estimators.mcmc": ["Emcee"],
    "tables.loading": ["load"],
    "models.priors": ["Normal", "Uniform"],
    "report.export": ["save"],
    "report.figures": ["plot"],
    "report.page": ["write_report"],
    "studies.accuracy": ["simulate"],
    "studies.fitting": ["fit"],
    "studies.leave_out": ["influence"],
    "studies.runner": ["Runner"],
    "studies.sensitivity": ["mrsa"],
    "studies.truths": ["Truth"],
    "tables.systematics": ["with_systematics"],
    "tables.table": ["Table"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
