from dataclasses import replace

import numpy as np
import pytest

import analysis as h0
from analysis.errors import OutOfReach
from analysis.estimators.fast.maf import network
from analysis.tables.batch import Batch

TINY = h0.MAF(simulations=2000, steps=20)


@pytest.mark.parametrize(
    ("model", "allowed"), [(h0.FLAT_LCDM, 0.10), (h0.LCDM, 0.15)], ids=["flat", "curved"]
)
def test_one_flow_matches_the_exact_posterior_on_subsets_and_mocks(cc33, model, allowed):
    flow, exact = h0.MAF(model).prepared(cc33), h0.Exact(model)
    for batch in (
        h0.mrsa(cc33, "exact", draws=200).subsets,
        h0.simulate(cc33, "exact", draws=200).mocks,
        h0.simulate(cc33, "exact", draws=200, recipe="paper").mocks,
    ):
        median, width = flow.fit_batch(batch).rms_difference(exact.fit_batch(batch))
        assert median < allowed and width < 0.03
    found = flow.fit(cc33)
    assert found.diagnostics["converged"]
    assert ((found.samples >= model.parameters.bounds[0]) & (found.samples <= model.parameters.bounds[1])).all()


def test_an_undertrained_flow_fails_its_own_check(cc33):
    found = replace(TINY, compress=False, steps=80).fit(cc33)
    assert not found.diagnostics["converged"]
    assert "fails its check" in found.warnings[0]


def test_a_design_out_of_range_is_refused_or_trained_for(cc33):
    flow = TINY.prepared(cc33)
    for z, sigma in ((2 * cc33.z, cc33.sigma), (cc33.z, cc33.sigma / 100)):
        table = h0.Table(z, h0.FLAT_LCDM.H(z, np.array([70, 0.3])), sigma)
        with pytest.raises(OutOfReach, match="not trained"):
            flow.fit(table)
        widened = TINY.prepared(cc33, [Batch.of(table)])
        assert widened.fit_batch(Batch.of(table)).median[0] == pytest.approx(70, abs=3)


def test_the_plain_recipe_refuses_subsets(cc33):
    with pytest.raises(OutOfReach):
        h0.mrsa(cc33, replace(TINY, compress=False, steps=80), draws=3)


def test_the_cache_is_reused_and_a_damaged_entry_is_retrained(cc33, empty_cache, monkeypatch):
    trainings, train = [], network.train
    monkeypatch.setattr(network, "train", lambda *args: trainings.append(1) or train(*args))
    expected = TINY.fit(cc33).H0
    TINY.fit(cc33.with_values(cc33.H + 0.01))
    assert len(trainings) == 1

    (entry,) = empty_cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:500])
    assert expected == TINY.fit(cc33).H0
    np.savez(entry, seen=np.array([print], dtype=object))
    assert expected == TINY.fit(cc33).H0
    assert len(trainings) == 3
    assert expected != replace(TINY, seed=1).fit(cc33).H0
