"""A masked autoregressive flow with nflows (Papamakarios et al. 2017, arXiv:1705.07057)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from nflows import distributions, flows, transforms
from scipy.special import softmax
from torch import nn

from analysis.arrays import Array
from analysis.errors import OutOfReach
from analysis.likelihood.joint import Data
from analysis.models.model import Model
from analysis.plain.common import ModelFit, table_of
from analysis.plain.mcmc import log_likelihood
from analysis.posterior import Posterior
from analysis.tables.table import Table


def simulate(model: Model, table: Table, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw parameters from the prior, and for each a table of H with the real errors.

    The parameters are returned as the standard normal numbers x that the prior's quantiles turn
    into H0 and the rest. A flow that learns x can never stray outside the prior.
    """
    x = torch.randn(count, len(model.parameters))
    curves = model.H(table.z, model.parameters.from_normal(x.double().numpy()))
    noise = table.noise.colour(torch.randn(count, len(table)).numpy())
    H = torch.tensor(curves + noise).float()
    possible = H.isfinite().all(dim=1)
    return x[possible], H[possible]


def network(parameters: int, rows: int, layers: int, width: int) -> flows.Flow:
    """The density q(x | table). A small network first condenses the table to `width` numbers."""
    embedding = nn.Sequential(nn.Linear(rows, width), nn.SiLU(), nn.Linear(width, width))
    # Each layer reverses the coordinates, and then shifts and scales them as in the formula.
    stack = []
    for _ in range(layers):
        stack.append(transforms.ReversePermutation(parameters))
        stack.append(
            transforms.MaskedAffineAutoregressiveTransform(
                parameters, width, context_features=width, num_blocks=1, activation=nn.SiLU()
            )
        )
    # In nflows a layer's first coordinate ignores the table, so the Gaussian must see it too.
    base = distributions.ConditionalDiagonalNormal([parameters], nn.Linear(width, 2 * parameters))
    return flows.Flow(transforms.CompositeTransform(stack), base, embedding)


class Training(NamedTuple):
    """A trained flow's draws of x for the real table, ln q for each, and the loss at each step."""

    x: Array
    log_q: Array
    losses: Array


@dataclass(frozen=True)
class MAF(ModelFit):
    """A flow that learns the posterior from raw tables, which are simulated from the prior.

    Attributes:
        model: The cosmology and its priors.
        seed: Fixes the simulations and the training.
        layers: The number of masked autoregressive layers.
        width: The number of units in each hidden layer.
        steps: The number of training steps.
        batch_size: The number of new tables that are simulated for each step.
    """

    layers: int = 4
    width: int = 32
    steps: int = 1000
    batch_size: int = 512
    name = "plain-maf"  # This labels its results.

    def fit(self, data: Data, /) -> Posterior:
        table = table_of(data)
        return self.tested(table, self.train(table))

    @torch.random.fork_rng(devices=[])  # This leaves the caller's random numbers as they were.
    def train(self, table: Table) -> Training:
        torch.manual_seed(self.seed)
        # Networks learn best from numbers of order one, so standardise the H of each row.
        _, H = simulate(self.model, table, 4096)
        mean, sd = H.mean(dim=0), H.std(dim=0)

        flow = network(len(self.model.parameters), len(table), self.layers, self.width)
        # The size of the steps rises to 0.01 and falls again. `fused` only saves time.
        optimiser = torch.optim.Adam(flow.parameters(), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, self.steps)
        losses = []
        for _ in range(self.steps):
            x, H = simulate(self.model, table, self.batch_size)
            loss = -flow.log_prob(x, context=(H - mean) / sd).mean()
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(flow.parameters(), 5)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())

        # Only now does the flow see the real measurements.
        real = (torch.tensor(table.H).float() - mean) / sd
        with torch.no_grad():
            (x,), (log_q,) = flow.sample_and_log_prob(20_000, context=real[None])
        return Training(x.double().numpy(), log_q.double().numpy(), np.array(losses))

    def tested(self, table: Table, training: Training) -> Posterior:
        """The flow's own draws, if they pass the standard test of importance sampling.

        Each draw gets the weight prior × likelihood / q. For a perfect flow all are equal
        (Dax et al. 2023, arXiv:2210.05686).
        """
        x, log_q, _ = training
        samples = self.model.parameters.from_normal(x)
        # The prior of x is a standard normal, whose logarithm is -x²/2.
        log_weights = log_likelihood(samples, self.model, table) - np.sum(x**2, axis=1) / 2 - log_q
        # A few chance hits in the flow's far tails would swamp the rest, so cap the weights.
        # `softmax` takes their exponentials, and scales those to a sum of 1.
        weights = softmax(np.minimum(log_weights, np.sort(log_weights)[-20]))
        efficiency = 1 / np.sum(weights**2) / len(weights)
        H0 = samples[:, 0]
        shift = abs(weights @ H0 - H0.mean()) / H0.std()
        if not (efficiency > 0.7 and shift < 0.2):
            raise OutOfReach(
                f"the flow has not learned this posterior: its efficiency is {efficiency:.0%}, "
                f"and the weights move H0 by {shift:.2f}σ; train it for more steps, or use exact"
            )
        possible = samples[np.isfinite(log_weights)]
        return self.posterior(table, possible, importance_efficiency=efficiency)
