"""Reading H(z) tables and their covariances from text files.

`lines` separates comments from content, `layout` cuts the rows into cells, `header` finds the names
of the columns, `roles` decides what each holds, and `cells` turns text into numbers.
"""

from analysis.tables.reading.covariance import OtherRows, read_covariance
from analysis.tables.reading.measurements import read_measurements, read_table

__all__ = ["OtherRows", "read_covariance", "read_measurements", "read_table"]
