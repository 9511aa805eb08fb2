"""The rows of a file of BAO or supernovae, with its columns found by their names."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError, listing
from analysis.models.background import Background
from analysis.tables.reading.cells import without_latex
from analysis.tables.reading.header import PROSE
from analysis.tables.reading.layout import Layout, find_layout
from analysis.tables.reading.lines import File, Line
from analysis.tables.reading.names import role
from analysis.tables.reading.roles import Claims, Roles, resolve
from analysis.tables.reading.sheet import Sheet
from analysis.tables.validation import typical_E

MAX_ROWS = 6000  # Their correlations and its Cholesky factor take 600 MB.
MEGABYTES = 12  # This allows 2,000 characters for each row.
# A column `err` that comes first, or after z, has this key. It serves a value with no other error.
_SPARE = "spare"
_REMEDY = "Give one column err, or the columns stat and sys, or the total covariance"
_SYMBOLS = str.maketrans({"μ": "mu", "µ": "mu", "ρ": "rho", "σ": "sigma", "δ": "d"})
# A unit, an argument such as (z) and punctuation do not tell one name from another.
_DECORATION = re.compile(r"[\[(](?:mag|mpc|km.*|z\w*)[\])]|over|[^a-z\d%+-]|-(?=\w)")
# Values far from those of this universe are taken for mistakes. It enters no fit.
TYPICAL = Background(
    {"H0": np.array([68.5]), "rd": np.array([147.5])}, lambda z: typical_E(z)[None]
)

# A reader gives each column that it knows a key, and a pattern for the names of that column.
# The keys of redshifts start with z.
Patterns = Mapping[str, str]


class ProbeSheet(Sheet):
    """The rows among the `lines`, under the header in which the `patterns` find the most names.

    Attributes:
        columns: The index of the column for each key. It is empty if the file has no header.
        errors: For each key, the roles and indices of the columns that hold its errors.
        unknown: The names of the other columns of numbers.
        skipped: Notes on any lines that were skipped.
    """

    def __init__(self, lines: list[Line], path: File, patterns: Patterns) -> None:
        layout = find_layout(lines, path, MAX_ROWS)
        super().__init__(layout, lambda line: _score_as_header(line, layout, patterns), _REMEDY)
        if len(self.rows) > MAX_ROWS:
            raise InputError(f"{path}: has more than the limit of {MAX_ROWS:,} rows")
        self.names = list(map(without_latex, self.names))
        self.skipped = self.notes_on_skipped(lines)
        self.columns: dict[str, int] = {}
        self.errors: dict[str, Claims] = {}
        self.unknown: list[str] = []
        names = self.names[: len(self.header.cells)] if self.header else []
        known = {key: patterns[key] for name in names if (key := key_of(name, patterns))}
        previous = _SPARE  # A column that is just called err belongs to the numbers on its left.
        for i, name in enumerate(names):
            if key := key_of(name, patterns):
                previous = _SPARE if key.startswith("z") else key
                if (first := self.columns.setdefault(key, i)) != i:
                    raise self.error(f"two columns hold {key}: {names[first]} and {name}")
            elif found := _error_of(name, known, previous):
                self.errors.setdefault(found[0], []).append((found[1], i))
            elif i in layout.numeric:
                previous = ""
                self.unknown.append(name)

    def assume_order(self, key: str) -> None:
        """Take the first columns of numbers for z, for `key` and for its error."""
        self.columns = dict(zip(("z", key), self.numeric, strict=False))
        self.errors = {key: [("sigma", i) for i in self.numeric[2:3]]}

    def values(self, key: str) -> Array:
        """The numbers in the column for `key`, refusing a row that has none."""
        return np.array([row.value(self.columns[key], key) for row in self.rows])

    def roles(self, z: str, key: str, *, has_matrix: bool) -> Roles:
        """The columns of the redshift, of `key` and of its errors.

        A matrix holds the systematics, so a column of them is not used beside one.
        """
        errors = self.errors.get(key, self.errors.get(_SPARE, []))
        errors = [(part, i) for part, i in errors if part != "sys" or not has_matrix]
        return resolve([("z", self.columns[z]), ("H", self.columns[key]), *errors], self)

    def notes_on(self, used: Iterable[int]) -> list[str]:
        """A note that names the columns in use, and those on skipped lines."""
        others = f", and not {listing(self.unknown, 6)}" * bool(self.unknown)
        names = listing(self.names[i].removeprefix("column") for i in sorted(set(used)))
        return [f"Read the columns {names}{others}.", *self.skipped]


def key_of(name: str, patterns: Patterns) -> str | None:
    """The key whose pattern describes this name."""
    return next((key for key in patterns if re.fullmatch(patterns[key], _plain(name))), None)


def _score_as_header(line: Line, layout: Layout, patterns: Patterns) -> tuple[int, ...]:
    """How many known names a line has, if one of them is a redshift's over a column of numbers."""
    keys = {i: key for i, name in enumerate(line.cells) if (key := key_of(name, patterns))}
    has_z = any(keys.get(i, "").startswith("z") for i in layout.numeric)
    # One known name is enough in a line of its own, but may be chance in a comment.
    fits = has_z and (len(keys) > 1 or line.text) and PROSE.isdisjoint(line.cells)
    return (len(keys), len(line.cells) == len(layout.rows[0].cells)) if fits else ()


def _plain(name: str) -> str:
    return _DECORATION.sub("", without_latex(name).lower().translate(_SYMBOLS))


def _error_of(name: str, known: Patterns, previous: str) -> tuple[str, str] | None:
    """The key whose error this name describes, and the role of that error.

    With the value's name replaced by H, names such as `dmu` and `DM_err` become those that the
    reader of H(z) knows. The longest name wins, since DM is also a part of DM/DH.
    """
    text = _plain(name)
    if "diag" in text:  # Pantheon+ gives such errors for plots, and warns against fitting them.
        return None
    matches = [(match, key) for key in known for match in re.finditer(known[key], text)]
    matches.sort(key=lambda pair: -len(pair[0][0]))
    readings = [(key, f"{text[: match.start()]}H{text[match.end() :]}") for match, key in matches]
    roles = ((key, role(reading)) for key, reading in [*readings, (previous, text)])
    return next(((key, part) for key, part in roles if part and part not in ("z", "H")), None)
