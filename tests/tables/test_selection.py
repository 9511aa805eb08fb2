import numpy as np
import pytest

from analysis.errors import InputError
from analysis.tables.table import Table

TABLE = Table(
    z=[0.1, 0.4, 0.4, 0.9, 1.53, 2.0],
    H=[70, 85, 88, 115, 140, 200],
    sigma=[5, 20, 8, 12, 14, 40],
    columns={
        "author": ("Li", "Ng", "Li", "Roy", "Lin", "Ng"),
        "source": ("Li, 2012", "Ng 2016", "Li, 2016", "Roy 2012", "Lin 2020", "Ng 2021"),
        "group": ("1", "2.0", "2", "10", "", "3"),
    },
    name="mine",
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("z<0.9", [1, 2, 3]),
        (" z <= 0.9 ", [1, 2, 3, 4]),
        ("sigma>14", [2, 6]),
        ("H>=140", [5, 6]),
        ("0.4<=z<1.53", [2, 3, 4]),
        ("0.4<z<=1.53", [4, 5]),
        ("z=0.40", [2, 3]),
        ("z==1.53", [5]),
        ("row=1,6", [1, 6]),
        ("AUTHOR=li", [1, 3]),
        ("author='Roy'", [4]),
        ("author!=Li,Ng", [4, 5]),
        ("source~2016", [2, 3]),
        ("source!~Li", [2, 4, 6]),
        ("source=Li, 2012", [1]),
        ("group=2", [2, 3]),
        ("group>2", [4, 6]),
    ],
)
def test_condition(condition, rows):
    assert list(np.flatnonzero(TABLE.matching(condition)) + 1) == rows


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("z", "cannot read the condition"),
        ("z<", "cannot read the condition"),
        ("survey=A", "no column 'survey'; the columns are row, z, H, sigma, author"),
        ("z>5", "no row meets 'z>5'"),
        ("z<low", "needs numbers"),
        ("author<3", "needs numbers"),
        ("author!=Roi", "no row has 'roi'; the column holds Li, Ng, Roy, Lin"),
        ("author=Li,Roi", "no row has 'roi'"),
    ],
)
def test_a_mistaken_condition_is_refused(condition, cause):
    with pytest.raises(InputError, match=f"mine: .*{cause}"):
        TABLE.matching(condition)


def test_select_keeps_rows_that_meet_all_conditions():
    table = TABLE.select("z>0.1", "sigma<30")
    assert list(table.H) == [85, 88, 115, 140]
    assert table.notes == ("Dropped 2 of 6 rows to keep z>0.1 and sigma<30: z = 0.1, 2.",)


def test_drop_removes_rows_that_meet_any_condition():
    table = TABLE.drop("row=1", "row=2", "author=Roy")
    assert list(table.H) == [88, 140, 200]
    assert "z = 0.1, 0.4, 0.9" in table.notes[0]


def test_the_covariance_follows():
    covariance = TABLE.covariance + np.outer(TABLE.z, TABLE.z)
    table = TABLE.with_covariance(covariance).drop("z<0.5")
    np.testing.assert_allclose(table.covariance, covariance[3:, 3:])


def test_no_conditions_change_nothing():
    table = TABLE.select().drop()
    assert (len(table), table.notes) == (6, ())


def test_too_few_rows_left():
    with pytest.raises(InputError, match="at least 3 rows. Dropped 4 of 6"):
        TABLE.select("z>1")
    with pytest.raises(InputError, match="no row meets z>1 and z<1 at once"):
        TABLE.select("z>1", "z<1")


def test_a_further_column_may_have_decimal_commas():
    table = Table(*np.ones((3, 3)), columns={"mass": ("9,5", "10,5", "11")})
    assert list(table.matching("mass>10")) == [False, True, True]
