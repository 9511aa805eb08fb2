"""Reading tables and matrices from text files.

Any table of numbers, also one of BAO or supernovae, passes through these steps:

1. `lines` separates comments from content.
2. `splitting` chooses the separator and cuts each line into cells, which `cells` turns to numbers.
3. `layout` finds the rows among titles and footers.
4. `header` lists the lines that might name the columns, and the reader chooses one.
5. `sheet` fits the rows to that header.
6. `roles` settles which columns hold the redshift, the value and its errors.

`measurements` takes these steps for H(z). It learns the columns from the user (`columns_option`),
from the header (`names`) or from the numbers (`unnamed`), and checks their `units`.

`matrix` reads a square matrix, with the help of `plain_numbers` if it is large. `covariance_file`
applies one to an H(z) table.
"""
