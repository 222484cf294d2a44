"""Each case's files: the roles of their columns, and their layouts brought to one shape."""
