"""Scans of many traits at once, each with its own heritability and missing values."""
