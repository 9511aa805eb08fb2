"""H0 from a Gaussian process (GP), with no cosmological model.

The curve H(z) has a Gaussian prior, whose amplitude σf and length ℓ are its hyperparameters. For
fixed hyperparameters the posterior is Gaussian too. With K the prior covariance at the table's
redshifts, C the covariance of the errors, y the measurements less the prior mean m, and k₀ the
prior covariance of the measured points with H0 = H(0):

    ln L     = -(yᵀ (K + C)⁻¹ y + ln det(K + C)) / 2     (the marginal likelihood)
    mean     = m(0) + k₀ᵀ (K + C)⁻¹ y
    variance = k₀₀ - k₀ᵀ (K + C)⁻¹ k₀

See Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, chapters 2 and 5, and
for H(z) Seikel, Clarkson and Smith (2012), arXiv:1204.2832. We compute these three numbers on a
grid of hyperparameters, and then either average over the grid or take the highest ln L.
`analysis/plain/gp.py` does the latter with scikit-learn.

One fit reads in this order:

    estimator.py        The settings, and the steps of a fit.
    process.py          The prior. `kernels.py` has the names of its options.
    interpolation.py    A curve as its values at a few redshifts.
    conditioning.py     The posterior of those values for fixed hyperparameters.
    grid.py             The grid of hyperparameters.
    hyperparameters.py  Averaging or maximising over the grid. `peak.py` looks between its nodes.
    search.py           The direct search for one table's best fit.
    curve_draws.py      Random draws of whole curves.
    other_data.py       How other data, such as BAO, see a curve and their own parameters.
    with_probes.py      The fit with those data, which are not linear in the curve.
    reconstruction.py   The `Posterior` that the draws make.

Studies need only H0, for many tables. `batches.py` gives it, `routes.py` chooses how to compute the
three numbers, and `elimination.py` is the compiled route for subsets.
"""
