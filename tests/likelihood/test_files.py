"""Files of BAO and supernovae that must be refused."""

import numpy as np
import pytest

from analysis.errors import InputError
from analysis.likelihood.files import MAX_ROWS, read_bao, read_supernovae
from mock_probes import Sample


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda C: C[1:, 1:], "is 29 × 29, but .* has 30 rows"),
        (lambda C: np.eye(900), "far larger"),
        (np.triu, "not symmetric"),
        (lambda C: C + 0.1 * (1 - np.eye(30)), "not positive definite"),
        (lambda C: C * np.nan, "finite"),
        (np.linalg.inv, "not a covariance"),
    ],
)
def test_an_unsuitable_matrix_is_refused_by_cause(tmp_path, spoil, cause):
    sample = Sample(tmp_path, 30)
    with pytest.raises(InputError, match=cause):
        read_supernovae(*sample.write(matrix=spoil(sample.covariance)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda C: C[::-1, ::-1], "order of that file's rows"),
        (lambda C: C - 0.99 * np.diag(np.diag(C)) + 0.003 * np.eye(30), "total covariance"),
        (lambda C: C[1:, 1:], "has 30 rows"),
    ],
)
def test_a_matrix_that_contradicts_its_table_is_refused(tmp_path, spoil, cause):
    sample = Sample(tmp_path, 30)
    with pytest.raises(InputError, match=cause):
        read_supernovae(*sample.write("des", spoil(sample.covariance)))


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_bao, "0.5 0.47 f_sigma8", "cannot fit f_sigma8"),
        (read_bao, "0.5 88 10", "cannot fit 10"),
        (read_bao, "0.1 0.2\n0.2 0.3", "expected BAO lines"),
        (read_bao, "0 13 DM_over_rs", "above 0"),
        (read_bao, "", "above 0"),
        (read_bao, None, "cannot read"),
        (read_supernovae, "z H sigma\n0.1 70 5", "no header names"),
        (read_supernovae, "zHD MU\n0.1 38\n0.2 nan", "supernova 2 lacks"),
        (read_supernovae, "zHD MU\n0.1 38\n0.2", "expected a table of supernovae"),
        (read_supernovae, "zHD MU\n", "fewer than two"),
        (read_supernovae, "zHD MU\n" + "0.1 38\n" * (MAX_ROWS + 1), "the limit is 6,000"),
    ],
    ids=range(11),
)
def test_an_unsuitable_table_is_refused_before_its_matrix_is_read(tmp_path, read, text, cause):
    if text is not None:
        (tmp_path / "table").write_text(text)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "table", tmp_path / "no such matrix")
