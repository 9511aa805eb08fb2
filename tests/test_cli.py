import json
import subprocess
import sys

import numpy as np
import pytest

import analysis as h0
from analysis.cli import main, options
from analysis.estimators.fast.gp.prior import KERNELS


@pytest.fixture
def run(capsys):
    def command(line, *more):
        assert main([*line.split(), *map(str, more), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return command


def test_data_keeps_the_files_order(run, tmp_path):
    (tmp_path / "my table.csv").write_text("H,z,err\n120,1.0,9\n70,0.1,5\n90,0.5,7\n200,1.9,30\n")
    found = run("data --drop z>1.5", tmp_path / "my table.csv")
    assert [found[key] for key in ("z", "H", "sigma")] == [[1, 0.1, 0.5], [120, 70, 90], [9, 5, 7]]


def test_fit_passes_every_setting_on(run, tmp_path, correlated):
    np.savetxt(tmp_path / "cov.txt", correlated.covariance)
    found = run(
        "fit cc33 --method exact,gp-opt --model wcdm --prior Om0=normal:0.3,0.01 --kernel matern32 "
        "--mean constant --covariance",
        tmp_path / "cov.txt",
    )["results"]
    exact = h0.Exact(h0.WCDM.with_priors({"Om0": h0.Normal(0.3, 0.01)})).fit(correlated)
    gp = h0.GP(kernel="matern32", marginalise=False, mean="constant").fit(correlated)
    assert {"median", "mean", "sd", "q16", "q84"} <= set(found["exact"]["H0"])
    assert found["exact"]["w0"]["median"] == pytest.approx(exact.parameters["w0"].median)
    assert found["gp-opt"]["H0"]["sd"] == pytest.approx(gp.H0.sd, rel=1e-3)


def test_all_methods_run_by_default(run):
    found = run("fit cc33")["results"]
    assert set(found) == {"emcee", "gp", "gp-opt", "maf", "exact"}
    assert found["maf"]["diagnostics"]["converged"] is True


def test_studies_print_the_documented_keys_and_write_files(run, tmp_path):
    mrsa = run("mrsa cc33 --method exact --region high --draws all --out", tmp_path)["results"][
        "exact"
    ]
    assert mrsa["count"] == 560 and list(mrsa["percentiles"]) == ["2.5", "16", "50", "84", "97.5"]
    shift = run("influence cc33 --method exact --out", tmp_path)["results"]["exact"]["shift"]
    assert len(shift) == 33 and np.argmin(shift) == 30
    mocks = run("simulate cc33 --method exact --draws 50 --seed 3 --out", tmp_path)
    assert mocks["true_H0"] == pytest.approx(mrsa["full"], abs=1e-3)
    assert (
        0.4 < mocks["results"]["exact"]["coverage68"] < mocks["results"]["exact"]["coverage95"] <= 1
    )
    assert json.loads((tmp_path / "simulate.json").read_text())["options"]["seed"] == 3
    assert {"mrsa.tex", "influence.csv", "simulate-H0.png"} <= {p.name for p in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit cc33 --method mcmc", "unknown method"),
        ("fit cc33 --model open", "unknown model"),
        ("fit cc33 --prior H0", "cannot read --prior"),
        ("fit cc33 --prior w0=uniform:-2,0", "unknown parameter"),
        ("fit cc33 --select z>9", "no row"),
        ("mrsa cc33 --keep 40", "cannot keep 40"),
        ("mrsa cc33 --keep 16 --draws all", "20,000,000"),
        ("simulate cc33 --draws 1", "not 1"),
        ("influence cc33 --jobs 0", "at least 1"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(capsys, line, cause):
    assert main(line.split()) == 2
    output = capsys.readouterr()
    assert cause in output.err and not output.out


def test_the_help_lists_the_real_kernels():
    assert list(KERNELS) == options.KERNELS


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [("--help", "numpy"), ("fit cc33 --method exact", "torch sklearn numba matplotlib emcee")],
)
def test_heavy_libraries_load_only_when_needed(line, unwanted):
    script = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    script += f"from analysis.cli import main; main({line.split()})"
    output = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    loaded = set(output.stdout.splitlines()[-1].split())
    assert "analysis.cli" in loaded and loaded.isdisjoint(unwanted.split())
