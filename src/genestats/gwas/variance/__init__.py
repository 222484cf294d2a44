"""Heritability, from relatedness and from summary statistics."""
