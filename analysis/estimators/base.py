"""The interface that every estimator has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable

from analysis.posterior import LEVELS, Estimates, Posterior
from analysis.tables.batch import Batch
from analysis.tables.table import Table

MAX_TABLES = 20_000_000


class Estimator(ABC):
    """A way to infer H0. Subclasses are frozen dataclasses whose fields are their settings."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The name that `--method` takes."""

    @property
    @abstractmethod
    def assumptions(self) -> str:
        """Its model and priors, in words."""

    @property
    def max_tables(self) -> int:
        """The largest study that is accepted."""
        return MAX_TABLES

    @abstractmethod
    def fit(self, table: Table) -> Posterior:
        """The posterior of one table."""

    @abstractmethod
    def fit_batch(self, batch: Batch, levels: tuple[float, ...] = LEVELS) -> Estimates:
        """Quantiles of H0 for every table of a batch of at most `chunk_size` tables."""

    @abstractmethod
    def chunk_size(self, batch: Batch) -> int:
        """How many tables like those of `batch` make one piece of work in bounded memory."""

    def prepared(self, table: Table, batches: Iterable[Batch] = ()) -> Estimator:
        """This estimator, ready for `batches`, which derive from `table`."""
        return self
