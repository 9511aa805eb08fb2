"""Which columns become z, H and the error."""

import pytest

from analysis.errors import InputError
from analysis.tables.reading import read_table


def text(header, *cells):
    """Three rows that differ only in z and H, under `header`."""
    starts = ("0.2 75", "0.6 95", "1.1 130")
    return "\n".join([header, *(" ".join([start, *cells]) for start in starts)])


@pytest.mark.parametrize(
    ("header", "cells", "sigma", "note"),
    [
        ("z H stat sys", "3 4", 5, "quadrature"),
        ("z H stat sys_imf sys_sps", "2 3 6", 7, "quadrature"),
        ("z H", "± 3 (stat) ± 4 (sys)", 5, "quadrature"),
        ("z H stat", "3", 3, "statistical only"),
        ("z H stat sys total", "3 4 5.5", 5.5, "from 'total'"),
        ("z H err stat sys", "5.5 3 4", 5.5, "from 'err'"),
        ("", "3.1 5.2 4.1", 5.2, "from column 4"),
        ("", "5.5 2016", 5.5, "from column 3"),
        ("z H sigma_plus sigma_minus", "8 4", 6, "Averaged"),
        ("z H err_lo err_hi", "4 8", 6, "Averaged"),
        ("", "8.5 -3.5", 6, "Averaged"),
        ("z H", "^{+8}_{-4}", 6, "Averaged"),
        ("z H", "+8/-4", 6, "Averaged"),
    ],
)
def test_errors_combine_and_the_notes_say_how(write, header, cells, sigma, note):
    table = read_table(write(text(header, cells)))
    assert list(table.H) == [75, 95, 130]
    assert table.sigma == pytest.approx([sigma] * 3)
    assert note in " ".join(table.notes)


def test_only_unequal_sides_are_reported(write):
    table = read_table(write("z H plus minus\n0.2 75 5 5\n0.6 95 8 4\n1.1 130 9 9"))
    assert table.notes[1:] == ("Averaged the asymmetric errors at z = 0.6.",)


@pytest.mark.parametrize(
    ("header", "cells", "cause"),
    [
        ("", "3.5 4.5", "no header says what columns 3 and 4 are"),
        ("z H err sys", "5 4", "whether the error already includes"),
        ("z H err sigma", "5 4", "could each be sigma"),
        ("z H_BC03 H_M11 err", "80 4", "could each be H"),
        ("z H sigma_plus", "5", "only one side"),
        ("z H variance", "25", "no 1-sigma error"),
        ("# z H err[%]", "5", "no 1-sigma error"),
        ("# a H err", "5", "found no z"),
    ],
)
def test_ambiguous_columns_are_refused_with_the_remedy(write, header, cells, cause):
    with pytest.raises(InputError, match=f"{cause}.*--columns"):
        read_table(write(text(header, cells)))


@pytest.mark.parametrize(
    ("columns", "sigma"),
    [
        ("z=1,H=2,sigma=4", 4),
        ("z=x, H=y, sigma=first", 3),
        ("z=1,H=2,stat=3,sys=4", 5),
        ("z=1,H=2,plus=3,minus=4", 3.5),
        ("1,2,4", 4),
        ("1,2,3,4", 3.5),
        ("x,y,second", 4),
        ("z,H,-,sigma", 4),
        (["z", "H", "stat", "sys"], 5),
    ],
)
def test_the_user_names_the_columns(write, columns, sigma):
    table = read_table(write(text("x y first second", "3 4")), columns=columns)
    assert (list(table.z), list(table.H)) == ([0.2, 0.6, 1.1], [75, 95, 130])
    assert list(table.sigma) == [sigma] * 3


def test_the_user_can_name_a_further_column(write):
    table = read_table(write(text("", "3.5 7")), columns="z,H,sigma,survey")
    assert table.columns == {"survey": ("7", "7", "7")}


def test_the_suggested_order_reads_the_file(write):
    path = write("75 5 0.2\n95 8 0.6\n130 9 1.1")
    with pytest.raises(InputError, match="Is it --columns z=3,H=1,sigma=2"):
        read_table(path)
    assert list(read_table(path, columns="z=3,H=1,sigma=2").z) == [0.2, 0.6, 1.1]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ("z=1,H=2,sigma=9", "no column '9'"),
        ("z=0,H=2,sigma=3", "no column '0'"),
        ("z=1,H=2,sigma=2", "one column twice"),
        ("z=1,H=2,weight=3", "'weight' is none of"),
        ("z=1,H=2", "no 1-sigma error"),
        ("z,H,stat,sys", "4 names for 3 columns"),
    ],
)
def test_unusable_columns_option(write, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_table(write(text("", "5")), columns=columns)
