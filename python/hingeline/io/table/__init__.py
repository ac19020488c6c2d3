"""Tables: CSV and its relatives, JSON Lines, Parquet and DataFrames.

A `Table` yields blocks of Arrow columns. `Cells` reads one column's values as its file spells them,
and `hingeline.features.columns` makes features of those. `TableReader` joins the three.
"""

from hingeline.io.table.reader import TableReader

__all__ = ["TableReader"]
