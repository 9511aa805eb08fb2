"""The page that `h0 report` writes, in a browser."""

import pytest

import analysis as h0

pytestmark = pytest.mark.built

HIDDEN = """[...document.querySelectorAll('html, .h0-table')]
    .filter(box => box.scrollWidth > box.clientWidth + 1).length"""


def test_nothing_is_cut_off_on_a_phone_or_on_paper(browser, tmp_path):
    path = h0.write_report(h0.load("cc-latest"), tmp_path, "exact,gp", probes="desi-dr2", draws=10)
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(path.as_uri())
    assert page.locator(".h0-answer").bounding_box()["y"] < 200
    for summary in page.locator("summary").all():
        summary.click()
    assert page.evaluate(HIDDEN) == 0

    page.reload()
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 inside its margins
    page.emulate_media(media="print")
    assert page.evaluate(HIDDEN) == 0
    assert page.evaluate("[...document.querySelectorAll('td')].every(td => td.checkVisibility())")
