"""Readers of guide counts."""
