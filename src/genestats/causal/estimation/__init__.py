"""Estimators of a treatment's marginal effect."""
