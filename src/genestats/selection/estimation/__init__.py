"""Estimates of selection, with their intervals, tests and trajectories."""
