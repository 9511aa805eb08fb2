import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.tables.reading.covariance_file import read_covariance
from analysis.tables.table import Table

TABLE = Table([0.9, 0.2, 0.5, 1.4], [110, 75, 90, 160], [2, 3, 4, 5], name="mine")
MATRIX = np.array([[5.5, 1, 0, 2], [1, 10, 3, 0], [0, 3, 17, -1.5], [2, 0, -1.5, 26]])


def lines(rows, separator=" ", labels=None):
    cells = [[f"{value:g}" for value in row] for row in rows]
    if labels is not None:
        cells = [[str(label), *row] for label, row in zip(labels, cells, strict=True)]
    return "".join(separator.join(row) + "\n" for row in cells)


def uniform_table(size):
    return Table(np.linspace(0.1, 2, size), np.full(size, 100), np.ones(size))


LAYOUTS = {
    "spaces": lines(MATRIX),
    "comment and title": "# 4 4\nTotal covariance\n" + lines(MATRIX),
    "commas, BOM and CRLF": "\ufeff" + lines(MATRIX, ",").replace("\n", "\r\n"),
    "decimal commas": lines(MATRIX, ";").replace(".", ","),
    "size, then one entry a line": "4\n" + lines(MATRIX.reshape(-1, 1)),
    "one line": lines([MATRIX.ravel()]),
    "lower triangle": lines(row[: i + 1] for i, row in enumerate(MATRIX)),
    "upper triangle": lines(row[i:] for i, row in enumerate(MATRIX)),
    "named rows and columns": ",a,b,c,d\n" + lines(MATRIX, ",", "abcd"),
    "numbered rows and columns": ",0,1,2,3\n" + lines(MATRIX, ",", range(4)),
    "redshifts as labels": lines(MATRIX, labels=TABLE.z),
    "code fence": "```text\n" + lines(MATRIX) + "```\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_covariance_replaces_the_errors(write, layout):
    table = read_covariance(write(LAYOUTS[layout]), TABLE)
    np.testing.assert_allclose(table.covariance, MATRIX)
    assert table.name == "mine"
    assert table.notes == (
        "Read hz.txt as the total covariance, which replaces the table's errors.",
    )


@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(size=st.integers(3, 9), seed=st.integers(0, 999), separator=st.sampled_from(" ,;\t"))
def test_a_matrix_saved_by_numpy_reads_back(write, size, seed, separator):
    root = np.random.default_rng(seed).normal(size=(size, size))
    matrix, path = root @ root.T + np.eye(size), write("")
    np.savetxt(path, matrix, delimiter=separator)
    np.testing.assert_allclose(read_covariance(path, uniform_table(size)).covariance, matrix)


def test_a_correlation_matrix_keeps_the_errors(write):
    correlation = 0.25 + 0.75 * np.eye(4)
    table = read_covariance(write(lines(correlation)), TABLE)
    np.testing.assert_allclose(table.sigma, [2, 3, 4, 5])
    np.testing.assert_allclose(table.correlation, correlation)


@pytest.mark.parametrize(
    "text",
    [
        "0.2 0.9 0.5\n1.4 0.5 -0.25",
        "z_i,z_j,rho\n0.2,0.9,0.5\n0.9,0.2,0.5\n0.5,0.5,1\n0.5,1.4,-0.25",
        "0.2 0.9 0.5 Li et al. 2020\n0.5 1.4 -0.25 # the same",
    ],
)
def test_pairs_are_matched_by_redshift(write, text):
    expected = [[4, 3, 0, 0], [3, 9, 0, 0], [0, 0, 16, -5], [0, 0, -5, 25]]
    np.testing.assert_allclose(read_covariance(write(text), TABLE).covariance, expected)


def test_three_pairs_are_told_from_a_matrix_for_three_rows(write):
    table = TABLE.take([0, 1, 2])
    pairs = read_covariance(write("0.2 0.5 0.1\n0.2 0.9 0.3\n0.5 0.9 0.4"), table)
    matrix = read_covariance(write("1 0.2 0.5\n0.2 1 0.1\n0.5 0.1 1"), table)
    np.testing.assert_allclose(pairs.correlation[0], [1, 0.3, 0.4])
    np.testing.assert_allclose(matrix.correlation[0], [1, 0.2, 0.5])


def test_an_inverse_is_pointed_out(write):
    table = read_covariance(write(lines(np.linalg.inv(MATRIX))), TABLE)
    assert "smaller errors than the table in 4 rows" in table.notes[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing", "no rows of a matrix"),
        (lines(np.eye(5) * 9), "is 5 x 5 but mine has 4 rows"),
        (lines(MATRIX[:3]), "is 3 x 4 but mine has 4 rows"),
        (lines(MATRIX).replace("10 3", "10"), "line 2: has 3 entries"),
        (lines(MATRIX).replace("17", "nan"), "line 3: entry 3 is not a finite number"),
        (lines(MATRIX).replace("26", "twenty"), "line 4: entry 4 is not a finite number"),
        (lines(MATRIX, ";").replace(".", ",").replace("10", "1.000"), "line 1: .*has a comma"),
        (lines(np.triu(MATRIX)), "not symmetric"),
        (lines(np.full((4, 4), 9)), "not positive definite"),
        ("0.2 0.55 0.5", "line 1: .*no row at z = 0.55; the nearest is 0.5"),
        ("0.2 0.5 1.2", "line 1: 1.2 cannot be the correlation"),
        ("0.2 0.5 0.3\n0.5 0.2 0.4", "line 2: .*another correlation"),
        ("0.2 0.5 0.9\n0.5 0.9 0.9\n0.2 0.9 -0.9", "not positive definite"),
    ],
)
def test_refusals_name_the_covariance_file(write, text, cause):
    with pytest.raises(InputError, match=rf"cov\.txt.*{cause}"):
        read_covariance(write(text, "cov.txt"), TABLE)


def test_a_pair_cannot_name_a_repeated_redshift(write):
    table = Table([0.2, 0.2, 0.5], [75, 76, 90], [5, 5, 5])
    with pytest.raises(InputError, match="rows 1, 2 of table all have z = 0.2"):
        read_covariance(write("0.2 0.5 0.3"), table)


@pytest.mark.parametrize("start", ["", "# size\n150\n"])
def test_a_large_matrix_with_one_entry_a_line(write, start):
    matrix = 0.5 + np.diag(np.arange(1, 151))
    path = write(start + lines(matrix.reshape(-1, 1)))
    np.testing.assert_allclose(read_covariance(path, uniform_table(150)).covariance, matrix)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.5 90 6\n" * 20_001, "is 1 x 60003"),
        ("1\n" * 20_001 + "one\n", "line 20002: 'one' is not a plain number"),
        ("1\n" * 20_164, "is 142 x 142 but mine has 4 rows"),
    ],
    ids=["table", "word", "size"],
)
def test_long_files_that_are_not_this_matrix(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_covariance(write(text), TABLE)


@pytest.mark.parametrize("per_line", [1, 700])
def test_a_slip_in_a_large_matrix_is_named(write, per_line):
    entries = [f"{x:.18e}" for x in (0.5 + 2 * np.eye(700)).ravel().tolist()]
    entries[701 * 600] = "2.5.3"  # On the diagonal, the check of symmetry would not find it.
    text = "\n".join(map(" ".join, np.reshape(entries, (-1, per_line)).tolist()))
    cause = "line 420601: '2.5.3' is not" if per_line == 1 else "line 601: entry 601 is not"
    with pytest.raises(InputError, match=cause):
        read_covariance(write(text), uniform_table(700))
