"""The models of an association scan."""
