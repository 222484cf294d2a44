"""Tables as people save them, and the binding of their columns to roles."""

from genestats.io.arrays import read_arrays
from genestats.io.read import read_table
from genestats.io.roles import Role, name_key, name_words, roles_of
from genestats.io.table import Table
from genestats.io.write import write_table

__all__ = [
    "Role",
    "Table",
    "name_key",
    "name_words",
    "read_arrays",
    "read_table",
    "roles_of",
    "write_table",
]
