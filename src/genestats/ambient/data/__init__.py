"""Counts of cells, and the profile of the ambient RNA."""
