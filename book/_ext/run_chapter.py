"""Run chapters without building the book, and print what they quote.

    python book/_ext/run_chapter.py paper/gp
    python book/_ext/run_chapter.py paper/mrsa --set 'SOURCE = "my.csv"; DRAWS = 50'

Figures are saved in book/_build/preview. Without --set, the next build reuses the results.
"""

import argparse
import base64
import sys
from pathlib import Path

from bookkeeping.chapter import Chapter, Record, read_record
from bookkeeping.execution import ChapterError, bring_up_to_date, execute, kernel_environment
from bookkeeping.freshness import fingerprint
from in_kernel import DATA

BOOK = Path(__file__).resolve().parents[1]
BUILD = BOOK / "_build"


def show(name: str, record: Record) -> None:
    for expression, answer in record["values"].items():
        forms = answer["data"]
        if "image/png" in forms:
            path = BUILD / "preview" / f"{name}-{expression.rpartition('.')[2]}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(forms["image/png"]))
            print(f"{expression}: {path}")
        elif "rows" in forms.get(DATA, {}):
            print(f"{expression}:\n{forms['text/plain']}\n")
        elif expression.startswith("page."):
            print(f"{expression}: {forms['text/plain']}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="+", metavar="CHAPTER")
    parser.add_argument("--set", default="", help="code that changes the settings")
    parser.add_argument("--quiet", action="store_true", help="print no values")
    options = parser.parse_args()
    chapters = [Chapter(BOOK, name, options.set) for name in options.names]
    if options.set:
        for chapter in chapters:
            show(chapter.name, execute(chapter, kernel_environment(BUILD, 1)).record)
        return
    for line in bring_up_to_date(chapters, BUILD, fingerprint(BOOK.parent)):
        print(line, flush=True)
    for name in () if options.quiet else options.names:
        show(name, read_record(BUILD, name))


if __name__ == "__main__":
    try:
        main()
    except ChapterError as error:
        sys.exit(str(error))
