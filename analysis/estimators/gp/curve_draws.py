"""Random draws of whole curves from the posterior, as their values at the knots."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from analysis.arrays import Array
from analysis.estimators.gaussian_mixture import GaussianMixture
from analysis.estimators.gp.conditioning import KnotGP
from analysis.estimators.gp.grid import HyperparameterGrid
from analysis.estimators.gp.hyperparameters import node_probabilities
from analysis.estimators.gp.interpolation import knot_sets
from analysis.estimators.gp.process import Process
from analysis.likelihood.joint import Likelihood

# With this many curves, the edges of a band are good to a few hundredths of σ.
DRAWS = 4096
# The draws are spread evenly in H0, and in the curve at these other fractions of the knots' range.
_ANCHORS = np.array([0, 0.4, 0.2, 0.6, 0.1, 0.3])
# The multiples of these irrational numbers fill the unit cube evenly (a Kronecker sequence). There
# is one for the node and one for each anchor but H0. Sobol points need SciPy's slow `stats` module.
_STEPS = np.array([(1 + np.sqrt(5)) / 2, *np.sqrt([2, 3, 7, 11, 13])])


def curve_knots(process: Process, likelihood: Likelihood) -> Iterator[Array]:
    """Ever finer sets of knots, which reach as far beyond the data as anyone would plot."""
    return knot_sets(process, likelihood.chronometers.z, max(5.0, 2 * likelihood.z_max + 1))


def draw_curves(
    gp: KnotGP, grid: HyperparameterGrid, H0: GaussianMixture, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draw `count` curves at the knots. Returns them, and ln ℓ, ln α and ln σf for each.

    We choose a node of the grid by its posterior probability, which is its weight in the mixture
    `H0`, and then a curve from that node's Gaussian. H0 is stratified, the node and the curve's
    broad shape are quasi-random, and the curves come in mirrored (antithetic) pairs. Their
    quantiles therefore have far less noise than those of independent draws.
    """
    pairs, kernels, anchors = count // 2, grid.kernels, (_ANCHORS * len(gp.z)).astype(int)
    uniforms = (np.arange(pairs)[:, None] * _STEPS + rng.random(len(_STEPS))) % 1
    nodes = np.searchsorted(np.cumsum(node_probabilities(H0)[0])[:-1], uniforms[:, 0])
    uniforms[:, 0] = (np.arange(pairs) + 0.5) / count  # H0 is below its mean, and its mirror above.
    h = np.empty((2, pairs, len(gp.z)))
    for node in np.unique(nodes):
        kernel, index = divmod(node, grid.amplitude.count)
        modes, amplitude = gp.given(*kernels[kernel]), grid.amplitude.values[[index]]
        chosen, mean, root = nodes == node, modes.mean(amplitude), modes.root(amplitude)
        # The curve at the anchors depends on the normal scores only along the orthonormal columns
        # of Q, and H0 only along the first. We set those components, and leave the others random.
        Q, R = np.linalg.qr(root[anchors].T)
        Q *= np.sign(R.diagonal())
        scores = rng.standard_normal((chosen.sum(), len(Q)))
        scores += (ndtri(uniforms[chosen, : len(R)]) - scores @ Q) @ Q.T
        deviations = scores @ root.T
        h[:, chosen] = mean + deviations, mean - deviations
    order = rng.permutation(count)
    return h.reshape(count, -1)[order], grid.log_values.reshape(3, -1).T[np.tile(nodes, 2)[order]]
