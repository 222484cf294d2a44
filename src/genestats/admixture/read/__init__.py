"""Readers of local-ancestry tracts."""
