"""Allele dosages, and the engine that streams them from files."""
