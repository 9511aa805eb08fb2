"""The GP by its textbook formulas and scikit-learn's kernels, sharing no code with the package."""

import numpy as np
from scipy import optimize, special
from sklearn.gaussian_process.kernels import RBF, Matern, RationalQuadratic


def correlation(kernel, x, length, alpha):
    if kernel == "rational-quadratic":
        return RationalQuadratic(length, alpha)(x[:, None])
    if kernel == "squared-exponential":
        return RBF(length)(x[:, None])
    return Matern(length, nu=int(kernel[-2]) / 2)(x[:, None])


def at_node(process, table, length, alpha, amplitudes):
    """ln L, and the mean and variance of H0; shape (3, amplitudes)."""
    z = np.append(0, table.z)
    x, s = (np.log1p(z), 1 + z) if process.mean == "calibrated" else (z, np.ones_like(z))
    m = process.mean(z) if callable(process.mean) else 0 * z
    widths = {"calibrated": [1e3, 1e3, 1e3, 40], "constant": [1e3], "linear": [1e3, 1e3]}
    widths = widths.get(process.mean, [])
    trend = x[:, None] ** np.arange(len(widths)) * widths
    wiggles, y, found = correlation(process.kernel, x, length, alpha), table.H - m[1:], []
    for amplitude in np.atleast_1d(amplitudes):
        prior = np.outer(s, s) * (trend @ trend.T + amplitude**2 * wiggles)
        total, k0 = prior[1:, 1:] + table.covariance, prior[0, 1:]
        solved_y, gain = np.linalg.solve(total, np.column_stack([y, k0])).T
        log_likelihood = -(y @ solved_y + np.linalg.slogdet(total)[1]) / 2
        found.append([log_likelihood, m[0] + gain @ y, prior[0, 0] - gain @ k0])
    return np.transpose(found)


def averaged(process, table, count):
    """H0's mean, sd and quantiles at 16, 50 and 84%, by Gauss-Legendre on `count`² nodes."""
    x, rule = np.polynomial.legendre.leggauss(count)
    lengths, amplitudes = (
        low * (high / low) ** ((x + 1) / 2) for low, high in (process.lengths, process.amplitudes)
    )
    nodes = np.hstack([at_node(process, table, length, 1, amplitudes) for length in lengths])
    weights = special.softmax(nodes[0] + np.log(np.outer(rule, rule)).ravel())
    means, variances = nodes[1:]
    centre = weights @ means

    def quantile(level):
        return optimize.brentq(
            lambda x: weights @ special.ndtr((x - means) / variances**0.5) - level, -1e4, 1e4
        )

    sd = np.sqrt(weights @ (variances + (means - centre) ** 2))
    return centre, sd, *map(quantile, (0.16, 0.5, 0.84))


def highest_log_likelihood(process, table, count=24):
    """The best of the local maxima that Nelder-Mead finds from each summit of a scan."""
    limits = np.log([process.lengths, (0.1, 1000), process.amplitudes])
    lengths, _, amplitudes = np.exp(np.linspace(*limits.T, count).T)
    scan = np.array([at_node(process, table, x, 2, amplitudes)[0] for x in lengths])
    profile = np.pad(scan.max(axis=1), 1, constant_values=-np.inf)
    summits = np.flatnonzero((profile[1:-1] > profile[:-2]) & (profile[1:-1] >= profile[2:]))
    return -min(
        optimize.minimize(
            lambda logs: -at_node(process, table, *np.exp(logs))[0, 0],
            np.log([lengths[i], 2, amplitudes[scan[i].argmax()]]).clip(*limits.T),
            method="Nelder-Mead",
            bounds=limits,
        ).fun
        for i in summits
    )
