"""Training a network with Adam, reproducibly."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from nflows import flows, transforms

from analysis.arrays import Array
from analysis.estimators.fast.maf.examples import ContextStatistics, Examples
from analysis.support.progress import progress_bar

_BATCH = 1024  # here a step's arithmetic costs about as much as PyTorch's overhead
_PEAK_RATE, _WARM_UP = 2e-2, 0.15  # the rate rises over that share of the steps, then falls to 0
_BETAS = 0.9, 0.99  # the default memory, of 1,000 steps, would outlast the training
# Five times a usual gradient. Clipping usual ones slights the tails, and narrowed wCDM by 2%.
_STEEPEST = 5.0
_HELD_OUT, _CHECKPOINTS = 4096, 20
_OVERFITTED = 0.01  # a rise of the held-out loss, in nats, beyond its noise

Network = Callable[[int, int], flows.Flow]


@contextmanager
def reproducibly(seed: int = 0) -> Iterator[None]:
    """With a private random stream, and one thread so that sums keep their order."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed % 2**63)
            yield
    finally:
        torch.set_num_threads(threads)


def minimise(
    loss: Callable[..., torch.Tensor], network: Network, examples: Examples, steps: int, seed: int
) -> dict[str, Array]:
    """The trained weights, with the `history` and the fields of `ContextStatistics`."""
    statistics = ContextStatistics.of(examples.context)
    context, weights = statistics.standardise(examples.context), examples.weights
    columns = [torch.tensor(c).float() for c in (examples.x, context, weights / weights.mean())]
    held_out = min(len(context) // 20 * 2, _HELD_OUT)
    with reproducibly(seed), progress_bar("Training the flow", steps) as bar:
        q = _near_identity(network(examples.x.shape[1], context.shape[1]))
        parameters = list(q.parameters())
        optimiser = torch.optim.Adam(parameters, betas=_BETAS, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser,
            _PEAK_RATE,
            steps,
            pct_start=_WARM_UP,
            anneal_strategy="linear",
            cycle_momentum=False,
        )
        history, losses, lowest = [], [], np.inf
        kept: dict[str, Array] = {}
        for step, rows in zip(range(1, steps + 1), _batches(held_out, len(context)), strict=False):
            value = loss(q, *(column[rows] for column in columns))
            optimiser.zero_grad()
            value.backward()
            torch.nn.utils.clip_grad_norm_(parameters, _STEEPEST, foreach=True)
            optimiser.step()
            schedule.step()
            losses.append(value.item())
            bar.update()
            if (steps - step) % max(1, steps // _CHECKPOINTS) == 0:
                with torch.no_grad():
                    check = loss(q, *(column[:held_out] for column in columns)).item()
                history.append((step, np.mean(losses), check))
                losses, lowest = [], min(lowest, check)
                if not kept or check < lowest + _OVERFITTED:
                    kept = {name: value.numpy().copy() for name, value in q.state_dict().items()}
    shift = np.average(examples.log_jacobian, weights=weights)  # to give losses for u, not x
    record = np.array(history) - [0, shift, shift]
    return {**kept, "history": record, **statistics._asdict()}


def _near_identity(q: flows.Flow) -> flows.Flow:
    """Start near q = N(0, 1), the least-squares answer. The default weights break its symmetry."""
    for layer in q.modules():
        if isinstance(layer, transforms.MaskedAffineAutoregressiveTransform):
            # Outputs alternate between a scale, before softplus, and a shift.
            bias = torch.tensor([np.log(np.expm1(1)), 0.0] * layer.features)
            layer.autoregressive_net.final_layer.bias.data = bias.float()
    return q


def _batches(start: int, stop: int) -> Iterator[torch.Tensor]:
    """Shuffled rows, without end. Neighbours stay together so that opposite noise cancels."""
    pairs = torch.arange(start, stop).reshape(-1, 2)
    while True:
        shuffled = pairs[torch.randperm(len(pairs))].flatten()
        yield from shuffled[: len(shuffled) // _BATCH * _BATCH or None].split(_BATCH)
