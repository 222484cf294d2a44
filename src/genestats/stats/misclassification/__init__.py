"""Prevalence from imperfect tests."""
