"""Readers of assay evidence and of pedigrees."""
