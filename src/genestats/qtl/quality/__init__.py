"""Checks of the markers and of the individuals."""
