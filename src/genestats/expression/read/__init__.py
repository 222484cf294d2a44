"""Readers of GEO's and TCGA's files."""
