"""Estimators of the exposures' effects, and the strength of their instruments."""
