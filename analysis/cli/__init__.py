"""The `h0` command."""

import codecs
import io
import sys
from collections.abc import Sequence

from analysis.cli.options import build_parser
from analysis.errors import InputError

_SPELT = {"−": "-", "χ": "chi", "σ": " sigma", "Λ": "L", "Ω": "Omega", "Δ": "delta ", "τ": "tau"}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """For output whose encoding lacks a character, as when Windows redirects it."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    return _SPELT.get(character, ascii(character)[1:-1]), error.start + 1


def main(arguments: Sequence[str] | None = None) -> int:
    codecs.register_error("h0-spell-out", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="h0-spell-out")
    options = build_parser().parse_args(arguments)
    try:
        from analysis.cli.commands import run

        run(options)
    except BrokenPipeError:
        return 141
    except (InputError, OSError) as error:
        print(f"h0: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("h0: interrupted; the same command resumes a study", file=sys.stderr)
        return 130
    return 0
