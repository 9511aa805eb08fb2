"""An emcee move that draws from a fitted density, for all walkers in one array operation."""

from __future__ import annotations

from typing import Any

import numpy as np
from emcee import State
from emcee.moves import Move

from analysis.arrays import Array
from analysis.estimators.fast.proposal import Proposal

_TRIES = 3  # in each step, whose fixed cost in emcee is that of a few hundred likelihoods


class ProposalMove(Move):
    """One accepted draw erases a walker's memory, which takes the stretch move some 30 steps."""

    def __init__(self, proposal: Proposal) -> None:
        self.proposal = proposal

    def propose(self, model: Any, state: State) -> tuple[State, Array]:
        before = state.coords
        state.coords, state.log_prob = self.proposal.metropolis(
            model.log_prob_fn, state.coords, state.log_prob, _TRIES, model.random
        )
        return state, np.any(state.coords != before, axis=1)
