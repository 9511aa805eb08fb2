import os
import socket
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import analysis as h0
from analysis.studies import runner

FAST = h0.Emcee(batch_effective_samples=100)


@pytest.fixture(scope="module")
def subsets(cc33):
    return h0.mrsa(cc33, "exact", draws=12).subsets


def instrumented(on_chunk):
    """EMCEE in small chunks. The class is local so that workers receive it by value."""

    @dataclass(frozen=True)
    class Instrumented(h0.Emcee):
        def chunk_size(self, batch):
            return 2

        def fit_batch(self, batch, levels, probes):
            on_chunk(batch.first)
            return h0.Emcee.fit_batch(self, batch, levels)

    return Instrumented(batch_effective_samples=100)


@pytest.fixture(scope="module")
def serial(subsets):
    return h0.Runner(jobs=1).run(FAST, subsets).quantiles


def test_local_workers_give_the_serial_numbers(subsets, serial, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_WORTH_WORKERS", 0)
    estimator = instrumented(lambda _: Path(tmp_path, str(os.getpid())).touch())
    np.testing.assert_array_equal(h0.Runner(jobs=2).run(estimator, subsets).quantiles, serial)
    assert len(list(tmp_path.iterdir())) > 1


def test_an_interrupted_study_resumes_and_then_leaves_nothing(
    subsets, serial, empty_cache, monkeypatch
):
    monkeypatch.setattr(runner, "_WORTH_SAVING", 0)
    started = []

    def interrupt_once(first):
        started.append(first)
        if len(started) == 4:
            raise KeyboardInterrupt

    estimator = instrumented(interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        h0.Runner(jobs=1).run(estimator, subsets)
    np.testing.assert_array_equal(h0.Runner(jobs=1).run(estimator, subsets).quantiles, serial)
    assert started == [0, 2, 4, 6, 6, 8, 10]
    assert not list(empty_cache.iterdir())


def test_kept_results_are_reused_only_for_the_same_study(subsets, empty_cache, monkeypatch):
    monkeypatch.setenv("H0_KEEP_RESULTS", "1")
    started, fit_chunk = [], runner.fit_chunk
    monkeypatch.setattr(
        runner, "fit_chunk", lambda *task: started.append(task[2].first) or fit_chunk(*task)
    )
    for tables in (subsets[:2], subsets[:2], subsets[2:4]):
        h0.Runner(jobs=1).run(FAST, tables)
    assert started == [0, 2]
    for _ in range(2):
        h0.Runner(jobs=1).run(instrumented(int), subsets[:2])
    assert started == [0, 2, 0, 0]


def test_a_cluster_gives_the_serial_numbers_even_if_a_worker_dies(subsets, serial, tmp_path, cc33):
    distributed = pytest.importorskip("distributed")
    killed = tmp_path / "killed"

    def die_once(first):
        if first == 6 and not killed.exists():
            killed.touch()
            os._exit(1)

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        found = h0.Runner(scheduler=cluster.scheduler_address).run(instrumented(die_once), subsets)
        remote = h0.mrsa(cc33, "exact,gp-opt", draws=50, runner=h0.Runner(scheduler=client))
        assert client.status == "running"
    assert killed.exists()
    np.testing.assert_array_equal(found.quantiles, serial)
    assert remote.as_dict() == h0.mrsa(cc33, "exact,gp-opt", draws=50).as_dict()


def test_an_unreachable_scheduler_is_named(subsets, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("analysis.support.workers._CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(h0.InputError, match=f"cannot reach a Dask scheduler at {address}"):
            h0.Runner(scheduler=address).run(FAST, subsets)
