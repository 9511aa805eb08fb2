"""Supernova files as researchers keep them give the χ² of a plain calculation, or are refused."""

import io
import zipfile

import numpy as np
import pytest

from analysis.errors import InputError
from analysis.likelihood.reading.probe_sheet import MAX_ROWS
from analysis.likelihood.reading.supernova_file import read_supernovae

# The first two rows are too near to use. With 150 rows, a matrix takes the route for large ones.
SIZE, RNG = 150, np.random.default_rng(0)
Z = np.append([0.003, 0.008], np.geomspace(0.012, 1.5, SIZE - 2)).round(5)
Z_HEL = (Z + RNG.normal(0, 5e-4, SIZE)).round(5)
SIGMA, MODES = RNG.uniform(0.05, 0.2, SIZE).round(3), RNG.normal(0, 0.02, (SIZE, 3))
MU = (43.2 + 5 * np.log10(Z * (1 + 0.6 * Z)) + RNG.normal(0, SIGMA)).round(3)
SYSTEMATICS = MODES @ MODES.T
TOTAL = np.diag(SIGMA**2) + SYSTEMATICS


def table(header, row):
    """Names alternate between words and numbers, as they do in Pantheon+."""
    names = [f"sn{i}" if i % 3 else 1000 + i for i in range(SIZE)]
    rows = enumerate(zip(names, Z, Z_HEL, MU, SIGMA, strict=True))
    return header + "".join(
        "\n"
        + row.format(
            name=name, z=z, hel=hel, mu=mu, m=mu - 19.3, e=e, near=int(i < 3), ceph=mu + 0.1
        )
        for i, (name, z, hel, mu, e) in rows
    )


def plain_chi2(universe, covariance, z_hel=Z_HEL, calibrators=0):
    predicted = 25 + 5 * np.log10((1 + z_hel) * universe.comoving_distance(Z).value)
    predicted[:calibrators] = MU[:calibrators] + 0.1
    used = slice(0 if calibrators else 2, None)
    residuals = (MU - predicted)[used]
    return residuals @ np.linalg.solve(covariance[used, used], residuals)


def column(matrix):
    return "\n".join(map(str, [len(matrix), *matrix.ravel().tolist()]))


SIMPLE = table("z mu err", "{z} {mu} {e}")
PANTHEON_PLUS = table(
    "CID zHD zHDERR zCMB zHEL m_b_corr m_b_corr_err_DIAG MU_SH0ES CEPH_DIST IS_CALIBRATOR x1 mB",
    "{name} {z} 0.001 9 {hel} {m} 1.5 9 {ceph} {near} 0.4 9",
)
DES = table(
    "# zHD = redshift\n# MU = modulus\nVARNAMES: CID zHD zHEL MU MUERR MUERR_VPEC MUERR_SYS",
    "SN: {name} {z} {hel} {mu} {e} 9 9",
)
PANTHEON = table("#name zcmb zhel dz mb dmb x1 dx1 biascor", "{name} {z} {hel} 0 {m} {e} 0 0")


@pytest.mark.parametrize(
    "text",
    [
        SIMPLE,
        table("", "{z} {mu} {e}"),
        table("# alpha 0.12\n# M(h=0.7) -19.3", "{name}\t{z}\t{mu}\t{e}\t0.55"),
        table("# zcmb mu dmu", "{z} {mu} {e}"),
        table("SN,redshift,z_err,μ,σ_μ", "{name},{z},0.001,{mu},{e}"),
        table("z;m_B [mag];error", "{z};{m};{e}").replace(".", ","),
        table("z err distance_modulus err", "{z} 0.001 {mu} {e}"),
        table("err mu z", "{e} {mu} {z}"),
        table("z mu stat sys", "{z} {mu} {e} 0"),
        table(r"Name & $z$ & $\mu$ (mag) \\", r"SN {name} & {z} & ${mu} \pm {e}$ \\"),
    ],
    ids=range(10),
)
def test_a_table_with_errors(write, universe, background, text):
    sample = read_supernovae(write(text))
    expected = plain_chi2(universe, np.diag(SIGMA**2), Z)
    assert sample.chi2(background) == pytest.approx(expected, 1e-5)
    assert sample.notes[-1] == "Left out 2 rows at z ≤ 0.01."


@pytest.mark.parametrize(
    "text",
    [
        PANTHEON_PLUS,
        DES,
        PANTHEON,
        table("#name zcmb zhel dz mb dmb x1", "{name} {z} {hel} 0 {mu} 0 0"),
        table('\ufeff"CID", "zHD", "zHEL", "MU"', '"a, {name}",{z},{hel},{mu}\r'),
    ],
    ids=range(5),
)
def test_a_release_with_its_covariance(write, universe, background, text):
    sample = read_supernovae(write(text), write(column(TOTAL), "cov.txt"))
    assert sample.chi2(background) == pytest.approx(plain_chi2(universe, TOTAL), 1e-5)


@pytest.mark.parametrize(
    "matrix",
    [
        TOTAL,
        "\ufeff# covariance\r\n" + column(TOTAL).replace("\n", "\r\n"),
        "\n".join(",".join(map(str, row)) for row in TOTAL),
        "\n".join(";".join(map(str, row)) for row in TOTAL).replace(".", ","),
        "\n".join(" ".join(map(str, row[: i + 1])) for i, row in enumerate(TOTAL)),
    ],
    ids=["square", "Windows", "commas", "decimal commas", "triangle"],
)
def test_the_forms_of_a_large_matrix(write, matrix):
    sample = read_supernovae(write(SIMPLE), write(matrix, "cov.txt"))
    np.testing.assert_allclose(sample.noise.matrix, TOTAL[2:, 2:], rtol=1e-12)


def test_a_packed_inverse(write, tmp_path, universe, background):
    packed = np.linalg.inv(TOTAL)[np.triu_indices(SIZE)]
    np.savez_compressed(tmp_path / "cov.npz", nsn=[SIZE], cov=packed.astype("f4"))
    sample = read_supernovae(write(DES), tmp_path / "cov.npz")
    assert sample.chi2(background) == pytest.approx(plain_chi2(universe, TOTAL), 1e-5)


def test_systematics_are_added_to_the_errors_only_when_named(write, universe, background):
    file, matrix = write(PANTHEON), write(column(SYSTEMATICS), "sys.txt")
    sample = read_supernovae(file, systematics=matrix)
    assert sample.chi2(background) == pytest.approx(plain_chi2(universe, TOTAL), 1e-5)
    with pytest.raises(InputError, match="below the errors.*systematics="):
        read_supernovae(file, matrix)
    with pytest.raises(InputError, match="seems to include them"):
        read_supernovae(file, systematics=write(TOTAL, "cov.txt"))
    with pytest.raises(InputError, match="needs an error in every row"):
        read_supernovae(write(PANTHEON_PLUS), systematics=matrix)
    with pytest.raises(InputError, match="not both"):
        read_supernovae(file, matrix, systematics=matrix)


def test_calibrators_take_their_cepheid_distances(write, universe, background):
    matrix = write(TOTAL, "cov.txt")
    sample = read_supernovae(write(PANTHEON_PLUS), matrix, calibrators=True)
    expected = plain_chi2(universe, TOTAL, calibrators=3)
    assert sample.chi2(background) == pytest.approx(expected, 1e-5)
    with pytest.raises(InputError, match="no calibrators"):
        read_supernovae(write(DES), matrix, calibrators=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            table("#name zcmb zhel mb dmb x1", "{name} {z} {hel} {m} {e} 0.4"),
            "not yet standardised",
        ),
        (PANTHEON_PLUS, "no error of m_b_corr that may be fitted"),
        (DES, "whether the error already includes the systematic"),
        (table("", "{z} {mu} {e} 0.05"), "Name them in a header"),
        (table("", "{z} {hel} {mu} {e}"), "Name them in a header"),
        (table("z mu MU err", "{z} {mu} {mu} {e}"), "two columns hold mu"),
        (table("z mu colour err", "{z} {mu} 0.1 {e}"), "no error of mu"),
        (SIMPLE + "\n0.5 -999 0.1", "line 152: -999 .*far from the Hubble diagram"),
        (SIMPLE + "\n0.5 23.0 0.1", "line 152: 23 .*far from the Hubble diagram"),
        (SIMPLE + "\n0.5 nan 0.1", "line 152: mu is 'nan'"),
        (SIMPLE + "\n0.5 42.3", "line 152: the error is missing"),
        (SIMPLE + "\n0.5 42.3 0", "line 152: found no error"),
        (SIMPLE + "\n9000 35.5 0.1", "line 152: z = 9000"),
        ("z H sigma\n0.1 70 5", "cannot tell which of the columns"),
        ("0.1 70 5\n0.5 90 8\n1.2 140 15", "magnitude"),
        ("z mu err\n0.005 31 0.2\n0.1 38 0.1", "fewer than two"),
        ("z mu err\n" + "0.1 38 0.1\n" * (MAX_ROWS + 1), "limit of 6,000"),
    ],
    ids=range(17),
)
def test_a_slip_in_the_table(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_supernovae(write(text))


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (TOTAL[1:, 1:], "is 149 x 149 but .* has 150 rows"),
        (column(TOTAL[1:, 1:]), "is 149 x 149 but .* has 150 rows"),
        (column(TOTAL)[:-1000], "has 150 rows"),
        (column(TOTAL).replace(".", ","), "has 150 rows"),
        (np.eye(400), "far larger"),
        (np.triu(TOTAL), "not symmetric"),
        (TOTAL + 0.1 * (1 - np.eye(SIZE)), "not positive definite"),
        (TOTAL * np.nan, "finite"),
        (np.linalg.inv(TOTAL), "inverse covariance"),
        (TOTAL[::-1, ::-1], "order of that file's rows"),
    ],
    ids=range(10),
)
def test_a_matrix_that_is_not_the_covariance(write, matrix, cause):
    with pytest.raises(InputError, match=f"cov.txt.*{cause}"):
        read_supernovae(write(SIMPLE), write(matrix, "cov.txt"))


def archive(shape, dtype="<f8", name="cov.npy"):
    """An archive that declares an array and holds none of its numbers."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as zipped, zipped.open(name, "w") as member:
        header = {"descr": dtype, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (archive((10**12,)), r"shape \(1000000000000,\)"),
        (archive((SIZE, SIZE)), r"shape \(150, 150\)"),
        (archive((11_325,), "|O"), "type object"),
        (archive((11_325,)), ""),
        (archive((11_325,), name="other.npy"), "no item named"),
        (b"0.1 0\n0 0.1", "not a zip file"),
    ],
    ids=range(6),
)
def test_a_malformed_archive(write, tmp_path, content, cause):
    (tmp_path / "cov.npz").write_bytes(content)
    with pytest.raises(InputError, match=f"11,325 numbers for 150 rows, but: .*{cause}"):
        read_supernovae(write(DES), tmp_path / "cov.npz")
