"""What a column's name says about its content.

A name is stripped of its units and punctuation. The names of z and H then each match one pattern.
The names of errors vary far more, so they are cut into the `_WORDS`, and the kinds of those words
give the role: `errHz_stat_up` is an error, H, statistical and upper, which makes it `stat+`.
"""

import re
from functools import lru_cache

from analysis.tables.reading.cells import without_latex

_UNITS = re.compile(
    r"(?:\bin\s+)?km[\s_/.*·]*(?:per_?)?s(?:ec)?[\s_/.*·^⁻¹1-]*(?:per_?)?mpc[\^⁻¹1-]*"
    r"|dimensionless|unitless|\[\s*-?\s*\]|\(\s*-?\s*\)"
)
_OTHER_UNITS = re.compile(r"[\[(][^\])]*(?:yr|mpc|s\^?-1|1/s)[^\])]*[\])]")
_PLAIN = "obs(?:erved)?|data|value|val|mean|median|measured|cc|ohd|i"
_Z = re.compile(rf"(?:{_PLAIN}|effective)?(?:redshifts?|z)+(?:{_PLAIN}|eff|med|cmb|spec|bin)?")
_HUBBLE = r"hubble(?:parameter|param|rate|constant)?|expansionrate|h(?:ofz|z)?"
_H = re.compile(rf"(?:{_PLAIN})?(?:{_HUBBLE}|ohd)+(?:{_PLAIN})?z?")
_WORDS = {
    "error": "sigma|sig|errors?|errore|erro|err|uncertaint(?:y|ies)|uncert|unc|delta|fehler"
    "|standard|deviation|stdev|stddev|std|sd|contr",
    "total": "total|tot|combined",
    "stat": "statistical|stat",
    "sys": "systematics?|syst|sys",
    "+": r"\+|plus|upper|up|high|hi|pos|p$",
    "-": "-|minus|lower|low|lo|down|neg|m$",
    "H": _HUBBLE,
    "filler": f"of|on|in|bars?|1|68%?|{_PLAIN}|metallicity|met|sps|imf|model"
    "|diagonal|diag|absolute|abs|gaussian|symmetric|final",
    "letter": "[edsu]",
}
# A word counts only if the rest is words too: "errorstat" must not start with "errors".
_WORD = re.compile(
    f"(?:{'|'.join(f'({words})' for words in _WORDS.values())})"
    f"(?=(?:{'|'.join(_WORDS.values())}){{0,8}}$)"
)


@lru_cache(maxsize=2**10)
def role(name: str) -> str | None:
    """One of `z`, `H`, `sigma`, `total`, `stat` and `sys`, or None for any other column.

    The upper or lower side of an error ends in `+` or `-`.
    """
    text = without_latex(name[:100]).lower().replace("σ", "sigma").replace("δ", "delta")
    text = _OTHER_UNITS.sub("", _UNITS.sub("", text))
    value, sign, _ = text.partition("±")
    if sign:
        return role(value) if value.strip(" ([") else "sigma"
    # A hyphen inside a name joins words; only at either end is it a minus sign.
    text = re.sub(r"(?<=[\w)])\s*-(?=\s*\w)|[^\w+%/-]|_", "", text).rstrip("/")
    if _Z.fullmatch(text):
        return "z"
    return "H" if _H.fullmatch(text) else _error_role(text)


def _error_role(text: str) -> str | None:
    """The role of a name that is made wholly of `_WORDS`. A single letter counts only as in dH."""
    words = list(_WORD.finditer(text))
    if "".join(word[0] for word in words) != text:
        return None
    kinds = [list(_WORDS)[(word.lastindex or 1) - 1] for word in words]
    side = next((side for side in "+-" if side in kinds), "")
    part: str | None = next((part for part in ("total", "stat", "sys") if part in kinds), None)
    if "letter" in kinds and (kinds.count("letter") > 1 or "H" not in kinds):
        return None
    if part is None and ("error" in kinds or "letter" in kinds or text in ("plus", "minus")):
        part = "sys" if re.search("(?<!para)met|sps|imf|model", text) else "sigma"
    return part + side if part else None
