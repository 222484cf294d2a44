"""Scans of traits that are 0 or 1."""
