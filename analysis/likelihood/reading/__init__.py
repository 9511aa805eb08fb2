"""Reading BAO and supernovae from files, as collaborations release them and papers print them.

The text is parsed by `analysis.tables.reading`. Here, `probe_sheet` finds the columns by their
names, and `uncertainties` turns a matrix file and the table's errors into a covariance. `bao_file`
and `supernova_file` check that the numbers are what they claim to be, and make the data sets.
"""
