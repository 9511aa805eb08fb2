"""Workers and schedulers that die or differ. Each test starts its own, on this machine."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from analysis.errors import InputError
from analysis.support import workers

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")


def wait_until(condition):
    deadline = time.monotonic() + 120  # only so that a failure ends
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(workers, "_POLL_SECONDS", 0.05)
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        yield cluster


def test_workers_end_when_their_parent_is_killed(tmp_path):
    script = f"""
import os, pathlib, time
from analysis.support.workers import on_cores
def work():
    pathlib.Path({str(tmp_path)!r}, str(os.getpid())).touch()
    time.sleep(600)
list(on_cores(2, work, [(), ()]))
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        children = psutil.Process(parent.pid).children()
        parent.kill()

    def has_ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(children) >= 2
    wait_until(lambda: all(map(has_ended, children)))


def test_every_task_is_answered_and_its_errors_come_through(cluster, monkeypatch):
    monkeypatch.setattr(workers, "_TASKS_IN_FLIGHT", 3)
    answers = workers.on_cluster(cluster.scheduler_address, pow, ((n, 2) for n in range(8)))
    assert sorted(answers) == [n**2 for n in range(8)]
    with pytest.raises(ZeroDivisionError):
        list(workers.on_cluster(cluster.scheduler_address, divmod, iter([(1, 0)])))


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(workers, "code_fingerprint", lambda: "after an edit")
    with pytest.raises(InputError, match="other code"):
        list(workers.on_cluster(cluster.scheduler_address, pow, iter([(2, 2)])))


def test_losing_the_last_worker_is_announced_and_then_ends_the_study(cluster, monkeypatch, capsys):
    monkeypatch.setattr(workers, "_TASKS_IN_FLIGHT", 1)
    monkeypatch.setattr(workers, "_PATIENCE_SECONDS", 0.2)
    answers = workers.on_cluster(cluster.scheduler_address, pow, iter([(2, 2), (3, 2)]))
    assert next(answers) == 4
    cluster.scale(0)
    wait_until(lambda: not cluster.scheduler.workers)
    with pytest.raises(InputError, match="no worker for 0.2 s"):
        next(answers)
    assert "no worker; waiting" in capsys.readouterr().err


def test_a_dead_scheduler_is_named(tmp_path):
    found = tmp_path / "scheduler.json"
    options = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--scheduler-file", found]
    options += ["--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", *options]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as scheduler:
        try:
            with distributed.Client(scheduler_file=found, timeout=60) as client:
                address = client.scheduler.address
            with workers.connect(address) as client:
                client.loop.add_callback(client.loop.call_later, 0.3, scheduler.kill)
                with pytest.raises(InputError, match="lost the Dask scheduler"):
                    list(workers.on_cluster(client, pow, iter([(2, 2)])))
        finally:
            scheduler.send_signal(signal.SIGKILL)
