import inspect

import cobaya
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from cobaya.bib import get_bib_info
from cobaya.log import LoggedError
from pybtex.database import parse_string

import analysis as h0
from analysis.cobaya import Chronometers

NAME = "analysis.cobaya.Chronometers"
CAMB = {"camb": {"path": "global", "extra_args": {"num_massive_neutrinos": 0}}}
BARYONS = 0.0224


def info(options, **parameters):
    fixed = {"ombh2": BARYONS, "mnu": 0}
    return {"likelihood": {NAME: options}, "theory": CAMB, "params": fixed | parameters}


def chi2(table, H0, omch2):
    universe = FlatLambdaCDM(H0, (omch2 + BARYONS) / (H0 / 100) ** 2, Tcmb0=2.7255, Neff=3.044)
    residuals = table.H - universe.H(table.z).value
    return residuals @ np.linalg.solve(table.covariance, residuals)


@pytest.mark.parametrize(
    "options",
    [
        {"source": "cc-latest"},
        {"source": "cc33", "drop": ["z>1.5"], "select": "z>0.1"},
        {"source": "cc33", "systematics": "moresco2020", "systematics_scale": "measured"},
    ],
)
def test_chi2_with_camb_is_astropys(options):
    model = cobaya.get_model(info(options, H0=72, omch2=0.14))
    expected = chi2(h0.load(**options), 72, 0.14)
    assert -2 * model.loglike({}, return_derived=False) == pytest.approx(expected, abs=1e-3)


def test_unsorted_file_with_a_repeated_redshift_and_a_covariance(tmp_path):
    z, H = [1.2, 0.3, 0.7, 0.3], [140, 80, 99, 86]
    covariance = np.diag([200.0, 50, 80, 60]) + 20
    np.savetxt(tmp_path / "H.txt", np.c_[z, H, np.sqrt(np.diag(covariance))], header="z H sigma")
    np.savetxt(tmp_path / "C.txt", covariance)
    options = {"source": str(tmp_path / "H.txt"), "covariance": str(tmp_path / "C.txt")}
    model = cobaya.get_model(info(options, H0=65, omch2=0.1))
    expected = chi2(h0.Table(z, H, np.ones(4)).with_covariance(covariance), 65, 0.1)
    assert -2 * model.loglike({}, return_derived=False) == pytest.approx(expected, abs=1e-3)


def test_every_option_of_load_is_offered():
    assert inspect.signature(h0.load).parameters.keys() <= Chronometers.get_defaults().keys()


def test_a_misspelt_option_is_refused():
    with pytest.raises(LoggedError, match="sistematics"):
        cobaya.get_model(info({"sistematics": "none"}, H0=70, omch2=0.12))


def test_a_cobaya_chain_leaves_a_poor_start_and_records_the_chi2():
    H0 = {"prior": {"min": 50, "max": 90}, "ref": 85, "proposal": 3}
    sampler = {"mcmc": {"max_samples": 30, "seed": 1, "measure_speeds": False}}
    _, run = cobaya.run(info({"source": "cc33"}, H0=H0, omch2=0.12) | {"sampler": sampler})
    chain = run.samples()
    expected = [chi2(h0.load("cc33"), value, 0.12) for value in chain["H0"]]
    np.testing.assert_allclose(chain["chi2__CC"], expected, atol=1e-3)
    assert np.median(expected[15:]) < min(expected) + 3 < expected[0]


def cited(**options):
    descriptions, entries = get_bib_info({"likelihood": {NAME: options}})
    assert f"({options.get('source', 'cc-latest')})" in descriptions["likelihood"][NAME]
    return set(parse_string(entries["likelihood"][NAME], "bibtex").entries)


def test_cobaya_bib_cites_the_software_and_the_rows_and_systematics_in_use(tmp_path):
    (own := tmp_path / "own.txt").write_text("0.1 70 5\n0.5 90 8\n1 120 12\n")
    assert cited(source=str(own)) == {"h0chronometers", "niu2025"}
    paper, latest = cited(source="cc33"), cited()
    assert len(latest) == 3 + len(set(h0.load("cc-latest").columns["arxiv"]))
    assert latest - paper == {"moresco2020", "loubser2025salt", "loubser2025desi"}
    assert latest - cited(drop=["author=Simon"]) == {"simon2005"}
