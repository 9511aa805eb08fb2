import pickle

import numpy as np
import pytest
from bs4 import BeautifulSoup

from analysis.errors import InputError
from analysis.tables.batch import Batch
from analysis.tables.table import Table

Z, H, SIGMA = [0.2, 0.5, 0.9, 1.4], [75, 90, 110, 160], [2, 3, 4, 5]
COVARIANCE = np.diag(np.square(SIGMA)) + np.outer([1, 2, 3, 4], [1, 2, 3, 4])
TABLE = Table(Z, H, SIGMA, columns={"survey": ("a", "b", "<c>", "d")}, name="mine")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ((Z, H[:3], SIGMA), "z has 4, H has 3"),
        ((Z[:2], H[:2], SIGMA[:2]), "3 to 2,000 rows but has 2"),
        ((np.ones(2001),) * 3, "but has 2001"),
        ((Z, H, [2, 0, 4, 5]), "row 2: the error is 0"),
        ((Z, [75, 90, np.inf, 160], SIGMA), "row 3: H is inf"),
        (([-1, *Z[1:]], H, SIGMA), "row 1: z is -1"),
        ((Z, np.ma.masked_equal(H, 160), SIGMA), "row 4: H is nan"),
        ((Z, list("abcd"), SIGMA), "H must hold only numbers"),
        ((Z, H, COVARIANCE), "sigma must be 1-D"),
    ],
)
def test_invalid_arrays(arrays, cause):
    with pytest.raises(InputError, match=cause):
        Table(*arrays)


def test_a_table_shares_no_writable_memory():
    values = np.array(H, dtype=float)
    table = Table(Z, values, SIGMA)
    values[0] = 1
    assert table.H[0] == 75
    for array in (table.H, table.take([0, 1, 2]).z, table.with_covariance(COVARIANCE).correlation):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1


def test_a_covariance_sets_errors_and_correlations():
    table = TABLE.with_covariance(COVARIANCE)
    np.testing.assert_allclose(table.covariance, COVARIANCE)
    np.testing.assert_allclose(table.sigma**2, [5, 13, 25, 41])
    assert TABLE.correlation is None
    assert table.with_covariance(np.diag([1, 4, 9, 16])).correlation is None


def test_asymmetry_from_rounding_is_averaged():
    rounded = COVARIANCE + np.triu(np.full((4, 4), 0.02), 1)
    covariance = TABLE.with_covariance(rounded).covariance
    assert (covariance[0, 1], covariance[1, 0]) == pytest.approx((2.01, 2.01))


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.eye(3), "is 3 x 3 but the table has 4 rows"),
        (np.triu(COVARIANCE), "not symmetric: row 1, column 2"),
        (np.where(COVARIANCE == 6, np.nan, COVARIANCE), "not finite in row 2, column 3"),
        (np.diag([1, 1, 0, 1]), "diagonal entry 3"),
        (np.outer(H, H) * 0.0031, "not positive definite"),
        (2 - np.eye(4), "not positive definite"),
    ],
)
def test_invalid_covariance(matrix, cause):
    with pytest.raises(InputError, match=f"mine: the covariance .*{cause}"):
        TABLE.with_covariance(matrix)


def test_asymmetry_is_found_and_averaged_anywhere_in_a_large_matrix():
    table, matrix = Table(*np.ones((3, 600))), 4 * np.eye(600)
    matrix[550, 300] = 0.02
    assert table.with_covariance(matrix).covariance[300, 550] == pytest.approx(0.01)
    matrix[550, 300] = 2
    with pytest.raises(InputError, match="row 301, column 551 holds 0 but row 551, column 301"):
        table.with_covariance(matrix)


def test_a_covariance_is_not_taken_for_a_correlation():
    with pytest.raises(InputError, match="ones on its diagonal"):
        Table(Z, H, SIGMA, correlation=COVARIANCE)


@pytest.mark.parametrize(
    ("rows", "index"), [([3, 0, 2], [3, 0, 2]), ([True, False, True, True], [0, 2, 3])]
)
def test_rows_take_their_part_of_the_covariance(rows, index):
    part = TABLE.with_covariance(COVARIANCE).take(rows)
    np.testing.assert_allclose(part.covariance, COVARIANCE[index][:, index])
    assert list(part.H) == [H[i] for i in index]
    assert list(part.columns["survey"]) == [TABLE.columns["survey"][i] for i in index]


@pytest.mark.parametrize(
    ("rows", "cause"), [([0, 1], "but has 2"), ([0, 1, 4], "cannot take"), ([0, 1, 1], "singular")]
)
def test_rows_that_cannot_be_taken(rows, cause):
    with pytest.raises(InputError, match=cause):
        TABLE.with_covariance(COVARIANCE).take(rows)


def test_simulated_values_may_be_negative_but_not_missing():
    assert TABLE.with_values([-5, 90, 110, 160]).H[0] == -5
    for values in ([np.nan, 90, 110, 160], [75, 90]):
        with pytest.raises(InputError, match="4 finite values"):
            TABLE.with_values(values)


def test_the_digest_follows_the_numbers_alone():
    assert Table(Z, H, SIGMA).digest == TABLE.with_note("Checked.").digest
    correlated = Table(Z, H, SIGMA, correlation=0.5 + 0.5 * np.eye(4))
    others = [Table(SIGMA, H, Z), TABLE.with_values(SIGMA), correlated]
    assert len({table.digest for table in (TABLE, *others)}) == 4


def test_a_table_can_be_sent_to_a_worker():
    table = TABLE.with_covariance(COVARIANCE)
    received = pickle.loads(pickle.dumps(table))
    assert (received.digest, received.columns) == (table.digest, table.columns)


@pytest.mark.parametrize("table", [TABLE, TABLE.with_covariance(COVARIANCE)])
@pytest.mark.parametrize("scales", [1, [[1]], [[1], [2]]])
def test_a_batch_gives_each_table_its_own_values_and_errors(table, scales):
    values = np.array([H, [-5, 80, 100, 150]], float)
    batch = Batch.stacked(table.z, values, table.sigma * scales, table.correlation)
    first, second = batch.table(0), batch.table(1)
    assert list(second.H) == [-5, 80, 100, 150]
    expected = np.linalg.inv(table.covariance * np.max(scales) ** 2)
    np.testing.assert_allclose(second.noise.precision, expected)
    assert (first.noise is second.noise) == (scales == 1)


def test_display():
    assert repr(TABLE) == "<Table mine: 4 rows, z from 0.2 to 1.4, independent errors>"
    html = TABLE.with_note("Checked.")._repr_html_()
    third = BeautifulSoup(html, "html.parser").select("tbody tr")[2]
    assert [cell.text for cell in third] == ["3", "0.9", "110", "4", "<c>"]
    assert "<p>Checked.</p>" in html
    assert "40 more rows" in Table(*np.ones((3, 100)))._repr_html_()
