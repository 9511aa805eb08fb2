"""The same measurements, saved in different ways, give the same table."""

import astropy.table
import astropy.units
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.tables.loading import load

# Unsorted, with a repeated redshift.
ROWS = [(0.45, 91.5, 14.0), (0.15, 72.0, 6.5), (1.25, 151.0, 21.0), (0.45, 86.0, 9.5)]


def body(template):
    return "".join(template.format(*row, n=n) + "\n" for n, row in enumerate(ROWS, start=1))


def rows_of(table):
    return list(zip(table.z, table.H, table.sigma, strict=True))


PLAIN, CSV = body("{} {} {}"), "z,H,sigma\n" + body("{},{},{}")
LAYOUTS = {
    "no header": PLAIN,
    "no final newline": PLAIN.rstrip(),
    "aligned": body("  {:<8} {:>8} {:>8}  "),
    "padded with tabs": body("\t{}\t\t{}\t{}").replace("\t\t", "\t", 1),
    "exponents": body("{:.4e} {:.4E} {:.4e}"),
    "Fortran exponents": body("{:.4e} {:.4e} {:.4e}").replace("e", "D"),
    "row numbers": body("{n} {} {} {}"),
    "row numbers with gaps": body("{n}0 {} {} {}"),
    "row numbers and plus-minus": body("{n} {} {}±{}"),
    "hash in a leading label": "id,z,H,err\n" + body("field #{n},{},{},{}"),
    "row count": "4\n" + PLAIN,
    "commas": CSV,
    "CRLF and BOM": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "blank rows": CSV.replace("\n", "\n\n,,\n"),
    "quoted cells": '"#z","H(z)","errH"\n' + body('"{}","{}","{}"'),
    "rows pasted into one cell": body('"{} {} {}",,'),
    "unnamed index": ",z,H,sigma\n" + body("{n},{},{},{}"),
    "index without a header cell": "z,H,sigma\n" + body("{n},{},{},{}"),
    "repeated index": ",z,H,sigma\n" + body("0,{},{},{}"),
    "semicolons and decimal commas": "z;H;err\n" + body("{};{};{}").replace(".", ","),
    "tabs and decimal commas": body("{}\t{}\t{}").replace(".", ","),
    "no-break spaces": PLAIN.replace(" ", "\xa0"),
    "names in a comment": "# From a survey\n# err H z\n#\n" + body("{2} {1} {0}"),
    "tag before the names": "#CC z Hz errHz stat met\n" + body("{} {} {} 3.5 1.5"),
    "commas only in the header": "# z,H[km/s/Mpc],dH[km/s/Mpc],flag\n" + body("{} {} {} 1"),
    "row of units": "z,H,sigma\n-,km/s/Mpc,km/s/Mpc\n" + body("{},{},{}"),
    "title and footer": "Chronometers, 2024 edition\n\n" + CSV + "\nSource: our survey\n",
    "repeated header": CSV.replace("1.25", "z,H,sigma\n1.25"),
    "inline comments": body("{} {} {}  # Smith, 2020, table {n}"),
    "free text": body("{} {} {} Smith et al. (2020)"),
    "leading label": "name z H err\n" + body("field{n} {} {} {}"),
    "labels of several words": "name z H err\n" + body("f{n} {} {} {}").replace("f2", "Lya QSO"),
    "comment markers": "% a\n// b\n! c\n" + PLAIN,
    "error of z": "z z_err H H_err\n" + body("{} 0.01 {} {}"),
    "plus-minus": "Redshift $z$\t$H(z) \\pm 1\\sigma$\tSource\n" + body("{}\t{}±{}\tLi [{n}]"),
    "spaced plus-minus": "z H error\n" + body("{} {} +/- {}"),
    "Markdown": "| z | H | σ |\n|---|---|---|\n" + body("| {} | {} | {} |"),
    "code fence": "```csv\n" + CSV + "```\n",
    "LaTeX": (
        "\\begin{tabular}{ccc}\n\\hline\n$z$ & $H(z)$ [km s$^{-1}$ Mpc$^{-1}$] & Ref. \\\\\n"
        + body(r"${}$ & ${} \pm {}$ & \cite{{key{n}}} \\ % checked")
        + "\\hline\n\\end{tabular}\n"
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout(write, layout):
    assert rows_of(load(write(LAYOUTS[layout]))) == ROWS


@pytest.mark.parametrize(
    "names",
    [
        "z,H,sigma",
        "Z,H(Z),SIGMA_H(Z)",
        "Redshift,Hubble parameter,Uncertainty",
        "z_eff,H_obs,e_H",
        "z,Hz,errHz",
        "z,H (km/s/Mpc),σH (km/s/Mpc)",
        "redshift,h_km_s_mpc,std",
        "z,H_BC03,dH",
    ],
)
def test_names_place_columns_in_any_order(write, names):
    z, H, sigma = names.split(",")
    assert rows_of(load(write(f"{sigma},{z},{H}\n" + body("{2},{0},{1}")))) == ROWS


@pytest.mark.parametrize(
    "form", ["ecsv", "csv", "tab", "latex", "aastex", "commented_header", "fixed_width", "rst"]
)
def test_files_written_by_astropy(tmp_path, form):
    z, H, sigma = np.transpose(ROWS)
    unit = astropy.units.Unit("km / (s Mpc)")
    sources = ["Li et al. (2020)", "Ng 2021", "Li et al. (2020)", "Roy 2019"]
    written = astropy.table.Table({"Hz": H * unit, "z": z, "errHz": sigma * unit, "ref": sources})
    written.write(tmp_path / "hz", format=f"ascii.{form}")
    table = load(tmp_path / "hz")
    assert rows_of(table) == ROWS
    assert table.columns == {"ref": tuple(sources)}


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(
    rows=st.lists(
        st.tuples(st.floats(0.01, 2.5), st.floats(60, 250), st.floats(0.5, 50)),
        min_size=3,
        max_size=8,
    ),
    marks=st.sampled_from([" .", "\t.", ",.", ";.", "|.", ";,", "\t,", " ,"]),
    order=st.none() | st.permutations([0, 1, 2]),
    comment=st.sampled_from(["", "# "]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_written_numbers_read_back_exactly(write, rows, marks, order, comment, newline):
    separator, decimal = marks
    lines = [comment + separator.join(("z", "H", "sigma")[i] for i in order)] if order else []
    for row in rows:
        lines.append(separator.join(repr(row[i]).replace(".", decimal) for i in order or range(3)))
    assert rows_of(load(write(newline.join(lines)))) == rows


def test_further_columns_and_comments_are_kept(write):
    table = load(write("z H err method\n" + body("{} {} {} D{n} # field {n}")))
    assert table.columns == {
        "method": ("D1", "D2", "D3", "D4"),
        "comment": ("field 1", "field 2", "field 3", "field 4"),
    }


def test_notes_name_every_line_left_out(write):
    notes = load(write("Our survey\n" + CSV + "# 1.9,190,45\n")).notes
    assert notes == (
        "Read z from 'z', H from 'H', the error from 'sigma'.",
        "Lines skipped as titles or footers: 1 ('Our survey').",
        "Rows that are commented out, and not used: line 7.",
    )


def test_another_encoding_does_not_harm_the_numbers(write):
    path = write("z,H,sigma,author\n" + body("{},{},{},Gómez"), encoding="latin-1")
    assert rows_of(load(path)) == ROWS
