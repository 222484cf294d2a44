"""Readers of contact maps and of lists of pixels."""
