import os

import numpy as np
import pytest

import analysis as h0


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("H0_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("H0_PROGRESS", "0")
        patch.setenv("H0_KEEP_RESULTS", "0")
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("H0_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def cc33():
    return h0.load("cc33")


@pytest.fixture(scope="session")
def correlated(cc33):
    return h0.with_systematics(cc33)


@pytest.fixture(scope="session")
def synthetic():
    """Makes a noisy table from H0 = 70 and Om0 = 0.3."""

    def make(rows=33, precision=0.1, seed=0):
        rng = np.random.default_rng(seed)
        z = rng.uniform(0.05, 2, rows)
        H = 70 * np.sqrt(0.3 * (1 + z) ** 3 + 0.7)
        return h0.Table(z, rng.normal(H, precision * H), precision * H)

    return make


@pytest.fixture(scope="session")
def trials():
    """The seeds for a property test. H0_TEST_SCALE=100 gives a hundred times as many."""
    return lambda count: range(count * int(os.environ.get("H0_TEST_SCALE", "1")))
