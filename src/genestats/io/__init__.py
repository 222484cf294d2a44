"""Tables as people save them, and the binding of their columns to roles."""

from genestats.io.arrays import read_arrays
from genestats.io.roles import Role
from genestats.io.table import Table, read_table
from genestats.io.write import write_table

__all__ = ["Role", "Table", "read_arrays", "read_table", "write_table"]
