"""Put a "Download CSV" link under every table that a chapter computed."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.osutil import relative_uri


def offer_csv(app: Sphinx, page: nodes.document, docname: str) -> None:
    if app.builder.format != "html":
        return
    for table in list(page.findall(nodes.table)):
        if "csv" not in table:
            continue
        target = f"_tables/{docname}-{table['item']}.csv"
        (app.outdir / target).parent.mkdir(parents=True, exist_ok=True)
        # Excel needs the byte-order mark to read Greek letters.
        (app.outdir / target).write_text(table["csv"], encoding="utf-8-sig")
        address = relative_uri(app.builder.get_target_uri(docname), target)
        link = f'<p class="table-download"><a href="{address}" download>Download CSV</a></p>'
        table.parent.insert(table.parent.index(table) + 1, nodes.raw("", link, format="html"))
