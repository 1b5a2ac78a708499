"""The one reader of users' files.

`formats` turns any file into a `Table` of cells that remembers its lines. `numbers`, `words` and `dates` read
a column of it, and `roles` and `score_columns` decide which column is which. On those stand `scores` (a score
file), `features` (a dataset) and `appending` (a file written back with more columns).
"""
