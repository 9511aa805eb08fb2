"""The compiled reader of large matrices agrees with Python's `float`, also on what is no number."""

import re
from itertools import product

import numpy as np
import pytest

from analysis.errors import InputError
from analysis.tables.reading.plain_numbers import read_plain_numbers


def test_every_short_word_is_read_as_float_reads_it(write):
    words = ["".join(word) for length in range(1, 6) for word in product("2.e-", repeat=length)]
    for word in [*words, "+1", "1E+2", "1+2", "+-1", "1.2.3", "1e2.5", "1O", "1e999", "1" * 30]:
        path = write(f"\ufeff# size 3\r\n1,\t{word} 3")
        try:
            expected = [1, float(word), 3]
        except ValueError:
            with pytest.raises(InputError, match=re.escape(f"line 2: {word!r} is not a plain")):
                read_plain_numbers(path, 3)
        else:
            np.testing.assert_allclose(read_plain_numbers(path, 3), expected, rtol=4e-16)


@pytest.mark.property
@pytest.mark.parametrize(
    ("form", "rtol"), [("%.8f", 0), ("%+.8E", 0), ("%r", 4e-16), ("%.18e", 4e-16), ("%.30f", 4e-16)]
)
def test_numbers_of_any_size_and_precision(write, trials, form, rtol):
    for seed in trials(2):
        rng = np.random.default_rng(seed)
        numbers = rng.choice([-1, 1], 20_000) * 10 ** rng.uniform(-12, 6, 20_000)
        words = [form % number for number in numbers.tolist()]
        found = read_plain_numbers(write("\n".join(words)), len(words))
        np.testing.assert_allclose(found, list(map(float, words)), rtol=rtol, atol=0)


def test_more_numbers_than_expected_are_all_read(write):
    found = read_plain_numbers(write("1 2 3\n" * 400_000), 9)
    np.testing.assert_array_equal(found, np.tile([1, 2, 3], 400_000))
