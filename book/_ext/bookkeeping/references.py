"""The bibliography's style: "et al." wherever BibTeX says "and others"."""

from typing import Any

from pybtex.richtext import Text
from pybtex.style.formatting.plain import Style
from pybtex.style.template import names, node, sentence
from sphinx.application import Sphinx

LISTED_AUTHORS = 3


@node
def authors(children: Any, context: Any) -> Text:
    people = context["entry"].persons["author"]
    if len(people) <= LISTED_AUTHORS and str(people[-1]) != "others":
        return names("author", sep=", ", sep2=" and ", last_sep=", and ").format_data(context)
    first = context["style"].format_name(people[0], abbr=True).format_data(context)
    return Text(first, " et al.")


def as_cited(work: Any) -> tuple[str, str]:
    """The first author and the year, by which a reader looks a citation up."""
    first = work.persons["author"][0]
    return str(Text(*first.rich_last_names)).lower(), work.fields["year"]


class EtAl(Style):
    def __init__(self) -> None:
        super().__init__(abbreviate_names=True)
        self.sort = lambda works: sorted(works, key=as_cited)

    def format_names(self, role: str, as_sentence: bool = True) -> Any:
        if role != "author":
            return super().format_names(role, as_sentence)
        return sentence[authors] if as_sentence else authors


def count_others_as_many(app: Sphinx, env: Any, pages: list[str]) -> None:
    """A citation says "et al." from three authors on, and would name a second one "others"."""
    for entry in env.get_domain("cite").data["bibdata"].data.entries.values():
        people = entry.persons["author"]
        if len(people) == 2 and str(people[-1]) == "others":
            people.append(people[-1])


def cited(app: Sphinx, keys: str, *, bracketed: bool) -> str:
    """Authors and years as plain text."""
    entries = app.env.get_domain("cite").data["bibdata"].data.entries
    works = []
    for entry in (entries[key.strip()] for key in keys.split(",")):
        surnames = [str(Text(*person.rich_last_names)) for person in entry.persons["author"]]
        few = len(surnames) <= 2 and "others" not in surnames
        who, year = " and ".join(surnames) if few else f"{surnames[0]} et al.", entry.fields["year"]
        works.append(f"{who} {year}" if bracketed else f"{who} ({year})")
    return f"({'; '.join(works)})" if bracketed else ", ".join(works)
