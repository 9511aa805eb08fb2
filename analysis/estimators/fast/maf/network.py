"""The conditional masked autoregressive flow and its training. PyTorch is used only here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from nflows import distributions, flows, transforms
from torch import nn

from analysis.arrays import Array
from analysis.support.progress import progress_bar

_LAYERS, _HIDDEN, _EMBEDDING = 4, 24, 24
_BATCH, _LEARNING_RATE, _CHECKPOINTS = 1024, 1e-2, 30
_ROWS_AT_ONCE = 4096


@contextmanager
def _reproducibly(seed: int = 0) -> Iterator[None]:
    """With a private random stream, and one thread so that sums keep their order."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed % 2**63)
            yield
    finally:
        torch.set_num_threads(threads)


def _tensor(values: Array) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(values), dtype=torch.float32)


def _layer(features: int) -> transforms.Transform:
    layer = transforms.MaskedAffineAutoregressiveTransform(
        features,
        _HIDDEN,
        _EMBEDDING,
        num_blocks=1,
        use_residual_blocks=False,
        activation=nn.functional.silu,
    )
    # Start as the identity: outputs alternate between a scale, before softplus, and a shift.
    output = layer.autoregressive_net.final_layer
    nn.init.zeros_(output.weight)
    output.bias.data = torch.tensor([np.log(np.expm1(0.999)), 0.0] * features, dtype=torch.float32)
    return layer


def _build(features: int, context: int) -> flows.Flow:
    # A layer's first coordinate ignores the context, so the order is reversed between layers.
    pairs = [(_layer(features), transforms.ReversePermutation(features)) for _ in range(_LAYERS)]
    embedding = nn.Sequential(
        nn.Linear(context, 2 * _EMBEDDING), nn.SiLU(), nn.Linear(2 * _EMBEDDING, _EMBEDDING)
    )
    stack = transforms.CompositeTransform([part for pair in pairs for part in pair])
    return flows.Flow(stack, distributions.StandardNormal([features]), embedding)


def train(
    targets: Array, context: Array, importance: Array, steps: int, seed: int
) -> tuple[dict[str, Array], Array]:
    """Weights that minimise -ln q(target | context), and rows of step and two losses."""
    with _reproducibly(seed), progress_bar("Training the flow", steps) as bar:
        flow, x, c = _build(targets.shape[1], context.shape[1]), _tensor(targets), _tensor(context)
        w = _tensor(importance / importance.mean())

        def loss_on(rows: torch.Tensor | slice) -> torch.Tensor:
            return -(w[rows] * flow.log_prob(x[rows], c[rows])).mean()

        held_out = min(len(x) // 20 * 2, 8192)
        optimiser = torch.optim.Adam(flow.parameters(), betas=(0.9, 0.99), fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, _LEARNING_RATE, total_steps=steps, pct_start=0.15, cycle_momentum=False
        )
        history, losses, lowest, weights = [], [], np.inf, {}
        for step, rows in zip(range(1, steps + 1), _batches(held_out, len(x)), strict=False):
            loss = loss_on(rows)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(flow.parameters(), 1.0, foreach=True)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
            bar.update()
            if (steps - step) % max(1, steps // _CHECKPOINTS) == 0:
                with torch.no_grad():
                    check = loss_on(slice(held_out)).item()
                history.append((step, np.mean(losses), check))
                losses, lowest = [], min(lowest, check)
                if check < lowest + 0.01:  # keep the latest weights unless they overfit
                    weights = {k: v.numpy().copy() for k, v in flow.state_dict().items()}
    return weights, np.array(history)


def _batches(start: int, stop: int) -> Iterator[torch.Tensor]:
    """Shuffled rows, without end. Neighbours stay together so that opposite noise cancels."""
    pairs = torch.arange(start, stop).reshape(-1, 2)
    while True:
        shuffled = pairs[torch.randperm(len(pairs))].flatten()
        yield from shuffled[: len(shuffled) // _BATCH * _BATCH or None].split(_BATCH)


def transport(weights: Mapping[str, Array], noise: Array, context: Array) -> tuple[Array, Array]:
    """Carries `noise` (tables, draws, features) through the flow; also gives each log Jacobian."""
    _, count, features = noise.shape
    with _reproducibly(), torch.inference_mode():
        flow = _build(features, context.shape[1])
        flow.load_state_dict({key: torch.tensor(value) for key, value in weights.items()})
        step, embedded = max(1, _ROWS_AT_ONCE // count), flow._embedding_net(_tensor(context))
        parts = [
            flow._transform.inverse(base.flatten(end_dim=1), given.repeat_interleave(count, dim=0))
            for base, given in zip(_tensor(noise).split(step), embedded.split(step), strict=True)
        ]
    draws, log_jacobian = (torch.cat(part).double().numpy() for part in zip(*parts, strict=True))
    return draws.reshape(noise.shape), log_jacobian.reshape(-1, count)
