"""Sampling designs, and estimates that allow for them."""
