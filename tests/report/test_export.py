import csv
import json
from pathlib import Path

import getdist
import pytest
from bs4 import BeautifulSoup

import analysis as h0
from analysis.report.folder import write_together
from analysis.support.text import TextTable

HOSTILE = '=1+1 <script>alert(1)</script> \\input{x} $a_b$ 5% & "q"'


def test_getdist_loads_the_chains(cc33, tmp_path):
    fit = h0.fit(cc33, h0.methods("exact,gp,gp-opt", model="lcdm"))
    h0.save(fit, tmp_path)
    for label, posterior in fit.results.items():
        chain = getdist.loadMCSamples(str(tmp_path / f"chain-{label}"), no_cache=True)
        assert chain.getParamNames().list() == list(posterior.parameters)
        assert chain.mean("H0") == pytest.approx(posterior.H0.mean, abs=0.1)
    record = json.loads((tmp_path / "fit.json").read_text())
    assert record["data"]["sha256"] == cc33.digest and "numpy" in record["versions"]
    first = next(csv.DictReader((tmp_path / "fit.csv").read_text().splitlines()))
    assert float(first["H0.median"]) == fit["exact"].H0.median


def test_a_rerun_replaces_only_its_own_unedited_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_together(tmp_path, "fit", {"a": b"1", "b": b"1", "c": b"1"})
    (tmp_path / "c").write_text("edited")
    write_together(tmp_path, "fit", {"a": b"2"})
    for name in ("notes.txt", "c"):
        with pytest.raises(h0.InputError, match=name):
            write_together(tmp_path, "fit", {"a": b"3", name: b"3"})
    found = {path.name: path.read_text() for path in tmp_path.glob("[!.]*")}
    assert found == {"notes.txt": "mine", "a": "2", "c": "edited"}


def test_an_interruption_leaves_the_earlier_result_whole(tmp_path, monkeypatch):
    write_together(tmp_path, "fit", {"a": b"1", "b": b"1"})
    before, write = {path: path.read_bytes() for path in tmp_path.iterdir()}, Path.write_bytes

    def interrupted(path, content):
        if path.name == "b":
            raise KeyboardInterrupt
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_together(tmp_path, "fit", {"a": b"2", "b": b"2"})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_users_text_stays_text():
    grid = TextTable(["name", "shift"], [[HOSTILE, -1.5]])
    assert BeautifulSoup(grid.html(), "html.parser").td.text == HOSTILE
    assert list(csv.reader(grid.csv().splitlines()))[1] == ["'" + HOSTILE, "-1.5"]
    assert r"\textbackslash{}input\{x\} \$a\_b\$ 5\% \&" in grid.latex()


def test_the_report_is_one_offline_page_even_for_a_table_too_small_to_study(tmp_path):
    table = h0.Table(
        [0.1, 0.8, 1.5], [73, 110, 165], [3, 5, 8], columns={"note": [HOSTILE] * 3}, name=HOSTILE
    )
    path = h0.write_report(table, tmp_path, "exact,gp", draws=10)
    page = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    assert HOSTILE in page.h1.text and not page.find("script")
    assert str(h0.Exact().fit(table).H0) in page.text and "Not run: cannot keep" in page.text
    addresses = [tag.get("src") or tag["href"] for tag in page.select("[src], [href]")]
    assert page.img and all(address.startswith(("data:", "#")) for address in addresses)


def test_the_explorer_refits_as_its_controls_change(cc33):
    pytest.importorskip("ipywidgets")
    from analysis.report.explorer import Explorer

    explorer = Explorer(cc33, by="author")
    picture = explorer.image.value
    explorer.groups["Simon"].value = False
    explorer.model.value = "lcdm"
    assert str(h0.Exact(h0.LCDM).fit(cc33.drop("author=Simon")).H0) in explorer.summary.value
    assert explorer.image.value != picture
