"""Summary statistics, their files and their checks."""
