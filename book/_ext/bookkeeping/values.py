"""The role `{eval}`, filled from the values that were kept when the chapter ran."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.docutils import SphinxRole

from .chapter import one_line, read_record
from .table_layout import UNBROKEN_CELL


def answer_to(env: BuildEnvironment, expression: str) -> dict[str, Any]:
    """The kernel's reply: its `data` in each format, and `after` how many cells it was asked."""
    if "values" not in env.temp_data:
        env.temp_data["values"] = read_record(env.app.outdir.parent, env.docname)["values"]
    return env.temp_data["values"][one_line(expression)]


class Eval(SphinxRole):
    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        forms = answer_to(self.env, self.text)["data"]
        if "image/png" in forms or "text/html" in forms:
            text = f"{self.text} belongs alone in a figure or table directive"
            return [], [self.inliner.reporter.error(text, line=self.lineno)]
        if "text/markdown" in forms:
            code = "\n".join(forms["text/markdown"].splitlines()[1:-1])
            return [nodes.literal_block(code, code, language="python", classes=["excerpt"])], []
        text = plain_value(forms)
        classes = ["quoted", "value"] if len(text) <= UNBROKEN_CELL else ["quoted"]
        return [nodes.inline("", text, classes=classes)], []


def plain_value(forms: dict[str, Any]) -> str:
    """Like JupyterLab, leave out the quotation marks of a string."""
    text = forms["text/plain"]
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def free_excerpts(app: Sphinx, page: nodes.document) -> None:
    """A role's result lands in a paragraph, where a block of code cannot stay."""
    for block in list(page.findall(nodes.literal_block)):
        if "excerpt" in block["classes"]:
            block.parent.replace_self(block)


def drop_findings(app: Sphinx, page: nodes.document) -> None:
    """Conclusions hold only at the settings for which they were written."""
    if not read_record(app.outdir.parent, app.env.docname)["as_written"]:
        for passage in list(page.findall(nodes.container)):
            if "finding" in passage["classes"]:
                passage.parent.remove(passage)
