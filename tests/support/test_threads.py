import os
import subprocess
import sys

PROGRAM = """
import numpy
from threadpoolctl import threadpool_info
from analysis.support.threads import one_thread

with one_thread():
    known = len(threadpool_info())
import scipy.linalg, sklearn
before = threadpool_info()
with one_thread():
    print(len(before) > known, {library["num_threads"] for library in threadpool_info()})
print(threadpool_info() == before)
"""


def test_a_library_that_is_loaded_later_is_limited_too_and_then_released():
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert output.split() == ["True", "{1}", "True"]
