import numpy as np
import pytest

from analysis.tables.advice import advice
from analysis.tables.catalog import NAMES, bundled
from analysis.tables.table import Table

ORDINARY = [(0.2, 76, 9), (0.65, 99, 15), (1.2, 140, 22)]


def with_rows(*rows, label=""):
    labels = [""] * len(ORDINARY) + [label] * len(rows)
    return Table(*np.transpose([*ORDINARY, *rows]), columns={"source": labels})


@pytest.mark.parametrize("name", NAMES)
def test_the_bundled_tables_draw_no_remark(name):
    assert advice(bundled(name)) == []


@pytest.mark.parametrize(
    ("rows", "label", "expected"),
    [
        ([(0, 73, 1)], "", "distance-ladder values in row 4 (z = 0)"),
        ([(0.05, 73, 5)], "SH0ES", "distance-ladder values in row 4"),
        ([(0.51, 90.4, 1.9), (2.34, 222, 17)], "", "BAO values in rows 4, 5 (z = 0.51, 2.34)"),
        ([(0.5, 90, 9)], "BOSS_BAO", "BAO values in row 4"),
        ([(0.44, 82.6, 7.8)], "", "BAO values in row 4"),
        ([(0.75, 98.8, 33.6), (0.8, 113.1, 25.2)], "", "share LEGA-C galaxies"),
        ([(0.38, 83, 13.5), (0.4293, 91.8, 5.3)], "", "share BOSS galaxies"),
        ([(0.46, 88.48, 12.3), (0.67, 119.45, 17.8)], "", "treats them as independent"),
        ([(0.09, 69, 12), (0.1, 69, 12)], "", "counted twice in rows 4, 5"),
        ([(0.1791, 75, 4), (0.1791, 81, 5)], "", "counted twice in rows 4, 5"),
    ],
)
def test_a_suspect_row_draws_one_remark(rows, label, expected):
    (remark,) = advice(with_rows(*rows, label=label))
    assert expected in remark


def test_look_alikes_draw_no_remark():
    assert advice(with_rows((0.2, 72, 25), (0.75, 98.8, 33.6), label="Bilbao survey")) == []


def test_other_units():
    z, H, sigma = np.transpose(ORDINARY)
    (remark,) = advice(Table(z, H / 978, sigma / 978))
    assert "km/s/Mpc" in remark
