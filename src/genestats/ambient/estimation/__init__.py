"""Estimators of each cell's ambient share."""
