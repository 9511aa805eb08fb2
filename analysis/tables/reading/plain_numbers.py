"""Files of millions of plain numbers, such as the covariance of thousands of supernovae.

The compiled loop here is ten times faster than `numpy.loadtxt`. SciPy's reader of Matrix Market
files is fast too, but it lets a slip pass: it reads `1.2.3` as 1.2.
"""

import re
from codecs import BOM_UTF8
from pathlib import Path

import numpy as np

from analysis.arrays import Array
from analysis.errors import InputError
from analysis.support.compiling import compiled

_BLOCK_BYTES = 2**18  # A block of this size stays in the processor's cache.
_ZERO, _NINE, _POINT, _PLUS, _MINUS, _SMALL_E, _CAPITAL_E = b"09.+-eE"
_IS_SEPARATOR = np.isin(range(256), list(b" ,\t\r\n"))
_FULL = 10**17  # A further digit could overflow an integer, and a float could not hold it.
_POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(310)])  # The last is infinite.


def read_plain_numbers(path: str, expected: int) -> Array:
    """The numbers in a file that has nothing else but spaces, tabs, commas and `#` comments.

    Any other text is refused, with its line. Room for the `expected` count is set aside at once.
    """
    file, values, count = Path(path).expanduser(), np.empty(expected + 2 * _BLOCK_BYTES), 0
    with file.open("rb") as stream:
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            text = re.sub(b"#[^\r\n]*", b"", block) if b"#" in block else block
            text = text.removeprefix(BOM_UTF8) + b"\n"
            if (room := count + len(text) // 2) > len(values):
                values = np.resize(values, 2 * room)
            count, end = compiled(_convert)(np.frombuffer(text, np.uint8), values, count)
            if end < len(text):
                earlier_lines = file.read_bytes().count(b"\n", 0, stream.tell() - len(block))
                word = re.split(b"[ ,\t\r\n]", text[end : end + 40])[0].decode(errors="replace")
                line = earlier_lines + text.count(b"\n", 0, end) + 1
                raise InputError(
                    f"{path}, line {line}: {word!r} is not a plain number, such as -0.25 or 2.5e-3"
                )
    return values[:count]


def _convert(text: Array, values: Array, count: int) -> tuple[int, int]:
    """Append the numbers in `text`, which ends with a separator, to the `count` in `values`.

    Returns the new count, and the start of the first word that is no number, or the text's end.

    A number is an integer times a power of ten. With up to 15 digits and a power up to 22, both are
    exact as floats, so the result is rounded correctly. Otherwise it is right to 4 parts in 10¹⁶.
    """

    def at(i: int) -> int:
        return text[np.uint64(i)]  # An unsigned index spares the test for a negative one.

    def read_sign(i: int) -> tuple[int, int]:
        return i + ((at(i) == _PLUS) | (at(i) == _MINUS)), 1 - 2 * (at(i) == _MINUS)

    def read_digits(i: int, integer: int) -> tuple[int, int, int]:
        """The end of a run of digits, the integer with them appended, and how many it took."""
        taken = 0
        while _ZERO <= at(i) <= _NINE:
            if integer < _FULL:
                integer, taken = 10 * integer + at(i) - _ZERO, taken + 1
            i += 1
        return i, integer, taken

    start = 0
    while start < len(text):
        if not _IS_SEPARATOR[at(start)]:
            first, sign = read_sign(start)
            point, integer, whole = read_digits(first, 0)
            end, integer, decimals = read_digits(point + (at(point) == _POINT), integer)
            power, has_digits = point - first - whole - decimals, whole + decimals > 0
            if has_digits and at(end) in (_SMALL_E, _CAPITAL_E):
                end, exponent_sign = read_sign(end + 1)
                end, exponent, taken = read_digits(end, 0)
                power, has_digits = power + exponent_sign * exponent, taken > 0
            if not (has_digits and _IS_SEPARATOR[at(end)]):
                break
            scale = _POWERS_OF_TEN[min(abs(power), len(_POWERS_OF_TEN) - 1)]
            values[count] = sign * (integer / scale if power < 0 else integer * scale)
            count, start = count + 1, end
        start += 1
    return count, start
