"""Thresholds from the data, and quality gates that use them."""
