"""Allele dosages, and their files."""
