"""Choosing estimators by name. Each is imported only when it is asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from analysis.arrays import Array
from analysis.errors import InputError, OutOfReach, choose
from analysis.estimators.base import Estimator
from analysis.models.model import MODELS, Model
from analysis.models.priors import Prior

NAMES = ("emcee", "gp", "gp-opt", "maf", "exact")
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Lineup:
    """Estimators by label. If `optional`, one that cannot answer is left out with a warning."""

    estimators: Mapping[str, Estimator]
    optional: bool = False

    def answers(self, ask: Callable[[Estimator], Answer]) -> tuple[dict[str, Answer], list[str]]:
        """Each estimator's answer, and a warning for each one that was left out."""
        answers, warnings = {}, []
        for label, estimator in self.estimators.items():
            try:
                answers[label] = ask(estimator)
            except OutOfReach as error:
                if not self.optional:
                    raise OutOfReach(f"{label}: {error}") from None
                warnings.append(f"{label} is left out: {error}")
        if not answers:
            raise OutOfReach("; ".join(warnings))
        return answers, warnings


Methods = str | Estimator | Iterable[Estimator] | Mapping[str, Estimator] | Lineup


def methods(
    names: str = "all",
    *,
    model: str | Model = "flat-lcdm",
    priors: Mapping[str, Prior | str] | None = None,
    kernel: str = "squared-exponential",
    mean: str | Callable[[Array], Array] = "zero",
    seed: int = 0,
) -> Lineup:
    """Several estimators with the same settings.

    Args:
        names: `all`, or a comma list of `emcee`, `gp`, `gp-opt`, `maf` and `exact`.
        model: `flat-lcdm`, `lcdm`, `wcdm`, `cpl` or a `Model`, for emcee, maf and exact.
        priors: Replacements for the model's priors, as in `{"H0": "uniform:50,90"}`.
        kernel: The GP's kernel; see `GP`.
        mean: The GP's mean function; see `GP`.
        seed: Fixes the chains and the flow.
    """
    cosmology = choose(MODELS, model, "model") if isinstance(model, str) else model
    cosmology = cosmology.with_priors(priors or {})

    def build(name: str) -> Estimator:
        choose(dict.fromkeys(NAMES), name, "method")
        if name == "exact":
            from analysis.estimators.exact import Exact

            return Exact(cosmology, seed)
        if name == "emcee":
            from analysis.estimators.mcmc import Emcee

            return Emcee(cosmology, seed)
        if name == "maf":
            from analysis.estimators.maf import MAF

            return MAF(cosmology, seed)
        from analysis.estimators.gp import GP

        return GP(kernel=kernel, marginalise=name == "gp", mean=mean)

    chosen = NAMES if names == "all" else [name.strip().lower() for name in names.split(",")]
    return Lineup({name: build(name) for name in chosen}, optional=names == "all")


def as_lineup(chosen: Methods, seed: int) -> Lineup:
    if isinstance(chosen, Lineup):
        return chosen
    if isinstance(chosen, str):
        return methods(chosen, seed=seed)
    if isinstance(chosen, Mapping):
        return Lineup(chosen)
    estimators = [chosen] if isinstance(chosen, Estimator) else list(chosen)
    labelled = {estimator.name: estimator for estimator in estimators}
    if len(labelled) < len(estimators):
        raise InputError(
            "two estimators share a name; label them, as in {'flat': ..., 'curved': ...}"
        )
    return Lineup(labelled)


def paper_methods(seed: int = 0) -> dict[str, Estimator]:
    """The paper's three methods as we read them; its MAF has curvature and its EMCEE does not."""
    flat, curved = methods("emcee,gp-opt", seed=seed), methods("maf", model="lcdm", seed=seed)
    estimators = [*flat.estimators.values(), *curved.estimators.values()]
    return dict(zip(("EMCEE", "GP", "MAF"), estimators, strict=True))
