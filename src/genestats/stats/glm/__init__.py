"""Generalised linear models, for one response or many."""
