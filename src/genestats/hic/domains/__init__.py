"""Insulation, boundaries, compartments and saddles."""
